"""Keys that name source rows by their content, so that a step finds its rows again after the source has changed.

A key is a hash of the row's split and values; the second copy of an equal row adds `+1`, and so on. Recipes store
these keys, so the way they are made must never change.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from wall_e_core.config.splits import TRAIN
from wall_e_core.pipeline.stage import Stage
from wall_e_core.progress import Progress
from wall_e_core.storage import cache, values
from wall_e_core.storage.cell_texts import CellWriter
from wall_e_core.storage.tables import WHOLE, Array, shards

# The positions of a stream's rows, of which nobody knows the last.
ENDLESS = range(1 << 62)


@dataclass(frozen=True)
class Records:
    hashes: Array
    """One for each source row, in order."""
    spans: dict[str, range]
    """The positions of each split's rows."""
    complete: bool = True
    """False if a stream has more rows than these."""

    def keys(self, rows: Iterable[int]) -> dict[int, str]:
        """The keys of those of `rows` that exist."""
        wanted = [row for row in rows if 0 <= row < len(self.hashes)]
        alike = self._keys_by_row(self.hashes[wanted])
        return {row: alike[row] for row in wanted}

    def find(self, keys: Iterable[str]) -> dict[str, int]:
        """The positions of those of `keys` that are still there."""
        wanted = set(keys)
        hashes = np.array([int(key.partition("+")[0], 16) for key in wanted], np.uint64)
        return {key: row for row, key in self._keys_by_row(hashes).items() if key in wanted}

    def _keys_by_row(self, hashes: Array) -> dict[int, str]:
        """The key of every row that has one of these hashes."""
        rows = np.flatnonzero(pc.is_in(self._as_arrow, pa.array(hashes)))
        keys = {}
        copies: dict[int, int] = {}
        for row, hashed in zip(rows.tolist(), self.hashes[rows].tolist(), strict=True):
            earlier = copies.get(hashed, 0)
            keys[row] = f"{hashed:016x}+{earlier}" if earlier else f"{hashed:016x}"
            copies[hashed] = earlier + 1
        return keys

    @cached_property
    def _as_arrow(self) -> pa.Array:
        return pa.array(self.hashes)


def of_source(source: Stage, chosen_split: str | None, *, complete: bool, progress: Progress) -> Records:
    """`source` holds the rows as they were read."""
    tables = {split_key(name, chosen_split): table for name, table in source.splits.items()}

    def build(folder: Path) -> None:
        parts: list[Array] = []
        for name, table in tables.items():
            for shard in shards(table):
                progress("Telling the rows apart", sum(map(len, parts)) / max(source.size, 1))
                parts.append(row_hashes(shard, name))
        np.save(folder / "hashes.npy", np.concatenate(parts))

    folder = cache.entry(cache.fingerprint("records", source.key, list(tables)), build)
    spans, start = {}, 0
    for name, table in tables.items():
        spans[name] = range(start, start + table.num_rows)
        start += table.num_rows
    return Records(np.load(folder / "hashes.npy", mmap_mode="r"), spans, complete)


def of_stream(pieces: Iterable[pa.Table], chosen_split: str | None, keys: set[str], last_row: int) -> Records:
    """Reads no further than it takes to reach `last_row` and to find every key."""
    name = split_key(WHOLE, chosen_split)
    spans = {name: ENDLESS}
    parts = [np.empty(0, np.uint64)]
    count, next_look = 0, last_row + 1
    for piece in pieces:
        parts.append(row_hashes(piece, name))
        count += piece.num_rows
        if count >= next_look:
            records = Records(np.concatenate(parts), spans, complete=False)
            if len(records.find(keys)) == len(keys):
                return records
            # Each look searches every row so far, so the looks get rarer.
            next_look = 2 * count
    return Records(np.concatenate(parts), spans)


def split_key(name: str, chosen_split: str | None) -> str:
    """A stream's rows carry no split's name, yet must have the keys that they have in a Map dataset."""
    if name != WHOLE:
        return name
    if chosen_split is None or chosen_split == WHOLE:
        return TRAIN
    return chosen_split


def row_hashes(table: pa.Table, split: str) -> Array:
    """Nulls and the order of columns don't count, nor whether 1 is stored as an integer, a float or text.

    So a new row that brings another column or a wider type leaves the other rows' hashes alone.

    >>> row_hashes(pa.table({"n": [1]}), "train") == row_hashes(pa.table({"note": [None], "n": ["1"]}), "train")
    array([ True])
    """
    cells = [pa.repeat(split, table.num_rows)]
    for name in sorted(values.column_names(table)):
        cells.append(pc.binary_join_element_wise(name, _as_text(table[name]), "\x1f"))
    lines = pc.binary_join_element_wise(*cells, "\x1e", null_handling="skip").cast(pa.binary())
    return np.fromiter(map(xxh3_64_intdigest, lines.to_pylist()), np.uint64, table.num_rows)


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    if values.is_text(column.type) or pa.types.is_integer(column.type):
        return column.combine_chunks().cast(pa.string())
    return pa.array(CellWriter(_value_as_text, sort_keys=True).texts(column), pa.string())


def _value_as_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, sort_keys=True, default=str)
