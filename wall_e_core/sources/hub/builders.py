"""What is left to `datasets`: image and audio folders, WebDataset, archives, and its own cache."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.hub import client
from wall_e_core.sources.hub.plan import Plan
from wall_e_core.storage.features import from_datasets

BATCH_ROWS = 100


def tables(plan: Plan, split: str, *, streaming: bool) -> Iterator[pa.Table]:
    import datasets

    with _explained(plan.id):
        options = {"split": split, "revision": plan.commit, "streaming": streaming}
        yield from rows_of(datasets.load_dataset(f"hf://datasets/{plan.id}", plan.config, **options))


def rows_of(dataset: Any) -> Iterator[pa.Table]:
    """Undecoded, and with each image or sound in the row: a path would mean nothing in an export."""
    from datasets import Features
    from datasets.table import embed_table_storage

    for table in dataset.with_format("arrow").iter(BATCH_ROWS):
        features = dataset.features or Features.from_arrow_schema(table.schema)
        yield from_datasets(embed_table_storage(table), features)


def from_its_cache(repo_id: str, config: str | None) -> tuple[str, dict[str, Any]] | None:
    """The commit and splits that an earlier `load_dataset` left on this machine. Makes no request."""
    from datasets.packaged_modules.cache.cache import Cache

    try:
        name = repo_id.rpartition("/")[2]
        builder = Cache(repo_id=repo_id, dataset_name=name, config_name=config, hash="auto", version="auto")
        return builder.hash, dict(builder.as_dataset())
    except (OSError, ValueError):
        return None


@contextlib.contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        with client.explained(repo_id):
            yield
    except WallEError:
        raise
    except Exception as error:  # Each builder has errors of its own, such as a missing decoder.
        raise WallEError(
            f"`datasets` could not read {repo_id}: {first_line(error.__cause__ or error)}",
            "Correct that, or download the files and open them as a folder.",
        ) from None
