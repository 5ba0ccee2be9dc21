"""Rows from local files and folders."""

import contextlib
import dataclasses
import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.source import DatasetConfig, ReadOptions
from wall_e_core.config.splits import streamed_split
from wall_e_core.errors import WallEError, unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import layout as layouts
from wall_e_core.sources import parts, readers, saved
from wall_e_core.sources.layout import Layout
from wall_e_core.sources.model import Reading, Rejected, Source, Stream
from wall_e_core.sources.readers.cells import Typing
from wall_e_core.sources.readers.inputs import Input, explained
from wall_e_core.sources.readers.job import note
from wall_e_core.storage import cache
from wall_e_core.storage.rows import common_schema, conform, unify
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.values import class_names, is_json

# How far a stream looks ahead before it settles its columns, and how far while text might yet prove to be numbers.
LOOK_AHEAD_BYTES = 4 << 20
TYPING_BYTES = 64 << 20
# A stream is not read through just to be hashed.
STREAM_DIGEST_BYTES = 256 << 20
# File times move in ticks, so a file this fresh could change again and keep them.
TICK_SECONDS = 0.02
# How often a file that keeps changing is read before giving up.
READS = 3
Guard = Callable[[Input], contextlib.AbstractContextManager[object]]
EXPORTED = ReadOptions.parse({"encoding": "utf-8", "delimiter": ",", "header": True, "quoting": True})
JSON_KINDS = {'"': "strings", "[": "lists", "{": "objects", "t": "booleans", "f": "booleans"}


def find(path: str | tuple[str, ...]) -> bool:
    """Whether the path, or any of the paths, names something that exists here."""
    return any(layouts.matches(name) for name in ([path] if isinstance(path, str) else path))


class SavedAgain(WallEError):
    """A file changed while it was being read."""


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    """Every row, memory-mapped from the cache."""
    for _ in range(READS - 1):
        with contextlib.suppress(SavedAgain):
            return _load(config, progress)
    return _load(config, progress)


def _load(config: DatasetConfig, progress: Progress) -> Source:
    layout = _layout(config, config.split)
    key = _key(config, layout)
    is_current = partial(_is_current, config, key, single=False)

    def build(target: Path) -> None:
        with _unchanged(layout.name, is_current):
            _build(target, config, layout, progress)

    folder = cache.entry(key, build)
    stored = json.loads((folder / "reading.json").read_bytes())
    stored |= {"paths": layout.paths, "rejected": [Rejected(**line) for line in stored["rejected"]]}
    return Source(key, parts.read(folder), Reading(**stored | {"metadata": layout.metadata}), is_current)


def _is_current(config: DatasetConfig, key: str, *, single: bool) -> bool:
    try:
        return _key(config, _layout(config, config.split, single)) == key
    except WallEError:
        return False


@contextlib.contextmanager
def _unchanged(name: str, is_current: Callable[[], bool]) -> Iterator[None]:
    """Raises if the files change during the block. A half-written file also fails in ways that are not its fault."""
    changed = SavedAgain(
        f"{name} changed while it was being read, so old and new rows would be mixed.",
        "Wait until it is no longer being written, and try again.",
    )
    try:
        yield
    except WallEError:
        if is_current():
            raise
        raise changed from None
    if not is_current():
        raise changed


