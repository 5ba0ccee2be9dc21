"""Counting tokens, a shard at a time."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.presets import Preset
from wall_e_core.storage.tables import Array, shards
from wall_e_core.storage.values import is_list, list_lengths
from wall_e_core.tokens.ragged import IGNORE, Ragged


@dataclass
class TokenCounts:
    """Of the inputs as they are stored, without padding."""

    sequences: int = 0
    total: int = 0
    longest: int = 0
    sequences_over_length: int = 0
    """Before cutting."""
    trained: int | None = None
    """None unless tokens have labels, as a 0 would say that nothing is trained."""

    def add(self, examples: pa.Table, preset: Preset) -> None:
        for name in examples.column_names:
            if not is_list(examples[name].type):
                continue
            if name.endswith("input_ids"):
                self._add_sequences(unpadded_lengths(examples, name, preset))
            elif name in (preset.label_column, "rejected_labels"):
                self._add_labels(pc.list_flatten(examples[name]))

    def _add_sequences(self, lengths: Array) -> None:
        self.sequences += len(lengths)
        self.total += int(lengths.sum())
        self.longest = max(self.longest, int(lengths.max(initial=0)))

    def _add_labels(self, labels: pa.ChunkedArray) -> None:
        if pa.types.is_integer(labels.type):
            trained = pc.sum(pc.not_equal(labels, IGNORE), min_count=0).as_py()
            self.trained = (self.trained or 0) + trained

    def add_uncut(self, lengths: pa.Table, preset: Preset) -> None:
        """`lengths` has each sequence as it was before cutting."""
        if preset.task.passes_through or preset.length.packs:
            return
        for shard in shards(lengths):
            is_target = np.asarray(pc.equal(shard["part"].cast(pa.string()), "target"))
            limits = np.where(is_target, preset.length.target_limit, preset.length.max_length)
            self.sequences_over_length += int((np.asarray(shard["length"]) > limits).sum())

    def to_dict(self) -> dict[str, Any]:
        """As the card has them.

        >>> TokenCounts(sequences=2, total=7, longest=4).to_dict()
        {'sequences': 2, 'total': 7, 'longest': 4, 'sequences_over_length': 0, 'mean': 3.5}
        """
        counts = {name: count for name, count in asdict(self).items() if count is not None}
        return counts | {"mean": round(self.total / max(self.sequences, 1), 1)}


def unpadded_lengths(examples: pa.Table, ids: str, preset: Preset) -> Array:
    if not preset.length.fixed_padding:
        return sequence_lengths(examples[ids])
    mask = ids.replace("input_ids", "attention_mask")
    rows = sequences_in(examples[mask if mask in examples.column_names else ids])
    return rows.count(rows.values != 0)


def sequences_in(column: pa.ChunkedArray) -> Ragged:
    return Ragged.from_arrow(_one_for_each_sequence(column))


def sequence_lengths(column: pa.ChunkedArray) -> Array:
    """The lengths of `sequences_in`, without copying the ids."""
    return list_lengths(_one_for_each_sequence(column))


def _one_for_each_sequence(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A multiple-choice row holds a sequence for each choice."""
    return pc.list_flatten(column) if is_list(column.type.value_type) else column
