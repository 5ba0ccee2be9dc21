"""What Arrow values would take as Python objects: a number or a short word grows twentyfold.

A text's own characters are not counted, as the limit on a record bounds them.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import NoRoom

# With the reference to it.
NUMBER_BYTES, TEXT_BYTES, LIST_BYTES, OBJECT_BYTES = 40, 90, 90, 200
# Of one row. The rest of 2 GB is for a large tokenizer, torch, and the work on the values.
MAX_ROW_BYTES = 500_000_000
LIMIT = (
    f"The limit for this is about {MAX_ROW_BYTES / NUMBER_BYTES / 1e6:.1f} million numbers, "
    f"or {MAX_ROW_BYTES / TEXT_BYTES / 1e6:.1f} million words."
)
# What is converted at a time, where the values need not be held together.
PIECE_BYTES = 50_000_000
# A text, the opening of a list or an object, or any other value. For Arrow's RE2.
JSON_VALUE = r'"(?:[^"\\]|\\.)*"|[\[{]|[^\s,:\[\]{}"]+'
# A value and its comma take two characters, and an object's weight is shared with its first key.
MOST_PER_JSON_CHARACTER = TEXT_BYTES // 2

Column: TypeAlias = pa.Array | pa.ChunkedArray


class UnnamedHeavyRow(NoRoom):
    """From code that has a column alone. A caller that has the table can name the row."""


def weight(column: Column, *, scan_json: bool = True) -> int:
    """About how many bytes. Without `scan_json`, JSON counts as the most that a text of its length can hold.

    >>> weight(pa.array([[1, 2, 3]])), weight(pa.array(['[1, 2, "a, b"]'], pa.json_()))
    (210, 360)
    """
    if isinstance(column, pa.ChunkedArray):
        return sum(weight(chunk, scan_json=scan_json) for chunk in column.chunks)
    kind = column.type
    if isinstance(kind, pa.JsonType):
        if not scan_json:
            return int(column.storage.nbytes) * MOST_PER_JSON_CHARACTER
        counts = pc.count_substring_regex(column.storage.cast(pa.large_string()), JSON_VALUE)
        return TEXT_BYTES * int(pc.sum(counts, min_count=0).as_py())
    if isinstance(kind, pa.BaseExtensionType):
        return weight(column.storage, scan_json=scan_json)
    if pa.types.is_struct(kind):
        return OBJECT_BYTES * len(column) + sum(weight(field, scan_json=scan_json) for field in column.flatten())
    if pa.types.is_map(kind):
        return weight(column.cast(pa.list_(kind.field(0))), scan_json=scan_json)
    if hasattr(column, "flatten"):  # Any kind of list.
        return LIST_BYTES * len(column) + weight(column.flatten(), scan_json=scan_json)
    return len(column) * (NUMBER_BYTES if pa.types.is_primitive(kind) else TEXT_BYTES)


def can_be_heavy(kind: pa.DataType) -> bool:
    """Whether one cell can hold many values."""
    return bool(pa.types.is_nested(kind)) or isinstance(kind, pa.BaseExtensionType)


def heavy_rows(columns: Sequence[Column], limit: int) -> list[int]:
    """The positions of the rows that weigh over `limit`. Halving finds them without weighing each.

    >>> heavy_rows([pa.array([[1], [2] * 50, [3], [4] * 50])], limit=1000)
    [1, 3]
    """
    nested = [column for column in columns if can_be_heavy(column.type)]
    if sum(weight(column, scan_json=False) for column in nested) <= limit:
        return []
    if len(nested[0]) == 1:
        return [0] if sum(map(weight, nested)) > limit else []
    half = len(nested[0]) // 2
    first = heavy_rows([column[:half] for column in nested], limit)
    second = heavy_rows([column[half:] for column in nested], limit)
    return first + [half + position for position in second]


def pieces(column: Column) -> Iterator[Column]:
    """The column in order, in slices that are light or of one value. The items of one row's list can be millions."""
    if len(column) <= 1 or weight(column, scan_json=False) <= PIECE_BYTES:
        yield column
    else:
        half = len(column) // 2
        yield from pieces(column[:half])
        yield from pieces(column[half:])


def require_room(columns: dict[str, Column], numbers: Column | None = None) -> None:
    """Refuse a row that is too heavy to become Python objects. `numbers` are those of the rows in the source."""
    heavy = heavy_rows(list(columns.values()), MAX_ROW_BYTES)
    if not heavy:
        return
    if numbers is None:
        raise UnnamedHeavyRow(f"A row holds too many values. {LIMIT}", "Split it into smaller rows, or drop it.")
    position = heavy[0]
    name = max(columns, key=lambda name: weight(columns[name][position : position + 1]))
    problem = f"It holds too many values, most of them in {name}. {LIMIT}"
    raise too_large(numbers[position].as_py(), problem, "Split it into smaller rows.")


def too_large(row: int, problem: str, next_step: str) -> NoRoom:
    return NoRoom(
        f"Row {row} is too large. {problem}",
        f"{next_step} To leave it out, add the step {{kind: rows, rows: [{row}]}}.",
    )