def stream(config: DatasetConfig) -> Stream:
    """The rows of one split, read as they are asked for."""
    layout = _layout(config, config.split, single=True)
    key = _key(config, layout)
    (files,) = layout.splits.values()
    versions = {path: _version(path) for path in _paths(layout)}
    small = sum(path.stat().st_size for path in versions) <= STREAM_DIGEST_BYTES
    reading = _blank(layout)
    reading.digest = _digest(layout, threading.Event()) if small else ""

    def guard(file: Input) -> contextlib.AbstractContextManager[None]:
        return _unchanged(file.name, lambda: file.path.exists() and _version(file.path) == versions[file.path])

    def publish(this_pass: Reading) -> None:
        if this_pass.rejected_count > reading.rejected_count:
            reading.rejected, reading.rejected_count = list(this_pass.rejected), this_pass.rejected_count

    def tables() -> Iterator[pa.Table]:
        # Each pass keeps its own count, so that a bad line is listed once however often it is met.
        this_pass = dataclasses.replace(reading, rejected=[], rejected_count=0)
        typing = Typing(config.read, this_pass)
        empty = True
        try:
            read = _tables(config, layout, files, this_pass, typing, silent, guard)
            for table in _widening(read, typing, this_pass):
                publish(this_pass)
                _note_mixes(this_pass, table)
                empty = False
                yield table
        finally:
            publish(this_pass)
        if empty and not layout.format:
            raise _no_rows(this_pass)

    return Stream(cache.fingerprint("stream", key), tables, reading, partial(_is_current, config, key, single=True))


def _layout(config: DatasetConfig, split: str | None, single: bool = False) -> Layout:
    paths: list[Path] = []
    for name in [config.path] if isinstance(config.path, str) else config.path or [""]:
        if not (found := layouts.matches(name)):
            raise layouts.not_found(name)
        paths += found
    if len(paths) == 1 and paths[0].is_dir():
        layout = saved.of_folder(paths[0]) or layouts.of_folder(paths[0])
    else:
        layout = layouts.of_files(paths)
    names = list(layout.splits)
    if names == [WHOLE]:
        # `datasets` calls the rows of a plain file "train", and people ask for that out of habit.
        if split not in (None, "train", WHOLE):
            raise WallEError(f"{layout.name} has no splits, so there is no {split!r}.", "Leave the split unset.")
        return layout
    if split is None and single:
        split = streamed_split(names, config.train_split, layout.notes)
    if split is not None:
        if split not in names:
            raise unknown("split", split, names)
        layout.splits = {split: layout.splits[split]}
    return layout


def _paths(layout: Layout) -> list[Path]:
    return list(dict.fromkeys(file.path for files in layout.splits.values() for file in files))


def _version(path: Path) -> list[int]:
    with explained(path.name):
        if 0 <= (age := time.time() - path.stat().st_ctime) < TICK_SECONDS:
            time.sleep(TICK_SECONDS - age)
        stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]


def _key(config: DatasetConfig, layout: Layout) -> str:
    versions = {str(path): _version(path) for path in _paths(layout)}
    names = {split: [file.name for file in files] for split, files in layout.splits.items()}
    described = layout.name, layout.notes, layout.format, layout.features
    return cache.fingerprint("local", versions, names, described, config.read.model_dump(), config.strict)


def _digest(layout: Layout, stop: threading.Event) -> str:
    digest = hashlib.sha256()
    for path in _paths(layout):
        with explained(path.name), path.open("rb") as file:
            while not stop.is_set() and (chunk := file.read(4 << 20)):
                digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"


def _blank(layout: Layout) -> Reading:
    return Reading(layout.name, "", layout.paths, notes=list(layout.notes), metadata=layout.metadata)


def _build(folder: Path, config: DatasetConfig, layout: Layout, progress: Progress) -> None:
    reading = _blank(layout)
    typing = Typing(config.read, reading)
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(_digest, layout, stop)
        try:
            splits = {name: _tables(config, layout, f, reading, typing, progress) for name, f in layout.splits.items()}
            parts.write(folder, splits, typing.apply)
            reading.digest = digest.result()
        finally:
            stop.set()
    tables = parts.read(folder)
    if not any(table.num_rows for table in tables.values()) and not layout.format:
        raise _no_rows(reading)
    for table in tables.values():
        _note_mixes(reading, table)
    for name in next(iter(tables.values())).column_names:
        if len({tuple(class_names(table.field(name)) or ()) for table in tables.values()}) > 1:
            note(reading, f"The splits number the classes of {name!r} differently. Each keeps its own numbering.")
    stored = dataclasses.asdict(dataclasses.replace(reading, paths=[], metadata={}))
    (folder / "reading.json").write_text(json.dumps(stored), encoding="utf-8")


