"""Packing whole examples into shared sequences, each with positions of its own."""

import bisect
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wall_e_core.presets.base import Preset
from wall_e_core.storage.tables import PACKED_ROWS, ROW, Array
from wall_e_core.tokens.ragged import IGNORE, Ragged

# Examples are fitted among so many at a time. That leaves little room unused, and keeps the data's order roughly.
GROUP = 1000
LENGTHS = "seq_lengths"


def bins(lengths: list[int], size: int) -> list[list[int]]:
    """The longest goes first, each into the fullest sequence that still has room for it.

    >>> bins([5, 3, 4, 2, 6], size=8)
    [[4, 3], [0, 1], [2]]
    """
    filled: list[list[int]] = []
    rooms: list[tuple[int, int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        at = bisect.bisect_left(rooms, (lengths[index], 0))
        if at < len(rooms):
            room, chosen = rooms.pop(at)
        else:
            room, chosen = size, len(filled)
            filled.append([])
        filled[chosen].append(index)
        bisect.insort(rooms, (room - lengths[index], chosen))
    return filled


def packed_lengths(lengths: Array, size: int) -> Array:
    """The lengths of the sequences that `packed_examples` makes of examples with these."""
    totals = []
    for start in range(0, len(lengths), GROUP):
        group = lengths[start : start + GROUP].tolist()
        totals += [sum(group[index] for index in members) for members in bins(group, size)]
    return np.array(totals, np.int64)


def packed_examples(examples: pa.Table, preset: Preset) -> Iterator[pa.Table]:
    """At least one table. There is no attention mask, as a model that gets one ignores the positions' boundaries."""
    for start in range(0, max(examples.num_rows, 1), GROUP):
        yield _packed_group(examples.slice(start, GROUP), preset)


def _packed_group(examples: pa.Table, preset: Preset) -> pa.Table:
    ids = Ragged.from_arrow(examples["input_ids"])
    members = Ragged.from_lists(bins(ids.lengths.tolist(), preset.length.max_length))
    ids = ids.take(members.values)
    labels = Ragged.from_arrow(examples[preset.label_column]).take(members.values).values.copy()
    # Otherwise the end of one example would be trained to predict the start of the next.
    labels[ids.offsets[:-1]] = IGNORE
    positions = np.arange(len(ids.values)) - np.repeat(ids.offsets[:-1], ids.lengths)
    totals = np.diff(ids.offsets[members.offsets])
    rows = np.asarray(examples[ROW])[members.values]
    return pa.table(
        {
            "input_ids": Ragged(ids.values, totals).to_arrow(),
            "position_ids": Ragged(positions.astype(np.int32), totals).to_arrow(),
            preset.label_column: Ragged(labels, totals).to_arrow(),
            LENGTHS: members.with_values(ids.lengths.astype(np.int32)).to_arrow(),
            ROW: pa.array(rows[members.offsets[:-1]]),
            PACKED_ROWS: members.with_values(rows).to_arrow(),
        }
    )
