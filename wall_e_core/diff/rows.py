"""One row of each version, side by side."""

from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any

import pyarrow as pa

from wall_e_core.diff.cells import class_names, with_class_names
from wall_e_core.diff.versions import Version
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.tokens.ragged import IGNORE

# How many tokens are quoted from before the difference.
CONTEXT_TOKENS = 6
NOT_TRAINED = "[not trained]"


@dataclass(frozen=True)
class DecodedToken:
    id: int
    text: str | None
    """None without the tokenizer, and for a label that is no token."""

    def __str__(self) -> str:
        if self.id == IGNORE:
            return f"{IGNORE} (not trained)"
        return str(self.id) if self.text is None else f"{self.id} {self.text!r}"


@dataclass(frozen=True)
class FirstDifference:
    column: str
    sequence: int | None
    """For a row of several sequences."""
    position: int
    old: DecodedToken | None
    new: DecodedToken | None
    """None past the end."""
    after: str | None
    """The text that leads up to it."""

    def __str__(self) -> str:
        where = f"{self.column} first differs at position {self.position}"
        if self.sequence is not None:
            where += f" of sequence {self.sequence}"
        if self.after:
            where += f", after {self.after!r}"
        return f"{where}: {self.old or 'the end'} became {self.new or 'the end'}."


@dataclass(frozen=True)
class RowPair:
    old_row: int | None
    new_row: int | None
    """The rows' numbers. None for the version that does not have it."""
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    differing: list[str]
    first_differences: list[FirstDifference]

    @property
    def title(self) -> str:
        if self.old is None:
            return f"Added: row {self.new_row}"
        if self.new is None:
            return f"Removed: row {self.old_row}"
        return f"Changed: row {self.old_row}, now row {self.new_row}"


def row_pair(old: Version, new: Version, old_at: int | None, new_at: int | None, differing: list[str]) -> RowPair:
    old_cells, new_cells = _cells(old, old_at), _cells(new, new_at)
    found = []
    if old_cells and new_cells:
        for name in differing:
            if all(holds_tokens(version, name) for version in (old, new)):
                found += _first_difference(old, new, name, old_cells, new_cells)
    return RowPair(_number(old, old_at), _number(new, new_at), old_cells, new_cells, differing, found)


def holds_tokens(version: Version, name: str) -> bool:
    """Whether the column has a number for each token."""
    kind = version.table.field(name).type
    if not (version.has_tokens and values.is_list(kind)):
        return False
    while values.is_list(kind):
        kind = kind.value_type
    return bool(pa.types.is_integer(kind))


def as_words(version: Version, name: str, cell: Any) -> str | None:
    """A cell of ids or of token labels, decoded. None for any other cell, and without the tokenizer."""
    if not (holds_tokens(version, name) and _is_vocabulary(version, name)):
        return None
    lines = []
    for sequence in _sequences(cell):
        runs = groupby(sequence, key=lambda id_: id_ == IGNORE)
        pieces = [NOT_TRAINED if is_ignored else _decoded(version, list(ids)) for is_ignored, ids in runs]
        if None in pieces:
            return None
        lines.append("".join(map(str, pieces)))
    return "\n\n".join(lines)


def _is_vocabulary(version: Version, name: str) -> bool:
    return name.endswith("input_ids") or (name.endswith("labels") and version.labels_are_tokens)


def _number(version: Version, position: int | None) -> int | None:
    return None if position is None else int(version.table[ROW][position].as_py())


def _cells(version: Version, position: int | None) -> dict[str, Any] | None:
    if position is None:
        return None
    (row,) = values.to_rows(version.table.slice(position, 1))
    if version.has_tokens:
        return row
    return {name: with_class_names(value, class_names(version, name)) for name, value in row.items()}


def _first_difference(
    old: Version, new: Version, name: str, old_cells: dict[str, Any], new_cells: dict[str, Any]
) -> list[FirstDifference]:
    old_sequences, new_sequences = _sequences(old_cells[name]), _sequences(new_cells[name])
    several = len(old_sequences) > 1 or len(new_sequences) > 1
    for index, (before, after) in enumerate(zip_longest(old_sequences, new_sequences, fillvalue=list[int]())):
        for position, (was, now) in enumerate(zip_longest(before, after)):
            if was == now:
                continue
            difference = FirstDifference(
                column=name,
                sequence=index if several else None,
                position=position,
                old=_token(old, name, was),
                new=_token(new, name, now),
                after=_leading_text(old, old_cells, name, index, position),
            )
            return [difference]
    return []


def _sequences(cell: Any) -> list[list[int]]:
    if cell and isinstance(cell[0], list):
        return [sequence or [] for sequence in cell]
    return [cell or []]


def _token(version: Version, name: str, number: int | None) -> DecodedToken | None:
    if number is None:
        return None
    if classes := class_names(version, name):
        return DecodedToken(number, classes[number] if 0 <= number < len(classes) else None)
    return DecodedToken(number, _decoded(version, [number]) if _is_vocabulary(version, name) else None)


def _leading_text(version: Version, cells: dict[str, Any], name: str, index: int, position: int) -> str | None:
    """From the ids that the column lies beside. A target has a length of its own, and so no such ids."""
    own = _sequences(cells[name])
    ids = _sequences(cells.get(name if name.endswith("input_ids") else name.replace("labels", "input_ids")))
    if not name.endswith(("input_ids", "labels")) or index >= len(own) or list(map(len, ids)) != list(map(len, own)):
        return None
    return _decoded(version, ids[index][max(position - CONTEXT_TOKENS, 0) : position])


def _decoded(version: Version, ids: list[int]) -> str | None:
    tokenizer = version.tokenizer
    if tokenizer is None or not all(isinstance(id_, int) and 0 <= id_ < tokenizer.traits.size for id_ in ids):
        return None
    return tokenizer.decode(ids)
