"""Steps that change text."""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import Literal
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from wall_e_core.errors import WallEError
from wall_e_core.steps.base import Code, FieldName, RowStep, put
from wall_e_core.steps.filtering import checked_regex
from wall_e_core.storage import values
from wall_e_core.storage.text import as_text

# In a template: an escaped brace, or a column's name in braces.
PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{[^{}]+\})")
ESCAPED_BRACES = {"{{": "{", "}}": "}"}


class TextStep(RowStep):
    """Changes every string in a column or nested field."""

    column: FieldName

    @abstractmethod
    def change(self, texts: pa.Array) -> pa.Array: ...

    def apply(self, table: pa.Table) -> pa.Table:
        kind = values.column(table, self.column).type
        if not (values.holds(kind, values.is_text) or values.holds(kind, values.is_json)):
            raise WallEError(f"{self.column} holds {kind}, not text.", "Choose a text column, or cast it first.")
        # Names may hold dots, so several columns can look like the field's. The longest is meant.
        owner = max((name for name in table.column_names if values.is_within(self.column, name)), key=len)
        return put(table, table.field(owner), self._changed_array(table[owner].combine_chunks(), owner))

    def _changed_array(self, array: pa.Array, path: str) -> pa.Array:
        """`path` is the array's dotted name."""
        kind = array.type
        if not (values.is_within(path, self.column) or values.is_within(self.column, path)):
            return array
        if values.is_text(kind) or pa.types.is_dictionary(kind):
            return self.change(array.cast(pa.string())).cast(kind)
        if values.is_list(kind):
            return values.with_items(array, self._changed_array(array.flatten(), path)).cast(kind)
        if pa.types.is_struct(kind):
            children = [
                self._changed_array(child, f"{path}.{field.name}")
                for field, child in zip(kind, array.flatten(), strict=True)
            ]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
        if values.is_json(kind):
            return values.mapped(array, lambda value: values.json_or_null(self._changed_value(value, path)), kind)
        return array

    def _changed_value(self, value: object, path: str) -> object:
        """The same for one value of a JSON column."""
        if isinstance(value, dict):
            return {key: self._changed_value(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self._changed_value(item, path) for item in value]
        if isinstance(value, str) and values.is_within(path, self.column):
            return self.change(pa.array([value]))[0].as_py()
        return value


def _each(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    return values.mapped(texts, lambda text: text and change(text), pa.string())


class Lowercase(TextStep):
    """Lower-case text."""

    kind = "lowercase"

    def describe(self) -> str:
        return f"Lower-case {self.column}"

    def change(self, texts: pa.Array) -> pa.Array:
        # Arrow's kernel differs from Python, and so from users' own code, on final sigma and dotted I.
        return _each(texts, str.lower)


class Strip(TextStep):
    """Remove whitespace from both ends."""

    kind = "strip"

    def describe(self) -> str:
        return f"Strip {self.column}"

    def change(self, texts: pa.Array) -> pa.Array:
        return pc.utf8_trim_whitespace(texts)


class Normalize(TextStep):
    """Apply a Unicode normal form."""

    kind = "normalize"
    form: Literal["NFC", "NFKC", "NFD", "NFKD"] = "NFC"

    def describe(self) -> str:
        return f"Normalise {self.column} to {self.form}"

    def change(self, texts: pa.Array) -> pa.Array:
        return _each(texts, lambda text: normalize(self.form, text))


class Replace(TextStep):
    """Replace what a regular expression matches."""

    kind = "replace"
    pattern: str = Field(min_length=1)
    """In RE2 syntax."""
    replacement: str = ""
    r"""\1 stands for the first group."""

    def describe(self) -> str:
        return f"Replace /{self.pattern}/ with {self.replacement!r} in {self.column}"

    def change(self, texts: pa.Array) -> pa.Array:
        try:
            return pc.replace_substring_regex(texts, checked_regex(self.pattern), self.replacement)
        except pa.ArrowInvalid as error:
            raise WallEError(f"{error}.", r"Write a backslash as \\, and name only groups that exist.") from None


class FillTemplate(RowStep):
    """Build a text column from others."""

    kind = "template"
    to: str
    """The column to write."""
    template: Code
    """Such as: Q: {question}. Write {{ and }} for braces. A null gives empty text."""

    def describe(self) -> str:
        return f"Build {self.to} from a template"

    def apply(self, table: pa.Table) -> pa.Table:
        """The shard with the filled-in template as a column.

        >>> step = FillTemplate(to="text", template="Q: {question} {{?}}")
        >>> step.apply(pa.table({"question": ["Why", None]}))["text"].to_pylist()
        ['Q: Why {?}', 'Q:  {?}']
        """
        fields = values.fields(table.schema)
        # The empty column gives a value for each row even if the template names no column.
        parts = [pa.repeat("", table.num_rows)]
        for piece in PLACEHOLDER.split(self.template):
            if piece in ESCAPED_BRACES:
                parts.append(ESCAPED_BRACES[piece])
            elif PLACEHOLDER.fullmatch(piece):
                name = piece[1:-1]
                parts.append(as_text(values.column(table, name), fields.get(name)).fill_null(""))
            else:
                parts.append(piece)
        return put(table, self.to, pc.binary_join_element_wise(*parts, ""))
