"""A dataset with a length and random access."""

import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from wall_e_core.config.recipe import Recipe
from wall_e_core.dataset import cached
from wall_e_core.dataset.base import BaseDataset, check_count, configure
from wall_e_core.dataset.notices import notify
from wall_e_core.errors import WallEError, unknown
from wall_e_core.export import save_tables
from wall_e_core.export.card import basic_card
from wall_e_core.export.push import push_folder
from wall_e_core.mapping.columns import Row, batch_of, each_row, rows_of, values_of
from wall_e_core.mapping.operation import Operation
from wall_e_core.pipeline import Run
from wall_e_core.sources.model import Source
from wall_e_core.storage import cache
from wall_e_core.storage.paths import writing_to
from wall_e_core.storage.tables import WHOLE, gather
from wall_e_core.storage.values import column_names

if TYPE_CHECKING:
    from torch.utils.data import DataLoader


class BaseMapDataset(BaseDataset):
    """Memory-mapped rows from files, a saved folder, the Hub or a `datasets` object. No method changes it."""

    def __init__(
        self,
        data_source: Any,
        metadata: Mapping[str, Any] | None = None,
        *,
        only_local: bool = False,
        split_ratios: Sequence[float] | None = None,
        shuffle: bool = True,
        seed: int = 42,
        stratify: str | None = None,
        group: str | None = None,
        split: str | None = None,
        revision: str | None = None,
        strict: bool = False,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        reading = {"only_local": only_local, "split": split, "revision": revision, "strict": strict, "read": read}
        splitting = {"split_ratios": split_ratios, "shuffle": shuffle, "seed": seed, "stratify": stratify}
        config, source = configure(data_source, metadata=metadata, group=group, **reading, **splitting)
        self._open(Recipe(dataset=config), source)

    def _open(self, recipe: Recipe, source: Any, allow_code: bool = False) -> None:
        config = recipe.dataset
        if (config.stratify or config.group) and not config.split_ratios:
            raise WallEError("stratify and group apply only when splitting.", "Give split_ratios too.")
        if source is not None and not isinstance(source, Source):
            from wall_e_core.dataset import interop

            source = interop.to_source(source, config.split)
        run = Run(recipe.edit("dataset", type="BaseMapDataset"), source=source, allow_code=allow_code)
        self._splits = {name: table.select(column_names(table)) for name, table in run.repeated_rows.splits.items()}
        self._key = run.repeated_rows.key
        self._reading = run.source.reading
        self._seed = config.seed
        self._recipe = None
        # Nothing is tokenized, so the saved recipe has no preset. A mixture's rows may depend on the one that it had.
        if source is None and not (config.mix and recipe.preset):
            self._recipe = run.keyed_recipe().replace(preset=None)
        self.metadata = copy.deepcopy(self._reading.metadata | config.metadata)
        for notice in run.notices():
            notify(notice)

    def _derived(self, key: str, splits: dict[str, pa.Table]) -> Self:
        other = copy.copy(self)
        other._key, other._splits = key, splits
        other.metadata = copy.deepcopy(self.metadata)
        # No recipe gives these rows.
        other._recipe = None
        return other

    def _apply(self, operation: Operation, num_proc: int | None, desc: str | None, reuse: bool) -> Self:
        key, splits = cached.apply(operation, self._key, self._splits, num_proc=num_proc, desc=desc, reuse=reuse)
        return self._derived(key, splits)

    def _table(self, split: str | None) -> pa.Table:
        names = list(self._splits)
        if split is None and len(names) > 1:
            raise WallEError(
                f"This dataset has the splits {', '.join(names)}, so one must be named.",
                f"Pass split={names[0]!r}, or use get_split({names[0]!r}).",
            )
        if names == [WHOLE] and split not in (None, "train"):
            raise WallEError(f"This dataset has no splits, so there is no {split!r}.", "Make some with split_ratios.")
        if split is None or names == [WHOLE]:
            return self._splits[names[0]]
        if split not in names:
            raise unknown("split", split, names)
        return self._splits[split]

    def __len__(self) -> int:
        """The rows of all splits together."""
        return sum(table.num_rows for table in self._splits.values())

    def __getitem__(self, key: Any) -> Any:
        """A row by position, a dict of lists by slice or positions, or a split or a column by name."""
        if isinstance(key, str) and key != WHOLE and key in self._splits:
            return self.get_split(key)
        if isinstance(key, str) and len(self._splits) > 1:
            raise unknown("split", key, self._splits)
        table = self._table(None)
        if isinstance(key, str):
            if key not in table.column_names:
                raise unknown("column", key, table.column_names)
            return values_of(table, key)
        positions = range(table.num_rows)
        try:
            if isinstance(key, slice):
                return batch_of(gather(table, positions[key]))
            if np.ndim(key):
                return batch_of(gather(table, [positions[index] for index in key]))
            return rows_of(table.slice(positions[key], 1))[0]
        except IndexError:
            raise IndexError(f"{key} is out of range for {table.num_rows:,} rows.") from None

    def __iter__(self) -> Iterator[Row]:
        return each_row(self._table(None))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(size={self.dataset_card['size']}, columns={self.column_names})"

    @property
    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for table in self._splits.values() for name in table.column_names))

    @property
    def dataset_card(self) -> dict[str, Any]:
        """The metadata, then `splits`, `size` and `streaming`."""
        return basic_card({name: len(table) for name, table in self._splits.items()}, copy.deepcopy(self.metadata))

    @property
    def dataset(self) -> Any:
        """The rows as a `datasets.Dataset`, or a `DatasetDict` if there are splits."""
        import datasets

        from wall_e_core.storage.exact_dataset import to_dataset

        splits = {name: to_dataset(table, cache.fingerprint(self._key, name)) for name, table in self._splits.items()}
        return splits[WHOLE] if WHOLE in splits else datasets.DatasetDict(splits)

    def get_split(self, split: str) -> Self:
        """One split, as a dataset without splits."""
        return self._derived(cache.fingerprint(self._key, split), {WHOLE: self._table(split)})

    def get_subset(self, split: str | None = None, n: int = 100) -> Self:
        """The first `n` rows, or all if there are fewer."""
        check_count("n", n)
        return self._derived(cache.fingerprint(self._key, split, n), {WHOLE: self._table(split).slice(0, n)})

    def sample(self, split: str | None = None, n: int = 1, *, seed: int | None = None) -> Any:
        """Up to `n` different rows drawn at random, as a `datasets.Dataset`. The dataset's seed is the default."""
        from wall_e_core.storage.exact_dataset import to_dataset

        table = self._table(split)
        if seed is None:
            seed = self._seed
        check_count("n", n)
        check_count("seed", seed)
        positions = np.random.default_rng(seed).choice(len(table), min(n, len(table)), replace=False)
        return to_dataset(gather(table, positions), cache.fingerprint(self._key, split, n, seed))

    def get_batch_loader(
        self,
        split: str | None = None,
        batch_size: int = 8,
        shuffle: bool = False,
        num_workers: int = 0,
        sampler: Any = None,
        transform_fn: Callable[..., Any] | None = None,
        collate_fn: Callable[..., Any] | None = None,
        **options: Any,
    ) -> "DataLoader[Any]":
        """A DataLoader, which gets any other `options`. Numbers become tensors unless `transform_fn` is given."""
        from wall_e_core.dataset import loader

        check_count("batch_size", batch_size, least=1)
        options |= {"batch_size": batch_size, "shuffle": shuffle, "num_workers": num_workers, "sampler": sampler}
        return loader.build(loader.Indexed(self._table(split), transform_fn), collate_fn, **options)

    def save_to_disk(self, path: str | os.PathLike[str], *, format: str = "arrow") -> Path:
        """Write the rows, the card and the cases. It replaces an earlier export, but never any other folder."""
        recipe = self._recipe and self._recipe.edit("dataset", metadata=self.metadata)
        return save_tables(
            Path(path),
            self._splits,
            metadata=self.metadata,
            recipe=recipe,
            reading=self._reading,
            format=format,
            overwrite=True,
        )

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool = True,
        allow_public: bool = False,
        replace_files: bool = False,
        token: str | None = None,
    ) -> str:
        """Upload as Parquet, with the card and the cases. Returns the URL."""
        with writing_to(cache.folder()):
            cache.folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            folder = self.save_to_disk(Path(scratch, "export"), format="parquet")
            return push_folder(
                folder, repo_id, private=private, allow_public=allow_public, replace_files=replace_files, token=token
            )
