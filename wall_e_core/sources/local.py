"""Rows from local files and folders."""

import dataclasses
import hashlib
import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.source import DatasetConfig, ReadOptions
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
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.values import is_json, is_text

# How far a stream of delimited text looks ahead before it gives its columns their types.
LOOK_AHEAD_BYTES = 64 << 20
# A stream is not read through just to be hashed.
STREAM_DIGEST_BYTES = 256 << 20
# File times move in ticks, so a file this fresh could change again and keep them.
TICK_SECONDS = 0.02
JSON_KINDS = {'"': "strings", "[": "lists", "{": "objects", "t": "booleans", "f": "booleans"}


def find(path: str | tuple[str, ...]) -> bool:
    """Whether the path, or any of the paths, names something that exists here."""
    return any(layouts.matches(name) for name in ([path] if isinstance(path, str) else path))


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    """Every row, memory-mapped from the cache."""
    layout = _layout(config, config.split)
    key = _key(config, layout)
    folder = cache.entry(key, lambda target: _build(target, config, layout, progress))
    stored = json.loads((folder / "reading.json").read_bytes())
    stored |= {"paths": layout.paths, "rejected": [Rejected(**line) for line in stored["rejected"]]}
    return Source(key, parts.read(folder), Reading(**stored | {"metadata": layout.metadata}))


def stream(config: DatasetConfig) -> Stream:
    """The rows of one split, read as they are asked for."""
    layout = _layout(config, config.split, single=True)
    (files,) = layout.splits.values()
    small = sum(path.stat().st_size for path in _paths(layout)) <= STREAM_DIGEST_BYTES
    reading = _blank(layout)
    reading.digest = _digest(layout, threading.Event()) if small else ""

    def tables() -> Iterator[pa.Table]:
        # Each pass keeps its own count, so that a bad line is listed once however often it is met.
        this_pass = dataclasses.replace(reading, rejected=[], rejected_count=0)
        typing = Typing(config.read, this_pass)
        schema = None
        for table in _looking_ahead(_tables(config, layout, files, this_pass, typing, silent), typing):
            if this_pass.rejected_count > reading.rejected_count:
                reading.rejected, reading.rejected_count = list(this_pass.rejected), this_pass.rejected_count
            if table.num_rows:
                table = typing.apply(table)
                _note_mixes(this_pass, table)
                _note_changes(this_pass, schema, schema := table.schema)
                yield table
        if this_pass.rejected_count > reading.rejected_count:
            reading.rejected, reading.rejected_count = list(this_pass.rejected), this_pass.rejected_count
        if schema is None:
            raise _no_rows(this_pass)

    return Stream(cache.fingerprint("stream", _key(config, layout)), tables, reading)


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
        split = "train" if len(names) > 1 else names[0]
        if split not in names:
            raise WallEError("A stream reads one split, and there is no train.", f"Choose from: {', '.join(names)}.")
        if len(names) > 1:
            layout.notes.append(f"The stream reads train. The source's splits are {', '.join(names)}.")
    if split is not None:
        if split not in names:
            raise unknown("split", split, names)
        layout.splits = {split: layout.splits[split]}
    return layout


def _paths(layout: Layout) -> list[Path]:
    return list(dict.fromkeys(file.path for files in layout.splits.values() for file in files))


def _key(config: DatasetConfig, layout: Layout) -> str:
    versions = []
    for path in _paths(layout):
        with explained(path.name):
            if 0 <= (age := time.time() - path.stat().st_ctime) < TICK_SECONDS:
                time.sleep(TICK_SECONDS - age)
            stat = path.stat()
        versions.append([str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino])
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
    stored = dataclasses.asdict(dataclasses.replace(reading, paths=[], metadata={}))
    (folder / "reading.json").write_text(json.dumps(stored), encoding="utf-8")


def _tables(
    config: DatasetConfig, layout: Layout, files: list[Input], reading: Reading, typing: Typing, progress: Progress
) -> Iterator[pa.Table]:
    options, schema = config.read, saved.declared_schema(layout.features) if layout.features else None
    if layout.format:
        options = ReadOptions(format=layout.format, encoding="utf-8", delimiter=",", header=True, quoting=True)
    if schema:
        yield pa.Table.from_batches([], schema)
    columns = None
    for file in files:
        job = readers.Job(file, options, reading, config.strict, progress, exported=bool(layout.format))
        found: set[str] = set()
        for table in readers.read(job):
            table = saved.restore(table, schema, layout.format == "csv") if schema else table
            typing.see(table)
            found.update(table.column_names)
            yield table
        if not job.rows and not layout.format and sum(map(len, layout.splits.values())) > 1:
            note(reading, f"{file.name} gave no rows.")
        elif found != (columns := columns or found):
            differing = ", ".join(sorted(found ^ columns)[:10])
            note(reading, f"Not every file has the same columns ({differing}). Where one is absent, it is null.")


def _looking_ahead(tables: Iterator[pa.Table], typing: Typing) -> Iterator[pa.Table]:
    held, size = [], 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        if size >= LOOK_AHEAD_BYTES or not typing.undecided:
            break
    return chain((held.pop(0) for _ in range(len(held))), tables)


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


def _note_changes(reading: Reading, before: pa.Schema | None, after: pa.Schema) -> None:
    for field in before or ():
        now = after.field(field.name).type if field.name in after.names else field.type
        if is_text(now) != is_text(field.type) and pa.null() not in (now, field.type):
            note(reading, f"The column {field.name!r} changes from {field.type} to {now} further into the stream.")
