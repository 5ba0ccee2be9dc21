"""What is left to `datasets`: image and audio folders, WebDataset, archives, and its own cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wall_e_core import hub_errors
from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.hub import internals
from wall_e_core.sources.hub.catalog import Catalog
from wall_e_core.storage.features import from_datasets

# Rows that hold images or sounds are large.
BATCH_ROWS = 100


@dataclass(frozen=True)
class CachedDataset:
    """What an earlier `load_dataset` left on this machine."""

    commit: str
    splits: dict[str, Any]


def tables(catalog: Catalog, split: str, *, streaming: bool) -> Iterator[pa.Table]:
    import datasets

    try:
        dataset = datasets.load_dataset(
            f"hf://datasets/{catalog.id}", catalog.config, split=split, revision=catalog.commit, streaming=streaming
        )
        yield from rows_of(dataset)
    except WallEError:
        raise
    except Exception as error:  # Each builder has errors of its own, such as a missing decoder.
        unreadable = WallEError(
            f"`datasets` could not read {catalog.id}: {first_line(error.__cause__ or error).rstrip('.')}.",
            "Correct that, or download the files and open them as a folder.",
        )
        raise hub_errors.explanation(error, catalog.id) or unreadable from None


def rows_of(dataset: Any) -> Iterator[pa.Table]:
    """Undecoded, and with each image or sound in the row: a path would mean nothing in an export."""
    from datasets import Features, IterableDataset
    from datasets.table import embed_table_storage

    declared = dataset.features
    if declared and isinstance(dataset, IterableDataset):
        # Even for Arrow, a stream would decode each picture and compress it again, which changes its bytes.
        dataset = dataset.decode(False)
    for table in dataset.with_format("arrow").iter(BATCH_ROWS):
        features = declared or Features.from_arrow_schema(table.schema)
        yield from_datasets(embed_table_storage(table), features)


def from_its_cache(repo_id: str, config: str | None) -> CachedDataset | None:
    """Makes no request."""
    try:
        builder = internals.cached_builder(repo_id, config)
        return CachedDataset(builder.hash, {str(name): split for name, split in builder.as_dataset().items()})
    except (OSError, ValueError):
        return None
