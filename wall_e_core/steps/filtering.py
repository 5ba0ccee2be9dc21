"""Conditions on rows. Explore filters with them, and the same condition can become a step."""

import re
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator

from wall_e_core.config.base import Settings
from wall_e_core.errors import WallEError
from wall_e_core.steps.base import RowStep
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text, is_blank, text_leaves

# Made of the characters of numbers, dates, true, false, nan and inf.
MAY_BE_NO_TEXT = re.compile(r"[-+.:\d eZ]+|[truefalsni]{1,5}", re.IGNORECASE)


def checked_regex(pattern: str) -> str:
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise WallEError(f"{error}.", "Correct it. The syntax is RE2's: no look-around or back-references.") from None
    return pattern


class Condition(Settings):
    test: Literal["contains", "regex", "equals", "between", "length", "empty"] = "contains"
    """Contains ignores case; between tests a number; length counts characters, or a list's items."""
    column: Annotated[str | None, Field(json_schema_extra={"widget": "field"})] = None
    """Contains and regex search every column when it is unset."""
    value: str = ""
    """For contains, regex and equals."""
    minimum: float | None = None
    """For between and length; included."""
    maximum: float | None = None
    """For between and length; included."""

    @field_validator("value", mode="before")
    @classmethod
    def _as_shown(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, int | float) else value

    def __str__(self) -> str:
        subject = self.column or "any column"
        if self.test in ("between", "length"):
            bounds = [
                f"{word} {n:.10g}" for word, n in (("from", self.minimum), ("up to", self.maximum)) if n is not None
            ]
            return f"{subject} {'is' if self.test == 'between' else 'has a length'} {' '.join(bounds)}"
        verb = {"regex": "matches", "empty": "is empty"}.get(self.test, self.test)
        return f"{subject} {verb}" + ("" if self.test == "empty" else f" {self.value!r}")

    @property
    def pattern(self) -> str:
        """The RE2 pattern of a search."""
        if self.test == "regex":
            return checked_regex(self.value)
        return "(?i)" + "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in self.value)

    def mask(self, table: pa.Table) -> Array:
        """Which rows meet the condition."""
        if self.test in ("contains", "regex"):
            if not self.value:
                raise WallEError("There is nothing to look for.", "Give a value.")
            return self._search(table)
        if not self.column:
            raise WallEError(f"The test {self.test} needs a column.", "Choose one.")
        column, field = values.column(table, self.column).combine_chunks(), values.fields(table.schema).get(self.column)
        if self.test == "empty":
            empty = is_blank(column) if values.is_text(column.type) else pc.equal(lengths(column), 0).fill_null(True)
            return np.asarray(empty)
        if self.test == "equals":
            return self._equals(column, field)
        if self.test == "between" and not values.is_number(column.type):
            raise WallEError(f"{self.column} does not hold numbers.", "Test its length, or cast it first.")
        numbers = np.asarray((column if self.test == "between" else lengths(column)).cast(pa.float64(), safe=False))
        low, high = (
            -np.inf if self.minimum is None else self.minimum,
            np.inf if self.maximum is None else self.maximum,
        )
        return np.asarray((numbers >= low) & (numbers <= high))

    def _equals(self, column: pa.Array, field: pa.Field | None) -> Array:
        """A list equals a value if one of its items does."""
        listed = values.is_list(column.type)
        items = column.flatten() if listed else column
        wanted = self.value.removesuffix(".0") if pa.types.is_floating(items.type) else self.value
        hits = np.asarray(pc.equal(as_text(items, field), wanted).fill_null(False))
        if not listed:
            return hits
        owners = np.repeat(np.arange(len(column)), pc.list_value_length(column).fill_null(0))
        return np.bincount(owners[hits], minlength=len(column)) > 0

    def _search(self, table: pa.Table) -> Array:
        found, pattern, known = np.zeros(table.num_rows, bool), self.pattern, values.fields(table.schema)
        # Writing out every number is slow, and no word is among them.
        all_kinds = self.test == "regex" or bool(MAY_BE_NO_TEXT.fullmatch(self.value))
        for name in [self.column] if self.column else values.column_names(table):
            start = 0
            for chunk in values.column(table, name).chunks:
                if name in known and values.class_names(known[name]):
                    chunk = _class_names(chunk, known[name])
                for texts, owners in text_leaves(chunk, all_kinds=all_kinds):
                    found[start + owners[np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))]] = True
                start += len(chunk)
        return found


def _class_names(ids: pa.Array, field: pa.Field) -> pa.Array:
    if values.is_list(ids.type):
        return values.with_items(ids, as_text(ids.flatten(), field))
    return as_text(ids, field)


def lengths(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A list's items, or a value's characters."""
    if values.is_list(column.type):
        return pc.list_value_length(column)
    return pc.utf8_length(column if values.is_text(column.type) else as_text(column))


class Filter(RowStep, Condition):
    """Keep or drop the rows that meet a condition."""

    kind = "filter"
    action: Literal["keep", "drop"] = "keep"
    also: tuple[Condition, ...] = Field(default=(), json_schema_extra={"widget": "hidden"})
    """Further conditions that the row must meet too."""

    def describe(self) -> str:
        return f"{self.action.title()} rows where " + " and ".join(map(str, (self, *self.also)))

    def apply(self, table: pa.Table) -> pa.Table:
        met = np.logical_and.reduce([condition.mask(table) for condition in (self, *self.also)])
        return table.filter(met == (self.action == "keep"))
