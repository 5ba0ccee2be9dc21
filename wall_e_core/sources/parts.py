"""Rows whose schema is not known until all have been read, in a cache folder.

Tables are written as they come, in whatever schema they have. Once the schema of the whole is known, only the columns
that differ from it are written again, beside the rest, so a late surprise never costs a second pass.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain, groupby
from pathlib import Path

import pyarrow as pa

from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.cells import without_marks
from wall_e_core.storage import regrouping
from wall_e_core.storage.rows import common_schema, conform
from wall_e_core.storage.table_folder import DATA, Part, TableFolder
from wall_e_core.storage.tables import open_table, write_table
from wall_e_core.storage.values import feature_of

Change = Callable[[pa.Table], pa.Table]
SCHEMA_FILE = "schema.arrow"


def write(path: Path, splits: Mapping[str, Iterable[pa.Table]], finish: Change | None = None) -> None:
    """Store every split. `finish` is applied only after all have been read."""
    folder = TableFolder(path)
    by_split = {name: _write_split(folder, index, tables) for index, (name, tables) in enumerate(splits.items())}
    parts = list(chain.from_iterable(by_split.values()))
    if finish:
        for part in parts:
            _amend(part, "typed", finish)
    schema = common_schema(without_marks(part.rows()) for part in parts)
    for part in parts:
        _amend(part, "widened", lambda table: conform(table, schema))
    write_table(path / SCHEMA_FILE, pa.Table.from_batches([], schema))
    folder.finish(by_split)


def read(path: Path) -> dict[str, pa.Table]:
    common = open_table(path / SCHEMA_FILE).schema
    splits = {}
    for name, parts in TableFolder(path).parts().items():
        found = [part.rows().select(common.names) for part in parts]
        # Class names belong to the split: another's would give its numbers the wrong meaning.
        own = {field.name: field for table in found for field in table.schema if feature_of(field)}
        schema = pa.schema([own.get(field.name, field) for field in common])
        tables = [pa.Table.from_arrays(table.columns, schema=schema) for table in found if table.num_rows]
        splits[name] = pa.concat_tables(tables) if tables else pa.Table.from_batches([], schema)
    return splits


def _write_split(folder: TableFolder, index: int, tables: Iterable[pa.Table]) -> list[Part]:
    """One part for each run of tables that have the same schema."""
    parts: list[Part] = []
    for _, alike in groupby(tables, key=lambda table: table.schema.serialize().to_pybytes()):
        groups = regrouping.by_bytes(alike, limits.BLOCK_BYTES)
        parts.append(folder.part(index, len(parts)))
        parts[-1].write(DATA, map(_as_one, groups))
    return parts


def _as_one(group: list[pa.Table]) -> pa.Table:
    return group[0] if len(group) == 1 else pa.concat_tables(group).combine_chunks()


def _amend(part: Part, kind: str, change: Change) -> None:
    """Write the columns to which `change` gives another type."""
    table = part.rows()
    before = dict(zip(table.column_names, table.schema.types, strict=True))
    empty = change(table.slice(0, 0))
    changed = [field.name for field in empty.schema if before.get(field.name) != field.type]
    if changed:
        pieces = (change(pa.Table.from_batches([batch])) for batch in table.to_batches())
        part.write(kind, (piece.select(changed) for piece in chain([empty], pieces)))
