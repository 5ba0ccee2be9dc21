"""Finding a benchmark's items inside longer texts, by the n-grams that they share.

Texts are compared as UTF-8 without case, spacing or punctuation. An n-gram is 24 bytes: about five English words, or
eight Chinese characters. An item is known by every eighth of its n-grams; a text is searched at every byte.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.tables import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GRAM, STRIDE = 24, 8
# An item is contained if this share of its n-grams is, and at least this many. So a short one must be there whole.
LEAST_SHARE, LEAST_GRAMS = 0.5, 6
# An item with fewer n-grams of its own could be met anywhere.
DISTINCTIVE_GRAMS = 2
# An n-gram that is in more different texts of the benchmark is a part of its template.
STOCK_TEXTS = 3
# Searching takes some 30 times the memory of the text, so it goes piece by piece.
PIECE_BYTES = 1 << 18
SIEVE_BITS = 22
MIX = np.uint64(0x9E3779B97F4A7C15)
ASCII_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
OTHER_MARKS = r"[^\p{L}\p{N}\p{M}\x00-\x7f]+"

Span = tuple[int, int]


def folded(texts: pa.Array) -> list[bytes]:
    """Each text's letters and digits.

    >>> folded(pa.array(["Two  Ducks!", None, "Ａ，b"]))
    [b'twoducks', b'', b'ab']
    """
    texts = texts.cast(pa.string()).fill_null("")
    is_wide = pc.invert(pc.string_is_ascii(texts))
    wide = [unicodedata.normalize("NFKC", text).casefold() for text in texts.filter(is_wide).to_pylist()]
    plain = pc.replace_substring_regex(pa.array(wide, pa.string()), OTHER_MARKS, "")
    lower = pc.replace_with_mask(pc.ascii_lower(texts), is_wide, plain)
    return [text.translate(None, ASCII_MARKS) for text in lower.cast(pa.binary()).to_pylist()]


def _hashes(text: bytes) -> Array:
    """Of the n-gram that starts at each byte."""
    count = len(text) - GRAM + 1
    hashes = np.zeros(max(count, 0), np.uint64)
    for offset in range(0, GRAM if count > 0 else 0, 8):
        hashes += np.ndarray((count,), np.uint64, buffer=text, offset=offset, strides=(1,))
        hashes *= MIX
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _own_grams(text: bytes) -> Array:
    """Every eighth n-gram, and the last."""
    hashes = _hashes(text)
    return np.concatenate([hashes[:-1:STRIDE], hashes[-1:]])


class _Grams:
    """A set of n-grams to search for."""

    def __init__(self, hashes: Array) -> None:
        self.hashes = np.unique(hashes)
        # One look-up in this small table rules out nearly every place in a text.
        self._sieve = np.zeros(1 << SIEVE_BITS, bool)
        self._sieve[self._slots(self.hashes)] = True

    @staticmethod
    def _slots(hashes: Array) -> Array:
        return (hashes >> np.uint64(64 - SIEVE_BITS)).view(np.int64)

    def within(self, texts: Sequence[bytes]) -> "csr_array":
        """Texts by n-grams: 1 where the text holds the n-gram."""
        # No n-gram holds a space, so none is found across two texts.
        joined = b" ".join(texts)
        ends = np.cumsum([len(text) + 1 for text in texts])
        owners, grams = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start in range(0, len(joined), PIECE_BYTES):
            hashes = _hashes(joined[start : start + PIECE_BYTES + GRAM - 1])
            places = np.flatnonzero(self._sieve[self._slots(hashes)])
            nearest = np.searchsorted(self.hashes, hashes[places]).clip(max=len(self.hashes) - 1)
            is_hit = self.hashes[nearest] == hashes[places]
            owners.append(np.searchsorted(ends, start + places[is_hit], side="right"))
            grams.append(nearest[is_hit])
        return _ones(np.concatenate(owners), np.concatenate(grams), (len(texts), len(self.hashes)))


def _ones(rows: Array, columns: Array, shape: tuple[int, int]) -> "csr_array":
    from scipy.sparse import csr_array

    matrix = csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)
    matrix.data[:] = 1
    return matrix


@dataclass(frozen=True)
class Hit:
    text: int
    item: int
    share: float


class Index:
    """A benchmark's items. Each is one or more folded texts, which count together.

    >>> question = "How many eggs does Janet sell at the market each day?"
    >>> index = Index([tuple(folded(pa.array([question])))])
    >>> list(index.search(folded(pa.array(["Eggs are sold at the market.", f"Q: {question.upper()} A: 9"]))))
    [Hit(text=1, item=0, share=1.0)]
    """

    def __init__(self, items: Sequence[tuple[bytes, ...]]) -> None:
        self.items = items
        own = {part: _own_grams(part) for item in items for part in item}
        every = _Grams(np.concatenate([np.empty(0, np.uint64), *own.values()]))
        self._grams = _Grams(every.hashes[every.within(list(own)).sum(axis=0) <= STOCK_TEXTS])
        by_item = [np.concatenate([own[part] for part in item]) for item in items]
        hashes = np.concatenate([np.empty(0, np.uint64), *by_item])
        owners = np.repeat(np.arange(len(items)), [len(grams) for grams in by_item])
        is_kept = np.isin(hashes, self._grams.hashes)
        grams = np.searchsorted(self._grams.hashes, hashes[is_kept])
        self._in_items = _ones(grams, owners[is_kept], (len(self._grams.hashes), len(items)))
        self._sizes = self._in_items.sum(axis=0)

    @property
    def searchable(self) -> Array:
        """Which items have enough text of their own to be looked for."""
        return np.asarray(self._sizes >= DISTINCTIVE_GRAMS)

    def search(self, texts: Sequence[bytes]) -> Iterator[Hit]:
        """For each folded text that contains an item, the one of which it has the most."""
        shared = (self._grams.within(texts) @ self._in_items).tocoo()
        sizes = self._sizes[shared.col]
        needed = np.maximum(sizes * LEAST_SHARE, np.minimum(sizes, LEAST_GRAMS))
        enough = np.flatnonzero((shared.data >= needed) & self.searchable[shared.col])
        shares = shared.data / sizes
        last = -1
        for at in enough[np.lexsort((shared.col[enough], -shares[enough], shared.row[enough]))]:
            text, item = int(shared.row[at]), int(shared.col[at])
            # A part too short for an n-gram may be all that tells two questions apart.
            if text != last and all(part in texts[text] for part in self.items[item] if len(part) < GRAM):
                last = text
                yield Hit(text, item, float(shares[at]))


def shared_spans(text: str, other: str) -> list[Span]:
    """The stretches of `text` whose n-grams are in `other` too.

    >>> shared_spans("Q: how many eggs does Janet sell daily? A: 9", "How many eggs does Janet sell daily?")
    [(3, 38)]
    """
    pieces = [_folded_character(character) for character in text]
    owners = np.repeat(np.arange(len(text)), [len(piece) for piece in pieces])
    theirs = _hashes(b"".join(map(_folded_character, other)))
    starts = np.flatnonzero(np.isin(_hashes(b"".join(pieces)), theirs))
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > GRAM) + 1)
    spans: list[Span] = []
    for run in filter(len, runs):
        # Two runs may end and start within one character.
        start = max(int(owners[run[0]]), spans[-1][1] if spans else 0)
        spans.append((start, int(owners[run[-1] + GRAM - 1]) + 1))
    return spans


@cache
def _folded_character(character: str) -> bytes:
    plain = unicodedata.normalize("NFKC", character).casefold()
    return "".join(each for each in plain if unicodedata.category(each)[0] in "LNM").encode()
