"""From listed files to rows: the one path that local and Hub sources share."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.source import DatasetConfig, ReadOptions
from wall_e_core.errors import WallEError
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import exported_types, parts, readers
from wall_e_core.sources.layout import FileLayout
from wall_e_core.sources.model import Reading, Rejected
from wall_e_core.sources.readers.cells import Typing
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.sources.readers.job import note
from wall_e_core.sources.text_folders import Together
from wall_e_core.storage.rows import common_schema, conform, unify
from wall_e_core.storage.values import class_names, is_json

# How far a stream looks ahead before it settles its columns, and how far while text might yet
# prove to be numbers.
LOOK_AHEAD_BYTES = 4 << 20
TYPING_BYTES = 64 << 20
LISTED_COLUMNS = 10
READING_FILE = "reading.json"
EXPORT_OPTIONS = ReadOptions(encoding="utf-8", delimiter=",", header=True, quoting=True)
# What a JSON value is, by its first character. Any other starts a number.
JSON_KINDS = {'"': "strings", "[": "lists", "{": "objects", "t": "booleans", "f": "booleans"}

# Wraps each read of a file, and raises if what was read can't be trusted.
Guard = Callable[[Input], contextlib.AbstractContextManager[object]]


def new_reading(layout: FileLayout) -> Reading:
    """What is known before any file is opened."""
    return Reading(layout.name, digest="", paths=layout.paths, notes=list(layout.notes), metadata=layout.metadata)


def store(folder: Path, layout: FileLayout, config: DatasetConfig, progress: Progress) -> Reading:
    """Read every split into a cache folder. Returns how they were read, for `save_reading`."""
    reading = new_reading(layout)
    reader = _FileReader(layout, config, reading, progress=progress)
    splits = {name: reader.tables(files) for name, files in layout.splits.items()}
    parts.write(folder, splits, reader.typing.apply)
    tables = list(parts.read(folder).values())
    if not any(table.num_rows for table in tables) and not layout.format:
        raise _no_rows(reading)
    for table in tables:
        _note_mixed_columns(reading, table)
    _note_differing_classes(reading, tables)
    return reading


def save_reading(folder: Path, reading: Reading) -> None:
    """Paths and metadata are left out: they can change while the rows stay the same."""
    stored = dataclasses.asdict(dataclasses.replace(reading, paths=[], metadata={}))
    (folder / READING_FILE).write_text(json.dumps(stored), encoding="utf-8")


def saved_reading(folder: Path) -> Reading:
    stored = json.loads((folder / READING_FILE).read_bytes())
    stored["rejected"] = [Rejected(**line) for line in stored["rejected"]]
    return Reading(**stored)


def one_pass(
    layout: FileLayout,
    config: DatasetConfig,
    reading: Reading,
    *,
    guard: Guard = contextlib.nullcontext,
    for_preview: bool = False,
) -> Iterator[pa.Table]:
    """The rows of a layout's only split, from the first. `reading` gains the notes and bad lines."""
    (files,) = layout.splits.values()
    # Each pass keeps its own count, so that a bad line is listed once however often it is met.
    this_pass = dataclasses.replace(reading, rejected=[], rejected_count=0)
    reader = _FileReader(layout, config, this_pass, guard=guard, for_preview=for_preview)

    def publish_bad_lines() -> None:
        if this_pass.rejected_count > reading.rejected_count:
            reading.rejected = list(this_pass.rejected)
            reading.rejected_count = this_pass.rejected_count

    has_rows = False
    try:
        for table in reader.settled_tables(files):
            publish_bad_lines()
            _note_mixed_columns(this_pass, table)
            has_rows = True
            yield table
    finally:
        publish_bad_lines()
    if not has_rows and not layout.format:
        raise _no_rows(this_pass)


