"""A seeded hash of what a row says, from which its split follows.

Changing how it is made would move the rows of every recipe that splits by content, so it must never change.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from wall_e_core.config.source import ORIGIN
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, shards

# The hash of a row that has no value in any of the columns.
BLANK = 0
# A float holds this many bits exactly.
FLOAT_BITS = 53


def hashes(table: pa.Table, names: Sequence[str], seed: int, *, where: Array | None = None) -> Array:
    """One for each row, of its values in the columns `names`. With the mask `where`, only for those rows.

    What a later delivery or a cleaning step is apt to change does not count: the columns' names, order and types,
    nulls, the numbering of classes, case and spacing.

    >>> old, new = pa.table({"text": ["A cat"], "n": [1]}), pa.table({"n": [1.0], "note": [None], "t": ["a  cat "]})
    >>> hashes(old, ["text", "n"], seed=1) == hashes(new, ["n", "note", "t"], seed=1)
    array([ True])
    """
    parts = []
    start = 0
    for shard in shards(table):
        rows = shard if where is None else shard.filter(where[start : start + shard.num_rows])
        start += shard.num_rows
        summed = np.zeros(rows.num_rows, np.uint64)
        for name in names:
            summed += np.fromiter((_hash(value, seed) for value in _values(rows, name)), np.uint64, rows.num_rows)
        parts.append(summed)
    return np.concatenate(parts)


def names_in(table: pa.Table, *, mixed: bool) -> list[str]:
    """The columns that make a row's content. A row of a mixture is the same whichever file it came in."""
    return [name for name in values.column_names(table) if not (mixed and name == ORIGIN)]


def places(hashed: Array) -> Array:
    """The hashes as numbers from 0 up to 1, in the same order."""
    return np.asarray((hashed >> np.uint64(64 - FLOAT_BITS)) / 2**FLOAT_BITS)


def _values(table: pa.Table, name: str) -> list[Any]:
    cells = values.to_values(values.column(table, name))
    field = values.fields(table.schema).get(name)
    classes = values.class_names(field) if field else None
    if not classes:
        return cells
    named = dict(enumerate(classes))
    return [_class_names(cell, named) for cell in cells]


def _class_names(cell: Any, named: dict[int, str]) -> Any:
    if isinstance(cell, list):
        return [_class_names(item, named) for item in cell]
    return named.get(cell, cell)


def _hash(value: Any, seed: int) -> int:
    text = value if isinstance(value, str) else _as_text(value)
    plain = " ".join(unicodedata.normalize("NFC", text).lower().split())
    if not plain:
        return BLANK
    return xxh3_64_intdigest(plain.encode("utf-8", "backslashreplace"), seed)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dict):
        return " ".join(_as_text(value[key]) for key in sorted(value))
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    if isinstance(value, bytes):
        return xxh3_64_hexdigest(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
