"""A recipe for data that is in memory. The rows are saved in the cache, so the recipe works like any other."""

import uuid
from typing import Any

import datasets
import pandas as pd
import pyarrow as pa

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import DatasetConfig
from wall_e_core.dataset.base import as_path
from wall_e_core.dataset.iterable_dataset import BaseIterableDataset
from wall_e_core.dataset.map_dataset import BaseMapDataset
from wall_e_core.errors import WallEError
from wall_e_core.recorder import objects
from wall_e_core.storage import cache
from wall_e_core.storage.rows import rows_to_table

STREAMS = (datasets.IterableDataset, datasets.IterableDatasetDict)


def recipe_for(data: Any, *, whole: bool) -> Recipe:
    """A stream may never end, so only its first rows are read unless it is needed `whole`."""
    if paths := as_path(data):
        return Recipe.parse({"dataset": {"path": paths}})
    config, name = DatasetConfig(path=""), type(data).__name__
    if isinstance(data, STREAMS) and not whole:
        data = BaseIterableDataset(data)
    if isinstance(data, BaseIterableDataset):
        if not whole:
            config = config.replace(type="BaseIterableDataset")
        data = data.to_map(None if whole else config.preview_rows)
    dataset = _as_map_dataset(data)

    def save(folder: Any) -> None:
        dataset.save_to_disk(folder / name)

    # A new key each time, as the object may have changed since it was last seen.
    folder = cache.entry(cache.fingerprint(uuid.uuid4().hex), save)
    return Recipe(dataset=config.replace(path=str(folder / name)))


def _as_map_dataset(data: Any) -> BaseMapDataset:
    if isinstance(data, BaseMapDataset):
        return data
    if isinstance(data, pd.DataFrame):
        return BaseMapDataset(datasets.Dataset(_table_of(data), fingerprint=uuid.uuid4().hex))
    if isinstance(data, (datasets.Dataset, datasets.DatasetDict, *STREAMS)):
        return BaseMapDataset(data)
    raise WallEError(f"A {type(data).__name__} can't be used as a source.", _advice(data))


def _table_of(frame: pd.DataFrame) -> pa.Table:
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise WallEError(f"The DataFrame has two columns called {repeated}.", "Rename one of them.")
    if any(frame.index.names):
        # An index that has a name is data.
        frame = frame.reset_index(drop=not set(frame.index.names).isdisjoint(frame.columns))
    try:
        return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # A column mixes types. Our own tables keep each value as it is.
        return rows_to_table(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _advice(data: Any) -> str:
    if objects.is_trainer(data) or objects.is_loader(data):
        return "To check what it would train on, use wall_e_core.audit."
    if objects.is_a(data, "torch.utils.data", "Dataset"):
        return "Put it in a DataLoader, and use wall_e_core.audit."
    if isinstance(data, list | dict):
        return "Make a dataset of it first, with datasets.Dataset.from_list or from_dict."
    return "Give a path, a Hub id, a recipe, a `datasets` object or a DataFrame."
