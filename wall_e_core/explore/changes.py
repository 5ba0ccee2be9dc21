"""What one step changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.values import column_names, to_rows

COMPARED_ROWS = 2000
SHOWN_CELLS = 6


@dataclass(frozen=True)
class CellChange:
    row: int
    column: str
    before: Any
    after: Any


@dataclass(frozen=True)
class StepChanges:
    """The names of the added and removed columns, and the first cells that differ."""

    added: list[str]
    removed: list[str]
    cells: list[CellChange]
    rows_changed: int
    rows_compared: int


def changes(before: pa.Table, after: pa.Table, focus: int | None = None) -> StepChanges:
    """Compare the first rows that remain, and the source row `focus`, with what they were.

    >>> before = pa.table({"word": ["oak", "Elm"], ROW: [0, 1]})
    >>> after = pa.table({"word": ["oak", "elm"], ROW: [0, 1]})
    >>> changes(before, after).cells
    [CellChange(row=1, column='word', before='Elm', after='elm')]
    """
    first_positions = np.arange(min(after.num_rows, COMPARED_ROWS))
    focus_positions = np.flatnonzero(np.asarray(after[ROW]) == focus)
    compared = gather(after, np.union1d(first_positions, focus_positions))
    originals = gather(before, np.flatnonzero(np.isin(before[ROW], compared[ROW])))
    old_rows = dict(zip(originals[ROW].to_pylist(), to_rows(originals), strict=True))

    cells = []
    for row, new in zip(compared[ROW].to_pylist(), to_rows(compared), strict=True):
        old = old_rows[row]
        for name, value in new.items():
            # By `repr`, so that 1 differs from 1.0, and NaN equals itself.
            if name not in old or repr(old[name]) != repr(value):
                cells.append(CellChange(row=row, column=name, before=old.get(name), after=value))

    old_names, new_names = column_names(before), column_names(after)
    return StepChanges(
        added=[name for name in new_names if name not in old_names],
        removed=[name for name in old_names if name not in new_names],
        cells=cells[:SHOWN_CELLS],
        rows_changed=len({cell.row for cell in cells}),
        rows_compared=compared.num_rows,
    )