class _FileReader:
    """Reads a layout's files, and notes where they disagree with one another."""

    def __init__(
        self,
        layout: FileLayout,
        config: DatasetConfig,
        reading: Reading,
        *,
        progress: Progress = silent,
        guard: Guard = contextlib.nullcontext,
        for_preview: bool = False,
    ) -> None:
        self.layout = layout
        self.reading = reading
        self.strict = config.strict
        self.progress = progress
        self.guard = guard
        self.for_preview = for_preview
        self.typing = Typing(config.read, reading)
        self.options = EXPORT_OPTIONS.replace(format=layout.format) if layout.format else config.read
        self.declared = exported_types.declared_schema(layout.features) if layout.features else None

    def tables(self, files: list[Input]) -> Iterator[pa.Table]:
        """One split's rows. Columns of delimited text stay strings until `typing` is applied."""
        if self.declared:
            yield pa.Table.from_batches([], self.declared)
        if self.layout.together:
            yield from self._tables_together(self.layout.together, files)
            return
        first_columns: set[str] = set()
        classes: dict[str, list[str]] = {}
        for file in files:
            columns: set[str] = set()
            rows = 0
            for table in self._file_tables(file):
                self.typing.see(table)
                _check_classes(classes, table, file)
                columns.update(table.column_names)
                rows += table.num_rows
                yield table
            if not rows and not self.layout.format and len(self.layout.files) > 1:
                note(self.reading, f"{file.name} gave no rows.")
                continue
            first_columns = first_columns or columns
            _note_differing_columns(self.reading, columns ^ first_columns)

    def settled_tables(self, files: list[Input]) -> Iterator[pa.Table]:
        """The tables that have rows, typed, each with at least the columns of the one before."""
        tables = self.tables(files)
        previous = unify([self.typing.apply(table) for table in self._look_ahead(tables)])
        for batch in previous.to_batches():
            if batch.num_rows:
                yield pa.Table.from_batches([batch])
        for table in tables:
            if not table.num_rows:
                continue
            typed = self.typing.apply(table)
            schema = common_schema([previous, typed])
            _note_late_mixes(self.reading, previous.schema, schema)
            previous = conform(typed, schema)
            yield previous

    def _look_ahead(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """As many of the first tables as it takes to settle the columns."""
        size = 0
        for table in tables:
            yield table
            size += table.nbytes
            # Parquet states its types.
            if size >= TYPING_BYTES or self.layout.format == "parquet":
                return
            if size < LOOK_AHEAD_BYTES:
                continue
            if not self.typing.undecided:
                return
            if self.for_preview:
                _note_early_types(self.reading, self.typing.undecided)
                return

    def _job(self, file: Input) -> readers.ReadJob:
        return readers.ReadJob(
            file,
            self.options,
            self.reading,
            strict=self.strict,
            progress=self.progress,
            exported=bool(self.layout.format),
            for_preview=self.for_preview,
        )

    def _text_job(self, file: Input) -> readers.ReadJob:
        job = self._job(file)
        job.guess("format", "text")
        job.guess("encoding", "utf-8")
        return job

    def _tables_together(self, together: Together, files: list[Input]) -> Iterator[pa.Table]:
        # A table has rows from many files, so they are vouched for together, at the end.
        with contextlib.ExitStack() as guards:
            for file in files:
                guards.enter_context(self.guard(file))
            yield from together(files, self._text_job)

    def _file_tables(self, file: Input) -> Iterator[pa.Table]:
        tables = readers.read(self._job(file))
        while True:
            # A table is handed on only once the guard has passed it.
            with self.guard(file):
                table = next(tables, None)
            if table is None:
                return
            if self.declared:
                table = exported_types.restore(table, self.declared, from_csv=self.layout.format == "csv")
            yield table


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


def _check_classes(known: dict[str, list[str]], table: pa.Table, file: Input) -> None:
    """Within a split, a class number must mean one thing. `known` gains the names that are new."""
    for field in table.schema:
        names = class_names(field) if field.metadata else None
        if names and known.setdefault(field.name, names) != names:
            raise WallEError(
                f"{file.name} numbers the classes of {field.name!r} differently from the files before it.",
                "Open the files separately, or save them with one ClassLabel.",
            )


def _note_differing_classes(reading: Reading, splits: list[pa.Table]) -> None:
    for name in splits[0].column_names:
        numberings = {tuple(class_names(table.field(name)) or ()) for table in splits}
        if len(numberings) > 1:
            note(reading, f"The splits number the classes of {name!r} differently. Each keeps its own numbering.")


def _note_differing_columns(reading: Reading, names: set[str]) -> None:
    if names:
        reading.files_differ = True
        listed = ", ".join(sorted(names)[:LISTED_COLUMNS])
        note(reading, f"Not every file has the same columns ({listed}). Where one is absent, it is null.")
        note(reading, "To join files of different layouts, mix them: in a recipe, `dataset.mix`.")


def _note_early_types(reading: Reading, names: list[str]) -> None:
    listed = ", ".join(names[:LISTED_COLUMNS])
    note(
        reading,
        f"This preview takes some types from its first rows alone ({listed}). An export first reads "
        f"{TYPING_BYTES >> 20} MB, and keeps a column as text if a value there does not fit.",
    )


def _note_late_mixes(reading: Reading, before: pa.Schema, after: pa.Schema) -> None:
    for field in before:
        had_one_type = not is_json(field.type) and field.type != pa.null()
        if had_one_type and is_json(after.field(field.name).type):
            note(reading, f"The column {field.name!r} starts as {field.type}, but later values don't fit that.")


def _note_mixed_columns(reading: Reading, table: pa.Table) -> None:
    for field in table.schema:
        kinds = _json_kinds(table[field.name]) if is_json(field.type) else []
        if len(kinds) > 1:
            mix = " and ".join(kinds)
            note(reading, f"The column {field.name!r} mixes {mix}. Each value is kept as it was written.")


def _json_kinds(column: pa.ChunkedArray) -> list[str]:
    """The kinds of value in a JSON column.

    >>> _json_kinds(pa.chunked_array([pa.array(['"a"', "7", None], pa.json_())]))
    ['numbers', 'strings']
    """
    starts: set[str] = set()
    for chunk in column.chunks:
        first_characters = pc.utf8_slice_codeunits(chunk.storage, 0, 1)
        starts.update(pc.unique(first_characters).drop_null().to_pylist())
    return sorted({JSON_KINDS.get(start, "numbers") for start in starts})
