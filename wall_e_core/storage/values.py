"""From Arrow columns to Python values, and to nested fields by name.

Values that no one Arrow type holds exactly (mixed types, objects whose keys vary) are stored as `pa.json_()` text,
at any depth. What Arrow cannot say about a column (class names, images) is kept in its field's metadata.
"""

import functools
import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core import layouts
from wall_e_core.errors import unknown
from wall_e_core.storage.tables import PACKED_ROWS, ROW, ROW_POSITION, Array
from wall_e_core.storage.weight import UnnamedHeavyRow, pieces, require_room

FEATURE = b"wall_e.feature"
# Set on a column whose objects all had to have the same fields, so that a null there stands for an absent key.
NULL_MEANS_ABSENT = b"wall_e.null_means_absent"
INTERNAL = frozenset({ROW, ROW_POSITION, PACKED_ROWS})

Decoder = Callable[[Any], Any]


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_binary(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_binary(kind)
        or pa.types.is_large_binary(kind)
        or pa.types.is_fixed_size_binary(kind)
        or pa.types.is_binary_view(kind)
    )


def is_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType)


def holds(kind: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Whether the type, or one nested in it at any depth, passes `test`.

    >>> holds(pa.list_(pa.struct({"content": pa.string()})), is_text)
    True
    """
    if test(kind):
        return True
    if pa.types.is_dictionary(kind):
        return holds(kind.value_type, test)
    return any(holds(kind.field(index).type, test) for index in range(kind.num_fields))


def holds_json(kind: pa.DataType) -> bool:
    """Whether `to_values` has JSON to decode, at any depth."""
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


def type_name(field: pa.Field) -> str:
    """A column's type in a few words.

    >>> type_name(pa.field("turns", pa.list_(pa.struct({"role": pa.string()}))))
    'list of object'
    """
    kind = field.type
    if names := class_names(field):
        label = f"ClassLabel({len(names)})"
        return f"list of {label}" if is_list(kind) else label
    if is_list(kind):
        return f"list of {type_name(kind.value_field)}"
    feature = feature_of(field) or {}
    if feature.get("_type"):
        return str(feature["_type"])
    if is_json(kind):
        return "JSON"
    if pa.types.is_struct(kind):
        return "object"
    return str(kind)


def column_names(table: pa.Table) -> list[str]:
    """The user's columns, without our bookkeeping."""
    return [name for name in table.column_names if name not in INTERNAL]


def to_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Python values, with stored JSON decoded.

    >>> to_values(pa.array(['{"a": 1}', '"b"', None], pa.json_()))
    [{'a': 1}, 'b', None]
    """
    require_room({"": column})
    return _converted(column)


def each_value(column: pa.Array | pa.ChunkedArray) -> Iterator[Any]:
    """As `to_values`, without holding them all."""
    for piece in pieces(column):
        yield from to_values(piece)


def mapped(column: pa.Array | pa.ChunkedArray, change: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """What `change` gives for each value, without holding them all.

    >>> mapped(pa.array(["oak", None]), str, pa.string()).to_pylist()
    ['oak', 'None']
    """
    return pa.concat_arrays([pa.array(map(change, to_values(piece)), kind) for piece in pieces(column)])


def _converted(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    decode = _decoder(column.type)
    values: list[Any] = column.to_pylist()
    return [decode(value) for value in values] if decode else values


def as_written(table: pa.Table, name: str) -> list[Any]:
    """A column's values, without the null fields that Parquet and Arrow files add to make all objects alike."""
    cells = column(table, name)
    values = to_values(cells)
    owners = [field for field in table.schema if is_within(name, field.name)]
    if not any(NULL_MEANS_ABSENT in (owner.metadata or {}) for owner in owners):
        return values
    return [_without_null_fields(value, cells.type) for value in values]


def _without_null_fields(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if is_list(kind):
        return [_without_null_fields(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {
            field.name: _without_null_fields(value[field.name], field.type)
            for field in kind
            if value[field.name] is not None
        }
    return value


def to_rows(table: pa.Table) -> list[dict[str, Any]]:
    """The user's columns as one dict per row."""
    _require_room_for_rows(table)
    columns = {name: _converted(table[name]) for name in column_names(table)}
    return [{name: values[i] for name, values in columns.items()} for i in range(table.num_rows)]


def _require_room_for_rows(table: pa.Table) -> None:
    numbers = table[ROW] if ROW in table.column_names else None
    require_room({name: table[name] for name in column_names(table)}, numbers)


@contextmanager
def naming_heavy_row(*tables: pa.Table) -> Iterator[None]:
    """Say which row it is, if work on these tables meets one of too many values."""
    try:
        yield
    except UnnamedHeavyRow:
        for table in tables:
            _require_room_for_rows(table)
        raise


def _decoder(kind: pa.DataType) -> Decoder | None:
    """The function that parses the JSON in a value of this type. None if there is no JSON in it."""
    if is_json(kind):
        return _decode_json
    if is_list(kind) and (decode_item := _decoder(kind.value_type)):
        return functools.partial(_decode_list, decode_item)
    if pa.types.is_struct(kind):
        decoders = {field.name: decode for field in kind if (decode := _decoder(field.type))}
        if decoders:
            return functools.partial(_decode_struct, decoders)
    return None


def _decode_json(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def _decode_list(decode_item: Decoder, items: list[Any] | None) -> list[Any] | None:
    return None if items is None else [decode_item(item) for item in items]


def _decode_struct(decoders: dict[str, Decoder], struct: dict[str, Any] | None) -> dict[str, Any] | None:
    if struct is not None:
        for name, decode in decoders.items():
            struct[name] = decode(struct[name])
    return struct


def first_value(table: pa.Table, name: str) -> Any:
    """The first row's value, by a dotted name."""
    return to_values(column(table.slice(0, 1), name))[0]


def is_within(name: str, parent: str) -> bool:
    """Whether a dotted name is `parent` itself, or a field at any depth below it."""
    return name == parent or name.startswith(f"{parent}.")


def fields(schema: pa.Schema) -> dict[str, pa.Field]:
    """Every column and nested field by its dotted name.

    >>> list(fields(pa.schema({"translation": pa.struct({"en": pa.string()}), "id": pa.int64()})))
    ['translation', 'id', 'translation.en']
    """
    by_name = {field.name: field for field in schema if field.name not in INTERNAL}
    pending = deque(by_name)
    while pending:
        parent_name = pending.popleft()
        parent = by_name[parent_name]
        if not pa.types.is_struct(parent.type):
            continue
        for child in parent.type:
            name = f"{parent_name}.{child.name}"
            # A column that is really called "a.b" wins over the nested field.
            if name in by_name:
                continue
            feature = (feature_of(parent) or {}).get(child.name)
            by_name[name] = with_feature(child, feature) if isinstance(feature, dict) else child
            pending.append(name)
    return by_name


def column(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column, or what a dotted name picks from it: a field, a list's item, or a layout's reading.

    >>> column(pa.table({"translation": [{"en": "cat", "fr": "chat"}]}), "translation.fr").to_pylist()
    ['chat']
    >>> table = pa.table({"choices": [[{"text": "cork"}, {"text": "lead"}]]})
    >>> column(table, "choices.text").to_pylist(), column(table, "choices.1.text").to_pylist()
    ([['cork', 'lead']], ['lead'])
    """
    # Not `column_names`, which builds the whole list at each call.
    if table.schema.get_field_index(name) >= 0:
        return table[name]
    known = fields(table.schema)
    # Names may hold dots themselves, so any dot could be the one between parent and path.
    dots = [index for index, character in enumerate(name) if character == "."]
    for dot in reversed(dots):
        parent, path = name[:dot], name[dot + 1 :]
        if parent not in known:
            continue
        picked = _picked(column(table, parent), path)
        if picked is not None:
            return picked
    raise unknown("column", name, known)


def _picked(cells: pa.ChunkedArray, path: str) -> pa.ChunkedArray | None:
    """None if the path leads nowhere in a column of this type."""
    if not path:
        return cells
    if pa.types.is_struct(cells.type) and (index := cells.type.get_field_index(path)) >= 0:
        return pc.struct_field(cells, [index])
    key, _, rest = path.partition(".")
    if key.startswith(layouts.MARK) and (layout := layouts.LAYOUTS.get(key.removeprefix(layouts.MARK))):
        return _picked(_json_column(cells, layout.read), rest)
    if is_json(cells.type):
        inner = layouts.source_of(path)
        found = _json_column(cells, lambda value: pick(value, inner))
        return _picked(found, path[len(inner) + 1 :])
    if pa.types.is_struct(cells.type) and (index := cells.type.get_field_index(key)) >= 0:
        return _picked(pc.struct_field(cells, [index]), rest)
    if not is_list(cells.type):
        return None
    lists = cells.combine_chunks()
    if key.isdecimal():
        return _picked(pa.chunked_array([_item_of_each(lists, int(key))]), rest)
    items = _picked(pa.chunked_array([lists.flatten()]), key)
    if items is None:
        return None
    return _picked(pa.chunked_array([with_items(lists, items.combine_chunks())]), rest)


def list_lengths(lists: pa.Array | pa.ChunkedArray) -> Array:
    """
    >>> list_lengths(pa.array([[1, 2], None, []])).tolist()
    [2, 0, 0]
    """
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _item_of_each(lists: pa.Array, index: int) -> pa.Array:
    """Null where a list is too short."""
    sizes = list_lengths(lists)
    starts = np.cumsum(sizes) - sizes
    return lists.flatten().take(pa.array(starts + index, mask=sizes <= index))


def pick(value: Any, path: str) -> Any:
    """As `column`, within one Python value. None if it is not there.

    >>> pick({"choices": [{"text": "cork"}]}, "choices.text"), pick(["a", "b"], "1")
    (['cork'], 'b')
    """
    if not path:
        return value
    key, _, rest = path.partition(".")
    if isinstance(value, dict):
        return value[path] if path in value else pick(value.get(key), rest)
    if not isinstance(value, list):
        return None
    if not key.isdecimal():
        return pick([pick(item, key) for item in value], rest)
    return pick(value[int(key)], rest) if int(key) < len(value) else None


def _json_column(cells: pa.ChunkedArray, read: Callable[[Any], Any]) -> pa.ChunkedArray:
    return pa.chunked_array([mapped(cells, lambda cell: json_or_null(read(cell)), pa.json_())])


def json_or_null(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def json_lists(rows: list[list[Any]]) -> pa.Array:
    """Lists with each item stored as JSON, so that no object gains a null for the keys of another."""
    texts = [[json.dumps(item, ensure_ascii=False, default=str) for item in row] for row in rows]
    return pa.array(texts, pa.list_(pa.string())).cast(pa.list_(pa.json_()))


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """`lists` with its flattened items replaced, one for one.

    >>> with_items(pa.array([[1, 2], None, [3]]), pa.array(["a", "b", "c"])).to_pylist()
    [['a', 'b'], None, ['c']]
    """
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0)).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
    return pa.ListArray.from_arrays(offsets, items, mask=lists.is_null())
