"""Pairing rows whose text or tokens were edited, by the short runs that only those two have in common."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks.sequences import MIX
from wall_e_core.diff.cells import NULL, Hashed, integer_lists
from wall_e_core.diff.matching import Pairing, is_unique
from wall_e_core.diff.versions import Version
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, gather_shards
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import Ragged

TOKENS_IN_A_RUN = 3
BYTES_IN_A_RUN = 8
# A pair has at least this share of the telling runs of the row that has fewer.
SHARED = 0.5
# About the most runs that are held for one version. Beyond that, both keep the same fraction of all possible runs.
MAX_RUNS = 4_000_000
# If rows would keep fewer runs than this on average, a match would be chance.
FEWEST_RUNS = 4


@dataclass(frozen=True)
class Runs:
    hashes: Array
    rows: Array
    """The position of the row that has each."""


def pair_resembling(pairing: Pairing, old: Version, new: Version, column: Hashed, *, as_tokens: bool) -> bool:
    """Returns False if too many rows are left to try."""
    # One row stands for its copies, such as a weight makes, or none of its runs would be telling.
    sides = [
        (old.table.select([column.name]), _first_copies(column.old, pairing.old_left)),
        (new.table.select([column.name]), _first_copies(column.new, pairing.new_left)),
    ]
    size = max(sum(len(_units(shard[0], as_tokens).values) for shard in gather_shards(*side)) for side in sides)
    one_in = 1 + size // MAX_RUNS
    if one_in > 1 and max(len(left) for _, left in sides) * FEWEST_RUNS > MAX_RUNS:
        return False
    old_runs, new_runs = (_telling_runs(table, left, one_in, as_tokens=as_tokens) for table, left in sides)
    olds, news = _best_pairs(old_runs, new_runs)
    pairing.by_key(Hashed(column.name, _pair_numbers(column.old, olds), _pair_numbers(column.new, news)))
    return True


def _first_copies(hashes: Array, positions: Array) -> Array:
    _, first = np.unique(hashes[positions], return_index=True)
    return np.sort(positions[first])


def _pair_numbers(hashes: Array, paired: Array) -> Array:
    """For each row, the number of the pair that a copy of it is in. They count from 1, as 0 is no key.

    >>> _pair_numbers(np.array([7, 5, 7, 9], np.uint64), paired=np.array([3, 0])).tolist()
    [2, 0, 2, 1]
    """
    places = pc.index_in(pa.array(hashes), pa.array(hashes[paired]))
    return np.asarray(pc.add(places, 1).fill_null(NULL))


def _telling_runs(table: pa.Table, positions: Array, one_in: int, *, as_tokens: bool) -> Runs:
    """Those that occur just once. What a template adds to every row tells nothing."""
    length = TOKENS_IN_A_RUN if as_tokens else BYTES_IN_A_RUN
    hashes, rows, start = [], [], 0
    for shard in gather_shards(table, positions, rows=max(MAX_RUNS // 4 * len(table) // max(table.nbytes, 1), 1)):
        runs = _runs(_units(shard[0], as_tokens), length)
        kept = (runs.hashes >> np.uint64(32)) % np.uint64(one_in) == 0
        hashes.append(runs.hashes[kept])
        rows.append(positions[start + runs.rows[kept]])
        start += shard.num_rows
    all_hashes = np.concatenate(hashes)
    telling = is_unique(all_hashes)
    return Runs(all_hashes[telling], np.concatenate(rows)[telling])


def _units(column: pa.ChunkedArray, as_tokens: bool) -> Ragged:
    """Each row's token ids, with any sequences end to end, or the bytes of its text."""
    if not as_tokens:
        texts = as_text(column).fill_null("")
        joined = b"".join(texts.cast(pa.large_binary()).to_pylist())
        return Ragged(np.frombuffer(joined, np.uint8), np.asarray(pc.binary_length(texts), np.int64))
    lists = column.combine_chunks()
    if not values.is_list(lists.type.value_type):
        return integer_lists(lists)
    sequences = integer_lists(lists.flatten())
    counts = values.list_lengths(lists)
    return Ragged(sequences.values, np.diff(sequences.offsets[np.concatenate([[0], np.cumsum(counts)])]))


def _runs(units: Ragged, length: int) -> Runs:
    count = max(len(units.values) - length + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(length):
        hashes = (hashes + units.values[offset : offset + count].astype(np.uint64) + np.uint64(1)) * MIX
    owners = units.owners()
    within_one_row = owners[:count] == owners[length - 1 : length - 1 + count]
    return Runs(hashes[within_one_row], owners[:count][within_one_row])


def _best_pairs(old: Runs, new: Runs) -> tuple[Array, Array]:
    """The old and the new positions. No row is in two pairs."""
    _, in_old, in_new = np.intersect1d(old.hashes, new.hashes, assume_unique=True, return_indices=True)
    width = new.rows.max(initial=0) + 1
    pairs, shared = np.unique(old.rows[in_old] * width + new.rows[in_new], return_counts=True)
    olds, news = np.divmod(pairs, width)
    fewer = np.minimum(np.bincount(old.rows)[olds], np.bincount(new.rows)[news])
    likeliest = np.argsort(-shared, kind="stable")
    likeliest = likeliest[shared[likeliest] >= SHARED * fewer[likeliest]]
    _, best_for_old = np.unique(olds[likeliest], return_index=True)
    _, best_for_new = np.unique(news[likeliest], return_index=True)
    mutual = likeliest[np.intersect1d(best_for_old, best_for_new)]
    return olds[mutual], news[mutual]
