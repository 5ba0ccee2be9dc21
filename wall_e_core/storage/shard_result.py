"""What the work on one shard gives."""

from dataclasses import dataclass, field, fields

import pyarrow as pa

from wall_e_core.storage import ledger as ledgers
from wall_e_core.storage.table_folder import DATA, Part


@dataclass(frozen=True)
class ShardResult:
    data: pa.Table
    """The changed rows, or the examples made of them."""
    ledger: pa.Table = field(default_factory=ledgers.SCHEMA.empty_table)
    lengths: pa.Table | None = None
    """From a preset: each sequence as it was before cutting."""
    engines: pa.Table | None = None
    """From a preset: the engines that did the work."""
    account: pa.Table | None = None
    """From a preset: counts of its own."""
    rows: pa.Table | None = None
    """From a stream, whose steps and preset run together: the cleaned rows that the examples came from."""

    def write(self, part: Part) -> None:
        # The data marks the part as finished, so it goes last.
        for kind in reversed(KINDS):
            if (table := getattr(self, kind)) is not None:
                part.write(kind, [table])

    @staticmethod
    def read(part: Part) -> "ShardResult":
        others = {kind: part.open(kind) for kind in KINDS if kind != DATA and part.file(kind).exists()}
        return ShardResult(part.open(DATA), **others)


KINDS = tuple(each.name for each in fields(ShardResult))
