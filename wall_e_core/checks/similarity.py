"""Finding nearly equal rows in about linear time: MinHash proposes pairs, and their exact overlap decides."""

import functools
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from wall_e_core.storage.tables import Array, gather, shard_rows
from wall_e_core.tokens.engines.arrays import utf8
from wall_e_core.tokens.ragged import Ragged

THRESHOLD = 0.75
# A pair at the threshold shares one of the bands 998 times in 1,000.
BANDS, BAND_SIZE = 16, 4
# Pairs whose signatures agree less than this are not worth an exact comparison.
LIKELY = 0.5
LETTERS, IDEOGRAPHS = 5, 2
FIRST_IDEOGRAPH = 0x2E80
SPACES = "\t\n\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
PUNCTUATION = ".,!?;:'\"‘’“”，。！？；：、"
MIX = np.uint64(0x9E3779B97F4A7C15)
# Multiplying by an odd number permutes the hashes.
PERMUTATIONS = np.random.default_rng(0).integers(0, 1 << 32, BANDS * BAND_SIZE, np.uint32) | 1
SHORT_TEXT = 200
LONG_BYTES = 4 << 20
# The arrays made from this much text fit in the processor's cache.
PIECE_BYTES = 192 << 10
# Two numbers are sorted as one key: a row above a hash of 40 bits, or a bucket above a row of 32.
HASH_BITS, ROW_BITS = np.uint64(40), np.uint64(32)


def shingles(texts: pa.ChunkedArray) -> Ragged:
    """Hashes of each text's runs of characters, so that no script needs spaces. Case and punctuation are ignored."""
    lower = pc.utf8_lower(_without_huge(texts.fill_null("")))
    every = Ragged(
        np.frombuffer("".join(lower.to_pylist()).encode("utf-32-le"), np.uint32),
        np.asarray(pc.utf8_length(lower), np.int64),
    )
    is_skipped = _skipped_characters()[every.values]
    lengths = every.lengths - every.count(is_skipped)
    # A gap after each text keeps a run from reaching into the next.
    places = np.arange(lengths.sum()) + np.repeat(np.arange(len(lengths)) * LETTERS, lengths)
    points = np.zeros(len(places) + (len(lengths) + 1) * LETTERS, np.uint64)
    points[places] = every.values[~is_skipped]
    hashes = short = points[: 1 - LETTERS] * MIX
    for offset in range(1, LETTERS):
        hashes = (hashes + points[offset : len(points) - LETTERS + 1 + offset]) * MIX
        if offset == IDEOGRAPHS - 1:
            short = hashes
    # One ideograph or syllable says as much as several letters.
    hashes = np.where(points[: 1 - LETTERS] >= FIRST_IDEOGRAPH, short, hashes)
    return Ragged(hashes[places], lengths)


