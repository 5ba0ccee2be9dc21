"""Which files a local path stands for, and which split each belongs to."""

import difflib
import fnmatch
import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import ENDINGS
from wall_e_core.sources.readers.inputs import Input, explained, members
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import WHOLE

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


@dataclass
class Layout:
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

    @property
    def files(self) -> list[Input]:
        return [file for files in self.splits.values() for file in files]

    @property
    def file_paths(self) -> list[Path]:
        """Each file on disk once: the members of an archive share theirs."""
        return list(dict.fromkeys(file.path for file in self.files))


def matches(name: str) -> list[Path]:
    """What a path or a pattern names. A file that is really called `data[1].csv` wins over the pattern."""
    if not name.strip() or "\0" in name:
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
    """`glob`, but checking each folder before listing it."""
    if not pattern:
        yield path
    elif pattern == ("**",) and path.is_dir():
        yield from map(confined, _walk(path))
    elif path.is_dir() and os.access(path, os.R_OK):
        entries = sorted((e for e in path.iterdir() if not _is_hidden(e.name)), key=lambda e: _natural(e.name))
        if pattern[0] == "**":
            yield from _expand(path, pattern[1:])
        for entry in entries:
            if pattern[0] == "**" and not entry.is_symlink():
                yield from _expand(entry, pattern)
            elif pattern[0] != "**" and fnmatch.fnmatch(entry.name, pattern[0]):
                yield from _expand(confined(entry), pattern[1:])


def not_found(name: str) -> WallEError:
    if not name.strip() or "\0" in name:
        return WallEError("No path was given.", "Give a file, a folder or a pattern such as data/*.jsonl.")
    path = confined(name)
    missing = next(part for part in [path, *path.parents] if os.path.isdir(part.parent))  # noqa: PTH112
    try:
        nearby = {entry.name.lower(): entry.name for entry in confined(missing.parent).iterdir()}
    except (OSError, WallEError):
        nearby = {}
    near = [nearby[match] for match in difflib.get_close_matches(missing.name.lower(), nearby)]
    problem = f"No file matches {name}." if glob.has_magic(name) else f"There is no file or folder at {name}."
    if near:
        return WallEError(problem, f"Did you mean {' or '.join(map(repr, near))} instead of {missing.name!r}?")
    return WallEError(problem, "Check the spelling, and which folder a relative path starts from.")


def of_folder(folder: Path) -> Layout:
    layout = Layout(folder.name, [folder], {})
    files = [Input(confined(path), path.relative_to(folder).as_posix()) for path in _walk(folder)]
    layout.splits = _by_split(layout, _unzipped(layout, _data_files(layout, files)))
    return layout


def of_files(paths: list[Path]) -> Layout:
    """Files that the user named. They are splits only if each is named for one, and not all for the same."""
    name = paths[0].name if len(paths) == 1 else f"{paths[0].name} and {len(paths) - 1} more"
    layout = Layout(name, paths, {})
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
    files = _unzipped(layout, files)
    named = {_split_of(file) for file in files}
    is_split = len(named) > 1 and (len(paths) == 1 or None not in named)
    layout.splits = _by_split(layout, files) if is_split else _joined(layout, files)
    return layout


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        # Following a link is what could lead outside the root, or round in a circle.
        visible = [name for name in folders if not _is_hidden(name)]
        folders[:] = sorted((n for n in visible if confined(Path(parent, n)).resolve() not in seen), key=_natural)
        found = (Path(parent, name) for name in sorted(names, key=_natural) if not _is_hidden(name))
        yield from (path for path in found if confined(path).is_file())


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX", "__pycache__"))


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts part-2 before part-10."""
    return [(int(digits or 0), rest) for digits, rest in re.findall(r"([0-9]*)([^0-9]*)", name)]


def _data_files(layout: Layout, files: list[Input]) -> list[Input]:
    candidates = [file for file in files if not NOT_DATA.fullmatch(PurePosixPath(file.name).name)]
    data = [f for f in candidates if f.ending in ENDINGS - {".md"} or f.ending == ".zip" or _is_bare_split(f)]
    data = data or [file for file in candidates if file.ending == ".md" or (file.member and len(candidates) == 1)]
    if not data:
        raise WallEError(
            f"There are no data files in {layout.name}.",
            "Choose a folder with CSV, JSON, Parquet, Arrow, xlsx, CoNLL or text files, or name the file itself.",
        )
    # Notes and label lists lie beside tables; they are not more rows.
    if any(file.ending not in (".txt", ".text") for file in data):
        data = [file for file in data if file.ending not in (".txt", ".text") or _split_of(file)]
    _left_out(layout, set(candidates) - set(data), "they don't look like part of the data")
    return data


def _is_bare_split(file: Input) -> bool:
    """Such as `train` or `eng.testa`."""
    return (file.ending[1:] or PurePosixPath(file.name).name.partition(".")[0].lower()) in SPLIT_WORDS


def _left_out(layout: Layout, files: set[Input], why: str) -> None:
    if names := sorted(file.name for file in files):
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        layout.notes.append(f"Not read, because {why}: {', '.join(names[:5])}{more}.")


def _unzipped(layout: Layout, files: list[Input]) -> list[Input]:
    found = []
    for file in files:
        with explained(file.name):
            names = members(file)
        if names is None:
            found.append(file)
            continue
        visible = [name for name in sorted(names, key=_natural) if not any(map(_is_hidden, name.split("/")))]
        prefix = f"{file.name}/" if len(files) > 1 else ""
        found += _data_files(layout, [Input(file.path, prefix + name, name) for name in visible])
    return found


def _split_of(file: Input) -> str | None:
    """The split that the file's name gives, or else that of the nearest folder."""
    for part in reversed(PurePosixPath(file.name).parts):
        words = re.findall(r"[a-z]+", part.lower())
        named = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
        if len(named) == 1:
            return named.pop()
    return None


def _by_split(layout: Layout, files: list[Input]) -> dict[str, list[Input]]:
    named = {file: _split_of(file) for file in files}
    found = set(named.values()) - {None}
    # One "test" among many plain names is just a word in a name.
    if not found or (len(found) == 1 and "train" not in found and None in named.values()):
        return _joined(layout, files)
    _left_out(layout, {file for file, split in named.items() if not split}, "their names give no split")
    order = [split for split in dict.fromkeys(SPLIT_WORDS.values()) if split in found]
    splits = {split: _one_format(layout, [file for file in files if named[file] == split]) for split in order}
    for split, parts in splits.items():
        if len(parts) > 1:
            layout.notes.append(f"{len(parts):,} files make up {split}, from {parts[0].name} to {parts[-1].name}.")
    return splits


def _joined(layout: Layout, files: list[Input]) -> dict[str, list[Input]]:
    if len(files) > 1:
        layout.notes.append(f"{len(files):,} files were joined, from {files[0].name} to {files[-1].name}.")
    return {WHOLE: files}


def _one_format(layout: Layout, files: list[Input]) -> list[Input]:
    """train.csv beside train.jsonl is the same data twice."""
    kept: dict[str, Input] = {}
    for file in files:
        kept.setdefault(file.name.lower().rpartition(file.ending)[0] if file.ending else file.name, file)
    _left_out(layout, set(files) - set(kept.values()), "a file of the same name in another format was")
    return list(kept.values())
