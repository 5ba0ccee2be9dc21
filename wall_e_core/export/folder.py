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

from wall_e_core.config.formats import CARD_FILE
from wall_e_core.errors import WallEError
from wall_e_core.storage.paths import confined, writing_to

WORK = ".work"
# Even in four-byte characters, a file named after such a split stays under the limit of 255 bytes.
SPLIT_NAME_LENGTH = 50
OWN_FILES = re.compile(
    r"dataset|tokenizer|trainer|dataset_card\.json|.+_case\.txt|README\.md|recipe\.yaml|load_export\.py|dropped_rows\.jsonl"
    r"|__pycache__|\.DS_Store|Thumbs\.db"
)
# `datasets` leaves its own cache-*.arrow and tmp* files beside an Arrow export that was mapped.
DATA_FILES = re.compile(
    r"\w+\.(jsonl|csv)|\w+-\d{5,}\.parquet|(data|cache)-.+\.arrow|(state|dataset_info|dataset_dict)\.json|tmp\w{8}"
    r"|\.DS_Store|Thumbs\.db"
)
TRAINER_FILES = re.compile(
    r"README\.md|(sft|dpo|axolotl|llama-factory)\.yaml|chat_template\.jinja|\.DS_Store|Thumbs\.db"
    r"|data/((train|validation)\.(jsonl|parquet)|README\.md|dataset_info\.json)"
    r"|tokenized/(dataset_dict\.json|(train|validation)/((data|cache)-.+\.arrow|(state|dataset_info)\.json))"
)


class AlreadyExported(WallEError):
    """The target is an earlier export, which may be replaced on request."""


def check_target(out: Path, sources: Iterable[Path], overwrite: bool) -> None:
    with writing_to(out.parent):
        _check_target(out, sources, overwrite)


def _check_target(out: Path, sources: Iterable[Path], overwrite: bool) -> None:
    if any(source.resolve().is_relative_to(out) for source in sources):
        raise WallEError(f"{out} holds the source of this export.", "Choose another folder.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not _is_export(out):
        raise WallEError(f"{out} exists and is not a Wall-E export, so it is left alone.", "Choose a new folder.")
    if added := _added_files(out):
        raise WallEError(f"{out} also holds {added[0]}, which would be lost.", "Move it, or choose a new folder.")
    if not overwrite:
        raise AlreadyExported(f"{out} holds an earlier export.", "Choose a new folder, or replace it (--overwrite).")


def _added_files(export: Path) -> list[str]:
    """The names of the files that Wall-E did not write."""
    added = [path.name for path in export.iterdir() if not OWN_FILES.fullmatch(path.name)]
    data = [path.name for path in (export / "dataset").rglob("*") if path.is_file()]
    added += [name for name in data if not DATA_FILES.fullmatch(name)]
    for_trainer = [path.relative_to(export / "trainer") for path in (export / "trainer").rglob("*") if path.is_file()]
    return added + [
        f"trainer/{path.as_posix()}" for path in for_trainer if not TRAINER_FILES.fullmatch(path.as_posix())
    ]


def _is_export(folder: Path) -> bool:
    try:
        return {"format_version", "provenance"}.issubset(json.loads((folder / CARD_FILE).read_bytes()).keys())
    except (OSError, ValueError, AttributeError):
        return False


def target(out: str | Path) -> Path:
    return confined(out).resolve()


@contextlib.contextmanager
def staged(out: Path, sources: Iterable[Path], overwrite: bool, resume: str | None = None) -> Iterator[Path]:
    """A folder beside `out`, renamed into place if the block ends well.

    With `resume`, a key for the work, the folder outlives a failure and is given to the next run with the same key.
    Its subfolder `WORK` never becomes part of the export.
    """
    partial, previous, lock = (out.parent / f".{out.name}.{ending}" for ending in ("partial", "previous", "lock"))
    sources = list(sources)
    with writing_to(out.parent):
        check_target(out, sources, overwrite)
        out.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            try:
                if previous.exists() and not out.exists():
                    # A run was killed between its two renames.
                    previous.rename(out)
                shutil.rmtree(previous, ignore_errors=True)
                check_target(out, sources, overwrite)
                _prepare(partial, resume)
                yield partial
                check_target(out, sources, overwrite)
                shutil.rmtree(partial / WORK)
                _swap(partial, out, previous)
            finally:
                if not (resume and any(partial.glob("dataset/*"))):
                    shutil.rmtree(partial, ignore_errors=True)
                with contextlib.suppress(OSError):
                    lock.unlink()


def _prepare(partial: Path, resume: str | None) -> None:
    if not (resume and (partial / WORK / resume).exists()):
        shutil.rmtree(partial, ignore_errors=True)
    (partial / WORK).mkdir(parents=True, exist_ok=True)
    if resume:
        (partial / WORK / resume).touch()


def _swap(partial: Path, out: Path, previous: Path) -> None:
    if out.exists():
        out.rename(previous)
    try:
        partial.rename(out)
    finally:
        if previous.exists() and not out.exists():
            previous.rename(out)
    shutil.rmtree(previous, ignore_errors=True)


def file_names(splits: Iterable[str]) -> dict[str, str]:
    """For each split, a name that `datasets` accepts and that cannot lead out of a folder.

    >>> file_names(["../dev set", "Train", "train"])
    {'../dev set': '_dev_set', 'Train': 'Train', 'train': 'train_'}
    """
    names: dict[str, str] = {}
    for split in splits:
        name = re.sub(r"\W+", "_", split)[:SPLIT_NAME_LENGTH] or "split"
        while name.lower() in ("all", "dataset", *map(str.lower, names.values())):
            name += "_"
        names[split] = name
    return names


def write_zip(folder: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
