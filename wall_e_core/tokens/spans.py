"""Which tokens lie in spans of a text's characters."""

from itertools import chain

import numpy as np

from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines.long_texts import Stretch

# A text's characters from one position up to, but not including, another.
Span = tuple[int, int]


def overlapping(tokens: Stretch, spans: list[Span]) -> Array:
    """For each token, whether it overlaps a span.

    >>> tokens = Stretch(ids=np.zeros(4), starts=np.array([0, 3, 7, 7]), ends=np.array([3, 6, 7, 9]))
    >>> overlapping(tokens, [(4, 7)]).tolist()
    [False, True, True, False]
    """
    span_starts, span_ends = np.sort(np.array(spans, np.int32).reshape(-1, 2), axis=0).T
    # A whitespace token's offsets may be trimmed to nothing, at its end. It then stands for the character before.
    starts = tokens.starts - (tokens.ends <= tokens.starts)
    begun = np.searchsorted(span_starts, np.maximum(tokens.ends, tokens.starts), side="left")
    return begun > np.searchsorted(span_ends, starts, side="right")


def in_bytes(text: str, spans: list[Span]) -> list[int]:
    """The start and end of each span, in bytes of UTF-8.

    >>> in_bytes("猫 cat", [(0, 1), (2, 5)])
    [0, 3, 4, 7]
    """
    positions = list(chain.from_iterable(spans))
    if text.isascii():
        return positions
    sizes, before = {0: 0}, 0
    for position in sorted(positions):
        sizes[position] = sizes[before] + len(text[before:position].encode())
        before = position
    return [sizes[position] for position in positions]


def tokens_within(token_bounds: Array, *, starts: list[int], ends: list[int]) -> Array:
    """For each token, whether it overlaps a span. `token_bounds` has each token's start, then the last one's end.

    >>> tokens_within(np.array([0, 3, 6, 9, 12]), starts=[4], ends=[9]).tolist()
    [False, True, True, False]
    """
    # A running sum counts the open spans: one more at a span's first token, one fewer after its last.
    changes = np.zeros(len(token_bounds), np.int32)
    np.add.at(changes, np.searchsorted(token_bounds, np.array(starts, np.int32), side="right") - 1, 1)
    np.add.at(changes, np.searchsorted(token_bounds, np.array(ends, np.int32), side="left"), -1)
    return np.cumsum(changes, dtype=np.int32, out=changes)[:-1] > 0
