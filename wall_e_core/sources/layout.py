"""Which files a local path stands for, and which split each belongs to."""

import difflib
import fnmatch
import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.sources import text_folders
from wall_e_core.sources.readers import ENDINGS
from wall_e_core.sources.readers.inputs import Input, explained, members
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.text import first_few

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "valid": "valid",
    "validation": "validation",
    "val": "val",
    "dev": "dev",
    "eval": "eval",
    "test": "test",
    "testing": "test",
    "testa": "testa",
    "testb": "testb",
}
NOT_DATA = re.compile(
    r"(?i)readme([._-].*)?|(licen[sc]e|copying|changelog|citation|notice|requirements)(\.(md|txt|rst|cff))?"
    r"|(dataset_infos?|dataset_dict|dataset_card|state)\.json"
)
HIDDEN = (".", "~$", "__MACOSX", "__pycache__")
TEXT_ENDINGS = (".txt", ".text")
LISTED_FILES = 5


@dataclass
class FileLayout:
    """The files of a source, by split."""

    name: str
    paths: list[Path]
    splits: dict[str, list[Input]]
    notes: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    format: str | None = None
    """Known for certain, in a folder that `datasets` or Wall-E wrote."""
    features: dict[str, Any] | None = None
    """The columns' true types, where the files can't hold them."""
    together: text_folders.Together | None = None
    """Reads a split's files, if their rows are not simply one after the other."""
    covers: str | None = None

    @property
    def files(self) -> list[Input]:
        return [file for files in self.splits.values() for file in files]

    @property
    def file_paths(self) -> list[Path]:
        """Each file on disk once: the members of an archive share theirs."""
        return list(dict.fromkeys(file.path for file in self.files))


def matches(name: str) -> list[Path]:
    """What a path or a pattern names. A file that is really called `data[1].csv` wins over the pattern."""
    if not _could_be_a_path(name):
        return []
    path = confined(name)
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return [path]
    if not glob.has_magic(name):
        return []
    # The folders above the pattern are literal, even if their names hold brackets.
    base = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
    found = _expand(base, path.relative_to(base).parts)
    return list(dict.fromkeys(match for match in found if not NOT_DATA.fullmatch(match.name)))


