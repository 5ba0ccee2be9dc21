"""Any column as text."""

import json
from collections.abc import Iterator, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.cell_texts import CellWriter
from wall_e_core.storage.tables import Array
from wall_e_core.storage.values import class_names, is_binary, is_json, is_list, is_text, list_lengths, mapped


def show(value: Any, indent: int | None = None) -> str:
    """A string as it is; anything else as JSON, with every script readable.

    >>> print(show("猫"), show({"name": "猫", "photo": b"abc"}))
    猫 {"name": "猫", "photo": "<3 bytes>"}
    """
    if isinstance(value, dict | list | tuple | int | float | None):
        return json.dumps(value, ensure_ascii=False, indent=indent, default=_show_scalar)
    return _show_scalar(value)


def _show_scalar(value: Any) -> str:
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) else str(value)


def _shown_or_null(value: Any) -> str | None:
    return None if value is None else show(value)


def as_text(column: pa.Array | pa.ChunkedArray, field: pa.Field | None = None) -> pa.Array:
    """One string, or null, per row. With `field`, class ids become their names.

    >>> as_text(pa.array([[1, 2], None])).to_pylist()
    ['[1, 2]', None]
    """
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if field is not None and (names := class_names(field)) and pa.types.is_integer(kind):
        # An id without a name, such as -1, stays a number.
        named_ids = pc.index_in(array.cast(pa.int64()), pa.array(range(len(names))))
        return pc.coalesce(pa.array(names).take(named_ids), array.cast(pa.string()))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or is_binary(kind):
        return pa.array(CellWriter(_shown_or_null).texts(array), pa.string())
    return array.cast(pa.string())


def is_blank(texts: pa.Array | pa.ChunkedArray) -> Array:
    """Null, empty or only whitespace."""
    empty = pc.equal(pc.binary_length(texts), 0)
    return np.asarray(pc.or_(pc.utf8_is_space(texts), empty).fill_null(True))


def byte_size(size: int) -> str:
    """A size in decimal units, as the Hub gives it.

    >>> byte_size(1_500), byte_size(45 * 10**12)
    ('1.5 kB', '45.0 TB')
    """
    for unit, factor in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size} bytes"


def counted(items: Sized | int, noun: str = "row") -> str:
    """
    >>> counted([7]), counted(1200), counted(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    count = items if isinstance(items, int) else len(items)
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "x", "ch")) else "s"
    return f"{count:,} {noun}{ending}"


def first_few(names: Sequence[object], most: int) -> str:
    """The first names, and how many are left out.

    >>> first_few(["a", "b", "c", "d"], most=2)
    'a, b and 2 more'
    """
    shown = ", ".join(map(str, names[:most]))
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def shortened(text: str, most: int) -> str:
    """The first characters, with a mark if there are more.

    >>> shortened("birch", most=3), shortened("oak", most=3)
    ('bir…', 'oak')
    """
    if len(text) > most:
        return text[:most] + "…"
    return text


def regex_literal(text: str) -> str:
    r"""The pattern that matches exactly `text` in RE2, which Arrow uses. `re.escape` is for Python's syntax.

    >>> print(regex_literal("a.b"))
    a\x{2e}b
    """
    return "".join(char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in text)


def text_leaves(
    array: pa.Array, owners: Array | None = None, *, all_kinds: bool = False
) -> Iterator[tuple[pa.Array, Array]]:
    """Every string at any depth, with the position of the row that holds it.

    With `all_kinds`, numbers, booleans and dates come too, as they are shown.

    >>> [(texts.to_pylist(), rows.tolist()) for texts, rows in text_leaves(pa.array([["a", "b"], ["c"]]))]
    [(['a', 'b', 'c'], [0, 0, 1])]
    """
    owners = np.arange(len(array)) if owners is None else owners
    if is_text(array.type):
        yield array, owners
    elif pa.types.is_dictionary(array.type):
        yield from text_leaves(array.dictionary_decode(), owners, all_kinds=all_kinds)
    elif is_list(array.type):
        owners = np.repeat(owners, list_lengths(array))
        yield from text_leaves(array.flatten(), owners, all_kinds=all_kinds)
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from text_leaves(child, owners, all_kinds=all_kinds)
    elif is_json(array.type):
        strings = mapped(array, lambda value: list(strings_in(value, all_kinds=all_kinds)), pa.list_(pa.string()))
        yield from text_leaves(strings, owners)
    elif all_kinds and pa.types.is_floating(array.type):
        # Arrow writes 2.0 as 2.
        yield pc.replace_substring_regex(array.cast(pa.string()), r"^-?\d+$", r"\0.0"), owners
    elif all_kinds and (pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type)):
        yield array.cast(pa.string()), owners


def strings_in(value: Any, *, all_kinds: bool = False) -> Iterator[str]:
    """Every string in a Python value, at any depth. The keys of a dict do not count."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item, all_kinds=all_kinds)
    elif all_kinds and value is not None:
        yield show(value)
