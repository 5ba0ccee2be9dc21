"""From Arrow columns to Python values, and to nested fields by name.

Values that no one Arrow type holds exactly (mixed types, objects whose keys vary) are stored as `pa.json_()` text,
at any depth. What Arrow cannot say about a column (class names, images) is kept in its field's metadata.
"""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import unknown
from wall_e_core.storage.tables import PACKED_ROWS, ROW, ROW_POSITION

FEATURE = b"wall_e.feature"
# Set on a column whose objects all had to have the same fields, so that a null there stands for an absent key.
NULL_MEANS_ABSENT = b"wall_e.null_means_absent"
INTERNAL = frozenset({ROW, ROW_POSITION, PACKED_ROWS})


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType)


def holds_json(kind: pa.DataType) -> bool:
    """Whether there is JSON at any depth."""
    return _decoder(kind) is not None


def feature_of(field: pa.Field) -> dict[str, Any] | None:
    """The field's `datasets` feature, as `Features.to_dict` gives it, if it says more than the Arrow type."""
    stored = (field.metadata or {}).get(FEATURE)
    return json.loads(stored) if stored else None


def with_feature(field: pa.Field, feature: Any) -> pa.Field:
    return field.with_metadata({**(field.metadata or {}), FEATURE: json.dumps(feature)})


def class_names(field: pa.Field) -> list[str] | None:
    """The names behind a ClassLabel, or a list of them."""
    feature = feature_of(field) or {}
    inner = feature.get("feature", feature)
    return list(inner["names"]) if inner.get("_type") == "ClassLabel" else None


def column_names(table: pa.Table) -> list[str]:
    """The user's columns, without our bookkeeping."""
    return [name for name in table.column_names if name not in INTERNAL]


def to_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Python values, with stored JSON decoded."""
    decode = _decoder(column.type)
    values: list[Any] = column.to_pylist()
    return [decode(value) for value in values] if decode else values


def as_written(table: pa.Table, name: str) -> list[Any]:
    """A column's values, without the null fields that Parquet and Arrow files add to make all objects alike."""
    cells = column(table, name)
    found = to_values(cells)
    owners = [field for field in table.schema if f"{name}.".startswith(f"{field.name}.")]
    if not any(NULL_MEANS_ABSENT in (owner.metadata or {}) for owner in owners):
        return found
    return [_without_null_fields(value, cells.type) for value in found]


def _without_null_fields(value: Any, kind: pa.DataType) -> Any:
    if value is not None and is_list(kind):
        return [_without_null_fields(item, kind.value_type) for item in value]
    if value is not None and pa.types.is_struct(kind):
        return {f.name: _without_null_fields(value[f.name], f.type) for f in kind if value[f.name] is not None}
    return value


def to_rows(table: pa.Table) -> list[dict[str, Any]]:
    """The user's columns as one dict per row."""
    columns = {name: to_values(table[name]) for name in column_names(table)}
    return [{name: values[i] for name, values in columns.items()} for i in range(table.num_rows)]


def _decoder(kind: pa.DataType) -> Callable[[Any], Any] | None:
    if is_json(kind):
        return lambda text: None if text is None else json.loads(text)
    if is_list(kind) and (item := _decoder(kind.value_type)):
        return lambda items: None if items is None else [item(value) for value in items]
    if pa.types.is_struct(kind) and (inner := {f.name: d for f in kind if (d := _decoder(f.type))}):
        return lambda row: None if row is None else {k: inner[k](v) if k in inner else v for k, v in row.items()}
    return None


def fields(schema: pa.Schema) -> dict[str, pa.Field]:
    """Every column and nested field by its dotted name, such as `translation.en`."""
    found = {field.name: field for field in schema if field.name not in INTERNAL}
    pending = list(found.items())
    for name, field in pending:
        for child in field.type if pa.types.is_struct(field.type) else ():
            # A column that is really called "a.b" wins over the nested field.
            if (path := f"{name}.{child.name}") not in found:
                feature = (feature_of(field) or {}).get(child.name)
                found[path] = with_feature(child, feature) if isinstance(feature, dict) else child
                pending.append((path, found[path]))
    return found


def column(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column, or a nested field by its dotted name."""
    if name in table.column_names:
        return table[name]
    for cut in (i for i in reversed(range(len(name))) if name[i] == "."):
        parent, key = fields(table.schema).get(name[:cut]), name[cut + 1 :]
        if parent is not None and pa.types.is_struct(parent.type) and (index := parent.type.get_field_index(key)) >= 0:
            return pc.struct_field(column(table, name[:cut]), [index])
        if parent is not None and is_json(parent.type):
            items = [v.get(key) if isinstance(v, dict) else None for v in to_values(column(table, name[:cut]))]
            texts = [None if item is None else json.dumps(item, ensure_ascii=False) for item in items]
            return pa.chunked_array([pa.array(texts, pa.json_())])
    raise unknown("column", name, fields(table.schema))


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """`lists` with its flattened items replaced, one for one."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0)).cast(pa.int32())
    return pa.ListArray.from_arrays(pa.concat_arrays([pa.array([0], pa.int32()), ends]), items, mask=lists.is_null())
