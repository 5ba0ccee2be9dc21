"""Rows of different lengths as two flat arrays, so that cutting, joining and masking need no Python loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.tables import Array

IGNORE = -100


@dataclass(frozen=True)
class Ragged:
    values: Array
    lengths: Array

    @staticmethod
    def from_arrow(lists: pa.Array | pa.ChunkedArray) -> "Ragged":
        """A null list is an empty row."""
        lengths = np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)
        return Ragged(np.asarray(pc.list_flatten(lists)), lengths)

    @staticmethod
    def from_lists(lists: Sequence[Sequence[int]]) -> "Ragged":
        return Ragged.from_arrow(pa.array(lists, pa.list_(pa.int32())))

    @staticmethod
    def repeated(row: Sequence[int], count: int) -> "Ragged":
        return Ragged(np.tile(np.array(row, np.int32), count), np.full(count, len(row), np.int64))

    @staticmethod
    def filled(value: int, lengths: Array, dtype: Any = np.int32) -> "Ragged":
        return Ragged(np.full(int(lengths.sum()), value, dtype), lengths)

    @cached_property
    def offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int64)

    def __len__(self) -> int:
        return len(self.lengths)

    def row(self, index: int) -> list[Any]:
        values: list[Any] = self.values[self.offsets[index] : self.offsets[index + 1]].tolist()
        return values

    def to_arrow(self) -> pa.Array:
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), pa.array(self.values))

    def with_values(self, values: Array) -> "Ragged":
        return Ragged(values, self.lengths)

    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def count(self, hits: Array) -> Array:
        """For each row, how many of its values are flagged in `hits`."""
        return np.diff(np.searchsorted(np.flatnonzero(hits), self.offsets))

    def window(self, starts: Array, counts: Array) -> "Ragged":
        """`counts` values of each row, from `starts`."""
        if np.array_equal(counts, self.lengths):
            return self
        runs = np.column_stack([starts, counts, self.lengths - starts - counts]).ravel()
        return Ragged(self.values[np.repeat(np.tile([False, True, False], len(self)), runs)], counts)

    def take(self, rows: Array) -> "Ragged":
        return Ragged.from_arrow(self.to_arrow().take(rows))

    def runs(self, hits: Array) -> tuple["Ragged", "Ragged"]:
        """Where, within each row, the runs of flagged values start and end."""
        edge = np.zeros(len(hits) + 1, bool)
        edge[self.offsets] = True
        padded = np.concatenate([[False], hits, [False]])
        starts = np.flatnonzero(hits & (edge[:-1] | ~padded[:-2]))
        ends = np.flatnonzero(hits & (edge[1:] | ~padded[2:])) + 1
        counts = np.diff(np.searchsorted(starts, self.offsets))
        base = np.repeat(self.offsets[:-1], counts)
        return Ragged((starts - base).astype(np.int32), counts), Ragged((ends - base).astype(np.int32), counts)


def concatenate(parts: Sequence[Ragged]) -> Ragged:
    """Join the parts row by row."""
    used = [part for part in parts if len(part.values)] or list(parts[:1])
    if len(used) == 1:
        return used[0]
    runs = np.column_stack([part.lengths for part in used])
    which = np.repeat(np.tile(np.arange(len(used), dtype=np.int8), len(runs)), runs.ravel())
    values = np.empty(len(which), used[0].values.dtype)
    for index, part in enumerate(used):
        values[which == index] = part.values
    return Ragged(values, runs.sum(axis=1))
