"""Which version of a local file was read: its hash, and whether it changed meanwhile."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers.inputs import explained
from wall_e_core.storage.paths import FileVersion, file_version

HASHED_AT_ONCE = 4 << 20


class SavedAgain(WallEError):
    """A file changed while it was being read."""


def of_files(paths: list[Path]) -> dict[str, FileVersion]:
    found = {}
    for path in paths:
        with explained(path.name):
            found[str(path)] = file_version(path)
    return found


@contextlib.contextmanager
def unchanged(name: str, is_current: Callable[[], bool]) -> Iterator[None]:
    """Raise `SavedAgain` if the files change during the block."""
    changed = SavedAgain(
        f"{name} changed while it was being read, so old and new rows would be mixed.",
        "Wait until it is no longer being written, and try again.",
    )
    try:
        yield
    except WallEError:
        if is_current():
            raise
        # A half-written file fails in ways that are not its fault.
        raise changed from None
    if not is_current():
        raise changed


@contextlib.contextmanager
def hashing(paths: list[Path]) -> Iterator[Future[str]]:
    """Hash the files in another thread, which stops when the block ends."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(_digest, paths, stop)
        finally:
            stop.set()


def _digest(paths: list[Path], stop: threading.Event) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with explained(path.name), path.open("rb") as file:
            while not stop.is_set() and (chunk := file.read(HASHED_AT_ONCE)):
                digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"
