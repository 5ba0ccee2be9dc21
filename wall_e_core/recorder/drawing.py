"""Drawing a DataLoader's batches together with their indices and rows.

A twin of the loader is built from its own dataset, sampler, collator and workers. Only the twin's ends are wrapped.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wall_e_core.observing.diagnosis import root_cause
from wall_e_core.recorder import objects, values


@dataclass
class Drawn:
    """One batch. It may travel from a worker, so it holds no exception."""

    indices: list[int] | None
    """None in a stream."""
    items: list[Any] = field(default_factory=list)
    """As the dataset gave them. Empty if it raised."""
    batch: dict[str, Any] | None = None
    raised: str | None = None
    missing_key: str | None = None
    """What the dataset looked for, if it raised a KeyError."""


@dataclass
class Parts:
    """What a loader is made of, before accelerate shares it among devices."""

    loader: Any
    dataset: Any
    sampler: Any
    """Gives the indices of a batch at a time, or one index if the loader does not batch. None for a stream."""
    collate: Any
    generator: Any

    @staticmethod
    def of(loader: Any) -> "Parts":
        import torch

        loader = getattr(loader, "base_dataloader", loader)
        dataset, sampler = loader.dataset, loader.batch_sampler
        if objects.is_a(dataset, "accelerate.data_loader", "IterableDatasetShard"):
            dataset = dataset.dataset
        if sampler is None:
            sampler = loader.sampler
        if objects.is_a(sampler, "accelerate.data_loader", "BatchSamplerShard"):
            sampler = sampler.batch_sampler
        if isinstance(dataset, torch.utils.data.IterableDataset):
            sampler = None
        return Parts(loader, dataset, sampler, loader.collate_fn, loader.generator)

    def detached(self) -> "Parts":
        """Parts that can be drawn from without moving the loader's own on."""
        dataset = self.dataset
        if self.sampler is None and not self.loader.num_workers:
            dataset = objects.copied(dataset)
        # Copied together, as they may share one generator.
        sampler, collate, generator = objects.copied([self.sampler, self.collate, self.generator], self.dataset)
        return Parts(self.loader, dataset, sampler, collate, generator)

    @property
    def is_batched(self) -> bool:
        return self.loader.batch_sampler is not None

    @property
    def batch_size(self) -> int | None:
        return getattr(self.sampler or self.loader, "batch_size", None)

    @property
    def drop_last(self) -> bool:
        return bool(getattr(self.sampler or self.loader, "drop_last", False))

    @property
    def row_sampler(self) -> Any:
        return getattr(self.sampler, "sampler", self.sampler)

    def set_epoch(self, epoch: int) -> None:
        """As Trainer does at the start of each."""
        for part in (self.sampler, self.row_sampler, self.dataset):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)

    def index_lists(self) -> Iterator[list[Any]]:
        """The sampler's next epoch."""
        drawn = iter(self.sampler)
        return (list(indices) if self.is_batched else [indices] for indices in drawn)


class Order:
    """A batch sampler that remembers what it gave, and can be read on after the loader has stopped."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.given: list[list[Any]] = []
        self.rest: Iterator[list[Any]] = iter(())

    def __iter__(self) -> Iterator[list[Any]]:
        self.given, self.rest = [], self.parts.index_lists()
        return self

    def __next__(self) -> list[Any]:
        self.given.append(next(self.rest))
        return self.given[-1]

    def read_on(self, most: int) -> bool:
        """Whether the epoch ends before it has given `most` indices."""
        count = sum(map(len, self.given))
        for indices in self.rest:
            self.given.append(indices)
            count += len(indices)
            if count > most:
                return False
        return True


def twin(parts: Parts, order: Order) -> Any:
    """A DataLoader that yields a `Drawn` for each batch of the original."""
    from torch.utils.data import DataLoader

    loader = parts.loader
    settings = {
        "collate_fn": _Collating(parts.collate, parts.is_batched),
        "num_workers": loader.num_workers,
        "worker_init_fn": loader.worker_init_fn,
        "multiprocessing_context": loader.multiprocessing_context,
        "generator": parts.generator,
    }
    if parts.sampler is None:
        return DataLoader(parts.dataset, batch_size=loader.batch_size, drop_last=loader.drop_last, **settings)
    fetching: Any = _Fetching(parts.dataset, parts.is_batched)
    return DataLoader(fetching, batch_sampler=order, **settings)


class _Fetching:
    def __init__(self, dataset: Any, is_batched: bool) -> None:
        self.wrapped, self.is_batched = dataset, is_batched

    def __getattr__(self, name: str) -> Any:
        """A `worker_init_fn` may look for the dataset's attributes."""
        if name == "wrapped":
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __getitems__(self, indices: list[Any]) -> Drawn:
        try:
            if self.is_batched and getattr(self.wrapped, "__getitems__", None):
                return Drawn(indices, self.wrapped.__getitems__(indices))
            return Drawn(indices, [self.wrapped[index] for index in indices])
        except Exception as error:
            missing_key = str(error.args[0]) if isinstance(error, KeyError) and error.args else None
            return Drawn(indices, raised=root_cause(error), missing_key=missing_key)


@dataclass
class _Collating:
    collate: Any
    is_batched: bool

    def __call__(self, fetched: Any) -> Drawn:
        drawn = fetched
        if not isinstance(drawn, Drawn):
            # A stream's rows come as they are.
            drawn = Drawn(None, fetched if self.is_batched else [fetched])
        if drawn.raised:
            return drawn
        given, drawn.items = drawn.items, [_as_it_is_now(item) for item in drawn.items]
        try:
            drawn.batch = values.batch_as_dict(self.collate(given if self.is_batched else given[0]))
        except Exception as error:
            drawn.raised = root_cause(error)
        return drawn


def _as_it_is_now(item: Any) -> Any:
    """Some collators change the rows that they are given."""
    row = {name: copy.copy(value) for name, value in values.as_dict(item).items()}
    return values.shaped_like(row, item)
