"""From Python values to Arrow, and between Arrow schemas, without changing a value.

What no Arrow type holds exactly becomes `pa.json_()` text, at the narrowest depth. Whole numbers among fractions
become floats, as long as a float holds them exactly.
"""

import datetime
import decimal
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError, first_line
from wall_e_core.storage.values import is_json, is_list, is_number, is_text, to_values, with_items

EXACT_IN_FLOAT = 2**53
INT64_MAX = 2**63 - 1
# Arrow files can't nest more than 64 deep, so anything below this depth is stored as JSON.
TYPED_DEPTH = 24
# An object with more keys than this is a lookup table, not a record.
TYPED_KEYS = 1000
SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), bytes: pa.binary()}
# For these, Arrow works out the unit, time zone or precision from the values.
INFERRED = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta, decimal.Decimal)
# What a value may be an instance of, and the built-in type that it is then turned into.
CONVERSIONS: tuple[tuple[Any, Any], ...] = (
    (Mapping, dict),
    (list | tuple | range, list),
    (bytes | bytearray, bytes),
    (int, int),
    (float, float),
)
KNOWN = frozenset({*SCALARS, *INFERRED, list, dict})
# What `to_array` raises for values that no column can hold.
UNSTORABLE = (TypeError, ValueError, RecursionError, pa.ArrowException)


def rows_to_table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A table from which `to_rows` gives `rows` back. A key that a row lacks is null.

    >>> rows_to_table([{"id": 1, "note": "late"}, {"id": "two"}]).schema
    id: extension<arrow.json>
    note: string
    """
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(rows)):
        try:
            if not isinstance(name, str):
                raise TypeError("its name is not text")
            columns[name] = to_array([row.get(name) for row in rows])
        except UNSTORABLE as error:
            raise _unstorable(name, error) from error
    if not columns:
        return _without_columns(len(rows))
    return pa.table(columns)


def _without_columns(num_rows: int) -> pa.Table:
    """Arrow makes a table that has rows but no columns only by dropping the last column."""
    return pa.table({"": pa.nulls(num_rows)}).select([])


def to_array(values: list[Any], depth: int = 0) -> pa.Array:
    """One column of `rows_to_table`. `depth` counts the lists and objects around the values."""
    kinds = _kinds(values)
    if not kinds <= KNOWN:
        values = [_plain(value) for value in values]
        kinds = _kinds(values)
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float} and _exact_in_float(value for value in values if type(value) is int):
        return pa.array(values, pa.float64())
    if len(kinds) > 1 or depth > TYPED_DEPTH:
        return _as_json(values)
    (kind,) = kinds
    if kind is list:
        return _lists(values, depth)
    if kind is dict:
        return _objects(values, depth)
    if kind is datetime.datetime and len({value.tzinfo is None for value in values if value}) > 1:
        raise TypeError("only some of its times have a time zone")
    try:
        return pa.array(values, SCALARS.get(kind))
    except (OverflowError, UnicodeEncodeError):  # A number past 64 bits, or half of a surrogate pair.
        return _as_json(values)


def _kinds(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _exact_in_float(integers: Iterable[int]) -> bool:
    return all(abs(integer) <= EXACT_IN_FLOAT for integer in integers)


def _plain(value: Any) -> Any:
    """The built-in value behind a tensor, a tuple or a subclass."""
    if value is None or type(value) in KNOWN:
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_pydatetime"):
        return value.to_pydatetime()
    if isinstance(value, str):
        # For an enum, str(value) would give the member's name, not its text.
        return str.__str__(value)
    for accepted, builtin in CONVERSIONS:
        if isinstance(value, accepted):
            return builtin(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _lists(values: list[Any], depth: int) -> pa.Array:
    offsets = np.cumsum([0, *(len(value) if value else 0 for value in values)], dtype=np.int32)
    items = to_array(list(chain.from_iterable(filter(None, values))), depth + 1)
    return pa.ListArray.from_arrays(pa.array(offsets), items, mask=_missing(values))


def _objects(values: list[Any], depth: int) -> pa.Array:
    """A struct if all the objects have the same keys, and otherwise JSON."""
    present = [value for value in values if value is not None]
    keys = present[0].keys()
    are_records = 0 < len(keys) <= TYPED_KEYS and all(value.keys() == keys for value in present)
    if not are_records:
        return _as_json(values)
    if not all(isinstance(key, str) for key in keys):
        raise TypeError("it holds a dict whose keys are not text")
    children = []
    for key in keys:
        items = [None if value is None else value[key] for value in values]
        children.append(to_array(items, depth + 1))
    return pa.StructArray.from_arrays(children, list(keys), mask=_missing(values))


def _missing(values: list[Any]) -> pa.Array | None:
    """The mask of nulls, or None if there are none."""
    if None not in values:
        return None
    return pa.array([value is None for value in values])


def _as_json(values: list[Any]) -> pa.Array:
    try:
        return _encoded(values, ensure_ascii=False)
    except UnicodeEncodeError:  # Half of a surrogate pair survives only as an escape.
        return _encoded(values, ensure_ascii=True)


def _encoded(values: list[Any], *, ensure_ascii: bool) -> pa.Array:
    encode = json.JSONEncoder(default=_jsonable, ensure_ascii=ensure_ascii).encode
    texts = [None if value is None else encode(value) for value in values]
    return pa.array(texts, pa.string()).cast(pa.json_())


def _jsonable(value: Any) -> Any:
    """Called for what JSON can't write. Bytes, times and decimals would not come back as they were."""
    if type(value) in KNOWN:
        raise TypeError(f"it holds {type(value).__name__} values among values of another kind or shape")
    return _plain(value)


