"""Encoding a huge text in overlapping windows. At one go, `tokenizers` takes over 100 bytes for each of its bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Tokenizer

from wall_e_core.storage.tables import Array

# A shorter text is encoded at one go.
LONG_BYTES = 4 << 20
# In characters. Of what two windows share, a margin at each end is not trusted, and the rest must agree.
WINDOW, MARGIN = 400_000, 2000
SHARED_MARGINS = 3


@dataclass(frozen=True)
class Stretch:
    """Consecutive tokens, and the characters of the whole text that each covers."""

    ids: Array
    starts: Array
    ends: Array

    def starting_in(self, first: int, stop: int) -> "Stretch":
        inside = (self.starts >= first) & (self.starts < stop)
        return Stretch(self.ids[inside], self.starts[inside], self.ends[inside])

    def agrees_with(self, other: "Stretch") -> bool:
        same = np.array_equal([self.ids, self.starts, self.ends], [other.ids, other.starts, other.ends])
        return bool(same and len(self.ids))


def stretches(tokenizer: Tokenizer, text: str) -> Iterator[Stretch]:
    """All the text's tokens, in order. A window grows until it ends where the next one gives the same tokens."""
    start, end, given = 0, WINDOW, 0
    window = _encoded(tokenizer, text, start, end)
    while end < len(text):
        next_start = end - SHARED_MARGINS * MARGIN
        following = _encoded(tokenizer, text, next_start, next_start + WINDOW)
        seam = next_start + MARGIN
        if window.starting_in(seam, end - MARGIN).agrees_with(following.starting_in(seam, end - MARGIN)):
            yield window.starting_in(given, seam)
            window, start, end, given = following, next_start, next_start + WINDOW, seam
        else:
            end += end - start
            window = _encoded(tokenizer, text, start, end)
    yield window.starting_in(given, len(text) + 1)


def _encoded(tokenizer: Tokenizer, text: str, start: int, end: int) -> Stretch:
    encoding = tokenizer.encode(text[start:end], add_special_tokens=False)
    offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int64) + start
    return Stretch(np.array(encoding.ids, np.int32), offsets[0::2], offsets[1::2])
