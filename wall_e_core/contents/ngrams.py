"""Texts as TF-IDF vectors of character n-grams, which need no model and no spaces between words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.preprocessing import normalize

from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import strings_in

# Letters are taken two to five at a time, within a word. Ideographs and syllables are taken alone and in pairs.
LONGEST, LONGEST_IDEOGRAPHS = 5, 2
FIRST_IDEOGRAPH = 0x2E80
BUCKET_BITS = 20
MIX = np.uint32(0x9E3779B1)
# The start of a text says what it is about, and the rest would take most of the time.
READ_CHARACTERS = 1000
LONGEST_SECRET = 4000
BLOCK_TEXTS = 1000
# The keys of a turn that name its speaker, and the speaker whose words are the same in every row.
SPEAKER_KEYS, SYSTEM = ("role", "from"), "system"


def texts_of(table: pa.Table, columns: Sequence[str], *, for_show: bool = False) -> list[str]:
    """The start of what each row says in these columns. `for_show` hides the secrets.

    >>> turns = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    >>> texts_of(pa.table({"chat": [turns], "note": ["late"]}), ["chat", "note"])
    ['Hi late']
    """
    room = max(READ_CHARACTERS // len(columns), 1)

    def start(value: object) -> str:
        text = _words(value)
        if for_show:
            # Before the cut, as a part of a key is no longer known for one.
            text = hide_secrets(text[: room + LONGEST_SECRET])
        return text[:room]

    cells = [list(map(start, values.to_values(values.column(table, name)))) for name in columns]
    # Half of a surrogate pair can't be stored or sent.
    return [" ".join(filter(None, row)).encode(errors="replace").decode() for row in zip(*cells, strict=True)]


def _words(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(filter(None, map(_words, value)))
    if isinstance(value, dict):
        if SYSTEM in map(value.get, SPEAKER_KEYS):
            return ""
        value = {key: item for key, item in value.items() if key not in SPEAKER_KEYS}
    return " ".join(strings_in(value))


def _counts(texts: Sequence[str]) -> sparse.csr_matrix:
    """Texts by hashed n-grams. scikit-learn's analyzer gives much the same, in several times the time."""
    padded = [f" {' '.join(text.lower().split())} " for text in texts]
    points = np.frombuffer(("".join(padded) + " " * LONGEST).encode("utf-32-le"), np.uint32)
    size = len(points) - LONGEST
    is_space, is_ideograph = points == ord(" "), points >= FIRST_IDEOGRAPH
    buckets, is_wanted = np.empty((size, LONGEST), np.int32), np.empty((size, LONGEST), bool)
    hashes = np.zeros(size, np.uint32)
    is_open = ~(is_space[:size] & is_space[1 : size + 1])
    for length in range(1, LONGEST + 1):
        last = slice(length - 1, size + length - 1)
        hashes = ((hashes ^ hashes >> 15) + points[last]) * MIX
        buckets[:, length - 1] = hashes >> (32 - BUCKET_BITS)
        if length > LONGEST_IDEOGRAPHS:
            is_open &= ~(is_ideograph[:size] | is_ideograph[last])
        is_wanted[:, length - 1] = is_open if length > 1 else is_ideograph[:size]
        if length > 1:
            is_open &= ~is_space[last]
    starts = np.cumsum([0, *map(len, padded)])
    offsets = np.concatenate([[0], np.cumsum(is_wanted.sum(axis=1))])[starts]
    ones = np.ones(offsets[-1], np.float32)
    counts = sparse.csr_matrix((ones, buckets[is_wanted], offsets), shape=(len(texts), 1 << BUCKET_BITS))
    counts.sum_duplicates()
    return counts


def _blocks(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + BLOCK_TEXTS] for start in range(0, len(texts), BLOCK_TEXTS)]


@dataclass(frozen=True)
class Ngrams:
    """The n-grams that count, and their weights.

    >>> texts = ["a lost card", "my card is lost", "汇率是多少", "今天的汇率"]
    >>> vectors = Ngrams.fit(texts, most=100).vectors(texts)
    >>> (vectors @ vectors.T).toarray().round().tolist()[1:3]
    [[1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]]
    """

    buckets: Array
    weights: Array

    @staticmethod
    def fit(texts: Sequence[str], *, most: int) -> "Ngrams":
        """The commonest n-grams, of those that are in at least two texts."""
        frequency = np.zeros(1 << BUCKET_BITS, np.int64)
        for block in _blocks(texts):
            frequency += np.bincount(_counts(block).indices, minlength=len(frequency))
        shared = np.flatnonzero(frequency > 1)
        buckets = np.sort(shared[np.argsort(-frequency[shared], kind="stable")[:most]])
        weights = np.log((1 + len(texts)) / (1 + frequency[buckets])) + 1
        return Ngrams(buckets, weights.astype(np.float32))

    def vectors(self, texts: Sequence[str]) -> sparse.csr_matrix:
        """Of length 1, or 0 for a text with no known n-gram."""
        blocks = []
        for block in _blocks(texts):
            counts = _counts(block)[:, self.buckets]
            counts.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
            blocks.append(normalize(counts, copy=False))
        return sparse.vstack(blocks, format="csr")
