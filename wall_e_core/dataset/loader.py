"""DataLoaders over our tables. Importing this imports torch."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

from wall_e_core.dataset.utils import default_collate, pseudo_collate
from wall_e_core.errors import WallEError, first_line
from wall_e_core.mapping.columns import Row, each_row, rows_of, transposed
from wall_e_core.storage.tables import gather

Transform = Callable[[dict[str, list[Any]]], Mapping[str, Any]] | None
SHUFFLE_ROWS = 10_000


def build(dataset: Dataset[Row], collate_fn: Callable[..., Any] | None, **options: Any) -> DataLoader[Row]:
    if options.get("batch_sampler") is not None:
        options["batch_size"] = 1  # The value that torch takes for "not given".
    try:
        return DataLoader(dataset, collate_fn=collate_fn or default_collate, **options)
    except (ValueError, TypeError) as error:
        raise WallEError(f"The loader can't be built: {first_line(error)}.", "Correct its options.") from error


def formatted(rows: list[Row], transform: Transform) -> list[Row]:
    if transform is None:
        return [_tensors(row) for row in rows]
    batch = transform(pseudo_collate(rows))
    try:
        return transposed(dict(batch))
    except (TypeError, ValueError):
        raise WallEError(
            "transform_fn must return a dict of equally long lists.", "It gets a whole batch, as a dict of lists."
        ) from None


def _tensors(value: Any) -> Any:
    """The torch format of `datasets`: whole numbers as int64, fractions as float32, images as (C, H, W)."""
    if isinstance(value, dict):
        return {key: _tensors(inner) for key, inner in value.items()}
    if hasattr(value, "getbands"):
        return torch.from_numpy(np.atleast_3d(np.array(value))).permute(2, 0, 1)
    if isinstance(value, bool | int | float | list) and value != []:
        try:
            return torch.tensor(value)
        except (ValueError, TypeError, RuntimeError, OverflowError):  # Text, nulls, or lists of uneven length.
            if isinstance(value, list):
                return [_tensors(item) for item in value]
    return value


class SentToWorkers:
    """Lets a dataset's functions be lambdas, although a worker that is not forked gets it by pickle.

    Workers are not forked on Windows and macOS, nor on Linux from Python 3.14 on.
    """

    functions: tuple[str, ...] = ()
    """The attributes that may hold the user's functions."""

    def __getstate__(self) -> dict[str, Any]:
        # Not dill, which fails on the code objects of Python 3.15.
        packed = {name: cloudpickle.dumps(getattr(self, name)) for name in self.functions}
        return vars(self) | packed

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{name: cloudpickle.loads(state[name]) for name in self.functions})


class Indexed(SentToWorkers, Dataset[Row]):
    functions = ("transform",)

    def __init__(self, table: pa.Table, transform: Transform) -> None:
        self.table, self.transform = table, transform

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int) -> Row:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Row]:
        """A whole batch at once, which is also what `transform` expects."""
        positions = [range(len(self))[int(index)] for index in indices]
        return formatted(rows_of(gather(self.table, positions)), self.transform)


class Streamed(SentToWorkers, IterableDataset[Row]):
    functions = ("tables", "transform")

    def __init__(
        self, tables: Callable[[int, int], Iterator[pa.Table]], transform: Transform, *, shuffle: bool, batch_size: int
    ) -> None:
        self.tables = tables
        self.transform = transform
        self.shuffle = shuffle
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[Row]:
        worker = get_worker_info()
        share = (worker.id, worker.num_workers) if worker else (0, 1)
        rows: Iterator[Row] = (row for table in self.tables(*share) for row in each_row(table))
        if self.shuffle:
            # Seeded from torch, as a Map loader is: new in each epoch, and repeatable under torch.manual_seed.
            rows = _shuffled(rows, random.Random(int(torch.randint(1 << 62, ()))))
        while batch := list(islice(rows, self.batch_size)):
            yield from formatted(batch, self.transform)


def _shuffled(rows: Iterable[Row], chance: random.Random) -> Iterator[Row]:
    held: list[Row] = []
    for row in rows:
        if len(held) < SHUFFLE_ROWS:
            held.append(row)
        else:
            at = chance.randrange(len(held))
            yield held[at]
            held[at] = row
    chance.shuffle(held)
    yield from held
