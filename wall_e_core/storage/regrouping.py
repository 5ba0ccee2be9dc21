"""Cutting and grouping tables that arrive in any sizes. Nothing is copied: the caller joins each group."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from wall_e_core.storage.tables import shards

# Within this factor of the wanted size, a table is not cut and a group is not filled further.
SLACK = 2


def by_rows(tables: Iterable[pa.Table], sizes: Iterator[int]) -> Iterator[list[pa.Table]]:
    """Groups that have exactly the next of `sizes` rows. The last may have fewer.

    >>> from itertools import repeat
    >>> tables = [pa.table({"n": [1, 2, 3]}), pa.table({"n": [4, 5]})]
    >>> [[piece["n"].to_pylist() for piece in group] for group in by_rows(tables, repeat(2))]
    [[[1, 2]], [[3], [4]], [[5]]]
    """
    group: list[pa.Table] = []
    wanted = next(sizes)
    for table in tables:
        start = 0
        while start < table.num_rows:
            piece = table.slice(start, min(wanted, table.num_rows))
            group.append(piece)
            start += piece.num_rows
            wanted -= piece.num_rows
            if not wanted:
                yield group
                group, wanted = [], next(sizes)
    if group:
        yield group


def by_bytes(tables: Iterable[pa.Table], size: int, max_rows: int | None = None) -> Iterator[list[pa.Table]]:
    """Groups of about `size` bytes. A table that is near enough stays whole, and an empty one is passed on.

    >>> tables = [pa.table({"n": range(rows)}) for rows in (1, 1, 1, 30)]
    >>> [[piece.num_rows for piece in group] for group in by_bytes(tables, size=80)]
    [[1, 1, 1, 10], [10], [10]]
    """
    group: list[pa.Table] = []
    held_bytes = held_rows = 0
    for table in tables:
        for piece in _cut(table, size, max_rows):
            group.append(piece)
            held_bytes += piece.nbytes
            held_rows += piece.num_rows
            enough_bytes = held_bytes * SLACK >= size
            enough_rows = max_rows and held_rows * SLACK >= max_rows
            if enough_bytes or enough_rows:
                yield group
                group, held_bytes, held_rows = [], 0, 0
    if group:
        yield group


def _cut(table: pa.Table, size: int, max_rows: int | None) -> Iterator[pa.Table]:
    rows = table.num_rows
    if table.nbytes > SLACK * size:
        rows = table.num_rows * size // table.nbytes
    if max_rows:
        rows = min(rows, max_rows)
    return shards(table, max(rows, 1))
