"""Files into a repository in one commit, in a way that can be cancelled and does not wait for ever."""

import contextlib
import io
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from functools import partial
from pathlib import Path

import huggingface_hub as hf

from wall_e_core import hub_errors
from wall_e_core.errors import QUOTED_CHARACTERS, HubUnreachable, WallEError
from wall_e_core.progress import Progress
from wall_e_core.sources.hub import background, internals

# How long the Hub may stay silent. It checks every file of a commit before it answers.
STALL_SECONDS = 60.0
# The client reads ahead of what it has sent, so a slow line gets the time to send that much.
READ_AHEAD_BYTES = 256 << 20
SLOWEST_BYTES_A_SECOND = 50_000


def commit(
    api: hf.HfApi, repo: hf.DatasetInfo, files: Mapping[str, Path | bytes], deleted: Sequence[str], progress: Progress
) -> None:
    """Upload, then commit. `progress` can cancel until its last call, which is just before the commit."""
    with _Upload(repo.id) as upload:
        additions = [hf.CommitOperationAdd(name, upload.watching(content)) for name, content in files.items()]
        send = partial(api.preupload_lfs_files, repo.id, additions, repo_type="dataset", free_memory=False)
        with _explained(repo.id):
            upload.wait_for(background.start(send), progress)
        progress(f"Committing to {repo.id}", None)
        deletions = [hf.CommitOperationDelete(name, is_folder=False) for name in deleted]
        _send_commit(api, repo, [*deletions, *additions])


def _send_commit(api: hf.HfApi, repo: hf.DatasetInfo, operations: list[hf.CommitOperation]) -> None:
    def send() -> None:
        api.create_commit(
            repo.id, operations, repo_type="dataset", commit_message="Upload with Wall-E", parent_commit=repo.sha
        )

    look = f"The push may have landed: look at {api.endpoint}/datasets/{repo.id}."
    try:
        with _explained(repo.id):
            background.within(STALL_SECONDS, repo.id, send)
    except KeyboardInterrupt:
        raise WallEError("It was too late to cancel: the commit was on its way.", look) from None
    except hub_errors.RateLimited:
        raise
    except HubUnreachable as error:
        raise hub_errors.CommitUnconfirmed(f"The commit was not confirmed. {error.problem}", look) from None


@contextlib.contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        with hub_errors.explained(repo_id):
            yield
    except (ValueError, RuntimeError, ConnectionError) as error:  # A file that the Hub refuses, or Xet's failure.
        reason = " ".join(str(error).split())[:QUOTED_CHARACTERS]
        raise WallEError(f"The push to {repo_id} failed: {reason}", "Nothing was committed.") from None


class _Upload(contextlib.ExitStack):
    """The client reports nothing and has no timeout, so its reads of the files are the sign of life."""

    def __init__(self, repo_id: str) -> None:
        super().__init__()
        self.repo_id = repo_id
        self._files: list[_WatchedFile] = []

    def watching(self, content: Path | bytes) -> io.BufferedReader | bytes:
        if isinstance(content, bytes):
            return content
        self._files.append(self.enter_context(_WatchedFile(content)))
        return self._files[-1]

    def wait_for(self, sending: futures.Future[None], progress: Progress) -> None:
        def watch() -> None:
            progress(f"Uploading to {self.repo_id}", None)
            if self._has_stalled():
                raise HubUnreachable(
                    f"The upload to {self.repo_id} timed out. Nothing was committed.",
                    "Check the connection and try again.",
                )

        try:
            background.watched(sending, watch)
        finally:
            # Closing the files ends an ordinary upload. Xet would go on with what it has read.
            if not sending.done():
                internals.abort_xet_transfers()

    def _has_stalled(self) -> bool:
        silence = time.monotonic() - max(file.last_read for file in self._files)
        unsent = min(sum(file.bytes_read for file in self._files), READ_AHEAD_BYTES)
        return silence > STALL_SECONDS + unsent / SLOWEST_BYTES_A_SECOND


class _WatchedFile(io.BufferedReader):
    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.last_read = time.monotonic()
        self.bytes_read = 0

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.last_read = time.monotonic()
        self.bytes_read += len(data)
        return data
