"""A 64-bit hash of each cell, so that a comparison holds eight bytes for it, and on disk if there are many."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from wall_e_core.checks.sequences import digests
from wall_e_core.diff.versions import Version
from wall_e_core.progress import Progress
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, scratch_array, shards
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import Ragged

NULL = 0


@dataclass(frozen=True)
class Hashed:
    """One column that both versions have."""

    name: str
    old: Array
    new: Array


def hashed(name: str, old: Version, new: Version, progress: Progress) -> Hashed:
    """Values count and types do not: 1, 1.0 and "1" are equal, and so are a null field and an absent one.

    A class counts by its name, unless both versions are tokenized: then its id is what the model gets.
    """
    kinds = [values.column(version.table.slice(0, 0), name).type for version in (old, new)]
    by_name = not (old.has_tokens and new.has_tokens)
    named = by_name and any(class_names(version, name) for version in (old, new))
    as_integers = all(map(is_integer_list, kinds)) and not named
    hashes = []
    for version in (old, new):
        classes = class_names(version, name) if by_name else None
        result, start = scratch_array(version.table.num_rows, np.uint64), 0
        for shard in shards(version.table):
            progress(f"Comparing {name}", start / max(len(result), 1))
            column = values.column(shard, name).combine_chunks()
            own = _of_integer_lists(column) if as_integers else _of_texts(_as_text(column, classes))
            result[start : start + len(own)] = np.where(column.is_null(), np.uint64(NULL), own)
            start += len(own)
        hashes.append(result)
    return Hashed(name, *hashes)


def class_names(version: Version, name: str) -> list[str] | None:
    field = values.fields(version.table.schema).get(name)
    return values.class_names(field) if field else None


def with_class_names(value: Any, classes: list[str] | None) -> Any:
    """A class id, or a list of them, as names. An id without a name stays.

    >>> with_class_names([1, -1], ["no", "yes"])
    ['yes', -1]
    """
    if classes and isinstance(value, list):
        return [with_class_names(item, classes) for item in value]
    if classes and isinstance(value, int) and 0 <= value < len(classes):
        return classes[value]
    return value


def is_integer_list(kind: pa.DataType) -> bool:
    return values.is_list(kind) and pa.types.is_integer(kind.value_type)


def integer_lists(column: pa.Array | pa.ChunkedArray) -> Ragged:
    """A null within a list becomes a number that no id has."""
    lists = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    items = lists.flatten().cast(pa.int64(), safe=False).fill_null(np.iinfo(np.int32).min)
    return Ragged(np.asarray(items), values.list_lengths(lists))


def _of_integer_lists(column: pa.Array) -> Array:
    # An empty list would hash to NULL.
    return digests(integer_lists(column)) + np.uint64(1)


def _of_texts(texts: pa.Array) -> Array:
    encoded = texts.fill_null("").cast(pa.large_binary()).to_pylist()
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def _as_text(column: pa.Array, classes: list[str] | None) -> pa.Array:
    kind = column.type
    if classes or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or values.is_binary(kind):
        texts = (_value_as_text(with_class_names(value, classes)) for value in values.to_values(column))
        return pa.array((text.encode("utf-8", "backslashreplace") for text in texts), pa.large_binary())
    return as_text(column)


def _value_as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(_plain(value), ensure_ascii=False, sort_keys=True, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bytes):
        return xxh3_64_hexdigest(value)
    return value