def _unstorable(name: object, error: Exception) -> WallEError:
    return WallEError(
        f"The column {name!r} can't be stored: {first_line(error)}.",
        "Give it text, numbers, lists or dicts, or values that are all of one kind.",
    )


def unify(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate tables whose schemas may differ.

    >>> unify([pa.table({"score": [1]}), pa.table({"score": [0.5], "note": ["late"]})]).to_pydict()
    {'score': [1.0, 0.5], 'note': [None, 'late']}
    """
    if not tables:
        return pa.table({})
    if all(table.schema == tables[0].schema for table in tables) and tables[0].num_columns:
        return pa.concat_tables(tables)
    schema = common_schema(tables)
    if not schema.names:
        return _without_columns(sum(table.num_rows for table in tables))
    return pa.concat_tables([conform(table, schema) for table in tables])


def common_schema(tables: Iterable[pa.Table]) -> pa.Schema:
    """The narrowest schema that holds every table. A field keeps the first metadata that it has in any of them."""
    chunks: dict[str, list[pa.Array]] = {}
    metadata: dict[str, Any] = {}
    for table in tables:
        for field, values in zip(table.schema, table.columns, strict=True):
            chunks.setdefault(field.name, []).extend(values.chunks or [pa.nulls(0, field.type)])
            metadata[field.name] = metadata.get(field.name) or field.metadata
    return pa.schema(pa.field(name, _common_type(chunks[name]), metadata=metadata[name]) for name in chunks)


def _common_type(arrays: list[pa.Array]) -> pa.DataType:
    """The narrowest type that holds every array's values exactly. JSON is the last resort."""
    arrays = [array for array in arrays if not pa.types.is_null(array.type)]
    if not arrays:
        return pa.null()
    if len({array.type for array in arrays}) > 1:
        # A column with no value in it says nothing about the type.
        arrays = [array for array in arrays if array.null_count < len(array)] or arrays[:1]
    kinds = list(dict.fromkeys(array.type for array in arrays))
    if len(kinds) == 1:
        return kinds[0]
    if any(map(pa.types.is_dictionary, kinds)):
        return _common_type([_dictionary_values(array) for array in arrays])
    if all(map(is_text, kinds)):
        return pa.string()
    if all(map(is_list, kinds)):
        return pa.list_(_common_type([array.flatten() for array in arrays]))
    if all(map(pa.types.is_struct, kinds)):
        return _common_struct(arrays)
    if all(map(is_number, kinds)):
        return _common_number(arrays)
    if all(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) for kind in kinds):
        return pa.binary()
    if all(pa.types.is_temporal(kind) or pa.types.is_decimal(kind) for kind in kinds):
        return _common_precision(kinds)
    return pa.json_()


def _dictionary_values(array: pa.Array) -> pa.Array:
    return array.dictionary if pa.types.is_dictionary(array.type) else array


def _common_struct(arrays: list[pa.Array]) -> pa.DataType:
    names = arrays[0].type.names
    if any(set(array.type.names) != set(names) for array in arrays):
        return pa.json_()
    fields = []
    for name in names:
        children = [pc.struct_field(array, [name]) for array in arrays]
        fields.append((name, _common_type(children)))
    return pa.struct(fields)


def _common_number(arrays: list[pa.Array]) -> pa.DataType:
    integers = [array for array in arrays if pa.types.is_integer(array.type)]
    extremes = [extreme or 0 for array in integers for extreme in pc.min_max(array).as_py().values()]
    has_floats = len(integers) < len(arrays)
    if has_floats and _exact_in_float(extremes):
        return pa.float64()
    if not has_floats and max(extremes) <= INT64_MAX:
        return pa.int64()
    return pa.json_()


def _common_precision(kinds: list[pa.DataType]) -> pa.DataType:
    """For times or decimals that differ only in their unit or their digits, a type that holds all."""
    if len({kind.id for kind in kinds}) > 1:
        return pa.json_()
    schemas = [pa.schema({"": kind}) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:  # Different time zones, say.
        return pa.json_()


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` in a schema from `common_schema`."""
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns = []
    for field in schema:
        chunks = present[field.name].chunks if field.name in present else [pa.nulls(table.num_rows)]
        try:
            columns.append(pa.chunked_array([_convert(chunk, field.type) for chunk in chunks], field.type))
        except (TypeError, pa.ArrowException) as error:
            raise _unstorable(field.name, error) from error
    return pa.Table.from_arrays(columns, schema=schema)


def _convert(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if is_json(kind):
        return _as_json(to_values(array))
    if isinstance(array.type, pa.ExtensionType):
        return _convert(array.storage, kind)
    # Nested types are rebuilt, not cast: Arrow's cast corrupts a list of nulls.
    if pa.types.is_list(kind):
        return with_items(array, _convert(array.flatten(), kind.value_type))
    if pa.types.is_struct(kind):
        children = [_convert(pc.struct_field(array, [field.name]), field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
    return array.cast(kind)
