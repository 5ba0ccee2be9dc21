"""Folders keyed by a fingerprint, which count only once they are whole."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from wall_e_core.errors import WallEError
from wall_e_core.storage.paths import home, writing_to

MANIFEST = "manifest.json"
LOCKS = "locks"
DEFAULT_LIMIT_GB = 20
# Hexadecimal digits: 80 bits make a collision too unlikely to matter, and keep paths short.
KEY_LENGTH = 20
# The packages whose code decides what is in the cache.
CACHED_LAYERS = (
    "layouts",
    "storage",
    "sources",
    "tokens",
    "mapping",
    "contents",
    "steps",
    "presets",
    "pipeline",
    "dataset",
)
# An entry used this recently may be feeding a run in another process.
IN_USE_SECONDS = 600
# Trimming looks at every file in the cache, so an entry below this share of the limit seldom sets it off.
SMALL_SHARE = 0.001
# An empty file, whose time is that of the last trimming.
TRIMMED = f"{LOCKS}/trimmed"


class Entry(NamedTuple):
    last_used: float
    size: int
    path: Path


def fingerprint(*parts: Any) -> str:
    """A key for JSON-like `parts`, the same in every process that runs the same Wall-E."""
    text = json.dumps([code_version(*CACHED_LAYERS), parts], default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


@functools.cache
def code_version(*layers: str) -> str:
    """A hash of these packages of ours, so that an upgrade never serves an old result."""
    package = Path(__file__).parent.parent
    files = sorted(file for layer in layers for file in (package / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def folder() -> Path:
    return home() / "cache"


def has(key: str) -> bool:
    """Whether the entry was finished, and none of its files has changed since."""
    path = folder() / key
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        return bool(manifest == _listing(path))
    except (OSError, ValueError):
        return False


def read(key: str, name: str) -> bytes | None:
    """A file of a finished entry; None if there is no such entry."""
    if not has(key):
        return None
    try:
        return (folder() / key / name).read_bytes()
    except OSError:
        # The cache was cleared just now.
        return None


def entry(key: str, build: Callable[[Path], None], *, resume: bool = False) -> Path:
    """The folder for `key`, filled by `build` if it is missing or damaged.

    With `resume`, `build` finds whatever an interrupted build left, and must keep only the parts that are whole.
    """
    target = folder() / key
    if not has(key):
        with writing_to(folder()):
            folder().mkdir(parents=True, exist_ok=True)
            with _lock(key):
                # Another process may have built it while this one waited for the lock.
                if not has(key):
                    _build(target, build, resume=resume)
        if _is_time_to_trim(target):
            trim()
    # The folder's time says when it was last used. A read-only cache still serves.
    with contextlib.suppress(OSError):
        os.utime(target)
    return target


def _build(target: Path, build: Callable[[Path], None], *, resume: bool) -> None:
    partial = target.with_suffix(".partial")
    if target.exists():
        _discard(target)
    if not resume:
        shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(exist_ok=True)
    try:
        build(partial)
    except Exception:
        if not resume:
            shutil.rmtree(partial, ignore_errors=True)
        raise
    (partial / MANIFEST).write_text(json.dumps(_listing(partial)), encoding="utf-8")
    partial.rename(target)


def _listing(path: Path) -> dict[str, list[int]]:
    """The size and time of change of each file in an entry."""
    stats = {file.relative_to(path).as_posix(): file.stat() for file in path.rglob("*") if file.is_file()}
    return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items() if name != MANIFEST}


def _lock(key: str, timeout: float = -1) -> FileLock:
    return FileLock(folder() / LOCKS / key, timeout=timeout)


def limit() -> int:
    """The most bytes that the cache keeps."""
    setting = os.environ.get("WALL_E_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return int(float(setting) * 1e9)
    except (ValueError, OverflowError):
        raise WallEError(f"WALL_E_CACHE_GB is {setting!r}.", "Set it to a number of gigabytes.") from None


def entries() -> list[Entry]:
    """Every entry, starting with the one unused for longest."""
    listed = []
    for path in folder().glob("*"):
        if path.name == LOCKS:
            continue
        # Another process may be removing it.
        with contextlib.suppress(OSError):
            listed.append(Entry(path.stat().st_mtime, _size(path), path))
    return sorted(listed)


def _size(path: Path) -> int:
    return sum(file_size for file_size, _ in _listing(path).values())


def _is_time_to_trim(new_entry: Path) -> bool:
    try:
        is_overdue = time.time() - (folder() / TRIMMED).stat().st_mtime > IN_USE_SECONDS
        return is_overdue or _size(new_entry) > SMALL_SHARE * limit()
    except FileNotFoundError:
        return True


def trim() -> None:
    """Remove the entries unused for longest until the cache fits its limit."""
    with contextlib.suppress(OSError):
        (folder() / TRIMMED).touch()
    oldest_first = entries()
    excess = sum(each.size for each in oldest_first) - limit()
    for each in oldest_first:
        if excess <= 0:
            return
        is_idle = time.time() - each.last_used > IN_USE_SECONDS
        if is_idle and _remove(each.path):
            excess -= each.size


def clear() -> int:
    """Remove every entry that is not being written. Returns the bytes freed."""
    freed = 0
    for each in entries():
        if _remove(each.path):
            freed += each.size
    return freed


def _remove(path: Path) -> bool:
    """Remove an entry, unless it is being built or Windows has its files in use. Returns whether it is gone."""
    try:
        with _lock(path.stem, timeout=0):
            return _discard(path)
    except (Timeout, OSError):
        return False


def _discard(path: Path) -> bool:
    """Rename, then delete: Windows can't delete a mapped file, and half an entry must not keep its key."""
    discarded = path.with_suffix(f".discarded-{uuid.uuid4().hex}")
    path.rename(discarded)
    shutil.rmtree(discarded, ignore_errors=True)
    return not discarded.exists()
