"""To and from the objects of `datasets`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import xxhash
from datasets.features.features import require_storage_embed

from wall_e_core.dataset.notices import notify
from wall_e_core.dataset.utils import pseudo_collate
from wall_e_core.errors import WallEError, unknown
from wall_e_core.mapping.columns import assembled, stored
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.sources.readers.columnar import is_special
from wall_e_core.storage import cache, features
from wall_e_core.storage.rows import common_schema, conform, unify
from wall_e_core.storage.tables import WHOLE, gather, shards
from wall_e_core.storage.values import INTERNAL

NAME = "a datasets object"
STREAMED_ROWS = 1000


def splits_of(source: Any, split: str | None) -> dict[str, Any]:
    splits = {WHOLE: source}
    if isinstance(source, dict):
        splits = {str(name): part for name, part in source.items()}
    if not splits or not all(isinstance(p, datasets.Dataset | datasets.IterableDataset) for p in splits.values()):
        raise WallEError(
            f"A {type(source).__name__} like this can't be used as a data source.",
            "Give a path, a list of paths, a Hub id or a `datasets` object. For rows, use Dataset.from_list(rows).",
        )
    if split is None or (split == "train" and WHOLE in splits):
        return splits
    if split not in splits:
        raise unknown("split", split, splits)
    return {split: splits[split]}


def to_source(source: Any, split: str | None) -> Source:
    parts = splits_of(source, split)
    tables = _alike({name: _table(part) for name, part in parts.items()})
    # Keyed by content: the object's own fingerprint stays the same when an imported map function is edited.
    content = xxhash.xxh3_128()
    for name, table in tables.items():
        content.update(name.encode() + table.schema.serialize().to_pybytes())
        for batch in (batch for shard in shards(table) for batch in shard.to_batches()):
            content.update(batch.serialize())
    files = [Path(file["filename"]) for part in parts.values() for file in getattr(part, "cache_files", ())]
    return Source(cache.fingerprint("object", content.hexdigest()), tables, Reading(NAME, "", files))


def _alike(tables: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """The splits in one schema, which a DatasetDict does not insist on. Each keeps its own class names."""
    first = next(iter(tables.values()))
    if all(table.schema == first.schema for table in tables.values()):
        return tables
    schema = common_schema(tables.values())
    if absent := [name for name in schema.names if any(name not in t.column_names for t in tables.values())]:
        notify(f"Not every split has the columns {', '.join(absent)}. Where one is absent, it is null.")
    alike = {}
    for split, table in tables.items():
        own = {field.name: field.metadata or {} for field in table.schema}
        fields = [field.with_metadata(own[field.name]) if field.name in own else field for field in schema]
        alike[split] = conform(table, pa.schema(fields))
    return alike


def to_stream(part: Any) -> Stream:
    if isinstance(part, datasets.IterableDataset):
        return Stream(NAME, lambda: _streamed(part), Reading(NAME, ""))
    table = _table(part)
    return Stream(NAME, lambda: shards(table), Reading(NAME, "", [Path(f["filename"]) for f in part.cache_files]))


def _table(part: Any) -> pa.Table:
    if isinstance(part, datasets.IterableDataset):
        return unify(list(_streamed(part)))
    if reserved := INTERNAL.intersection(part.column_names):
        raise WallEError(f"Wall-E uses the column name {min(reserved)} itself.", "Rename the column.")
    if part.format["type"] == "custom":
        notify("The dataset's transform is not applied. Pass it to get_batch_loader as transform_fn.")
    # `.data` is the table from before any select, shuffle or filter. The public way to the chosen rows, the arrow
    # format, slices them one by one.
    table = part.data.table
    if part._indices is not None:
        table = gather(table, part._indices.column(0))
    table = table.replace_schema_metadata(part.features.arrow_schema.metadata)
    if any(map(require_storage_embed, part.features.values())):
        table = datasets.table.embed_table_storage(table)
    return features.from_datasets(table, part.features)


def _streamed(part: Any) -> Iterator[pa.Table]:
    """As Python rows, since a generator's values may fit no one Arrow type."""
    known: Any = part.features or {}
    forms = known.to_dict() if known else {}
    if known:
        part = part.decode(False)
    rows = iter(part.with_format(None))
    # The first row comes at once, and later tables grow.
    size = 1
    while some := list(islice(rows, size)):
        columns = []
        for name, values in pseudo_collate(some).items():
            if is_special(forms.get(name)):
                declared = datasets.Features({name: known[name]})
                table = pa.Table.from_pydict(declared.encode_batch({name: values}), declared.arrow_schema)
                table = features.from_datasets(datasets.table.embed_table_storage(table), declared)
                columns.append((table.field(0), table[0]))
            else:
                columns.append(stored(name, values))
        yield assembled(columns)
        size = min(2 * size, STREAMED_ROWS)


def shards_itself(source: Any) -> bool:
    """Whether a DataLoader's worker already gets only its own part of the rows."""
    return isinstance(source, datasets.IterableDataset)
