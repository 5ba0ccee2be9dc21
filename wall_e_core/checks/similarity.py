"""Finding nearly equal rows in about linear time: MinHash proposes pairs, and their exact overlap decides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from wall_e_core.storage.tables import Array, gather, shard_rows, shards
from wall_e_core.tokens.ragged import Ragged

THRESHOLD = 0.75
# A pair at the threshold shares one of the bands 998 times in 1,000.
BANDS, BAND_SIZE = 16, 4
# Pairs whose signatures agree less than this are not worth an exact comparison.
LIKELY = 0.5
LETTERS, IDEOGRAPHS = 5, 2
FIRST_IDEOGRAPH = 0x2E80
SKIPPED = r"[\s\p{Z}.,!?;:'\"‘’“”，。！？；：、]+"
MIX = np.uint64(0x9E3779B97F4A7C15)
SHORT_TEXT = 200
PIECE_BYTES = 1 << 20


def shingles(texts: pa.ChunkedArray) -> Ragged:
    """Hashes of each text's runs of characters, so that no script needs spaces. Case and punctuation are ignored."""
    plain = pc.replace_substring_regex(pc.utf8_lower(texts), SKIPPED, "").to_pylist()
    # The gap keeps a run from reaching into the next text.
    gap = "\0" * LETTERS
    points = np.frombuffer((gap.join(plain) + gap).encode("utf-32-le"), np.uint32).astype(np.uint64)
    lengths = np.fromiter(map(len, plain), np.int64, len(plain))
    hashes = short = points[: 1 - LETTERS] * MIX
    for offset in range(1, LETTERS):
        hashes = (hashes + points[offset : len(points) - LETTERS + 1 + offset]) * MIX
        short = hashes if offset == IDEOGRAPHS - 1 else short
    # One ideograph or syllable says as much as several letters.
    hashes = np.where(points[: 1 - LETTERS] >= FIRST_IDEOGRAPH, short, hashes)
    starts = np.arange(len(plain)) * LETTERS
    return Ragged(hashes[np.arange(lengths.sum()) + np.repeat(starts, lengths)], lengths)


def overlap(texts: pa.Table, first: Array, second: Array) -> Array:
    """For each pair of positions, the least Jaccard similarity of any column."""
    least, step = np.ones(len(first)), _piece_rows(texts)
    for start in range(0, len(first), step):
        pair = [gather(texts, at[start : start + step]) for at in (first, second)]
        for name in texts.column_names:
            a, b = (_distinct(shingles(table[name])) for table in pair)
            both = np.sort(np.concatenate([a, b]))
            shared, total = (_per_row(keys, len(pair[0])) for keys in (both[1:][both[1:] == both[:-1]], both))
            similarity = np.where(total > 0, shared / np.maximum(total - shared, 1), 1)
            least[start : start + step] = np.minimum(least[start : start + step], similarity)
    return least


def _distinct(rows: Ragged) -> Array:
    """Each row's set of hashes, with the row's number in the high bits."""
    keys = np.sort(rows.owners().astype(np.uint64) << np.uint64(40) | rows.values >> np.uint64(24))
    return keys[np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)]]  # type: ignore[no-any-return]


def _per_row(keys: Array, rows: int) -> Array:
    return np.bincount((keys >> np.uint64(40)).astype(np.int64), minlength=rows)


def _numbers(texts: pa.Table) -> Array:
    """A hash of the digits in each row's short texts; 0 if there are none."""
    short = [pc.if_else(pc.less(pc.utf8_length(column), SHORT_TEXT), column, "") for column in texts.columns]
    digits = pc.replace_substring_regex(pc.binary_join_element_wise(*short, ""), r"\D+", "").cast(pa.binary())
    return np.array([xxh3_64_intdigest(found) if found else 0 for found in digits.to_pylist()], np.uint64)


def _piece_rows(texts: pa.Table) -> int:
    return int(np.clip(PIECE_BYTES * len(texts) // max(texts.nbytes, 1), 1, shard_rows(texts)))


@dataclass(frozen=True)
class Index:
    texts: pa.Table
    """Columns of text. Rows match only if every column does: two questions on one passage are not alike."""
    bands: Array
    sketches: Array
    """A byte of each MinHash value, which is enough to estimate similarity."""
    filled: Array
    numbers: Array
    """Short texts with different numbers are different examples, however alike their wording."""

    @staticmethod
    def of(texts: pa.Table, progress: Callable[[float], None]) -> "Index":
        from rensa import RMinHash

        size = BANDS * BAND_SIZE
        bands, sketches = np.zeros((BANDS, len(texts)), np.uint32), np.zeros((len(texts), size), np.uint8)
        filled, numbers, start = np.zeros(len(texts), bool), np.zeros(len(texts), np.uint64), 0
        for shard in shards(texts, _piece_rows(texts)) if len(texts) else ():
            progress(start / len(texts))
            here, signatures = slice(start, start + len(shard)), np.zeros((len(shard), size), np.uint64)
            for rows in map(shingles, shard.columns):
                matrix = RMinHash.digest_matrix_from_flat_token_hashes(
                    rows.values, rows.offsets.astype(np.uint64), size, 0
                )
                signatures = (signatures + np.array(matrix.to_rows(), np.uint64)) * MIX
                filled[here] |= rows.lengths > 0
            keys = np.zeros((len(shard), BANDS), np.uint64)
            # Half of the bands go by the numbers too, so that rows from one template do not crowd out a real copy.
            numbers[here] = _numbers(shard)
            keys[:, : BANDS // 2] = numbers[here, None]
            for offset in range(BAND_SIZE):
                keys = (keys + signatures[:, offset::BAND_SIZE]) * MIX
            bands[:, here], sketches[here] = (keys >> np.uint64(32)).T, signatures >> np.uint64(56)
            start += len(shard)
        return Index(texts, bands, sketches, filled, numbers)

    def match(
        self, queries: Array, anchors: Array, progress: Callable[[float], None], *, earlier: bool = False
    ) -> Array:
        """For each position, a near copy among the `anchors`, or -1. Both arguments are masks.

        In each band a row is compared with one other row of its bucket, so crowded buckets cost no more than others.
        """
        partner, tried = np.full(len(queries), -1), np.full(len(queries), -1)
        targets = np.flatnonzero(anchors & self.filled).astype(np.uint64)
        for number, band in enumerate(self.bands if len(targets) else ()):
            progress(number / BANDS)
            keys = band.astype(np.uint64) << np.uint64(32)
            known = np.sort(keys[targets] | targets)
            asked = np.flatnonzero(queries & self.filled & (partner < 0)).astype(np.uint64)
            asked = np.sort(keys[asked] | asked)
            # Alternate between the bucket's first row and the query's neighbour in it.
            places = np.searchsorted(known, asked if number % 2 else asked >> np.uint64(32) << np.uint64(32))
            found = known[np.clip(places - number % 2, 0, len(known) - 1)]
            at, other = (keys.astype(np.uint32).astype(np.int64) for keys in (asked, found))
            worth = (band[at] == band[other]) & (other != tried[at]) & (other < at if earlier else other != at)
            ours, theirs = self.numbers[at], self.numbers[other]
            worth &= (ours == theirs) | (ours == 0) | (theirs == 0)
            at, other = at[worth], other[worth]
            tried[at] = other
            likely = (self.sketches[at] == self.sketches[other]).mean(axis=1) >= LIKELY**self.texts.num_columns
            at, other = at[likely], other[likely]
            close = overlap(self.texts, at, other) >= THRESHOLD
            partner[at[close]] = other[close]
        return partner
