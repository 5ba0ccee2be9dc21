"""Tokenized rows as flat arrays, whichever preset or tool made them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from wall_e_core.checks.rule import Skip
from wall_e_core.checks.subject import Subject
from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.presets.pretokenized import integers
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

__all__ = ["Part", "digests", "flagged", "integers", "parts", "preset_of", "tokenizer_of"]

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
        """Another column of lists of numbers, if there is one."""
        kind = self.table.field(name).type if name in self.table.column_names else pa.null()
        if not values.is_list(kind):
            return None
        if values.is_list(kind.value_type):
            found = _sequences(self.table[name])[0] if values.is_number(kind.value_type.value_type) else None
        else:
            found = integers(self.table[name]) if values.is_number(kind.value_type) else None
        return found if found is not None and len(found) == len(self.ids) else None

    @cached_property
    def mask(self) -> Ragged | None:
        return self.beside(self.mask_column)

    @cached_property
    def aligned(self) -> Array:
        """Which sequences have one label for each id."""
        return np.zeros(len(self.ids), bool) if self.labels is None else self.labels.lengths == self.ids.lengths

    @cached_property
    def _unpadded(self) -> tuple[Array, Array]:
        begin, end = np.zeros(len(self.ids), np.int64), self.ids.lengths
        if self.mask is None or self.mask.values.all():
            return begin, end
        padding = np.where(self.mask.lengths == end, self.mask.count(self.mask.values == 0), 0)
        left = self.at(self.mask, begin) == 0
        return np.where(left, padding, 0), np.where(left, end, end - padding)

    @property
    def begin(self) -> Array:
        """With `end`, the span of each sequence that is not padding, going by its attention mask."""
        return self._unpadded[0]

    @property
    def end(self) -> Array:
        return self._unpadded[1]

    @staticmethod
    def at(lists: Ragged, places: Array, default: int = -1) -> Array:
        """Each row's value at its place; `default` if it has none."""
        inside = (places >= 0) & (places < lists.lengths)
        found = np.full(len(lists), default, np.int64)
        found[inside] = lists.values[(lists.offsets[:-1] + places)[inside]]
        return found


def preset_of(subject: Subject) -> Preset:
    if not subject.tokenized:
        raise Skip(NO_PRESET)
    return subject.run.preset


def tokenizer_of(subject: Subject) -> Tokenizer:
    if (tokenizer := preset_of(subject).tokenizer_or_none) is None:
        raise Skip("The tokenizer that made the ids is not named.")
    return tokenizer


def _row_by_row(subject: Subject) -> pa.Table:
    """The tokens. A packed block mixes rows, so those are looked at before packing."""
    run = subject.run
    if preset_of(subject).length.packs:
        whole = run.preset.config.replace(pack=False, max_length=NO_LIMIT, padding="dynamic")
        run = Run(run.recipe.replace(preset=whole), progress=run.progress, allow_code=run.allow_code, source=run.source)
    return run.tokens.table


def parts(subject: Subject) -> Iterator[Part]:
    preset = preset_of(subject)
    names = [("input_ids", "attention_mask", preset.label_column)]
    if subject.foreign:
        names = [(subject.roles["input_ids"], "attention_mask", preset.label_column)]
    elif subject.task == "preference":
        names = [(f"{s}_input_ids", f"{s}_attention_mask", f"{s}_labels") for s in ("chosen", "rejected")]
    per_token = preset.task.head not in ("SequenceClassification", "MultipleChoice", "QuestionAnswering")
    for shard in subject.pieces(subject.shared(_row_by_row)):
        for name, mask, labels in names if len(shard) else ():
            ids, counts = _sequences(values.column(shard, name))
            rows = np.asarray(shard[ROW])
            yield Part(
                shard, rows if counts is None else np.repeat(rows, counts), ids, mask, labels if per_token else None
            )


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
    places = np.arange(len(lists.values)) - np.repeat(lists.offsets[:-1], lists.lengths)
    mixed = ((places << 32) + lists.values + 1).view(np.uint64) * MIX
    mixed ^= mixed >> np.uint64(32)
    mixed *= MIX
    mixed ^= mixed >> np.uint64(29)
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed)])[lists.offsets])
