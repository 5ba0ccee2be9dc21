"""Where Wall-E keeps its files, and which paths it may touch."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from wall_e_core.errors import WallEError, first_line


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
