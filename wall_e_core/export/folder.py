"""An export folder appears whole or not at all, and never takes the place of anything but an export."""

import contextlib
import json
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from filelock import FileLock

from wall_e_core.errors import WallEError
from wall_e_core.storage.paths import confined, writing_to

CARD = "dataset_card.json"
OWN_FILES = re.compile(
    r"dataset|tokenizer|dataset_card\.json|.+_case\.txt|README\.md|recipe\.yaml|load_export\.py|dropped_rows\.jsonl"
    r"|__pycache__|\.DS_Store|Thumbs\.db"
)


class AlreadyExported(WallEError):
    """The target is an earlier export, which may be replaced on request."""


def check_target(out: Path, sources: Iterable[Path], overwrite: bool) -> None:
    if any(source.resolve().is_relative_to(out) for source in sources):
        raise WallEError(f"{out} holds the source of this export.", "Choose another folder.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not _is_export(out):
        raise WallEError(f"{out} exists and is not a Wall-E export, so it is left alone.", "Choose a new folder.")
    if foreign := [path.name for path in out.iterdir() if not OWN_FILES.fullmatch(path.name)]:
        raise WallEError(f"{out} also holds {foreign[0]}, which would be lost.", "Move it, or choose a new folder.")
    if not overwrite:
        raise AlreadyExported(f"{out} holds an earlier export.", "Choose a new folder, or replace it (--overwrite).")


def _is_export(folder: Path) -> bool:
    try:
        return {"format_version", "provenance"} <= json.loads((folder / CARD).read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False


def target(out: str | Path) -> Path:
    return confined(out).resolve()


@contextlib.contextmanager
def staged(out: Path, sources: Iterable[Path], overwrite: bool) -> Iterator[Path]:
    """A folder beside `out`, renamed into place if the block ends well."""
    partial, previous, lock = (out.parent / f".{out.name}.{ending}" for ending in ("partial", "previous", "lock"))
    sources = list(sources)
    with writing_to(out.parent):
        check_target(out, sources, overwrite)
        out.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if previous.exists() and not out.exists():
                # A run was killed between its two renames.
                previous.rename(out)
            for leftover in (partial, previous):
                shutil.rmtree(leftover, ignore_errors=True)
            try:
                check_target(out, sources, overwrite)
                partial.mkdir()
                yield partial
                check_target(out, sources, overwrite)
                if out.exists():
                    out.rename(previous)
                partial.rename(out)
                shutil.rmtree(previous, ignore_errors=True)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
                with contextlib.suppress(OSError):
                    lock.unlink()


def file_names(splits: Iterable[str]) -> dict[str, str]:
    """For each split, a name that `datasets` accepts and that cannot lead out of a folder."""
    names: dict[str, str] = {}
    for split in splits:
        name = re.sub(r"\W+", "_", split)[:80] or "split"
        while name.lower() in ("all", "dataset", *map(str.lower, names.values())):
            name += "_"
        names[split] = name
    return names


def write_zip(folder: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
