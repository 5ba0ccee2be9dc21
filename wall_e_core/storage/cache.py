"""Folders keyed by a fingerprint, which count only once they are whole."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wall_e_core.errors import WallEError
from wall_e_core.storage.paths import home, writing_to

MANIFEST = "manifest.json"
DEFAULT_LIMIT_GB = 20
CACHED_LAYERS = ("storage", "sources", "tokens", "mapping", "steps", "presets", "pipeline", "dataset")
# An entry used this recently may be feeding a run in another process.
IN_USE_SECONDS = 600


def fingerprint(*parts: Any) -> str:
    """A key for JSON-like `parts`, the same in every process that runs the same Wall-E."""
    return hashlib.sha256(json.dumps([code_version(*CACHED_LAYERS), parts], default=repr).encode()).hexdigest()[:20]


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
    try:
        return bool(json.loads((folder() / key / MANIFEST).read_bytes()) == _listing(folder() / key))
    except (OSError, ValueError):
        return False


def entry(key: str, build: Callable[[Path], None], *, resume: bool = False) -> Path:
    """The folder for `key`, filled by `build` if it is missing or damaged.

    With `resume`, `build` finds whatever an interrupted build left, and must keep only the parts that are whole.
    """
    target = folder() / key
    if not has(key):
        with writing_to(folder()):
            folder().mkdir(parents=True, exist_ok=True)
            with _lock(key):
                if not has(key):
                    _build(target, build, resume)
        trim()
    with contextlib.suppress(OSError):
        os.utime(target)
    return target


def _build(target: Path, build: Callable[[Path], None], resume: bool) -> None:
    partial = target.with_suffix(".partial")
    shutil.rmtree(target, ignore_errors=True)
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
    stats = {file.relative_to(path).as_posix(): file.stat() for file in path.rglob("*") if file.is_file()}
    return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items() if name != MANIFEST}


def _lock(key: str, timeout: float = -1) -> FileLock:
    return FileLock(folder() / "locks" / key, timeout=timeout)


def limit() -> int:
    """The most bytes that the cache keeps."""
    setting = os.environ.get("WALL_E_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return int(float(setting) * 1e9)
    except (ValueError, OverflowError):
        raise WallEError(f"WALL_E_CACHE_GB is {setting!r}.", "Set it to a number of gigabytes.") from None


def entries() -> list[tuple[float, int, Path]]:
    """Each entry's time of last use, size and folder, oldest first."""
    found = []
    for path in folder().glob("*"):
        # Another process may be removing it.
        with contextlib.suppress(OSError):
            if path.name != "locks":
                found.append((path.stat().st_mtime, sum(size for size, _ in _listing(path).values()), path))
    return sorted(found)


def trim() -> None:
    """Remove the entries unused for longest until the cache fits its limit."""
    found = entries()
    excess = sum(size for _, size, _ in found) - limit()
    for used, size, path in found:
        if excess > 0 and time.time() - used > IN_USE_SECONDS and _remove(path):
            excess -= size


def clear() -> int:
    """Remove every entry that is not being written. Returns the bytes freed."""
    return sum(size for _, size, path in entries() if _remove(path))


def _remove(path: Path) -> bool:
    try:
        with _lock(path.stem, timeout=0):
            shutil.rmtree(path, ignore_errors=True)
    except Timeout:
        return False
    return True
