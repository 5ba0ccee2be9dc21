"""Cutting and grouping tables that arrive in any sizes. Nothing is copied: the caller joins each group."""

from collections.abc import Iterable, Iterator

import pyarrow as pa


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
            if 2 * held_bytes >= size or (max_rows and 2 * held_rows >= max_rows):
                yield group
                group, held_bytes, held_rows = [], 0, 0
    if group:
        yield group


def _cut(table: pa.Table, size: int, max_rows: int | None) -> Iterator[pa.Table]:
    step = max(table.num_rows, 1)
    if table.nbytes > 2 * size:
        step = max(table.num_rows * size // table.nbytes, 1)
    step = min(step, max_rows or step)
    for start in range(0, max(table.num_rows, 1), step):
        yield table.slice(start, step)