def _expand(path: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
    """Like `glob`, but each folder is checked with `confined` before it is listed."""
    if not pattern:
        yield path
        return
    if not path.is_dir() or not os.access(path, os.R_OK):
        return
    if pattern == ("**",):
        yield from map(confined, _walk(path))
        return
    first, rest = pattern[0], pattern[1:]
    entries = [path / name for name in _visible(entry.name for entry in path.iterdir())]
    if first == "**":
        yield from _expand(path, rest)
        for entry in entries:
            if not entry.is_symlink():
                yield from _expand(entry, pattern)
    else:
        for entry in entries:
            if fnmatch.fnmatch(entry.name, first):
                yield from _expand(confined(entry), rest)


def not_found(name: str) -> WallEError:
    if not _could_be_a_path(name):
        return WallEError("No path was given.", "Give a file, a folder or a pattern such as data/*.jsonl.")
    path = confined(name)
    missing = next(part for part in [path, *path.parents] if os.path.isdir(part.parent))  # noqa: PTH112
    problem = f"No file matches {name}." if glob.has_magic(name) else f"There is no file or folder at {name}."
    if similar := _similar_names(missing):
        return WallEError(problem, f"Did you mean {' or '.join(map(repr, similar))} instead of {missing.name!r}?")
    return WallEError(problem, "Check the spelling, and which folder a relative path starts from.")


def _could_be_a_path(name: str) -> bool:
    return bool(name.strip()) and "\0" not in name


def _similar_names(missing: Path) -> list[str]:
    try:
        beside = {entry.name.lower(): entry.name for entry in confined(missing.parent).iterdir()}
    except (OSError, WallEError):
        return []
    return [beside[match] for match in difflib.get_close_matches(missing.name.lower(), beside)]


def of_folder(folder: Path) -> FileLayout:
    layout = FileLayout(folder.name, [folder], {})
    files = [Input(confined(path), path.relative_to(folder).as_posix()) for path in _walk(folder)]
    if not _arranged(layout, files):
        layout.splits = _by_split(layout, _unzipped(layout, _data_files(layout, files)))
    return layout


def _arranged(layout: FileLayout, files: list[Input]) -> bool:
    """Fill in the layout if these are parallel texts, or texts in a folder for each class."""
    files = [file for file in files if not NOT_DATA.fullmatch(PurePosixPath(file.name).name)]
    if any(file.ending in ENDINGS - {*TEXT_ENDINGS, ".md"} for file in files):
        return False
    if groups := text_folders.parallel_groups(files):
        used = [file for group in groups for file in group.values()]
        layout.together = text_folders.paired_lines
        layout.notes.append(f"{' and '.join(file.name for file in groups[0].values())} were paired line by line.")
    elif text_folders.are_documents_by_class(used := [file for file in files if _is_filed_document(file)]):
        layout.together = text_folders.labelled_documents
        layout.notes.append(f"Each of {len(used):,} files is a text, and the name of its folder is its label.")
    else:
        return False
    _note_left_out(layout, set(files) - set(used), "they don't look like part of the data")
    # A word in a document's own name says nothing about its split.
    is_parallel = layout.together is text_folders.paired_lines
    named = {file: _split_in(file.name if is_parallel else posixpath.dirname(file.name)) for file in used}
    if None in named.values() or len(set(named.values())) == 1:
        layout.splits = {WHOLE: used}
        return True
    order = [split for split in dict.fromkeys(SPLIT_WORDS.values()) if split in named.values()]
    layout.splits = {split: [file for file in used if named[file] == split] for split in order}
    return True


def _is_filed_document(file: Input) -> bool:
    """A text in a folder, where neither is named for a split. Newsgroup posts have only a number."""
    path = PurePosixPath(file.name)
    is_text = file.ending in TEXT_ENDINGS or path.name.isdecimal()
    return is_text and bool(path.parent.name) and not _split_in(path.parent.name) and path.stem not in SPLIT_WORDS


def of_files(paths: list[Path]) -> FileLayout:
    """Files that the user named. They are splits only if each is named for one, and not all for the same."""
    name = paths[0].name if len(paths) == 1 else f"{paths[0].name} and {len(paths) - 1} more"
    layout = FileLayout(name, paths, {})
    base = Path(os.path.commonpath([path.parent for path in paths]))
    files = []
    for path in paths:
        if path.is_dir():
            inside = [Input(confined(file), file.relative_to(base).as_posix()) for file in _walk(path)]
            files += _data_files(layout, inside)
        elif path.is_file():
            files.append(Input(path, path.relative_to(base).as_posix()))
        else:
            raise WallEError(f"{path.name} is not a regular file.", "Save its content to a file and open that.")
    if _are_all_parallel(files) and _arranged(layout, files):
        return layout
    if len(files) == 1 and _arranged(layout, _members(files[0]) or []):
        return layout
    files = _unzipped(layout, files)
    named = {_split_of(file) for file in files}
    is_split = len(named) > 1 and (len(paths) == 1 or None not in named)
    layout.splits = _by_split(layout, files) if is_split else _as_one_split(layout, files)
    return layout


def _are_all_parallel(files: list[Input]) -> bool:
    return sum(map(len, text_folders.parallel_groups(files))) == len(files)


def _walk(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        # Following a link is what could lead outside the root, or round in a circle.
        folders[:] = [name for name in _visible(folders) if confined(Path(parent, name)).resolve() not in visited]
        for name in _visible(names):
            if confined(Path(parent, name)).is_file():
                yield Path(parent, name)


def _visible(names: Iterable[str]) -> list[str]:
    """The names with no hidden part, numbers in order.

    >>> _visible(["part-10.csv", "part-2.csv", "~$open.xlsx", "a/.git/b"])
    ['part-2.csv', 'part-10.csv']
    """
    shown = [name for name in names if not any(part.startswith(HIDDEN) for part in name.split("/"))]
    return sorted(shown, key=_natural_order)


def _natural_order(name: str) -> list[tuple[int, str]]:
    return [(int(digits or 0), rest) for digits, rest in re.findall(r"([0-9]*)([^0-9]*)", name)]


def _data_files(layout: FileLayout, files: list[Input]) -> list[Input]:
    """Those of a folder's or an archive's files that hold rows."""
    candidates = [file for file in files if not NOT_DATA.fullmatch(PurePosixPath(file.name).name)]
    data = [file for file in candidates if _is_named_as_data(file)]
    if not data:
        is_alone_in_archive = len(candidates) == 1 and candidates[0].member
        data = [file for file in candidates if file.ending == ".md" or is_alone_in_archive]
    if not data:
        raise WallEError(
            f"There are no data files in {layout.name}.",
            "Choose a folder with CSV, JSON, Parquet, Arrow, xlsx, CoNLL or text files, or name the file itself.",
        )
    # Notes and label lists lie beside tables; they are not more rows.
    if any(file.ending not in TEXT_ENDINGS for file in data):
        data = [file for file in data if file.ending not in TEXT_ENDINGS or _split_of(file)]
    _note_left_out(layout, set(candidates) - set(data), "they don't look like part of the data")
    return data


def _is_named_as_data(file: Input) -> bool:
    """It has a data file's ending, or only a split's name, such as `train` or `eng.testa`."""
    if file.ending == ".md":
        return False
    if file.ending in ENDINGS or file.ending == ".zip":
        return True
    word = file.ending.removeprefix(".") or PurePosixPath(file.name).name.partition(".")[0].lower()
    return word in SPLIT_WORDS


def _note_left_out(layout: FileLayout, files: set[Input], why: str) -> None:
    if not files:
        return
    listed = first_few(sorted(file.name for file in files), LISTED_FILES)
    layout.notes.append(f"Not read, because {why}: {listed}.")


def _unzipped(layout: FileLayout, files: list[Input]) -> list[Input]:
    """The files, with each zip archive replaced by the data files in it."""
    found = []
    for file in files:
        inside = _members(file, prefix=f"{file.name}/" if len(files) > 1 else "")
        found += [file] if inside is None else _data_files(layout, inside)
    return found


def _members(file: Input, prefix: str = "") -> list[Input] | None:
    """None if it is not a zip archive."""
    with explained(file.name):
        names = members(file)
    if names is None:
        return None
    return [Input(file.path, prefix + name, member=name) for name in _visible(names)]


def _split_of(file: Input) -> str | None:
    """The split that the file's name gives, or else that of the nearest folder.

    >>> _split_of(Input(Path(), "test/sst_training.csv"))
    'train'
    """
    return _split_in(file.name)


def _split_in(path: str) -> str | None:
    for part in reversed(PurePosixPath(path).parts):
        words = re.findall(r"[a-z]+", part.lower())
        named = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
        if len(named) == 1:
            return named.pop()
    return None


def _by_split(layout: FileLayout, files: list[Input]) -> dict[str, list[Input]]:
    named = {file: _split_of(file) for file in files}
    found = set(named.values()) - {None}
    # One "test" among many plain names is just a word in a name.
    is_coincidence = len(found) == 1 and "train" not in found and None in named.values()
    if not found or is_coincidence:
        return _as_one_split(layout, files)
    _note_left_out(layout, {file for file, split in named.items() if not split}, "their names give no split")
    order = [split for split in dict.fromkeys(SPLIT_WORDS.values()) if split in found]
    splits = {split: _one_format(layout, [file for file in files if named[file] == split]) for split in order}
    for split, parts in splits.items():
        if len(parts) > 1:
            layout.notes.append(f"{len(parts):,} files make up {split}, from {parts[0].name} to {parts[-1].name}.")
    return splits


def _as_one_split(layout: FileLayout, files: list[Input]) -> dict[str, list[Input]]:
    if len(files) > 1:
        layout.notes.append(f"{len(files):,} files were joined, from {files[0].name} to {files[-1].name}.")
    return {WHOLE: files}


def _one_format(layout: FileLayout, files: list[Input]) -> list[Input]:
    """train.csv beside train.jsonl is the same data twice."""
    kept: dict[str, Input] = {}
    for file in files:
        stem = file.name.lower().rpartition(file.ending)[0] if file.ending else file.name
        kept.setdefault(stem, file)
    _note_left_out(layout, set(files) - set(kept.values()), "a file of the same name in another format was")
    return list(kept.values())
