"""What Parquet and Arrow files share: tables that are typed already, perhaps with `datasets` features."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from wall_e_core.sources.readers.header import distinct
from wall_e_core.sources.readers.job import ReadJob
from wall_e_core.storage import exact_types, pandas_use, regrouping
from wall_e_core.storage.rows import conform
from wall_e_core.storage.values import NULL_MEANS_ABSENT, with_feature

PLAIN_FEATURES = frozenset({"Value", "List", "LargeList", "Sequence", "Json"})


def tables(job: ReadJob, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The batches regrouped to about a block each, in the types that the other layers expect."""
    job.check_width(len(schema))
    declared = _special_features(schema)
    pandas_use.take_up_for(schema)
    fields = []
    for field, name in zip(schema, distinct(job, schema.names), strict=True):
        plain = pa.field(name, _usual(exact_types.exact_type(field)))
        if "struct" in str(plain.type):
            plain = plain.with_metadata({NULL_MEANS_ABSENT: b"1"})
        fields.append(with_feature(plain, declared[name]) if name in declared else plain)
    target = pa.schema(fields)
    yield pa.Table.from_batches([], target)
    filled = (pa.Table.from_batches([batch]) for batch in batches if batch.num_rows)
    # The first batch goes alone, so that a stream's preview fetches little.
    first = ([table] for table in islice(filled, 1))
    for group in chain(first, regrouping.by_bytes(filled, job.block_bytes)):
        table = pa.concat_tables(group)
        table.validate(full=True)
        table = exact_types.restored(table).rename_columns(target.names)
        yield conform(table, target).combine_chunks()


def _usual(kind: pa.DataType) -> pa.DataType:
    """One spelling for each kind of value, where pandas and Polars use others."""
    # Whether an array type of `datasets` is known depends on what has been imported; its feature says the same.
    if isinstance(kind, pa.ExtensionType):
        return _usual(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _usual(kind.value_type)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return pa.binary()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_usual(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _usual(field.type)) for field in kind])
    return kind


def _special_features(schema: pa.Schema) -> dict[str, Any]:
    """Those that `datasets` stored in the file, if it did and they can be read."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        special = {name: feature for name, feature in features.items() if is_special(feature)}
        return current_form(special)
    return {}


def is_special(feature: Any) -> bool:
    """Whether a feature of `datasets` says more than its Arrow type does.

    >>> is_special({"_type": "Value"}), is_special({"_type": "List", "feature": {"_type": "Image"}})
    (False, True)
    """
    if isinstance(feature, list):
        return any(map(is_special, feature))
    if not isinstance(feature, dict):
        return False
    kind = feature.get("_type")
    return (isinstance(kind, str) and kind not in PLAIN_FEATURES) or any(map(is_special, feature.values()))


def current_form(features: dict[str, Any]) -> dict[str, Any]:
    """Features as this release of `datasets` writes them. Older files spell lists in other ways."""
    if not features:
        return {}
    import datasets

    current: dict[str, Any] = datasets.Features.from_dict(features).to_dict()
    return current
