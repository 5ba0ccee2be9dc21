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
from wall_e_core.storage.text import as_text, is_blank, regex_literal, text_leaves

# A search that could match a number, a date, true, false, nan or inf, going by its characters.
MAY_MATCH_NON_TEXT = re.compile(r"[-+.:\d eZ]+|[truefalsni]{1,5}", re.IGNORECASE)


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
    alternatives: tuple["Condition", ...] = Field(default=(), json_schema_extra={"widget": "hidden"})
    """Conditions of which meeting any one will do instead."""

    @field_validator("value", mode="before")
    @classmethod
    def _as_shown(cls, value: Any) -> Any:
        """YAML reads 5 and true as a number and a boolean, but values are compared as text."""
        return str(value).lower() if isinstance(value, int | float) else value

    def each_alternative(self) -> list["Condition"]:
        """This condition by itself, then each of its alternatives."""
        own = {name: getattr(self, name) for name in Condition.model_fields if name != "alternatives"}
        return [Condition(**own), *self.alternatives]

    def __str__(self) -> str:
        if self.alternatives:
            return f"({' or '.join(map(str, self.each_alternative()))})"
        subject = self.column or "any column"
        match self.test:
            case "between":
                return f"{subject} is {self._bounds_in_words()}"
            case "length":
                return f"{subject} has a length {self._bounds_in_words()}"
            case "empty":
                return f"{subject} is empty"
            case "regex":
                return f"{subject} matches {self.value!r}"
            case "contains" | "equals":
                return f"{subject} {self.test} {self.value!r}"

    def _bounds_in_words(self) -> str:
        if self.minimum is not None and self.minimum == self.maximum:
            return f"of {self.minimum:.10g}" if self.test == "length" else f"{self.minimum:.10g}"
        bounds = []
        if self.minimum is not None:
            bounds.append(f"from {self.minimum:.10g}")
        if self.maximum is not None:
            bounds.append(f"up to {self.maximum:.10g}")
        return " ".join(bounds)

    @property
    def pattern(self) -> str:
        """The RE2 pattern of a search."""
        if self.test == "regex":
            return checked_regex(self.value)
        return "(?i)" + regex_literal(self.value)

    def mask(self, table: pa.Table) -> Array:
        """Which rows meet the condition.

        >>> words = pa.table({"word": ["Oak", "birch", None]})
        >>> Condition(test="contains", value="oak").mask(words).tolist()
        [True, False, False]
        >>> Condition(test="length", column="word", minimum=4).mask(words).tolist()
        [False, True, False]
        """
        if self.alternatives:
            return np.asarray(np.logical_or.reduce([each.mask(table) for each in self.each_alternative()]))
        if self.test in ("contains", "regex"):
            return self._search(table)
        if not self.column:
            raise WallEError(f"The test {self.test} needs a column.", "Choose one.")
        column = values.column(table, self.column).combine_chunks()
        if self.test == "empty":
            return _is_empty(column)
        if self.test == "equals":
            return self._equals(column, values.fields(table.schema).get(self.column))
        if self.test == "length":
            return self._within_bounds(lengths(column))
        if not values.is_number(column.type):
            raise WallEError(f"{self.column} does not hold numbers.", "Test its length, or cast it first.")
        return self._within_bounds(column)

    def _within_bounds(self, column: pa.Array) -> Array:
        # A null becomes NaN, which is within no bounds.
        numbers = np.asarray(column.cast(pa.float64(), safe=False))
        low = -np.inf if self.minimum is None else self.minimum
        high = np.inf if self.maximum is None else self.maximum
        return np.asarray((numbers >= low) & (numbers <= high))

    def _equals(self, column: pa.Array, field: pa.Field | None) -> Array:
        """A list equals a value if one of its items does."""
        if not values.is_list(column.type):
            return self._equal_as_text(column, field)
        hits = self._equal_as_text(column.flatten(), field)
        owners = np.repeat(np.arange(len(column)), values.list_lengths(column))
        return np.bincount(owners[hits], minlength=len(column)) > 0

    def _equal_as_text(self, items: pa.Array, field: pa.Field | None) -> Array:
        wanted = self.value
        if pa.types.is_floating(items.type):
            # Arrow writes 2.0 as 2.
            wanted = wanted.removesuffix(".0")
        return np.asarray(pc.equal(as_text(items, field), wanted).fill_null(False))

    def _search(self, table: pa.Table) -> Array:
        if not self.value:
            raise WallEError("There is nothing to look for.", "Give a value.")
        pattern = self.pattern
        fields = values.fields(table.schema)
        names = [self.column] if self.column else values.column_names(table)
        # Writing out every number is slow, and no word is among them.
        all_kinds = self.test == "regex" or bool(MAY_MATCH_NON_TEXT.fullmatch(self.value))
        matching = np.zeros(table.num_rows, bool)
        for name in names:
            start = 0
            for chunk in values.column(table, name).chunks:
                if name in fields and values.class_names(fields[name]):
                    chunk = _class_names(chunk, fields[name])
                for texts, owners in text_leaves(chunk, all_kinds=all_kinds):
                    hits = np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))
                    matching[start + owners[hits]] = True
                start += len(chunk)
        return matching


def _is_empty(column: pa.Array) -> Array:
    if values.is_text(column.type):
        return is_blank(column)
    return np.asarray(pc.equal(lengths(column), 0).fill_null(True))


def _class_names(ids: pa.Array, field: pa.Field) -> pa.Array:
    if values.is_list(ids.type):
        return values.with_items(ids, as_text(ids.flatten(), field))
    return as_text(ids, field)


def lengths(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """How many items each list has, or how many characters each other value.

    >>> lengths(pa.array([["a", "b"], []])).to_pylist(), lengths(pa.array([1000, 5])).to_pylist()
    ([2, 0], [4, 1])
    """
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
