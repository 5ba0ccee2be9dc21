"""A dataset that is read as it is used."""

import copy
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from wall_e_core import sources
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.splits import streamed_split
from wall_e_core.dataset.base import BaseDataset, check_count, configure
from wall_e_core.dataset.map_dataset import BaseMapDataset
from wall_e_core.dataset.notices import notify
from wall_e_core.errors import WallEError
from wall_e_core.export import save_tables
from wall_e_core.export.card import basic_card
from wall_e_core.mapping.columns import Row, each_row
from wall_e_core.mapping.operation import Operation
from wall_e_core.pipeline import stepping, streaming
from wall_e_core.progress import silent
from wall_e_core.sources import parts
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.storage import cache
from wall_e_core.storage.tables import ROW, WHOLE
from wall_e_core.storage.values import to_rows

if TYPE_CHECKING:
    from torch.utils.data import DataLoader

LISTED_BAD_LINES = 10


@dataclass(frozen=True)
class First:
    """Stops a stream after some rows."""

    count: int

    def run(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        return streaming.first_rows(tables, self.count)


class BaseIterableDataset(BaseDataset):
    """One split, streamed in bounded memory. Each iteration starts from the first row."""

    def __init__(
        self,
        data_source: Any,
        metadata: Mapping[str, Any] | None = None,
        *,
        only_local: bool = False,
        split: str | None = None,
        revision: str | None = None,
        strict: bool = False,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        reading = {"only_local": only_local, "split": split, "revision": revision, "strict": strict, "read": read}
        config, source = configure(data_source, metadata=metadata, **reading)
        self._open(Recipe(dataset=config), source)

    def _open(self, recipe: Recipe, source: Any, allow_code: bool = False) -> None:
        # This refuses a step that needs the whole dataset before anything is read.
        stepping.row_steps(recipe, stepping.IN_A_STREAM)
        if recipe.dataset.split_ratios:
            notify("BaseIterableDataset does not apply split_ratios: it gives every row.")
        self._config = recipe.dataset.replace(type="BaseIterableDataset", split_ratios=None)
        self._source = source
        self._recipe_steps = recipe.steps
        self._operations: tuple[Operation | First, ...] = ()
        self._told: set[str] = set()
        self.metadata = copy.deepcopy(self._stream.reading.metadata | self._config.metadata)
        self._tell()

    @cached_property
    def _object(self) -> Any:
        from wall_e_core.dataset import interop

        splits = interop.splits_of(self._source, self._config.split)
        return splits[streamed_split(splits, self._config.train_split, notes=[])]

    @cached_property
    def _stream(self) -> Stream:
        if self._source is None:
            return sources.stream(self._config)
        from wall_e_core.dataset import interop

        return interop.to_stream(self._object)

    @cached_property
    def _prepared(self) -> streaming.PreparedStream:
        recipe = Recipe(dataset=self._config, steps=self._recipe_steps)
        return streaming.prepare(recipe, self._stream, preset=None, progress=silent)

    def _close(self) -> None:
        """The source is opened again when it is next read."""
        for opened in ("_object", "_stream", "_prepared"):
            vars(self).pop(opened, None)

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is spawned, not forked, opens the source again."""
        return {name: value for name, value in vars(self).items() if name != "_stream"}

    def _copy(self) -> Self:
        other = type(self).__new__(type(self))
        vars(other).update(vars(self), metadata=copy.deepcopy(self.metadata))
        return other

    def _then(self, operation: Operation | First) -> Self:
        other = self._copy()
        other._operations = (*self._operations, operation)
        return other

    def _apply(self, operation: Operation, num_proc: int | None, desc: str | None, reuse: bool) -> Self:
        if num_proc:
            notify("A stream ignores num_proc. To work in parallel, give get_batch_loader num_workers.")
        return self._then(operation)

    def _tell(self) -> None:
        """Warn once of each note and bad line that reading has met so far."""
        reading = self._stream.reading
        listed = reading.rejected[:LISTED_BAD_LINES]
        lines = [f"Line {bad.line} of {bad.file} was set aside: {bad.reason}." for bad in listed]
        for text in (*reading.notes, *self._prepared.notes, *lines):
            if text not in self._told:
                self._told.add(text)
                notify(text)

    def _read(self) -> Iterator[pa.Table]:
        """The rows after the recipe's steps."""
        if not self._stream.is_current():
            # Saved again between two passes. Each pass reads one version, under that version's digest.
            self._close()
        tables, flow = self._stream.tables(), self._prepared.flow
        if flow.steps:
            cleaned = (flow.cleaned(piece).data for piece in streaming.numbered(tables))
            tables = (table.drop_columns([ROW]) for table in cleaned)
        for table in tables:
            self._tell()
            yield table
        self._tell()
        set_aside = self._stream.reading.rejected_count
        if set_aside > LISTED_BAD_LINES:
            notify(f"In all, {set_aside:,} lines were set aside.")

    def _tables(self, worker: int = 0, workers: int = 1) -> Iterator[pa.Table]:
        """One worker's share of the rows."""
        # Share the rows out as early as can be, so that each is mapped once: after the last operation that counts them.
        shared_from = 0
        for done, operation in enumerate(self._operations, 1):
            if isinstance(operation, First) or operation.with_indices:
                shared_from = done
        if workers > 1 and self._shards_itself():
            if shared_from:
                raise WallEError(
                    "Each worker sees only part of a datasets.IterableDataset, so its rows can't be counted.",
                    "Use num_workers=0 after get_subset or with_indices.",
                )
            workers = 1
        tables = self._read()
        for operation in self._operations[:shared_from]:
            tables = operation.run(tables)
        if workers > 1:
            tables = _every_nth(tables, worker, workers)
        for operation in self._operations[shared_from:]:
            tables = operation.run(tables)
        return tables

    def _shards_itself(self) -> bool:
        if self._source is None:
            return False
        from wall_e_core.dataset import interop

        return interop.shards_itself(self._object)

    def __iter__(self) -> Iterator[Row]:
        return (row for table in self._tables() for row in each_row(table))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._stream.reading.name!r})"

    @property
    def dataset_card(self) -> dict[str, Any]:
        """The metadata, then `streaming`."""
        return basic_card(None, copy.deepcopy(self.metadata))

    def get_split(self, split: str) -> Self:
        """Another split of the same source, with the same `map` and `filter` calls."""
        other = self._copy()
        other._config = self._config.replace(split=split)
        other._close()
        other._tell()
        return other

    def get_subset(self, split: str | None = None, n: int = 100) -> Self:
        """A stream of the first `n` rows."""
        check_count("n", n)
        return self._split_or_self(split)._then(First(n))

    def _split_or_self(self, split: str | None) -> Self:
        return self.get_split(split) if split else self

    def sample(self, split: str | None = None, n: int = 1, *, seed: int | None = None) -> Any:
        """Up to `n` rows drawn at random from the first 2,000 (or the first `n`), as a `datasets.Dataset`."""
        check_count("n", n)
        return self.get_subset(split, max(n, self._config.preview_rows)).to_map().sample(n=n, seed=seed)

    def to_map(self, limit: int | None = None) -> BaseMapDataset:
        """Read the first `limit` rows, or all of them, into a Map dataset on disk."""
        tables = self._tables()
        if limit is not None:
            check_count("limit", limit)
            tables = streaming.first_rows(tables, limit)
        # A new key each time: nothing says that a stream will give the same rows again.
        key = cache.fingerprint(uuid.uuid4().hex)
        folder = cache.entry(key, lambda target: parts.write(target, {WHOLE: tables}))
        read = self._stream.reading
        config = self._config.replace(metadata=self.metadata, digest=None, stratify=None, group=None)
        dataset = BaseMapDataset.__new__(BaseMapDataset)
        # A blank reading, as this stream has given its warnings already.
        dataset._open(Recipe(dataset=config), Source(key, parts.read(folder), Reading(read.name, read.digest)))
        dataset._reading = read
        return dataset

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
        """A DataLoader that yields each row once, with any number of workers. `shuffle` mixes 10,000 rows at a time."""
        from wall_e_core.dataset import loader

        check_count("batch_size", batch_size, least=1)
        if sampler is not None:
            raise WallEError("A stream has no positions for a sampler to draw.", "Use shuffle=True, or to_map().")
        rows = loader.Streamed(self._split_or_self(split)._tables, transform_fn, shuffle=shuffle, batch_size=batch_size)
        return loader.build(rows, collate_fn, batch_size=batch_size, num_workers=num_workers, **options)

    def save_to_disk(self, path: str | os.PathLike[str]) -> Path:
        """Write the card and the first row. To save the rows, use `to_map` first."""
        rows = (row for table in streaming.first_rows(self._tables(), 1) for row in to_rows(table))
        case = next(rows, None)
        recipe = None
        if self._source is None and not self._operations:
            recipe = self._prepared.recipe.edit("dataset", metadata=self.metadata)
        reading = self._stream.reading
        return save_tables(
            Path(path), None, case=case, metadata=self.metadata, recipe=recipe, reading=reading, overwrite=True
        )


def _every_nth(tables: Iterable[pa.Table], first: int, step: int) -> Iterator[pa.Table]:
    for table in tables:
        yield table.take(np.arange(first, table.num_rows, step))
        first = (first - table.num_rows) % step
