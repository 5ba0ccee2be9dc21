"""A whole stream through a recipe, a piece at a time."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from wall_e_core.config.source import DatasetConfig
from wall_e_core.pipeline import stepping
from wall_e_core.pipeline.split import split_stream
from wall_e_core.presets import Preset
from wall_e_core.steps.base import RowStep
from wall_e_core.storage import ledger, regrouping, tables
from wall_e_core.storage.rows import unify
from wall_e_core.storage.shard_result import ShardResult


def pieces(read: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Shard-sized tables with their rows' source positions, however the stream was cut."""
    start = 0
    filled = (table for table in read if table.num_rows)
    for group in regrouping.by_bytes(filled, tables.SHARD_BYTES, tables.SHARD_ROWS):
        piece = tables.numbered(unify(group), start)
        start += piece.num_rows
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

    def split(self, table: pa.Table) -> dict[str, pa.Table]:
        """Rows or examples by split, which follows from their source positions."""
        if not self.config.split_ratios:
            return {tables.WHOLE: table}
        return {name: tables.gather(table, at) for name, at in split_stream(table, self.config).items()}

    def fit(self, source: Iterable[pa.Table]) -> None:
        """Let the preset learn its labels. It reads only as much of `source` as it needs: often none."""
        if self.preset:
            parts = (part for piece in source for part in self.split(self.cleaned(piece).data).items())
            self.preset.fit((name, table) for name, table in parts if table.num_rows)

    def on_reference(self) -> "Flow":
        return dataclasses.replace(self, preset=self.preset and self.preset.on_reference())
