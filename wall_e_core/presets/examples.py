"""What a preset builds from a shard, before any of it is cut."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import IGNORE, Ragged


@dataclass(frozen=True)
class Shortest:
    """For each row the least max_length at which it is of use, and why it is dropped below that."""

    lengths: Array
    code: str
    reason: str


@dataclass
class Examples:
    sequences: list[Sequences]
    """The parts of each example, such as a source and a target."""
    targets: dict[str, pa.Array] = field(default_factory=dict)
    """Other columns, with one value per example."""
    rows: Array | None = None
    """Each example's row in the shard, if a row can give several."""
    whole: list[Sequences] | None = None
    """The rows' full sequences, if the examples are windows on them."""
    shortest: Shortest | None = None
    cut_away: Array | None = None
    """Set once they are cut: the examples that are left with nothing to train on."""

    def row_of_each(self, shard: Shard) -> Array:
        return np.arange(len(shard)) if self.rows is None else self.rows

    def kept(self, shard: Shard) -> Array:
        """Which examples are trained on."""
        usable: Array = shard.usable[self.row_of_each(shard)]
        return usable if self.cut_away is None else usable & ~self.cut_away


def measurements(shard: Shard, examples: Examples) -> pa.Table:
    """What the length planner needs to answer for any length without tokenizing again."""
    parts, rows = examples.sequences, examples.row_of_each(shard)
    if examples.whole:
        parts, rows = examples.whole, np.arange(len(shard))
    return pa.concat_tables(_measured(shard, rows, sequences, examples.shortest) for sequences in parts)


def _measured(shard: Shard, rows: Array, sequences: Sequences, shortest: Shortest | None) -> pa.Table:
    count, frame = len(rows), sequences.frame
    labels = sequences.label_ids(None)
    if labels is None:
        starts = ends = Ragged.repeated((), count)
    else:
        starts, ends = labels.runs(labels.values != IGNORE)
    columns = {
        ROW: shard.table[ROW].take(rows),
        "part": pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [sequences.name]),
        "length": sequences.lengths.astype(np.int32),
        "head": np.full(count, len(frame.specials[0]), np.int8),
        "tail": np.full(count, len(frame.specials[-1]), np.int8),
        "first": sequences.bodies[0].lengths.astype(np.int32),
        "specials": np.full(count, frame.size, np.int8),
        "shortest": shortest.lengths.astype(np.int32) if shortest else np.zeros(count, np.int32),
        "labelled": np.full(count, labels is not None),
        "trained_starts": starts.to_arrow(),
        "trained_ends": ends.to_arrow(),
    }
    return pa.table(columns).filter(shard.usable[rows])
