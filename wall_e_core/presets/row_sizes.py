"""Refusing, by its number, a row whose tokens would fill the memory."""

from collections.abc import Iterable

import pyarrow as pa

from wall_e_core.errors import NoRoom
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.weight import too_large


def rows_over(table: pa.Table, names: Iterable[str], limit: int) -> list[int]:
    """The positions of the rows that hold more than `limit` bytes in these columns.

    >>> rows_over(pa.table({"text": ["a", "b" * 50, "c", "d" * 50]}), ["text"], limit=40)
    [1, 3]
    """
    names = list(names)
    owners = [own for own in table.column_names if any(values.is_within(name, own) for name in names)]
    return _over(table.select(owners), limit)


def _over(table: pa.Table, limit: int) -> list[int]:
    """Halving finds them without measuring every row, whatever the columns' types."""
    if table.nbytes <= limit or not len(table):
        return []
    if len(table) == 1:
        return [0] if row_bytes(table) > limit else []
    half = len(table) // 2
    return _over(table[:half], limit) + [half + position for position in _over(table[half:], limit)]


def row_bytes(row: pa.Table) -> int:
    """The size of a table of one row. Arrow would count all the categories of a column that has them."""
    return sum(
        (column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column).nbytes
        for column in row.columns
    )


def refusal(table: pa.Table, position: int, problem: str, next_step: str) -> NoRoom:
    return too_large(table[ROW][position].as_py(), problem, next_step)
