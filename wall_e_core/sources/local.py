"""Local files and folders: which they are, and whether they have changed. `reading` reads them."""

import contextlib
import dataclasses
from functools import partial
from pathlib import Path

from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import TRAIN, streamed_split
from wall_e_core.errors import WallEError, unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import layout as file_layouts
from wall_e_core.sources import parts, reading, saved, traces, versions
from wall_e_core.sources.layout import FileLayout
from wall_e_core.sources.model import Source, Stream
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE

# A stream is not read through just to be hashed.
STREAM_DIGEST_BYTES = 256 << 20
# How often a file that keeps changing is read before giving up.
READS = 3


def find(name: str) -> bool:
    """Whether a path or a pattern names something that exists here."""
    return bool(file_layouts.matches(name))


def size(config: DatasetConfig) -> int:
    """The bytes on disk that `load` would read."""
    return sum(path.stat().st_size for path in _list_files(config, one_split=False).file_paths)


def separate_files(config: DatasetConfig) -> list[str]:
    """The source's files, if each can be a source by itself: none is in an archive, and there are no splits."""
    layout = _list_files(config, one_split=False)
    if len(layout.splits) > 1 or any(file.member for file in layout.files):
        return []
    return [str(path) for path in layout.file_paths]


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    """Every row, memory-mapped from the cache."""
    for _ in range(READS - 1):
        with contextlib.suppress(versions.SavedAgain):
            return _load(config, progress)
    return _load(config, progress)


def _load(config: DatasetConfig, progress: Progress) -> Source:
    layout = _list_files(config, one_split=False)
    key = _key(config, layout)
    is_current = partial(_is_current, config, key, one_split=False)

    def build(folder: Path) -> None:
        with versions.unchanged(layout.name, is_current), versions.hashing(layout.file_paths) as digest:
            how = reading.store(folder, layout, config, progress)
            how.digest = digest.result()
        reading.save_reading(folder, how)

    folder = cache.entry(key, build)
    how = dataclasses.replace(
        reading.saved_reading(folder), paths=layout.paths, metadata=layout.metadata, covers=layout.covers
    )
    return Source(key, parts.read(folder), how, is_current)


def stream(config: DatasetConfig) -> Stream:
    """The rows of one split, read as they are asked for."""
    layout = _list_files(config, one_split=True)
    key = _key(config, layout)
    opened = versions.of_files(layout.file_paths)
    how = reading.new_reading(layout)
    how.split = next((name for name in layout.splits if name != WHOLE), None)
    if sum(version.size for version in opened.values()) <= STREAM_DIGEST_BYTES:
        with versions.hashing(layout.file_paths) as digest:
            how.digest = digest.result()

    def is_as_opened(path: Path) -> bool:
        return path.exists() and versions.of_files([path])[str(path)] == opened[str(path)]

    def guard(file: Input) -> contextlib.AbstractContextManager[None]:
        return versions.unchanged(file.name, partial(is_as_opened, file.path))

    return Stream(
        key=cache.fingerprint("stream", key),
        tables=partial(reading.one_pass, layout, config, how, guard=guard),
        reading=how,
        is_current=partial(_is_current, config, key, one_split=True),
    )


def _list_files(config: DatasetConfig, *, one_split: bool) -> FileLayout:
    """The files of the chosen split; with none chosen, of all, or of the one that a stream reads."""
    layout = _layout_of(config.path)
    names = list(layout.splits)
    split = config.split
    if names == [WHOLE]:
        # `datasets` calls the rows of a plain file "train", and people ask for that out of habit.
        if split not in (None, TRAIN, WHOLE):
            raise WallEError(f"{layout.name} has no splits, so there is no {split!r}.", "Leave the split unset.")
        return layout
    if split is None and one_split:
        split = streamed_split(names, config.train_split, layout.notes)
    if split is None:
        return layout
    if split not in names:
        raise unknown("split", split, names)
    return dataclasses.replace(layout, splits={split: layout.splits[split]})


def _layout_of(path: str | tuple[str, ...]) -> FileLayout:
    names = (path,) if isinstance(path, str) else path
    paths: list[Path] = []
    for name in names or ("",):
        found = file_layouts.matches(name)
        if not found:
            raise file_layouts.not_found(name)
        paths += found
    if len(paths) == 1 and paths[0].is_dir():
        if traces.is_trace(paths[0]):
            return traces.layout_of(paths[0])
        return saved.of_folder(paths[0]) or file_layouts.of_folder(paths[0])
    return file_layouts.of_files(paths)


def _key(config: DatasetConfig, layout: FileLayout) -> str:
    names = {split: [file.name for file in files] for split, files in layout.splits.items()}
    description = layout.name, layout.notes, layout.format, layout.features
    settings = config.read.model_dump(), config.strict
    return cache.fingerprint("local", versions.of_files(layout.file_paths), names, description, settings)


def _is_current(config: DatasetConfig, key: str, *, one_split: bool) -> bool:
    try:
        return _key(config, _list_files(config, one_split=one_split)) == key
    except WallEError:
        return False
