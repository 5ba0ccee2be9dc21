"""Where Wall-E keeps its files, and which paths it may touch."""

import contextlib
import errno
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from wall_e_core.errors import WallEError, first_line

# File times move in ticks, so a file this fresh could change again and keep them.
TICK_SECONDS = 0.02


class FileVersion(NamedTuple):
    """Differs after any edit. Neither time is enough alone.

    A program can put the time of modification back, and on Windows `st_ctime` is that of creation.
    """

    size: int
    modified_ns: int
    changed_ns: int
    inode: int


def file_version(path: Path) -> FileVersion:
    stat = path.stat()
    ages = (time.time() - moment for moment in (stat.st_mtime, stat.st_ctime))
    if any(0 <= age < TICK_SECONDS for age in ages):
        time.sleep(TICK_SECONDS)
        stat = path.stat()
    return FileVersion(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)


def home() -> Path:
    """The folder of the cache and the uploads."""
    folder = os.environ.get("WALL_E_HOME") or platformdirs.user_cache_dir("wall-e")
    return Path(folder).expanduser().absolute()


def confined(path: str | Path) -> Path:
    """`path` made absolute. Under `--root`, only what lies in the root, or was uploaded, is allowed.

    Every path that a user or a recipe names goes through here before it is listed, opened or written.
    """
    root = os.environ.get("WALL_E_ROOT")
    if not root:
        return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (keeps symlinks as named)
    resolved = Path(root, path).resolve()
    if resolved.is_relative_to(Path(root).resolve()) or _is_upload(resolved):
        return resolved
    raise WallEError(f"{path} is outside the folder that this server may use.", "Give a path inside it.")


def _is_upload(file: Path) -> bool:
    """Whether the path is `uploads/FOLDER/FILE`."""
    folder = file.parent
    # The folder's name is a secret, so a glob such as * must not stand in for it.
    return folder.parent == (home() / "uploads").resolve() and folder.name.isalnum()


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Explain a full disk or an unwritable folder."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise WallEError(
                f"There is no room left to write in {folder}.",
                "Free some space (`wall-e cache --clear` empties the cache) and run it again.",
            ) from error
        raise WallEError(
            f"Could not write in {folder}: {error.strerror or first_line(error)}.",
            "Check its permissions, or choose another folder (WALL_E_HOME moves the cache).",
        ) from error
