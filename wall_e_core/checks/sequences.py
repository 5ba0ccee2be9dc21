"""Tokenized rows as flat arrays, whichever preset or tool made them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from wall_e_core.checks.rule import Skip
from wall_e_core.checks.subject import Subject, Tokenized
from wall_e_core.presets import Preset
from wall_e_core.presets.pretokenized import integers as integers
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

NO_PRESET = "No preset is chosen, so nothing is tokenized."
MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Part:
    """One column of sequences in one shard."""

    table: pa.Table
    rows: Array
    """Each sequence's source row."""
    ids: Ragged
    mask_column: str
    label_column: str | None

    @cached_property
    def labels(self) -> Ragged | None:
        return self.beside(self.label_column)

    def beside(self, name: str | None) -> Ragged | None:
        """Another column of lists of numbers, if there is one with a list for each sequence."""
        if name not in self.table.column_names or not values.is_list(self.table.field(name).type):
            return None
        item = self.table.field(name).type.value_type
        if values.is_list(item):
            item = item.value_type
        if not values.is_number(item):
            return None
        lists, _ = _sequences(self.table[name])
        return lists if len(lists) == len(self.ids) else None

    @cached_property
    def mask(self) -> Ragged | None:
        return self.beside(self.mask_column)

    @cached_property
    def aligned(self) -> Array:
        """Which sequences have one label for each id."""
        if self.labels is None:
            return self.nowhere()
        return self.labels.lengths == self.ids.lengths  # type: ignore[no-any-return]

    @cached_property
    def _unpadded(self) -> tuple[Array, Array]:
        begin, end = np.zeros(len(self.ids), np.int64), self.ids.lengths
        if self.mask is None or self.mask.values.all():
            return begin, end
        starts, ends = self.mask.runs(self.mask.values != 0)
        # A row whose mask is all zero is padding from end to end.
        first = np.where(starts.lengths > 0, self.at(starts, begin), end)
        last = np.where(ends.lengths > 0, self.at(ends, ends.lengths - 1), end)
        fits = self.mask.lengths == end
        return np.where(fits, first, begin), np.where(fits, last, end)

    @cached_property
    def inside(self) -> Array:
        """For each id, whether it lies between `begin` and `end`."""
        own, owners = places(self.ids), self.ids.owners()
        return (own >= self.begin[owners]) & (own < self.end[owners])

    @property
    def begin(self) -> Array:
        """With `end`, the span of each sequence that is not padding, going by its attention mask."""
        return self._unpadded[0]

    @property
    def end(self) -> Array:
        return self._unpadded[1]

    @staticmethod
    def at(lists: Ragged, places: Array, default: int = -1) -> Array:
        """Each row's value at its place; `default` if it has none.

        >>> Part.at(Ragged.from_lists([[5, 6], [7]]), np.array([1, 1])).tolist()
        [6, -1]
        """
        inside = (places >= 0) & (places < lists.lengths)
        picked = np.full(len(lists), default, np.int64)
        picked[inside] = lists.values[(lists.offsets[:-1] + places)[inside]]
        return picked

    def nowhere(self) -> Array:
        """A mask of no sequence."""
        return np.zeros(len(self.ids), bool)


def tokens_of(subject: Subject) -> Tokenized:
    """Skips the rule if nothing is tokenized. So do the next two."""
    if subject.tokenized is None:
        raise Skip(NO_PRESET)
    return subject.tokenized


def preset_of(subject: Subject) -> Preset:
    return tokens_of(subject).preset


def tokenizer_of(subject: Subject) -> Tokenizer:
    if (tokenizer := preset_of(subject).tokenizer_or_none) is None:
        raise Skip("The tokenizer that made the ids is not named.")
    return tokenizer


def model_name(subject: Subject) -> str:
    """For messages. A trace's tokenizer is in a folder, whose path says nothing."""
    if subject.recording is None:
        return tokenizer_of(subject).name
    manifest = subject.recording.manifest
    return manifest.model.name if manifest.model else str(manifest.tokenizer)


def _unpacked(subject: Subject) -> pa.Table:
    return tokens_of(subject).unpacked()


def parts(subject: Subject) -> Iterator[Part]:
    """Every sequence. A packed block mixes rows, so those are given as they were before packing."""
    preset = preset_of(subject)
    head = preset.task.head
    label_column = preset.label_column if head.predicts_tokens or head.labels_each_token else None
    columns = [(subject.roles.get("input_ids", "input_ids"), "attention_mask", label_column)]
    if preset.task.sides:
        columns = [(f"{side}_input_ids", f"{side}_attention_mask", f"{side}_labels") for side in preset.task.sides]
    for shard in subject.pieces(subject.shared(_unpacked)):
        if not len(shard):
            continue
        for id_column, mask_column, label_column in columns:
            ids, counts = _sequences(values.column(shard, id_column))
            rows = np.asarray(shard[ROW])
            if counts is not None:
                rows = np.repeat(rows, counts)
            yield Part(shard, rows, ids, mask_column, label_column)


def places(lists: Ragged) -> Array:
    """The place of each value within its row.

    >>> places(Ragged.from_lists([[5, 6], [7]])).tolist()
    [0, 1, 0]
    """
    return np.arange(len(lists.values)) - np.repeat(lists.offsets[:-1], lists.lengths)  # type: ignore[no-any-return]


def occurrences(lists: Ragged, wanted: list[int]) -> Array:
    """Where in `lists.values` the ids `wanted` begin, within one row.

    >>> occurrences(Ragged.from_lists([[1, 2, 1], [2, 1, 2]]), [1, 2]).tolist()
    [0, 4]
    """
    starts = np.flatnonzero(lists.values[: max(len(lists.values) - len(wanted) + 1, 0)] == wanted[0])
    for offset, id_ in enumerate(wanted):
        starts = starts[lists.values[starts + offset] == id_]
    first, last = (np.searchsorted(lists.offsets, at, "right") for at in (starts, starts + len(wanted) - 1))
    return starts[first == last]  # type: ignore[no-any-return]


def _sequences(column: pa.ChunkedArray) -> tuple[Ragged, Array | None]:
    """The innermost lists, and how many each row has if it has several."""
    if not values.is_list(column.type.value_type):
        return integers(column), None
    lists = column.combine_chunks()
    return integers(pa.chunked_array([lists.flatten()])), np.asarray(lists.value_lengths().fill_null(0))


def flagged(subject: Subject, test: Callable[[Part], Array]) -> Array:
    """The source rows of the sequences that `test` marks."""
    return np.unique(np.concatenate([subject.rows[:0], *(part.rows[test(part)] for part in parts(subject))]))


def digests(lists: Ragged) -> Array:
    """A 64-bit hash of each row."""
    mixed = ((places(lists) << 32) + lists.values + 1).view(np.uint64) * MIX
    mixed ^= mixed >> np.uint64(32)
    mixed *= MIX
    mixed ^= mixed >> np.uint64(29)
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed)])[lists.offsets])
