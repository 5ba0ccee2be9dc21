"""Whole files into the client's own cache, if there is room for them."""

import shutil
import threading
import warnings
from collections.abc import Mapping
from concurrent import futures
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub import constants

from wall_e_core import hub_errors
from wall_e_core.errors import HubUnreachable, WallEError, WallEWarning, first_line
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.hub import background, client, internals
from wall_e_core.storage import cache
from wall_e_core.storage.paths import writing_to
from wall_e_core.storage.text import byte_size

LARGE_DOWNLOAD = 500_000_000
FILES_AT_ONCE = 4
SMALLER_WAYS = "Read it as a stream (--stream, or BaseIterableDataset), or load one split (--split NAME)."


def missing(repo_id: str, commit: str, sizes: Mapping[str, int]) -> dict[str, int]:
    """Those of the files that have not been downloaded."""
    return {name: size for name, size in sizes.items() if not client.cached(repo_id, commit, name)}


def free_bytes() -> int:
    """The room on the disk that downloads go to."""
    return shutil.disk_usage(_nearest_existing(Path(constants.HF_HUB_CACHE))).free


def fits(size: int) -> bool:
    """Whether there is room for a download, and for its rows in our cache, which are seldom smaller."""
    downloads, rows = _nearest_existing(Path(constants.HF_HUB_CACHE)), _nearest_existing(cache.folder())
    if downloads.stat().st_dev == rows.stat().st_dev:
        return 2 * size <= free_bytes()
    return size <= min(free_bytes(), shutil.disk_usage(rows).free)


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.absolute().parents) if folder.exists())


def size_and_room(size: int) -> str:
    sentence = f"The download is {byte_size(size)}, and the disk has {byte_size(free_bytes())} free."
    if fits(size):
        return sentence
    return f"{sentence} That is too little: its rows need as much room again."


def announce(repo_id: str, size: int) -> None:
    """Refuse a download that won't fit, and warn of a large one."""
    if not fits(size):
        raise WallEError(f"{repo_id} was not downloaded. {size_and_room(size)}", SMALLER_WAYS)
    if size > LARGE_DOWNLOAD:
        warnings.warn(f"{repo_id} is large. {size_and_room(size)} {SMALLER_WAYS}", WallEWarning, stacklevel=2)


def download(repo_id: str, commit: str, sizes: Mapping[str, int], progress: Progress = silent) -> dict[str, Path]:
    """Where each file is, once those that were missing have arrived."""
    paths = {name: path for name in sizes if (path := client.cached(repo_id, commit, name))}
    wanted = {name: size for name, size in sizes.items() if name not in paths}
    if not wanted:
        return paths
    client.probe(repo_id, commit, next(iter(wanted)))
    transfer = _Transfer(repo_id, commit, wanted)
    with writing_to(Path(constants.HF_HUB_CACHE)):
        return paths | transfer.run(progress)


class _Transfer:
    """Downloads in other threads, so that `progress` is called from this one and can cancel."""

    def __init__(self, repo_id: str, commit: str, sizes: dict[str, int]) -> None:
        self.repo_id = repo_id
        self.commit = commit
        self.total = sum(sizes.values())
        self.received = dict.fromkeys(sizes, 0)
        self.paths: dict[str, Path] = {}
        self.waiting = iter(sizes)
        self.stopped = threading.Event()

    def run(self, progress: Progress) -> dict[str, Path]:
        label = f"Downloading {self.repo_id} ({byte_size(self.total)})"
        progress(label, 0.0)
        running = {background.start(self._download_waiting) for _ in range(FILES_AT_ONCE)}
        try:
            while running:
                ended, running = futures.wait(running, timeout=background.WATCH_SECONDS)
                for worker in ended:
                    worker.result()
                progress(label, min(1.0, sum(self.received.values()) / max(1, self.total)))
        finally:
            self.stopped.set()
            if running:
                # An ordinary download ends when its counter raises. One through Xet doesn't.
                internals.abort_xet_transfers()
        return self.paths

    def _download_waiting(self) -> None:
        for name in self.waiting:
            if self.stopped.is_set():
                return
            self.paths[name] = self._download(name)

    def _download(self, name: str) -> Path:
        fetch = partial(hf.hf_hub_download, repo_type="dataset", revision=self.commit, tqdm_class=self._counter(name))
        try:
            with hub_errors.explained(self.repo_id):
                return Path(str(fetch(self.repo_id, name)))
        except (RuntimeError, ConnectionError) as error:  # Xet has no errors of its own.
            raise HubUnreachable(
                f"The download of {name} from {self.repo_id} failed in the Hub's Xet storage: {first_line(error)}",
                "Try again. If it keeps failing, as it can behind a firewall, set HF_HUB_DISABLE_XET=1.",
            ) from None

    def _counter(self, name: str) -> Any:
        """A progress bar for the client that draws nothing, and counts one file's bytes."""
        transfer = self

        class Counter(hf.utils.tqdm):  # type: ignore[name-defined,misc]
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **{**options, "disable": True})
                self.update(0)

            def update(self, n: int = 1) -> None:
                if transfer.stopped.is_set():
                    raise futures.CancelledError
                transfer.received[name] += n

            def update_transfer(self, n: int) -> None:
                """Without this and the next, Xet opens a second bar, and each byte counts twice."""

            def set_transfer_postfix_str(self, text: str, refresh: bool = False) -> None:
                pass

        return Counter
