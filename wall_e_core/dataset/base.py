"""What the two kinds of dataset share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import DatasetConfig
from wall_e_core.errors import WallEError
from wall_e_core.mapping.operation import Names, Operation, as_names


def as_path(source: Any) -> str | tuple[str, ...] | None:
    """The source as a recipe names it, or None for an object."""
    if isinstance(source, str | os.PathLike):
        return str(os.fspath(source))
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | os.PathLike) for item in source):
        return tuple(os.fspath(item) for item in source)
    return None


def configure(source: Any, **settings: Any) -> tuple[DatasetConfig, Any]:
    """The settings, and the source itself if it is an object."""
    if source is None:
        raise WallEError("No data source was given.", "Give a path, a Hub id or a `datasets` object.")
    path = as_path(source)
    given = {name: value for name, value in settings.items() if value is not None}
    if path is None:
        return DatasetConfig.parse({"path": "", **given}), source
    return DatasetConfig.parse({"path": path, **given}), None


def check_count(name: str, value: Any, least: int = 0) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise WallEError(f"{name} is {value!r}.", f"Give a whole number of at least {least}.")


class BaseDataset(ABC):
    metadata: dict[str, Any]

    @classmethod
    def from_cfg(cls, cfg: Any, metadata: Mapping[str, Any] | None = None, **options: Any) -> Self:
        """Open a recipe, its `dataset` section or its YAML file; or any data source, such as `cfg.dataset.path`."""
        if isinstance(path := as_path(cfg), str) and Path(path).suffix.lower() in (".yaml", ".yml"):
            cfg = load_cfg(path)
        if isinstance(cfg, DatasetConfig):
            cfg = Recipe(dataset=cfg)
        if not isinstance(cfg, Recipe):
            return cls(cfg, metadata, **options)  # type: ignore[call-arg]
        allow_code = options.pop("allow_code", False)
        recipe = cfg.edit("dataset", **options, metadata={**cfg.dataset.metadata, **(metadata or {})})
        dataset = cls.__new__(cls)
        dataset._open(recipe, source=None, allow_code=allow_code)
        return dataset

    @abstractmethod
    def _open(self, recipe: Recipe, source: Any, allow_code: bool = False) -> None:
        """Read the recipe's source, or `source` if it is an object."""

    @abstractmethod
    def _apply(self, operation: Operation, num_proc: int | None, desc: str | None, reuse: bool) -> Self:
        """A new dataset with the operation applied."""

    def map(
        self,
        fn: Callable[..., Any] | None = None,
        *,
        batched: bool = False,
        batch_size: int | None = 1000,
        with_indices: bool = False,
        with_rank: bool = False,
        input_columns: Names = None,
        remove_columns: Names = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | None = None,
        desc: str | None = None,
        load_from_cache_file: bool = True,
    ) -> Self:
        """A new dataset, in which the columns that `fn` returns are added or replaced. Options as in `Dataset.map`."""
        operation = Operation(
            fn,
            filters=False,
            batched=batched,
            batch_size=batch_size,
            with_indices=with_indices,
            with_rank=with_rank,
            input_columns=as_names(input_columns),
            remove_columns=as_names(remove_columns),
            fn_kwargs=dict(fn_kwargs or {}),
        )
        return self._apply(operation, num_proc, desc, load_from_cache_file)

    def filter(
        self,
        fn: Callable[..., Any],
        *,
        batched: bool = False,
        batch_size: int | None = 1000,
        with_indices: bool = False,
        with_rank: bool = False,
        input_columns: Names = None,
        remove_columns: Names = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        num_proc: int | None = None,
        desc: str | None = None,
        load_from_cache_file: bool = True,
    ) -> Self:
        """A new dataset of the rows for which `fn` is true."""
        operation = Operation(
            fn,
            filters=True,
            batched=batched,
            batch_size=batch_size,
            with_indices=with_indices,
            with_rank=with_rank,
            input_columns=as_names(input_columns),
            remove_columns=as_names(remove_columns),
            fn_kwargs=dict(fn_kwargs or {}),
        )
        return self._apply(operation, num_proc, desc, load_from_cache_file)
