"""Encoding a huge text in overlapping windows. At one go, `tokenizers` takes over 100 bytes for each of its bytes."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Encoding, Tokenizer
from tokenizers.models import Unigram

from wall_e_core.errors import WallEError
from wall_e_core.storage.tables import Array

# A shorter text is encoded at one go.
LONG_BYTES = 1 << 20
# In characters. Of what two windows share, a margin at each end is not trusted, and the rest must agree.
WINDOW, MARGIN = 100_000, 1000
# More characters than a Unigram model's longest token has.
LONGEST_TOKEN = 32
# Encoding this much at one go takes about a gigabyte.
MAX_WINDOW_BYTES = 8 << 20
# Of one text whose offsets are kept. With the work on them, each takes about 30 bytes.
MAX_LOCATED_TOKENS = 20_000_000


class HugeText(WallEError):
    """It would take too much memory. A caller that has the table can name the row."""


class UnbrokenText(HugeText):
    """No window that fits in memory ends where the text can be divided."""


@dataclass(frozen=True)
class Stretch:
    """Consecutive tokens, and the characters of the whole text that each covers."""

    ids: Array
    starts: Array
    ends: Array

    @staticmethod
    def of(encoding: Encoding, start: int = 0) -> "Stretch":
        offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int32) + start
        return Stretch(np.array(encoding.ids, np.int32), offsets[0::2], offsets[1::2])

    @staticmethod
    def joined(parts: Iterable["Stretch"]) -> "Stretch":
        # These grow in place, where concatenating would hold everything twice.
        ids, starts, ends = array("i"), array("i"), array("i")
        for part in parts:
            ids.frombytes(part.ids.tobytes())
            starts.frombytes(part.starts.tobytes())
            ends.frombytes(part.ends.tobytes())
            if len(ids) > MAX_LOCATED_TOKENS:
                raise HugeText(
                    f"A text has over {MAX_LOCATED_TOKENS:,} tokens, the limit for finding an answer or a span in it.",
                    "Split the text into several rows.",
                )
        return Stretch(np.asarray(ids), np.asarray(starts), np.asarray(ends))

    def starting_in(self, first: int, stop: int) -> "Stretch":
        inside = (self.starts >= first) & (self.starts < stop)
        return Stretch(self.ids[inside], self.starts[inside], self.ends[inside])

    def agrees_with(self, other: "Stretch") -> bool:
        same = np.array_equal([self.ids, self.starts, self.ends], [other.ids, other.starts, other.ends])
        return bool(same and len(self.ids))


@dataclass(frozen=True)
class Window:
    start: int
    end: int
    tokens: Stretch
    seam: int
    """Where the next window is to take over: at the start of a word, if one is near enough."""
    splits_word: bool
    is_placed: bool = True
    """False if the offsets at the seam are wrong, as they are after a character that BPE has no token for."""


def is_long(text: str) -> bool:
    # A character takes up to four bytes, so most texts need not be encoded to tell.
    return len(text) > LONG_BYTES or (4 * len(text) > LONG_BYTES and len(text.encode()) > LONG_BYTES)


def needs_whole_words(tokenizer: Tokenizer) -> bool:
    """A Unigram model's choice between spellings of equal score depends on the whole word."""
    return isinstance(tokenizer.model, Unigram)


def ids_of(tokenizer: Tokenizer, text: str, used: int | None = None) -> Array:
    return np.concatenate([stretch.ids for stretch in stretches(tokenizer, text, used)])


def stretches(tokenizer: Tokenizer, text: str, used: int | None = None) -> Iterator[Stretch]:
    """All the text's tokens, in order. A window grows until it ends where the next one gives the same tokens.

    Under a model that needs whole words, one is split only after the first `used` tokens, for a caller that merely
    counts the rest.
    """
    may_split_words = not needs_whole_words(tokenizer)
    window = _window(tokenizer, text, 0, WINDOW)
    given = count = 0
    # After a seam within a word, the tokens that both windows gave.
    promised: Stretch | None = None
    while window.end < len(text):
        own = window.tokens.starting_in(given, window.seam)
        if window.splits_word and not may_split_words and used is not None:
            may_split_words = _are_settled(tokenizer, text, window, given, used - count)
        if window.is_placed and (may_split_words or not window.splits_word):
            start = window.seam - MARGIN
            following = _window(tokenizer, text, start, start + WINDOW)
            shared = window.tokens.starting_in(window.seam, window.end - MARGIN)
            if shared.agrees_with(following.tokens.starting_in(window.seam, window.end - MARGIN)):
                yield own
                promised = shared if window.splits_word else None
                window, given, count = following, window.seam, count + len(own.ids)
                continue
        window = _grown(tokenizer, text, window, promised)
    yield window.tokens.starting_in(given, len(text) + 1)


def _are_settled(tokenizer: Tokenizer, text: str, window: Window, given: int, count: int) -> bool:
    """Whether a Unigram model gives the window's first `count` tokens from `given`, however the text goes on.

    The best spelling of the whole has a token that ends in any stretch as long as the longest token, and up to there it
    is the best spelling of that much. So it is enough to try each end in one such stretch.
    """
    if count <= 0:
        return True
    own = window.tokens.starting_in(given, window.seam)
    if len(own.ids) < count:
        return False
    first_end = int(own.ends[count - 1]) + MARGIN
    for end in range(first_end, first_end + LONGEST_TOKEN):
        tokens = _window(tokenizer, text, window.start, end).tokens.starting_in(given, end)
        if not np.array_equal(tokens.ids[:count], own.ids[:count]):
            return False
    return True


def _grown(tokenizer: Tokenizer, text: str, window: Window, promised: Stretch | None) -> Window:
    size = window.end - window.start
    if len(text[window.start : window.end + size].encode()) <= MAX_WINDOW_BYTES:
        grown = _window(tokenizer, text, window.start, window.end + size)
        if not promised or promised.agrees_with(grown.tokens.starting_in(promised.starts[0], promised.starts[-1] + 1)):
            return grown
    raise UnbrokenText(
        f"The tokenizer finds no break in {size:,} characters of a text, "
        f"and the limit for an unbroken stretch is {MAX_WINDOW_BYTES >> 20} MB.",
        "Split the text into several rows, or choose another tokenizer.",
    )


def _window(tokenizer: Tokenizer, text: str, start: int, end: int) -> Window:
    encoding = tokenizer.encode(text[start:end], add_special_tokens=False)
    tokens = Stretch.of(encoding, start)
    seam = end - 2 * MARGIN
    begun = int(np.searchsorted(tokens.starts, seam, side="right"))
    if not begun:
        return Window(start, end, tokens, seam=seam, splits_word=True)
    word = encoding.token_to_word(begun - 1)
    first, after = encoding.word_to_tokens(word)
    if tokens.starts[first] >= end - WINDOW // 2:
        return Window(start, end, tokens, seam=int(tokens.starts[first]), splits_word=False)
    # A skipped character moves the word's later tokens forward, which leaves its last characters uncovered.
    next_start = tokens.starts[after] if after < len(tokens.ids) else end
    uncovered = text[tokens.ends[after - 1] : next_start]
    return Window(start, end, tokens, seam=seam, splits_word=True, is_placed=not uncovered.strip())