def _tables(
    config: DatasetConfig,
    layout: Layout,
    files: list[Input],
    reading: Reading,
    typing: Typing,
    progress: Progress,
    guard: Guard = contextlib.nullcontext,
) -> Iterator[pa.Table]:
    options, schema = config.read, saved.declared_schema(layout.features) if layout.features else None
    if layout.format:
        options = EXPORTED.replace(format=layout.format)
    if schema:
        yield pa.Table.from_batches([], schema)
    columns = None
    classes: dict[str, list[str]] = {}
    for file in files:
        job = readers.ReadJob(file, options, reading, config.strict, progress, exported=bool(layout.format))
        found: set[str] = set()
        for table in _guarded(readers.read(job), file, guard):
            table = saved.restore(table, schema, layout.format == "csv") if schema else table
            typing.see(table)
            _check_classes(classes, table, file)
            found.update(table.column_names)
            yield table
        if not job.rows and not layout.format and sum(map(len, layout.splits.values())) > 1:
            note(reading, f"{file.name} gave no rows.")
        elif found != (columns := columns or found):
            differing = ", ".join(sorted(found ^ columns)[:10])
            note(reading, f"Not every file has the same columns ({differing}). Where one is absent, it is null.")


def _guarded(tables: Iterator[pa.Table], file: Input, guard: Guard) -> Iterator[pa.Table]:
    """Each table is read inside the guard, and handed on only after it."""
    while True:
        with guard(file):
            table = next(tables, None)
        if table is None:
            return
        yield table


def _widening(tables: Iterator[pa.Table], typing: Typing, reading: Reading) -> Iterator[pa.Table]:
    """The tables that have rows, typed, each with at least the columns of the one before."""
    ahead, size = [], 0
    for table in tables:
        ahead.append(table)
        size += table.nbytes
        if size >= (TYPING_BYTES if typing.undecided else LOOK_AHEAD_BYTES):
            break
    previous = unify([typing.apply(table) for table in ahead])
    ahead.clear()
    yield from (pa.Table.from_batches([batch]) for batch in previous.to_batches() if batch.num_rows)
    for table in (typing.apply(table) for table in tables if table.num_rows):
        schema = common_schema([previous, table])
        for field in previous.schema:
            if is_json(schema.field(field.name).type) and not is_json(field.type) and field.type != pa.null():
                note(reading, f"The column {field.name!r} starts as {field.type}, but later values don't fit that.")
        yield (previous := conform(table, schema))


def _no_rows(reading: Reading) -> WallEError:
    if reading.rejected:
        first = reading.rejected[0]
        return WallEError(
            f"No line of {reading.name} can be read as {reading.guesses['format']}. Line {first.line}: {first.reason}.",
            "Correct the file, or set the format, delimiter or encoding.",
        )
    if reading.guesses.get("header"):
        return WallEError(f"{reading.name} has a header but no rows.", "If that line is data, turn header off.")
    return WallEError(f"{reading.name} is empty: it holds no rows.", "Check that it is the file you meant.")


def _note_mixes(reading: Reading, table: pa.Table) -> None:
    for name in (field.name for field in table.schema if is_json(field.type)):
        starts = (pc.unique(pc.utf8_slice_codeunits(chunk.storage, 0, 1)).drop_null() for chunk in table[name].chunks)
        kinds = sorted({JSON_KINDS.get(char, "numbers") for found in starts for char in found.to_pylist()})
        if len(kinds) > 1:
            note(reading, f"The column {name!r} mixes {' and '.join(kinds)}. Each value is kept as it was written.")


def _check_classes(known: dict[str, list[str]], table: pa.Table, file: Input) -> None:
    for field in (field for field in table.schema if field.metadata):
        if (names := class_names(field)) and known.setdefault(field.name, names) != names:
            raise WallEError(
                f"{file.name} numbers the classes of {field.name!r} differently from the files before it.",
                "Open the files separately, or save them with one ClassLabel.",
            )
