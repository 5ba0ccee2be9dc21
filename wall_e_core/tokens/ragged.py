"""Rows of different lengths as two flat arrays, so that cutting, joining and masking need no Python loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.tables import Array
from wall_e_core.storage.values import list_lengths

# The label that the loss skips.
IGNORE = -100


@dataclass(frozen=True)
class Ragged:
    """All the rows' values end to end, and each row's length.

    >>> rows = Ragged.from_lists([[1, 2, 3], [], [4]])
    >>> rows.values.tolist(), rows.lengths.tolist(), rows.offsets.tolist()
    ([1, 2, 3, 4], [3, 0, 1], [0, 3, 3, 4])
    """

    values: Array
    lengths: Array

    @staticmethod
    def from_arrow(lists: pa.Array | pa.ChunkedArray) -> "Ragged":
        """A null list is an empty row."""
        return Ragged(np.asarray(pc.list_flatten(lists)), list_lengths(lists))

    @staticmethod
    def from_lists(lists: Sequence[Sequence[int] | Array]) -> "Ragged":
        return Ragged.from_arrow(pa.array(lists, pa.list_(pa.int32())))

    @staticmethod
    def repeated(row: Sequence[int], count: int) -> "Ragged":
        return Ragged(np.tile(np.array(row, np.int32), count), np.full(count, len(row), np.int64))

    @staticmethod
    def filled(value: int, lengths: Array, dtype: Any = np.int32) -> "Ragged":
        return Ragged(np.full(int(lengths.sum()), value, dtype), lengths)

    @cached_property
    def offsets(self) -> Array:
        """Where each row starts in `values`, then where the last ends."""
        return np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int64)

    def __len__(self) -> int:
        return len(self.lengths)

    def row(self, index: int) -> list[Any]:
        values: list[Any] = self.values[self.offsets[index] : self.offsets[index + 1]].tolist()
        return values

    def views(self) -> list[Array]:
        """Each row, not copied."""
        return [self.values[start:end] for start, end in pairwise(self.offsets.tolist())]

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
        """`counts` values of each row, from `starts`.

        >>> rows = Ragged.from_lists([[1, 2, 3], [4, 5]])
        >>> rows.window(starts=np.array([1, 0]), counts=np.array([2, 1])).to_arrow().to_pylist()
        [[2, 3], [4]]
        """
        if np.array_equal(counts, self.lengths):
            return self
        # Each row has three stretches: before the window, in it and after it.
        sizes = np.column_stack([starts, counts, self.lengths - starts - counts]).ravel()
        in_window = np.repeat(np.tile([False, True, False], len(self)), sizes)
        return Ragged(self.values[in_window], counts)

    def excerpts(self, rows: Array, starts: Array, counts: Array) -> "Ragged":
        """Windows on any rows, each as often as it is named, without a copy of the row for each.

        >>> rows = Ragged.from_lists([[1], [2, 3, 4]])
        >>> rows.excerpts(np.array([1, 1]), starts=np.array([0, 1]), counts=np.array([2, 2])).to_arrow().to_pylist()
        [[2, 3], [3, 4]]
        """
        firsts = self.offsets[rows] + starts
        parts = [
            self.values[first : first + count] for first, count in zip(firsts.tolist(), counts.tolist(), strict=True)
        ]
        return Ragged(np.concatenate([self.values[:0], *parts]), counts)

    def take(self, rows: Array) -> "Ragged":
        return Ragged.from_arrow(self.to_arrow().take(rows))

    def runs(self, hits: Array) -> tuple["Ragged", "Ragged"]:
        """Where, within each row, the runs of flagged values start and end.

        >>> labels = Ragged.from_lists([[IGNORE, 7, 8], [9, IGNORE, 9]])
        >>> starts, ends = labels.runs(labels.values != IGNORE)
        >>> starts.to_arrow().to_pylist(), ends.to_arrow().to_pylist()
        ([[1], [0, 2]], [[3], [1, 3]])
        """
        # Between two boundaries, the values are of one row and all flagged alike.
        is_boundary = np.zeros(len(hits) + 1, bool)
        np.not_equal(hits[:-1], hits[1:], out=is_boundary[1:-1])
        is_boundary[self.offsets] = True
        boundaries = np.flatnonzero(is_boundary)
        is_run = hits[boundaries[:-1]]
        starts, ends = boundaries[:-1][is_run], boundaries[1:][is_run]
        counts = np.diff(np.searchsorted(starts, self.offsets))
        row_starts = np.repeat(self.offsets[:-1], counts)
        return (
            Ragged((starts - row_starts).astype(np.int32), counts),
            Ragged((ends - row_starts).astype(np.int32), counts),
        )


def concatenate(parts: Sequence[Ragged]) -> Ragged:
    """Join the parts row by row.

    >>> concatenate([Ragged.repeated([0], count=2), Ragged.from_lists([[1, 2], [3]])]).to_arrow().to_pylist()
    [[0, 1, 2], [0, 3]]
    """
    filled = [part for part in parts if len(part.values)]
    if not filled:
        return parts[0]
    if len(filled) == 1:
        return filled[0]
    # A line for each row, and a column for each part.
    sizes = np.column_stack([part.lengths for part in filled])
    part_numbers = np.tile(np.arange(len(filled), dtype=np.int8), len(sizes))
    part_of_value = np.repeat(part_numbers, sizes.ravel())
    values = np.empty(len(part_of_value), filled[0].values.dtype)
    for number, part in enumerate(filled):
        values[part_of_value == number] = part.values
    return Ragged(values, sizes.sum(axis=1))


def common_prefix(first: Ragged, second: Ragged) -> Array:
    """How many leading values each pair of rows shares."""
    pairs = zip(first.views(), second.views(), strict=True)
    return np.array([_agreeing(a, b) for a, b in pairs], np.int64)


def common_suffix(first: Ragged, second: Ragged) -> Array:
    pairs = zip(first.views(), second.views(), strict=True)
    return np.array([_agreeing(a[::-1], b[::-1]) for a, b in pairs], np.int64)


def _agreeing(first: Array, second: Array) -> int:
    shorter = min(len(first), len(second))
    differs = first[:shorter] != second[:shorter]
    return int(differs.argmax()) if differs.any() else shorter
