"""Cells as text, where one of millions of values is written a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wall_e_core.storage import weight
from wall_e_core.storage.values import is_json, is_list, to_values
from wall_e_core.storage.weight import Column


@dataclass(frozen=True)
class CellWriter:
    """`write` must give JSON for a list or an object, with the keys sorted only if `sort_keys` says so."""

    write: Callable[[Any], str | None]
    sort_keys: bool = False

    def texts(self, column: Column) -> Iterator[str | None]:
        """What `write` gives for each value."""
        start = 0
        for heavy in weight.heavy_rows([column], weight.PIECE_BYTES):
            yield from map(self.write, to_values(column[start:heavy]))
            yield "".join(self._heavy(column[heavy : heavy + 1]))
            start = heavy + 1
        yield from map(self.write, to_values(column[start:]))

    def _heavy(self, cell: Column) -> Iterator[str]:
        [value] = cell
        if is_list(cell.type):
            yield "["
            yield from self._items(value.values)
            yield "]"
        elif pa.types.is_struct(cell.type):
            yield "{"
            yield from self._fields(dict(zip(cell.type.names, cell.flatten(), strict=True)))
            yield "}"
        elif is_json(cell.type) and weight.weight(cell) > weight.MAX_ROW_BYTES:
            # It cannot be parsed in pieces. In JSON a raw line break is only spacing.
            yield value.as_py().replace("\n", " ").replace("\r", " ")
        else:
            yield self._without_brackets(to_values(cell))

    def _items(self, items: Column) -> Iterator[str]:
        for index, piece in enumerate(weight.pieces(items)):
            if index:
                yield ", "
            if len(piece) == 1 and weight.weight(piece) > weight.PIECE_BYTES:
                yield from self._heavy(piece)
            else:
                yield self._without_brackets(to_values(piece))

    def _fields(self, fields: dict[str, Column]) -> Iterator[str]:
        for index, name in enumerate(sorted(fields) if self.sort_keys else fields):
            if index:
                yield ", "
            yield f"{self._without_brackets([name])}: "
            yield from self._items(fields[name])

    def _without_brackets(self, items: list[Any]) -> str:
        return str(self.write(items))[1:-1]
