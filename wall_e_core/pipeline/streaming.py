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
from wall_e_core.storage import ledger, tables
from wall_e_core.storage.rows import unify


def pieces(read: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Shard-sized tables with their rows' source positions, however the stream was cut."""
    held: list[pa.Table] = []
    size = start = 0
    for shard in (shard for table in read if table.num_rows for shard in tables.shards(table)):
        held.append(shard)
        size += shard.nbytes
        if size >= tables.SHARD_BYTES // 2 or sum(map(len, held)) >= tables.SHARD_ROWS // 2:
            piece = tables.numbered(unify(held), start)
            held, size, start = [], 0, start + piece.num_rows
            yield piece
    if held:
        yield tables.numbered(unify(held), start)


@dataclass(frozen=True)
class Flow:
    """What happens to each piece. It can be sent to another process."""

    config: DatasetConfig
    steps: dict[int, RowStep]
    """By their place in the recipe."""
    preset: Preset | None = None

    def __call__(self, piece: pa.Table, start: int = 0) -> dict[str, pa.Table]:
        """As `Preset.encode`, with the cleaned `rows` too. Without a preset those are the `data`."""
        rows, dropped = self.cleaned(piece)
        if not self.preset:
            return {"data": rows, "ledger": dropped}
        encoded = self.preset.encode(rows)
        return encoded | {"rows": rows, "ledger": ledger.joined([dropped, encoded["ledger"]])}

    def cleaned(self, piece: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The rows after every step, and the ledger."""
        entries = []
        for index, step in self.steps.items():
            with stepping.named(index, step.kind):
                result = stepping.on_shard(step, piece)
            piece = result["data"]
            entries.append(result["ledger"])
        return piece, ledger.joined(entries)

    def split(self, table: pa.Table) -> dict[str, pa.Table]:
        """Rows or examples by split, which follows from their source positions."""
        if not self.config.split_ratios:
            return {tables.WHOLE: table}
        return {name: tables.gather(table, at) for name, at in split_stream(table, self.config).items()}

    def fit(self, source: Iterable[pa.Table]) -> None:
        """Let the preset learn its labels. It reads only as much of `source` as it needs: often none."""
        if self.preset:
            parts = (part for piece in source for part in self.split(self.cleaned(piece)[0]).items())
            self.preset.fit((name, table) for name, table in parts if table.num_rows)

    def on_reference(self) -> "Flow":
        return dataclasses.replace(self, preset=self.preset and self.preset.on_reference())
