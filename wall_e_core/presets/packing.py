"""Joining tokenized rows into blocks of one length."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from wall_e_core.presets.base import Preset
from wall_e_core.storage.tables import PACKED_ROWS, ROW, Array
from wall_e_core.tokens.ragged import Ragged

# One token alone has nothing to predict.
SHORTEST_BLOCK = 2
# Each token is given its row, which takes much memory, so a huge row goes in several steps.
STEP_TOKENS = 1 << 22


def packed(tables: Iterable[pa.Table], preset: Preset) -> Iterator[pa.Table]:
    """Blocks of `max_length` tokens, each listing its source rows. The last is kept, though short."""
    size = preset.length.max_length
    ids, rows = np.empty(0, np.int32), np.empty(0, np.int64)
    for more_ids, more_rows in chain.from_iterable(map(_steps, tables)):
        ids, rows = np.concatenate([ids, more_ids]), np.concatenate([rows, more_rows])
        full = len(ids) // size * size
        yield _blocks(ids[:full], rows[:full], size, preset)
        ids, rows = ids[full:], rows[full:]
    if len(ids) >= SHORTEST_BLOCK:
        yield _blocks(ids, rows, len(ids), preset)


def _steps(table: pa.Table) -> Iterator[tuple[Array, Array]]:
    """The table's ids, and the row of each."""
    ids = Ragged.from_arrow(table["input_ids"])
    for start in range(0, max(len(ids.values), 1), STEP_TOKENS):
        end = start + STEP_TOKENS
        lengths = np.diff(np.clip(ids.offsets, start, end))
        yield ids.values[start:end].astype(np.int32), np.repeat(np.asarray(table[ROW]), lengths)


def block_lengths(tokens: int, size: int) -> Array:
    """The lengths of the blocks that `packed` makes of so many tokens."""
    full, rest = divmod(tokens, size)
    lengths = np.full(full, size)
    return np.append(lengths, rest) if rest >= SHORTEST_BLOCK else lengths


def _blocks(ids: Array, rows: Array, size: int, preset: Preset) -> pa.Table:
    blocks = Ragged(ids, np.full(len(ids) // size, size))
    begins = np.diff(rows, prepend=-1) != 0
    begins[::size] = True
    columns = {"input_ids": blocks, "attention_mask": Ragged.filled(1, blocks.lengths, np.int8), "labels": blocks}
    arrays = {name: preset.padded(name, lists, preset.length.max_length).to_arrow() for name, lists in columns.items()}
    arrays |= {ROW: pa.array(rows[::size]), PACKED_ROWS: Ragged(rows[begins], blocks.count(begins)).to_arrow()}
    return pa.table(arrays).rename_columns({"labels": preset.label_column})
