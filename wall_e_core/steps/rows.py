"""Steps that pick, edit and reorder rows."""

import json
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.errors import WallEError, first_line
from wall_e_core.steps.base import Code, Column, Columns, RowStep, SelectStep, put, require
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import ROW, Array, counting
from wall_e_core.storage.text import show


class Pick(RowStep):
    """Drop, or keep only, the rows at these source positions."""

    kind = "rows"
    rows: tuple[int, ...] = Field(min_length=1)
    """Counted from 0."""
    action: Literal["drop", "keep"] = "drop"
    why: str = ""

    def describe(self) -> str:
        listed = ", ".join(map(str, self.rows[:5])) + (f" and {len(self.rows) - 5:,} more" if self.rows[5:] else "")
        return f"{self.action.title()} row{'s' * (len(self.rows) > 1)} {listed}" + (self.why and f" ({self.why})")

    def apply(self, table: pa.Table) -> pa.Table:
        return table.filter(np.isin(table[ROW], self.rows) == (self.action == "keep"))


class Edit(RowStep):
    """Change one cell."""

    kind = "edit"
    row: int = Field(ge=0)
    """The source position, counted from 0."""
    column: Column
    value: Code
    """The new text; JSON if the column is not text; a class by its name."""

    def describe(self) -> str:
        return f"Edit {self.column} in row {self.row}"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        field, column = table.field(self.column), table[self.column]
        cell = self._cell(field)
        for at in np.flatnonzero(np.asarray(table[ROW]) == self.row):
            column = pa.chunked_array([*column[:at].chunks, cell, *column[at + 1 :].chunks])
        return put(table, field, column)

    def _cell(self, field: pa.Field) -> pa.Array:
        names = values.class_names(field) or []
        try:
            if values.is_text(field.type):
                return pa.array([self.value], field.type)
            value = names.index(self.value) if self.value in names else json.loads(self.value)
            stored = pa.array([_storable(value, field.type)], _storage(field.type)).cast(field.type)
            if values.to_values(stored) != [value]:
                raise ValueError(f"it would be stored as {show(values.to_values(stored)[0])}")
        except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
            raise WallEError(
                f"The value does not fit {self.column}, which holds {field.type}: {first_line(error)}.",
                "Write it as JSON of that type.",
            ) from None
        return stored


def _storage(kind: pa.DataType) -> pa.DataType:
    if values.is_list(kind):
        return pa.list_(_storage(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storage(field.type)) for field in kind])
    return pa.string() if values.is_json(kind) else kind


def _storable(value: object, kind: pa.DataType) -> object:
    if values.is_json(kind) and value is not None:
        return json.dumps(value, ensure_ascii=False)
    if values.is_list(kind) and isinstance(value, list):
        return [_storable(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind) and isinstance(value, dict):
        return {field.name: _storable(value.get(field.name), field.type) for field in kind}
    return value


class Deduplicate(SelectStep):
    """Keep the first of each set of equal rows, within each split."""

    kind = "deduplicate"
    columns: Columns = ()
    """The columns to compare. None chosen: all of them."""
    loose: bool = False
    """Ignore case and spacing."""

    def describe(self) -> str:
        return "Remove duplicates" + (f" of {', '.join(self.columns)}" if self.columns else "")

    def drop_reason(self) -> str:
        return "Repeats an earlier row"

    def select(self, table: pa.Table) -> Array:
        first = sql.first_equal(table, self.columns or values.column_names(table), loose=self.loose)
        return np.flatnonzero(first == np.arange(len(first)))


class Shuffle(SelectStep):
    """Put the rows in a seeded random order."""

    kind = "shuffle"
    seed: int = Field(default=42, ge=0)

    def describe(self) -> str:
        return f"Shuffle with seed {self.seed}"

    def select(self, table: pa.Table) -> Array:
        order = counting(table.num_rows)
        np.random.default_rng(self.seed).shuffle(order)
        return order


class Sample(SelectStep):
    """Keep a seeded random sample of each split, in order."""

    kind = "sample"
    size: int = Field(default=1000, ge=1)
    seed: int = Field(default=42, ge=0)

    def describe(self) -> str:
        return f"Sample {self.size:,} rows with seed {self.seed}"

    def drop_reason(self) -> str:
        return "Not in the sample"

    def select(self, table: pa.Table) -> Array:
        return np.sort(np.random.default_rng(self.seed).choice(len(table), min(self.size, len(table)), replace=False))
