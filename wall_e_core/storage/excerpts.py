"""Python values for showing and for guessing, without the cells that would fill the memory."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.values import column_names, is_list, to_values
from wall_e_core.storage.weight import Column, can_be_heavy, heavy_rows, weight

# Of one row: over two million numbers, or a million words.
SHOWN_BYTES = 100_000_000
NOT_SHOWN = "[too many values to show]"


def shown_values(column: Column, sharing: int = 1) -> list[Any]:
    """As `to_values`, with a note in the place of each heavy cell. `sharing` columns divide a row's allowance."""
    heavy = set(heavy_rows([column], SHOWN_BYTES // sharing))
    if not heavy:
        return to_values(column)
    return [NOT_SHOWN if row in heavy else to_values(column[row : row + 1])[0] for row in range(len(column))]


def shown_rows(table: pa.Table) -> list[dict[str, Any]]:
    """As `to_rows`, with a note in the place of a heavy row's largest cells."""
    stored = {name: table[name] for name in column_names(table)}
    sharing = nested_columns(table) if heavy_rows(list(stored.values()), SHOWN_BYTES) else 1
    columns = {name: shown_values(cells, sharing) for name, cells in stored.items()}
    return [{name: values[row] for name, values in columns.items()} for row in range(table.num_rows)]


def nested_columns(table: pa.Table) -> int:
    """How many columns share a row's allowance: at least one."""
    return max(sum(map(can_be_heavy, table.schema.types)), 1)


def shortened_values(column: Column, most_items: int, instead: str | None = None) -> list[Any]:
    """As `to_values`, with only the start of each list. `instead` stands for a cell that is heavy even then.

    >>> shortened_values(pa.array([[1, 2, 3], [4], None]), most_items=2)
    [[1, 2], [4], None]
    """
    has_lists = is_list(column.type)
    is_long = has_lists and (pc.max(pc.list_value_length(column)).as_py() or 0) > most_items
    if not is_long and not heavy_rows([column], SHOWN_BYTES):
        return to_values(column)
    shortened: list[Any] = []
    for row, cell in enumerate(column):
        if has_lists and cell.is_valid:
            # `list_slice` does not take lists that hold JSON.
            items = cell.values[:most_items]
            shortened.append(instead if weight(items) > SHOWN_BYTES else to_values(items))
        else:
            whole = column[row : row + 1]
            shortened.append(instead if weight(whole) > SHOWN_BYTES else to_values(whole)[0])
    return shortened