def _without_huge(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A huge text's runs would fill the memory. Its hash stands in, and is like that of an exact copy alone."""
    is_huge = pc.greater(pc.binary_length(texts), LONG_BYTES).combine_chunks()
    if not is_huge.true_count:
        return texts
    hashes = [xxh3_128_hexdigest(text.as_buffer()) for text in texts.filter(is_huge)]
    return pc.replace_with_mask(texts, is_huge, pa.array(hashes, texts.type))


@functools.cache
def _skipped_characters() -> Array:
    """By code point."""
    skipped = np.zeros(sys.maxunicode + 1, bool)
    skipped[[ord(character) for character in SPACES + PUNCTUATION]] = True
    return skipped


def _minhash(rows: Ragged) -> Array:
    """For each permutation and row, the least hash; 0 for an empty row.

    rensa finds them sooner, but hands them over as Python numbers, which takes four times as long as all of this.
    """
    hashes = (rows.values >> np.uint64(32)).astype(np.uint32)
    filled = np.flatnonzero(rows.lengths)
    least = np.zeros((len(PERMUTATIONS), len(rows)), np.uint32)
    if len(filled):
        starts = rows.offsets[filled]
        least[:, filled] = [np.minimum.reduceat(hashes * factor, starts) for factor in PERMUTATIONS]
    return least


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
    data, bounds = utf8(pc.binary_join_element_wise(*short, "").fill_null("").combine_chunks().cast(pa.string()))
    places = np.flatnonzero((data >= ord("0")) & (data <= ord("9")))
    digits, edges = data[places].tobytes(), np.searchsorted(places, bounds)
    numbered = np.flatnonzero(np.diff(edges))
    spans = zip(edges[numbered].tolist(), edges[numbered + 1].tolist(), strict=True)
    hashes = np.zeros(len(texts), np.uint64)
    hashes[numbered] = np.array([xxh3_64_intdigest(digits[start:end]) for start, end in spans], np.uint64)
    return hashes


def _piece_rows(texts: pa.Table) -> int:
    return int(np.clip(PIECE_BYTES * len(texts) // max(texts.nbytes, 1), 1, shard_rows(texts)))


@dataclass(frozen=True)
class MinHashIndex:
    texts: pa.Table
    """Columns of text. Rows match only if every column does: two questions on one passage are not alike."""
    bands: Array
    sketches: Array
    """A byte of each MinHash value, which is enough to estimate similarity."""
    filled: Array
    numbers: Array
    """Short texts with different numbers are different examples, however alike their wording."""

    @staticmethod
    def of(texts: pa.Table, progress: Callable[[float], None]) -> "MinHashIndex":
        size, step = len(texts), _piece_rows(texts)
        index = MinHashIndex(
            texts,
            bands=np.zeros((BANDS, size), np.uint32),
            sketches=np.zeros((size, len(PERMUTATIONS)), np.uint8),
            filled=np.zeros(size, bool),
            numbers=np.zeros(size, np.uint64),
        )
        pieces = [slice(start, start + step) for start in range(0, size, step)]
        pool = ThreadPoolExecutor(pa.cpu_count())
        try:
            for done, _ in enumerate(pool.map(index._fill, pieces)):
                progress(done / len(pieces))
        finally:
            pool.shutdown(cancel_futures=True)
        return index

    def _fill(self, here: slice) -> None:
        shard = self.texts[here]
        signatures = np.zeros((len(PERMUTATIONS), len(shard)), np.uint64)
        for rows in map(shingles, shard.columns):
            signatures = (signatures + _minhash(rows)) * MIX
            self.filled[here] |= rows.lengths > 0
        self.numbers[here] = _numbers(shard)
        keys = np.zeros((BANDS, len(shard)), np.uint64)
        # Half of the bands go by the numbers too, so that rows from one template do not crowd out a real copy.
        keys[: BANDS // 2] = self.numbers[here]
        for offset in range(BAND_SIZE):
            keys = (keys + signatures[offset::BAND_SIZE]) * MIX
        # The high bits of a product are the well-mixed ones.
        self.bands[:, here] = keys >> np.uint64(32)
        self.sketches[here] = (signatures >> np.uint64(56)).astype(np.uint8).T

    def match(
        self, queries: Array, anchors: Array, progress: Callable[[float], None], *, earlier: bool = False
    ) -> Array:
        """For each position, a near copy among the `anchors`, or -1. Both arguments are masks.

        In each band a row is compared with one other row of its bucket, so crowded buckets cost no more than others.
        """
        partner, tried = np.full(len(queries), -1), np.full(len(queries), -1)
        anchors, queries = anchors & self.filled, queries & self.filled
        if not anchors.any():
            return partner
        for number, band in enumerate(self.bands):
            progress(number / BANDS)
            at, other = _proposed(band, queries & (partner < 0), anchors, neighbour=number % 2 == 1)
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
    involved = np.flatnonzero(queries | targets).astype(np.uint64)
    keys = np.sort(band[involved].astype(np.uint64) << ROW_BITS | involved)
    # Most rows are alone in their bucket, and need no more thought.
    has_company = np.diff(keys >> ROW_BITS) == 0
    keys = keys[np.append(has_company, False) | np.append(False, has_company)]
    rows = keys.astype(np.uint32)
    known, asked = keys[targets[rows]], keys[queries[rows]]
    if not len(known):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    bucket_starts = asked >> ROW_BITS << ROW_BITS
    places = np.searchsorted(known, asked) - 1 if neighbour else np.searchsorted(known, bucket_starts)
    nearest = known[np.clip(places, 0, len(known) - 1)]
    at, other = (keys.astype(np.uint32).astype(np.int64) for keys in (asked, nearest))
    same_bucket = band[at] == band[other]
    return at[same_bucket], other[same_bucket]
