"""What one step changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.values import column_names, to_rows

SCANNED_ROWS = 2000


@dataclass(frozen=True)
class Change:
    row: int
    column: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Changes:
    added: list[str]
    removed: list[str]
    cells: list[Change]
    rows_changed: int
    rows_compared: int


def changes(before: pa.Table, after: pa.Table, focus: int | None = None, shown: int = 6) -> Changes:
    """Compare the first rows that remain, and the source row `focus`, with what they were."""
    old_names, new_names = column_names(before), column_names(after)
    wanted = np.union1d(np.arange(min(len(after), SCANNED_ROWS)), np.flatnonzero(np.asarray(after[ROW]) == focus))
    sample, old_rows = gather(after, wanted), np.asarray(before[ROW])
    rows = np.asarray(sample[ROW])
    found = np.flatnonzero(np.isin(old_rows, rows))
    earlier = dict(zip(old_rows[found].tolist(), to_rows(gather(before, found)), strict=True))
    cells = [
        Change(row, name, earlier[row].get(name), value)
        for row, new in zip(rows.tolist(), to_rows(sample), strict=True)
        for name, value in new.items()
        if name not in old_names or repr(earlier[row][name]) != repr(value)
    ]
    added, removed = [n for n in new_names if n not in old_names], [n for n in old_names if n not in new_names]
    return Changes(added, removed, cells[:shown], len({cell.row for cell in cells}), len(rows))
