"""The rows that a preset is working on, and what it found wrong with them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage import ledger, values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.storage.text import as_text, is_blank

# With a whole shard's objects alive at once, the garbage collector would spend long going over them.
CELL_ROWS = 256


class Shard:
    """A row that is dropped keeps its place until the end, so that every array stays aligned."""

    def __init__(self, table: pa.Table, columns: dict[str, Any]) -> None:
        self.table = table
        self.columns = columns
        self.usable = np.ones(table.num_rows, bool)
        self._entries: dict[tuple[str, str, bool], list[Array]] = {}

    def __len__(self) -> int:
        return len(self.usable)

    def column(self, role: str) -> pa.Array:
        return values.column(self.table, self.columns[role]).combine_chunks()

    def values(self, role: str) -> list[Any]:
        return values.to_values(self.column(role))

    def cells(self) -> Iterator[dict[str, Any]]:
        """Each row's values by role, as the parts of a conversation."""
        for start in range(0, len(self), CELL_ROWS):
            table = self.table.slice(start, CELL_ROWS)
            listed = {role: values.as_written(table, name) for role, name in self.columns.items()}
            for row in zip(*listed.values(), strict=True):
                yield dict(zip(listed, row, strict=True))

    def text(self, role: str, *, required: bool = True, first_of_list: bool = False) -> pa.Array:
        """The role's text, never null. A list of sentences is joined with spaces."""
        texts = role_text(self.column(role), first_of_list=first_of_list)
        if required:
            self.drop(is_blank(texts), "empty-text", f"{self.columns[role]} is empty")
        return texts

    def drop(self, which: Array | int, code: str, reason: str) -> None:
        """Drop rows, given as a mask or one position. A row's first reason stands."""
        self.usable[self._record(which, code, reason, dropped=True)] = False

    def flag(self, which: Array | int, code: str, reason: str) -> None:
        """Note something about rows that stay."""
        self._record(which, code, reason, dropped=False)

    def _record(self, which: Array | int, code: str, reason: str, *, dropped: bool) -> Array:
        positions = np.array([which]) if isinstance(which, int) else np.flatnonzero(which)
        positions = positions[self.usable[positions]]
        if len(positions):
            self._entries.setdefault((code, reason, dropped), []).append(positions)
        return positions

    def ledger(self) -> pa.Table:
        """A row that was flagged and then dropped counts as dropped alone."""
        rows, entries = np.asarray(self.table[ROW]), []
        for (code, reason, dropped), recorded in self._entries.items():
            positions = np.unique(np.concatenate(recorded))
            if not dropped:
                positions = positions[self.usable[positions]]
            entries.append(ledger.entries(rows[positions], code, reason, dropped=dropped))
        return ledger.concatenated(entries)


def role_text(column: pa.Array, *, first_of_list: bool = False) -> pa.Array:
    if values.is_json(column.type):
        # Text in some rows and a list of sentences in others.
        lists = pa.array([_sentences_in(cell) for cell in values.to_values(column)], pa.list_(pa.string()))
        joined = role_text(lists, first_of_list=first_of_list)
        return pc.if_else(lists.is_valid(), joined, as_text(column).fill_null(""))
    if values.is_list(column.type) and values.is_text(column.type.value_type):
        sentences = values.with_items(column, column.flatten().cast(pa.string()).fill_null(""))
        if first_of_list:
            sentences = pc.list_slice(sentences, 0, 1)
        return pc.binary_join(sentences, " ").fill_null("")
    return as_text(column).fill_null("")


def _sentences_in(cell: Any) -> list[str] | None:
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return cell
    return None
