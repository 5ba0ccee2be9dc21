"""Requests to the Hub that fail within seconds, and say why.

The client's own calls wait without limit or retry for half a minute, so the ones here carry a timeout and never retry.
"""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status  # type: ignore[attr-defined]

from wall_e_core.errors import HubUnreachable, WallEError, first_line
from wall_e_core.progress import Progress, silent
from wall_e_core.storage.paths import writing_to

PATIENCE_SECONDS = 5.0
# Once the Hub has answered, a long listing or a piece of a file may take longer.
SLOW_SECONDS = 20.0
RETRY_SECONDS: tuple[float, ...] = (0.5, 2, 5)
LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."


class NotOnHub(WallEError):
    """No such dataset, or none that this user may see."""


class NoRevision(WallEError):
    """The dataset exists, but not this branch, tag or commit."""


class NoEntry(WallEError):
    """The commit has no such file or folder."""


@contextlib.contextmanager
def explained(repo_id: str) -> Iterator[None]:
    """Turn the client's errors into ours. They are not chained, because they hold the request and so the token."""
    try:
        yield
    except errors.HFValidationError:
        raise NotOnHub(f"{repo_id!r} is not a valid Hub id.", "An id looks like namespace/name.") from None
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, httpx2.HTTPError) as e:
        raise _explanation(e, repo_id) from None


def _explanation(error: BaseException, repo_id: str) -> WallEError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 0
    if isinstance(error, errors.GatedRepoError):
        ask = f"Ask for access at {constants.ENDPOINT}/datasets/{repo_id}."
        return WallEError(f"The dataset {repo_id} is gated.", f"{ask} {LOG_IN}" if status == 401 else ask)
    if isinstance(error, errors.RevisionNotFoundError):
        return NoRevision(f"The dataset {repo_id} has no such revision.", "Give a branch, tag or commit that it has.")
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return NoEntry(f"A file of {repo_id} is missing on the Hub.", "Try another revision.")
    if isinstance(error, errors.RepositoryNotFoundError):
        return NotOnHub(
            f"The Hub has no dataset {repo_id} that you may see.",
            "Check the spelling. If it is private, log in with `hf auth login` or set HF_TOKEN.",
        )
    if status == 401:
        return WallEError("The Hub did not accept your token.", LOG_IN)
    if status == 403 and not isinstance(error, errors.DisabledRepoError | errors.EgressLimitError):
        return WallEError(
            f"You don't have permission to do that with {repo_id}.",
            "Check the namespace, and that your token may read it, or write to it for a push.",
        )
    if 400 <= status < 500 and status not in (408, 429):
        reason = getattr(error, "server_message", None) or first_line(error)
        return WallEError(f"The Hub refused a request for {repo_id} ({status}): {reason}", "Correct it and try again.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return unreachable(repo_id, "HF_HUB_OFFLINE is set")
    timed_out = isinstance(error, httpx2.TimeoutException)
    return unreachable(repo_id, f"it answered {status}" if status else "it timed out" if timed_out else "no connection")


def unreachable(repo_id: str, why: str) -> HubUnreachable:
    return HubUnreachable(f"The Hub could not be reached for {repo_id} ({why}).", "Check the connection and try again.")


def headers(token: str | None = None) -> dict[str, str]:
    """The client's headers, with `token` or else the one that the user logged in with."""
    built = build_hf_headers(token=token)
    secret = built.get("authorization", "")
    if not (secret.isascii() and secret.isprintable()):
        raise WallEError("Your Hub token has characters that no token has.", "Copy it again.")
    return built


def _get(repo_id: str, url: str, timeout: float, token: str | None = None, **extra: str) -> httpx2.Response:
    with explained(repo_id):
        hf.utils.validate_repo_id(repo_id)  # type: ignore[attr-defined]
        response = get_session().get(url, headers={**headers(token), **extra}, timeout=timeout)
        hf_raise_for_status(response)
    return response


def _json(response: httpx2.Response, repo_id: str) -> Any:
    try:
        return response.json()
    except ValueError:
        raise unreachable(repo_id, "something else answered, perhaps a proxy or a sign-in page") from None


def _api(repo_id: str, path: str = "") -> str:
    return f"{constants.ENDPOINT}/api/datasets/{repo_id}{path}"


def info(repo_id: str, revision: str | None = None, *, token: str | None = None) -> dict[str, Any]:
    """The dataset's `id` after any renaming, its commit `sha`, and whether it is `private`."""
    path = f"/revision/{quote(revision, safe='')}" if revision else ""
    # Unless told which fields to send, the Hub lists every file, which is slow for a large dataset.
    url = _api(repo_id, f"{path}?expand=sha&expand=private")
    found = _json(_get(repo_id, url, PATIENCE_SECONDS, token), repo_id)
    if not isinstance(found, dict) or "id" not in found:
        raise unreachable(repo_id, "something else answered, perhaps a proxy")
    return found


def revisions(repo_id: str) -> tuple[str, ...]:
    refs = _json(_get(repo_id, _api(repo_id, "/refs"), PATIENCE_SECONDS), repo_id)
    names = [ref["name"] for kind in ("branches", "tags") for ref in refs.get(kind, ())]
    return tuple(sorted(names, key=lambda name: name != "main"))


def listing(
    repo_id: str, commit: str, folder: str = "", *, recursive: bool = True, token: str | None = None
) -> dict[str, int]:
    """Each file's path and size. A folder's path ends with a slash."""
    path = f"/tree/{commit}/{quote(folder, safe='')}".rstrip("/")
    url: str | None = _api(repo_id, f"{path}?recursive={recursive}")
    found = {}
    while url:
        try:
            response = _get(repo_id, url, SLOW_SECONDS if recursive else PATIENCE_SECONDS, token)
        except NoEntry:
            break
        for item in _json(response, repo_id):
            found[item["path"] + ("" if item["type"] == "file" else "/")] = item.get("size", 0)
        url = response.links.get("next", {}).get("url")
    return found


def cached(repo_id: str, commit: str, name: str) -> Path | None:
    path = hf.try_to_load_from_cache(repo_id, name, revision=commit, repo_type="dataset")
    return Path(path) if isinstance(path, str) else None


def probe(repo_id: str, commit: str, name: str) -> None:
    """Find out at once if files are gated or not being served."""
    url = hf.hf_hub_url(repo_id, name, repo_type="dataset", revision=commit)
    with explained(repo_id):
        hf.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS, headers=headers())


