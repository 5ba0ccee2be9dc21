"""A stream through a recipe, a piece at a time. Exports and `BaseIterableDataset` both run it this way."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wall_e_core import sources
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import following, records, stepping
from wall_e_core.pipeline.notices import has_changed
from wall_e_core.pipeline.split import split_stream
from wall_e_core.presets import Preset
from wall_e_core.progress import Progress
from wall_e_core.sources.model import Source, Stream
from wall_e_core.steps.base import RowStep
from wall_e_core.steps.records import RecordStep
from wall_e_core.storage import cache, ledger, regrouping, tables
from wall_e_core.storage.rows import unify
from wall_e_core.storage.shard_result import ShardResult


def first_rows(read: Iterable[pa.Table], count: int) -> Iterator[pa.Table]:
    """The first `count` rows. Nothing after them is read.

    >>> read = [pa.table({"n": [1, 2]}), pa.table({"n": [3, 4]})]
    >>> [table["n"].to_pylist() for table in first_rows(read, 3)]
    [[1, 2], [3]]
    """
    if not count:
        return
    for table in read:
        yield table.slice(0, count)
        count -= table.num_rows
        if count <= 0:
            return


def preview(config: DatasetConfig, progress: Progress) -> Source:
    """The first `preview_rows` of a stream, as a source of their own."""
    stream = sources.stream(config)
    read, count = [], 0
    start_reading = stream.opening or stream.tables
    for table in first_rows(start_reading(), config.preview_rows):
        read.append(table)
        count += table.num_rows
        progress("Reading the stream", count / config.preview_rows)
    if not count:
        raise WallEError(f"{stream.reading.name} has no rows.", "Choose another source or split.")
    key = cache.fingerprint(stream.key, "first", count)
    return Source(key, {tables.WHOLE: unify(read)}, stream.reading, stream.is_current)


def pieces(read: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Shard-sized tables of numbered rows, however the stream was cut."""
    filled = (table for table in read if table.num_rows)
    groups = regrouping.by_bytes(filled, tables.SHARD_BYTES, tables.SHARD_ROWS)
    return numbered(map(unify, groups))


def numbered(read: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The tables that have rows, with each row's number in the stream."""
    start = 0
    for table in read:
        if table.num_rows:
            yield tables.numbered(table, start)
            start += table.num_rows


def watched(stream: Stream, label: str, progress: Progress) -> Iterator[pa.Table]:
    """The stream's pieces, with progress."""
    read = 0
    for piece in pieces(stream.tables()):
        read += piece.num_rows
        progress(f"{label}: {read:,} rows", None)
        yield piece


@dataclass(frozen=True)
class Flow:
    """What happens to each piece. It can be sent to another process."""

    config: DatasetConfig
    steps: dict[int, RowStep]
    """By their place in the recipe."""
    preset: Preset | None = None

    def __call__(self, piece: pa.Table, start: int = 0) -> ShardResult:
        cleaned = self.cleaned(piece)
        if not self.preset:
            return cleaned
        encoded = self.preset.encode(cleaned.data)
        entries = ledger.concatenated([cleaned.ledger, encoded.ledger])
        return dataclasses.replace(encoded, rows=cleaned.data, ledger=entries)

    def cleaned(self, piece: pa.Table) -> ShardResult:
        """The rows after every step."""
        entries = []
        for index, step in self.steps.items():
            with stepping.named(index, step.kind):
                result = stepping.on_shard(step, piece)
            piece = result.data
            entries.append(result.ledger)
        return ShardResult(piece, ledger.concatenated(entries))

    def split(self, rows: pa.Table) -> dict[str, pa.Table]:
        """Cleaned rows by split."""
        if not self.config.split_ratios:
            return {tables.WHOLE: rows}
        return {name: tables.gather(rows, at) for name, at in split_stream(rows, self.config).items()}

    def split_examples(self, examples: pa.Table, rows: pa.Table) -> dict[str, pa.Table]:
        """Each example goes where the row goes that it was made from."""
        if not self.config.split_ratios:
            return {tables.WHOLE: examples}
        made_from = np.asarray(examples[tables.ROW_POSITION])
        return {name: examples.filter(np.isin(made_from, at)) for name, at in split_stream(rows, self.config).items()}

    def fit(self, source: Iterable[pa.Table]) -> None:
        """Let the preset learn its labels. It reads only as much of `source` as it needs: often none."""
        if self.preset:
            self.preset.fit(self._cleaned_by_split(source))

    def _cleaned_by_split(self, source: Iterable[pa.Table]) -> Iterator[tuple[str, pa.Table]]:
        for piece in source:
            for name, table in self.split(self.cleaned(piece).data).items():
                if table.num_rows:
                    # Rows without splits are all trained on.
                    yield (TRAIN if name == tables.WHOLE else name), table

    def on_reference(self) -> "Flow":
        return dataclasses.replace(self, preset=self.preset and self.preset.on_reference())


@dataclass(frozen=True)
class PreparedStream:
    flow: Flow
    recipe: Recipe
    """The recipe to store, in which every step that names rows can find them again."""
    notes: list[str]


def prepare(recipe: Recipe, stream: Stream, *, preset: Preset | None, progress: Progress) -> PreparedStream:
    """The recipe's flow. If its steps name rows, the stream is first read as far as it takes to find them."""
    steps = stepping.row_steps(recipe, stepping.IN_A_STREAM)
    naming = {index: step for index, step in steps.items() if isinstance(step, RecordStep)}
    notes = []
    if naming:
        found = _records(stream, naming.values(), recipe.dataset.split, progress)
        changed = has_changed(stream.reading, recipe.dataset.digest)
        for index, step in naming.items():
            with stepping.named(index, step.kind):
                followed = following.follow(step, found, source_changed=changed)
            steps[index] = followed.step
            notes += [stepping.about(index, step.kind, note) for note in followed.notes]
        recipe = following.recipe_with_keys(recipe, found, source_changed=changed)
    return PreparedStream(Flow(recipe.dataset, steps, preset), recipe, notes)


def _records(stream: Stream, naming: Collection[RecordStep], split: str | None, progress: Progress) -> records.Records:
    keys = {key for step in naming for key in step.records.values()}
    last_row = max(row for step in naming for row in step.positions)
    read = watched(stream, "Looking for the rows that the steps name", progress)
    return records.of_stream(read, split, keys, last_row)
