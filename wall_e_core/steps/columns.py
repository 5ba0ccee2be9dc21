"""Steps that rename, remove, flatten, cast and relabel columns."""

from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator

from wall_e_core.errors import WallEError
from wall_e_core.steps.base import ColumnName, ColumnNames, RowStep, put, require, require_free
from wall_e_core.storage import values
from wall_e_core.storage.text import as_text

TYPES = {"text": pa.string(), "integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


class Rename(RowStep):
    """Rename a column."""

    kind = "rename"
    column: ColumnName
    to: str

    def describe(self) -> str:
        return f"Rename {self.column} to {self.to}"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        require_free(table, self.to)
        return table.rename_columns({self.column: self.to})


class Remove(RowStep):
    """Remove columns."""

    kind = "remove"
    columns: ColumnNames = Field(min_length=1)

    def describe(self) -> str:
        return f"Remove {', '.join(self.columns)}"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, *self.columns)
        if set(values.column_names(table)) <= set(self.columns):
            raise WallEError("This would remove every column.", "Keep at least one.")
        return table.drop_columns(list(set(self.columns)))


class Flatten(RowStep):
    """Turn a nested column's fields into columns, such as translation.en."""

    kind = "flatten"
    column: ColumnName

    def describe(self) -> str:
        return f"Flatten {self.column}"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        kind = table.field(self.column).type
        if not pa.types.is_struct(kind):
            raise WallEError(
                f"{self.column} does not have the same fields in every row.",
                "Take one field out with a compute step, such as column ->> 'key'.",
            )
        fields = values.fields(table.schema)
        result = table
        for child in kind:
            name = f"{self.column}.{child.name}"
            require_free(result, name)
            result = put(result, fields[name].with_name(name), values.column(table, name))
        return result.drop_columns([self.column])


class Cast(RowStep):
    """Change a column's type, or that of its lists' items. A row whose value would change is dropped."""

    kind = "cast"
    column: ColumnName
    to: Literal["text", "integer", "float", "boolean"]

    def describe(self) -> str:
        return f"Cast {self.column} to {self.to}"

    def drop_reason(self) -> str:
        return f"{self.column} cannot be cast to {self.to} without changing its value"

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        field, column = table.field(self.column), table[self.column]
        is_flat_list = values.is_list(field.type) and not pa.types.is_nested(field.type.value_type)
        if self.to == "text" and not is_flat_list:
            return put(table, self.column, as_text(column, field))
        if values.is_json(field.type):
            column = pa.chunked_array([as_text(column)])
        target = pa.list_(TYPES[self.to]) if is_flat_list else TYPES[self.to]
        try:
            cast = _cast(column, target)
        except pa.ArrowNotImplementedError:
            raise WallEError(f"{field.type} cannot be cast to {self.to}.", "Use a compute step.") from None
        survived = pc.or_(cast.is_valid(), column.is_null())
        return put(table, self.column, cast).filter(survived)


def _cast(column: pa.ChunkedArray, target: pa.DataType) -> pa.ChunkedArray:
    """The column in the target type, with null where a value would change.

    >>> _cast(pa.chunked_array([[1.0, 2.5, 3.0]]), pa.int64()).to_pylist()
    [1, None, 3]
    """
    try:
        cast = column.cast(target)
        if pa.types.is_boolean(target) and values.is_number(column.type):
            # Arrow calls every number but 0 true. Only 0 and 1 come back as they were.
            return pc.if_else(pc.equal(cast.cast(column.type), column), cast, None)
        return cast
    except pa.ArrowInvalid:
        if len(column) == 1:
            return pa.chunked_array([pa.nulls(1, target)])
    # Arrow refuses the whole column for one bad value, so halve it until each bad value is alone.
    half = len(column) // 2
    chunks = _cast(column[:half], target).chunks + _cast(column[half:], target).chunks
    return pa.chunked_array([pa.concat_arrays(chunks)])


class MapLabels(RowStep):
    """Rename labels, or merge them by giving several the same name. The column becomes text."""

    kind = "map-labels"
    column: ColumnName
    mapping: dict[str, str] = Field(min_length=1)
    """Old name: new name. Other labels stay."""

    @field_validator("mapping", mode="before")
    @classmethod
    def _numbers_as_names(cls, mapping: Any) -> Any:
        if not isinstance(mapping, dict):
            return mapping
        if any(isinstance(name, bool) for pair in mapping.items() for name in pair):
            raise ValueError("put quotes around yes, no, true and false, which YAML reads as booleans")
        return {str(old): str(new) for old, new in mapping.items()}

    def describe(self) -> str:
        return f"Map {self.column}: " + ", ".join(f"{old} to {new}" for old, new in self.mapping.items())

    def apply(self, table: pa.Table) -> pa.Table:
        require(table, self.column)
        field, column = table.field(self.column), table[self.column].combine_chunks()
        if not values.is_list(field.type):
            return put(table, self.column, self._mapped(column, field))
        return put(table, self.column, values.with_items(column, self._mapped(column.flatten(), field)))

    def _mapped(self, labels: pa.Array, field: pa.Field) -> pa.Array:
        names = as_text(labels, field)
        old_names = pa.array(list(self.mapping))
        new_names = pa.array(list(self.mapping.values()))
        # Null for a label that the mapping does not mention.
        renamed = new_names.take(pc.index_in(names, old_names))
        return pc.coalesce(renamed, names)
