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
from wall_e_core.storage.text import as_text, show


class TextStep(RowStep):
    """Changes every string in a column or nested field."""

    column: FieldName

    @abstractmethod
    def change(self, texts: pa.Array) -> pa.Array: ...

    def apply(self, table: pa.Table) -> pa.Table:
        kind = values.column(table, self.column).type
        if not any(name in str(kind) for name in ("string", "json")):
            raise WallEError(f"{self.column} holds {kind}, not text.", "Choose a text column, or cast it first.")
        top = max((name for name in table.column_names if _within(self.column, name)), key=len)
        return put(table, table.field(top), self._walk(table[top].combine_chunks(), top))

    def _walk(self, array: pa.Array, path: str) -> pa.Array:
        kind = array.type
        if not (_within(path, self.column) or _within(self.column, path)):
            return array
        if values.is_text(kind) or pa.types.is_dictionary(kind):
            return self.change(array.cast(pa.string())).cast(kind)
        if values.is_list(kind):
            return values.with_items(array, self._walk(array.flatten(), path)).cast(kind)
        if pa.types.is_struct(kind):
            children = [self._walk(child, f"{path}.{f.name}") for f, child in zip(kind, array.flatten(), strict=True)]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
        if values.is_json(kind):
            changed = [self._walk_value(value, path) for value in values.to_values(array)]
            return pa.array([None if value is None else show([value])[1:-1] for value in changed], kind)
        return array

    def _walk_value(self, value: object, path: str) -> object:
        if isinstance(value, dict):
            return {key: self._walk_value(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk_value(item, path) for item in value]
        return (
            self.change(pa.array([value]))[0].as_py()
            if isinstance(value, str) and _within(path, self.column)
            else value
        )


def _within(path: str, parent: str) -> bool:
    return path == parent or path.startswith(parent + ".")


def _each(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    return pa.array([text and change(text) for text in texts.to_pylist()], pa.string())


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


class Template(RowStep):
    """Build a text column from others."""

    kind = "template"
    to: str
    """The column to write."""
    template: Code
    """Such as: Q: {question}. Write {{ and }} for braces. A null gives empty text."""

    def describe(self) -> str:
        return f"Build {self.to} from a template"

    def apply(self, table: pa.Table) -> pa.Table:
        known = values.fields(table.schema)
        parts = [pa.repeat("", table.num_rows)]
        for index, piece in enumerate(re.split(r"(\{\{|\}\}|\{[^{}]+\})", self.template)):
            if index % 2 and piece not in ("{{", "}}"):
                parts.append(as_text(values.column(table, piece[1:-1]), known.get(piece[1:-1])).fill_null(""))
            else:
                parts.append(piece[0] if index % 2 else piece)
        return put(table, self.to, pc.binary_join_element_wise(*parts, ""))
