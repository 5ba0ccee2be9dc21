"""How tables lie in a cache folder.

Each split is a run of parts, and a part is some files `SPLIT-PART.KIND.arrow`. Splits go by their number there, as
their names are the user's text. The kind `data` holds the rows; an amendment holds columns that replace some of them.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from wall_e_core.storage.tables import open_table, write_tables

DATA = "data"
# In the order in which they apply.
AMENDMENTS = ("typed", "widened")
NAMES_FILE = "splits.json"


@dataclass(frozen=True)
class Part:
    prefix: Path

    def file(self, kind: str = DATA) -> Path:
        return self.prefix.with_name(f"{self.prefix.name}.{kind}.arrow")

    def write(self, kind: str, tables: Iterable[pa.Table]) -> None:
        """`tables` are at least one, all of one schema."""
        write_tables(self.file(kind), tables)

    def open(self, kind: str) -> pa.Table:
        return open_table(self.file(kind))

    def rows(self) -> pa.Table:
        table = self.open(DATA)
        for kind in AMENDMENTS:
            if self.file(kind).exists():
                table = _amended(table, self.open(kind))
        return table


@dataclass(frozen=True)
class TableFolder:
    path: Path

    def part(self, split: int, number: int) -> Part:
        return Part(self.path / f"{split}-{number:012}")

    def finish(self, parts: dict[str, list[Part]]) -> None:
        """List each split's parts, so that a reader misses none even while another process clears the folder."""
        names = {split: [part.prefix.name for part in own] for split, own in parts.items()}
        (self.path / NAMES_FILE).write_text(json.dumps(names), encoding="utf-8")

    def parts(self) -> dict[str, list[Part]]:
        names = json.loads((self.path / NAMES_FILE).read_bytes())
        return {split: [Part(self.path / name) for name in own] for split, own in names.items()}


def _amended(table: pa.Table, amendment: pa.Table) -> pa.Table:
    fields = {field.name: field for field in (*table.schema, *amendment.schema)}
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= zip(amendment.column_names, amendment.columns, strict=True)
    return pa.table(list(columns.values()), schema=pa.schema(fields.values()))
