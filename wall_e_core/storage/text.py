"""Any column as text."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.tables import Array
from wall_e_core.storage.values import class_names, is_json, is_list, is_text, to_values


def show(value: Any, indent: int | None = None) -> str:
    """A string as it is; anything else as JSON, with every script readable."""
    if isinstance(value, dict | list | tuple | int | float | None):
        return json.dumps(value, ensure_ascii=False, indent=indent, default=_other)
    return _other(value)


def _other(value: Any) -> str:
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) else str(value)


def as_text(column: pa.Array | pa.ChunkedArray, field: pa.Field | None = None) -> pa.Array:
    """One string, or null, per row. With `field`, class ids become their names."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if field is not None and (names := class_names(field)) and pa.types.is_integer(array.type):
        ids = pc.index_in(array.cast(pa.int64()), pa.array(range(len(names))))
        return pc.coalesce(pa.array(names).take(ids), array.cast(pa.string()))
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType) or "binary" in str(array.type):
        return pa.array([None if value is None else show(value) for value in to_values(array)], pa.string())
    return array.cast(pa.string())


def is_blank(texts: pa.Array | pa.ChunkedArray) -> Array:
    """Null, empty or only whitespace."""
    return np.asarray(pc.or_(pc.utf8_is_space(texts), pc.equal(pc.binary_length(texts), 0)).fill_null(True))


def text_leaves(
    array: pa.Array, owners: Array | None = None, *, all_kinds: bool = False
) -> Iterator[tuple[pa.Array, Array]]:
    """Every string at any depth, with the position of the row that holds it.

    With `all_kinds`, numbers, booleans and dates come too, as they are shown.
    """
    owners = np.arange(len(array)) if owners is None else owners
    if is_text(array.type):
        yield array, owners
    elif pa.types.is_dictionary(array.type):
        yield from text_leaves(array.dictionary_decode(), owners, all_kinds=all_kinds)
    elif is_list(array.type):
        owners = np.repeat(owners, pc.list_value_length(array).fill_null(0))
        yield from text_leaves(array.flatten(), owners, all_kinds=all_kinds)
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from text_leaves(child, owners, all_kinds=all_kinds)
    elif is_json(array.type):
        found = [list(strings_in(value, all_kinds=all_kinds)) for value in to_values(array)]
        yield from text_leaves(pa.array(found, pa.list_(pa.string())), owners)
    elif all_kinds and pa.types.is_floating(array.type):
        # Arrow writes 2.0 as 2.
        yield pc.replace_substring_regex(array.cast(pa.string()), r"^-?\d+$", r"\0.0"), owners
    elif all_kinds and (pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type)):
        yield array.cast(pa.string()), owners


def strings_in(value: Any, *, all_kinds: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, all_kinds=all_kinds)
    elif all_kinds and value is not None:
        yield show(value)
