"""Personal data and secrets in Arrow columns. RE2 picks the few suspect values, and only those reach Python."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.contents import patterns, sensitive
from wall_e_core.contents.patterns import KINDS, SUSPECT, SensitiveKind
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array

NUMBER_NAMES = (patterns.PHONE_WORDS, patterns.CARD_WORDS, patterns.SSN_WORDS, patterns.RESIDENT_WORDS)


def scan(column: pa.Array, name: str, kinds: Sequence[SensitiveKind] = KINDS) -> dict[SensitiveKind, set[int]]:
    """For each kind that occurs, the positions of the rows that hold it at any depth.

    >>> found = scan(pa.array([[{"tel": "none"}], [{"tel": "020 7946 0958"}]]), "people")
    >>> {kind.noun: positions for kind, positions in found.items()}
    {'phone number': {1}}
    """
    found = defaultdict(set)
    for leaf, leaf_name, owners in _leaves(column, name, np.arange(len(column))):
        suspects = _suspects(leaf, leaf_name)
        for owner, value in zip(owners[suspects], values.each_value(leaf.filter(suspects)), strict=True):
            for kind in _kinds_in(value, leaf_name, kinds):
                found[kind].add(int(owner))
    return dict(found)


def _kinds_in(value: object, name: str, kinds: Sequence[SensitiveKind]) -> set[SensitiveKind]:
    seen: set[SensitiveKind] = set()

    def note(text: str, name: str) -> str:
        seen.update(span.kind for span in sensitive.find(text, name, kinds))
        return text

    sensitive.changed(value, name, note)
    return seen


def _leaves(array: pa.Array, name: str, owners: Array) -> Iterator[tuple[pa.Array, str, Array]]:
    """The innermost arrays, each with its field's name and the positions of its values' rows."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        yield from _leaves(array.dictionary_decode(), name, owners)
    elif pa.types.is_map(kind):
        yield from _leaves(_as_pairs(array), name, owners)
    elif values.is_list(kind):
        if _may_hold(kind, name):
            yield from _leaves(array.flatten(), name, np.repeat(owners, values.list_lengths(array)))
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _leaves(child, field.name, owners)
    else:
        yield array, name, owners


def _as_pairs(array: pa.Array) -> pa.Array:
    return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))


def _may_hold(kind: pa.DataType, name: str) -> bool:
    """Spares the work on lists of token ids and on embeddings."""
    return not values.is_number(kind.value_type) or _names_a_number(name)


def _names_a_number(name: str) -> bool:
    return any(words.search(name) for words in NUMBER_NAMES)


def _suspects(leaf: pa.Array, name: str) -> Array:
    if values.is_json(leaf.type):
        leaf = leaf.storage
    elif pa.types.is_integer(leaf.type) and _names_a_number(name):
        leaf = leaf.cast(pa.string())
    if not values.is_text(leaf.type):
        return np.zeros(len(leaf), bool)
    return np.asarray(pc.match_substring_regex(leaf, SUSPECT).fill_null(False))


def redact(array: pa.Array, name: str, kinds: Sequence[SensitiveKind] = KINDS) -> pa.Array:
    """The column with placeholders, in the same type. A whole number can't hold one, and becomes null.

    >>> redact(pa.array([["Ring +44 20 7946 0958."], None]), "notes").to_pylist()
    [['Ring [PHONE].'], None]
    """
    kind = array.type
    if not any(_suspects(leaf, leaf_name).any() for leaf, leaf_name, _ in _leaves(array, name, np.arange(len(array)))):
        return array
    if pa.types.is_dictionary(kind):
        return redact(array.dictionary_decode(), name, kinds).dictionary_encode().cast(kind)
    if pa.types.is_map(kind):
        return pa.array(sensitive.redact(array.to_pylist(), name, kinds), kind)
    if values.is_list(kind):
        return values.with_items(array, redact(array.flatten(), name, kinds)).cast(kind)
    if pa.types.is_struct(kind):
        children = [redact(child, field.name, kinds) for field, child in zip(kind, array.flatten(), strict=True)]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
    return _redact_leaf(array, name, kinds)


def _redact_leaf(leaf: pa.Array, name: str, kinds: Sequence[SensitiveKind]) -> pa.Array:
    suspects = _suspects(leaf, name)

    def redacted(value: object) -> object:
        after = sensitive.redact(value, name, kinds)
        return None if pa.types.is_integer(leaf.type) and isinstance(after, str) else after

    if not values.is_json(leaf.type):
        return pc.replace_with_mask(leaf, pa.array(suspects), values.mapped(leaf.filter(suspects), redacted, leaf.type))
    texts = values.mapped(leaf.filter(suspects), lambda value: _json_text(redacted(value)), leaf.storage.type)
    return pa.ExtensionArray.from_storage(leaf.type, pc.replace_with_mask(leaf.storage, pa.array(suspects), texts))


def _json_text(value: object) -> str:
    # Half of a surrogate pair survives only as an escape.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