def download(repo_id: str, commit: str, sizes: Mapping[str, int], progress: Progress = silent) -> list[Path]:
    """The files, in the client's own cache, which `load_dataset` shares."""
    paths = {name: cached(repo_id, commit, name) for name in sizes}
    if missing := [name for name, path in paths.items() if path is None]:
        probe(repo_id, commit, missing[0])
        with writing_to(Path(constants.HF_HUB_CACHE)), explained(repo_id):
            paths.update(_fetch(repo_id, commit, {name: sizes[name] for name in missing}, progress))
    return [path for path in paths.values() if path]


def _fetch(repo_id: str, commit: str, sizes: dict[str, int], progress: Progress) -> dict[str, Path]:
    """Download in other threads, so that `progress` is called from this one and can cancel."""
    received: list[float] = []
    stopped = threading.Event()

    class Counter(hf.utils.tqdm):  # type: ignore[name-defined,misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            if stopped.is_set():
                raise futures.CancelledError
            received.append(n or 0)

    options: dict[str, Any] = {"repo_type": "dataset", "revision": commit, "tqdm_class": Counter}
    pool = futures.ThreadPoolExecutor(4)
    try:
        jobs = {name: pool.submit(hf.hf_hub_download, repo_id, name, **options) for name in sizes}
        for job in jobs.values():
            while True:
                progress(f"Downloading {repo_id}", min(1.0, sum(received) / max(1, sum(sizes.values()))))
                if futures.wait([job], timeout=0.2).done:
                    job.result()
                    break
        return {name: Path(str(job.result())) for name, job in jobs.items()}
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)


def read_range(repo_id: str, commit: str, name: str, start: int, end: int) -> bytes:
    url = hf.hf_hub_url(repo_id, name, repo_type="dataset", revision=commit)
    wanted = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    # A stream may run for days, so one dropped connection must not end it.
    for pause in (*RETRY_SECONDS, None):
        try:
            response = _get(repo_id, url, SLOW_SECONDS, None, **wanted)
            break
        except HubUnreachable:
            if pause is None:
                raise
            time.sleep(pause)
    data = response.content if response.status_code == 206 else response.content[start:end]
    if len(data) != end - start:
        raise unreachable(repo_id, "it sent only part of a file")
    return data
