"""A source's rows in a cache folder.

Tables are written as they are read, in whatever schema they have. Once the schema of the whole is known, only the
columns that differ from it are written again, beside the rest, so a late surprise never costs a second pass.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, groupby
from pathlib import Path

import pyarrow as pa

from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.cells import without_marks
from wall_e_core.storage.rows import common_schema, conform
from wall_e_core.storage.tables import open_table, write_table, write_tables
from wall_e_core.storage.values import feature_of

Finish = Callable[[pa.Table], pa.Table]


def write(folder: Path, splits: Mapping[str, Iterable[pa.Table]], finish: Finish) -> None:
    """Store every split. `finish` is applied only after all have been read."""
    index: dict[str, list[str]] = {split: [] for split in splits}
    for number, (split, tables) in enumerate(splits.items()):
        for _, same in groupby(_merged(tables), key=lambda table: table.schema.serialize().to_pybytes()):
            first = next(same)
            index[split].append(f"{number}-{len(index[split])}")
            write_tables(folder / f"{index[split][-1]}.arrow", first.schema, chain([first], same))  # noqa: B031
    names = [name for parts in index.values() for name in parts]
    for name in names:
        _amend(folder, name, "typed", finish)
    schema = common_schema(without_marks(_open_part(folder, name)) for name in names)
    for name in names:
        _amend(folder, name, "widened", lambda table: conform(table, schema))
    write_table(folder / "schema.arrow", pa.Table.from_batches([], schema))
    (folder / "parts.json").write_text(json.dumps(index), encoding="utf-8")


def read(folder: Path) -> dict[str, pa.Table]:
    empty = open_table(folder / "schema.arrow")
    splits = {}
    for split, names in json.loads((folder / "parts.json").read_bytes()).items():
        found = [_open_part(folder, name).select(empty.column_names) for name in names]
        # Class names belong to the split: another's would give its numbers the wrong meaning.
        own = {field.name: field for table in found for field in table.schema if feature_of(field)}
        schema = pa.schema([own.get(field.name, field) for field in empty.schema])
        tables = [pa.Table.from_arrays(table.columns, schema=schema) for table in found if table.num_rows]
        splits[split] = pa.concat_tables(tables) if tables else pa.Table.from_batches([], schema)
    return splits


def _merged(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, such as those of many small files, and cut up huge ones."""
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        large = table.nbytes >= limits.BLOCK_BYTES // 4
        if held and (large or size >= limits.BLOCK_BYTES or not table.schema.equals(held[0].schema, True)):
            yield pa.concat_tables(held).combine_chunks()
            held, size = [], 0
        if large:
            step = -(-table.num_rows // (table.nbytes // (2 * limits.BLOCK_BYTES) + 1))
            yield from (table.slice(start, step) for start in range(0, table.num_rows, step))
        else:
            held.append(table)
            size += table.nbytes
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _amend(folder: Path, name: str, stage: str, change: Finish) -> None:
    """Write the columns to which `change` gives another type."""
    part = _open_part(folder, name)
    before = dict(zip(part.column_names, part.schema.types, strict=True))
    after = change(part.slice(0, 0)).schema
    if changed := [field.name for field in after if before.get(field.name) != field.type]:
        pieces = (change(pa.Table.from_batches([batch])).select(changed) for batch in part.to_batches())
        write_tables(folder / f"{name}.{stage}.arrow", pa.schema([after.field(n) for n in changed]), pieces)


def _open_part(folder: Path, name: str) -> pa.Table:
    table = open_table(folder / f"{name}.arrow")
    for path in (folder / f"{name}.typed.arrow", folder / f"{name}.widened.arrow"):
        if path.exists():
            amended = open_table(path)
            columns = {f.name: (f, t[i]) for t in (table, amended) for i, f in enumerate(t.schema)}
            table = pa.table([c for _, c in columns.values()], schema=pa.schema([f for f, _ in columns.values()]))
    return table
