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
# Two numbers are sorted as one key: a row above a hash of 40 bits, or a bucket above a row of 32.
HASH_BITS, ROW_BITS = np.uint64(40), np.uint64(32)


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
        if offset == IDEOGRAPHS - 1:
            short = hashes
    # One ideograph or syllable says as much as several letters.
    hashes = np.where(points[: 1 - LETTERS] >= FIRST_IDEOGRAPH, short, hashes)
    starts = np.arange(len(plain)) * LETTERS
    return Ragged(hashes[np.arange(lengths.sum()) + np.repeat(starts, lengths)], lengths)


def overlap(texts: pa.Table, first: Array, second: Array) -> Array:
    """For each pair of positions, the least Jaccard similarity of any column.

    >>> texts = pa.table({"0": ["Hello, world", "hello world!", "Something else"]})
    >>> overlap(texts, np.array([0, 0]), np.array([1, 2])).tolist()
    [1.0, 0.0]
    """
    least, step = np.ones(len(first)), _piece_rows(texts)
    for start in range(0, len(first), step):
        pair = [gather(texts, at[start : start + step]) for at in (first, second)]
        for name in texts.column_names:
            a, b = (_distinct(shingles(table[name])) for table in pair)
            both = np.sort(np.concatenate([a, b]))
            shared = _per_row(both[1:][both[1:] == both[:-1]], len(pair[0]))
            total = _per_row(both, len(pair[0]))
            similarity = np.where(total > 0, shared / np.maximum(total - shared, 1), 1)
            least[start : start + step] = np.minimum(least[start : start + step], similarity)
    return least


def _distinct(rows: Ragged) -> Array:
    """Each row's set of hashes, with the row's number in the high bits."""
    keys = np.sort(rows.owners().astype(np.uint64) << HASH_BITS | rows.values >> (64 - HASH_BITS))
    return keys[np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)]]  # type: ignore[no-any-return]


def _per_row(keys: Array, rows: int) -> Array:
    return np.bincount((keys >> HASH_BITS).astype(np.int64), minlength=rows)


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
        for shard in shards(texts, _piece_rows(texts)):
            if not len(shard):
                continue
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
            # The high bits of a product are the well-mixed ones.
            bands[:, here] = (keys >> np.uint64(32)).T
            sketches[here] = signatures >> np.uint64(56)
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
        if not len(targets):
            return partner
        for number, band in enumerate(self.bands):
            progress(number / BANDS)
            unmatched = np.flatnonzero(queries & self.filled & (partner < 0)).astype(np.uint64)
            at, other = _proposed(band, unmatched, targets, neighbour=number % 2 == 1)
            worth = other < at if earlier else other != at
            worth &= other != tried[at]
            ours, theirs = self.numbers[at], self.numbers[other]
            worth &= (ours == theirs) | (ours == 0) | (theirs == 0)
            at, other = at[worth], other[worth]
            tried[at] = other
            likely = (self.sketches[at] == self.sketches[other]).mean(axis=1) >= LIKELY**self.texts.num_columns
            at, other = at[likely], other[likely]
            close = overlap(self.texts, at, other) >= THRESHOLD
            partner[at[close]] = other[close]
        return partner


def _proposed(band: Array, queries: Array, targets: Array, *, neighbour: bool) -> tuple[Array, Array]:
    """Queries, each with a target from its bucket: the one just before it if `neighbour`, else the bucket's first."""
    buckets = band.astype(np.uint64) << ROW_BITS
    known = np.sort(buckets[targets] | targets)
    asked = np.sort(buckets[queries] | queries)
    bucket_starts = asked >> ROW_BITS << ROW_BITS
    places = np.searchsorted(known, asked) - 1 if neighbour else np.searchsorted(known, bucket_starts)
    nearest = known[np.clip(places, 0, len(known) - 1)]
    at, other = (keys.astype(np.uint32).astype(np.int64) for keys in (asked, nearest))
    same_bucket = band[at] == band[other]
    return at[same_bucket], other[same_bucket]
