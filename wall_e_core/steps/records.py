"""Steps that name single rows."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, PrivateAttr

from wall_e_core.errors import WallEError, first_line
from wall_e_core.steps.base import Code, ColumnName, RowStep, put, require
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import first_few, show

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{16}(\+\d+)?$")]
LISTED_ROWS = 5
# The position of a row that a stream has not reached.
NOWHERE = -1


def listed_rows(rows: Sequence[int]) -> str:
    """Row numbers in words.

    >>> listed_rows([7]), listed_rows(range(8))
    ('row 7', 'rows 0, 1, 2, 3, 4 and 3 more')
    """
    if not rows:
        return "no rows"
    if len(rows) == 1:
        return f"row {rows[0]}"
    return f"rows {first_few(rows, LISTED_ROWS)}"


class RecordStep(RowStep):
    """Names rows by their source positions. Where it also has a row's key, the key decides."""

    needs_every_row: ClassVar[bool]
    """Whether a row that is not there is an error."""
    records: dict[str, Key] = Field(default_factory=dict, json_schema_extra={"widget": "hidden"})
    """For each position, a hash of the row that it meant. The app, fixes and exports fill this in."""

    @property
    @abstractmethod
    def positions(self) -> tuple[int, ...]: ...

    @abstractmethod
    def at(self, places: Mapping[int, int], spans: Mapping[str, range]) -> Self:
        """The step for rows that have moved to `places`. `spans` has the positions of each split."""

    @property
    def without_keys(self) -> list[int]:
        return [row for row in self.positions if str(row) not in self.records]

    def ingredients(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"records"})


class Pick(RecordStep):
    """Drop, or keep only, some rows."""

    kind = "rows"
    needs_every_row = False
    rows: tuple[int, ...] = Field(min_length=1)
    """Their source positions, counted from 0."""
    action: Literal["drop", "keep"] = "drop"
    split: str | None = None
    """Leave the source's other splits as they are."""
    why: str = ""
    _span: range | None = PrivateAttr(default=None)

    @property
    def positions(self) -> tuple[int, ...]:
        return self.rows

    def at(self, places: Mapping[int, int], spans: Mapping[str, range]) -> Self:
        step = self.model_copy(update={"rows": tuple(places.values()), "records": {}})
        if self.split:
            step._span = spans.get(self.split, range(0))
        return step

    def describe(self) -> str:
        line = f"{self.action.title()} {listed_rows(self.rows)}"
        if self.split:
            line += f" of {self.split}"
        if self.why:
            line += f" ({self.why})"
        return line

    def apply(self, table: pa.Table) -> pa.Table:
        rows = np.asarray(table[ROW])
        kept = np.isin(rows, self.rows) == (self.action == "keep")
        if self._span is not None:
            in_other_split = (rows < self._span.start) | (rows >= self._span.stop)
            kept |= in_other_split
        return table.filter(kept)


class Edit(RecordStep):
    """Change one cell."""

    kind = "edit"
    needs_every_row = True
    row: int = Field(ge=0)
    """The source position, counted from 0."""
    column: ColumnName
    value: Code
    """The new text; JSON if the column is not text; a class by its name."""

    @property
    def positions(self) -> tuple[int, ...]:
        return (self.row,)

    def at(self, places: Mapping[int, int], spans: Mapping[str, range]) -> Self:
        return self.model_copy(update={"row": places.get(self.row, NOWHERE), "records": {}})

    def describe(self) -> str:
        if self.row == NOWHERE:
            return f"Edit {self.column} in a row further down the stream"
        return f"Edit {self.column} in row {self.row}"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        field, column = table.field(self.column), table[self.column]
        cell = self.cell(field)
        for at in np.flatnonzero(np.asarray(table[ROW]) == self.row):
            column = pa.chunked_array([*column[:at].chunks, cell, *column[at + 1 :].chunks])
        return put(table, field, column)

    def cell(self, field: pa.Field) -> pa.Array:
        """The value in the column's type."""
        names = values.class_names(field) or []
        try:
            if values.is_text(field.type):
                return pa.array([self.value], field.type)
            value = names.index(self.value) if self.value in names else json.loads(self.value)
            stored = pa.array([_storable(value, field.type)], _storage(field.type)).cast(field.type)
            read_back = values.to_values(stored)
            if read_back != [value]:
                raise ValueError(f"it would be stored as {show(read_back[0])}")
        except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
            raise WallEError(
                f"The value does not fit {self.column}, which holds {field.type}: {first_line(error)}.",
                "Write it as JSON of that type.",
            ) from None
        return stored


def _storage(kind: pa.DataType) -> pa.DataType:
    """The type with text in place of JSON, which Arrow can't build inside a list or a struct."""
    if values.is_list(kind):
        return pa.list_(_storage(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storage(field.type)) for field in kind])
    return pa.string() if values.is_json(kind) else kind


def _storable(value: object, kind: pa.DataType) -> object:
    """The value as `_storage(kind)` holds it."""
    if values.is_json(kind) and value is not None:
        return json.dumps(value, ensure_ascii=False)
    if values.is_list(kind) and isinstance(value, list):
        return [_storable(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind) and isinstance(value, dict):
        return {field.name: _storable(value.get(field.name), field.type) for field in kind}
    return value
