"""Which tokens lie in spans of a text's characters."""

from itertools import chain

import numpy as np

from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines.long_texts import Stretch

# A text's characters from one position up to, but not including, another.
Span = tuple[int, int]
# Characters or tokens. Working on this many at a time spares a copy of a huge text's.
STEP = 1 << 20


def overlapping(tokens: Stretch, spans: list[Span]) -> Array:
    """For each token, whether it overlaps a span.

    >>> tokens = Stretch(ids=np.zeros(4), starts=np.array([0, 3, 7, 7]), ends=np.array([3, 6, 7, 9]))
    >>> overlapping(tokens, [(4, 7)]).tolist()
    [False, True, True, False]
    """
    span_starts, span_ends = np.sort(np.array(spans, np.int32).reshape(-1, 2), axis=0).T
    inside = np.zeros(len(tokens.ids), bool)
    for first in range(0, len(inside), STEP):
        part = slice(first, first + STEP)
        starts, ends = tokens.starts[part], tokens.ends[part]
        begun = np.searchsorted(span_starts, np.maximum(ends, starts), side="left")
        # A whitespace token's offsets may be trimmed to nothing, at its end. It then stands for the character before.
        ended = np.searchsorted(span_ends, starts - (ends <= starts), side="right")
        inside[part] = begun > ended
    return inside


def in_bytes(text: str, spans: list[Span]) -> list[int]:
    """The start and end of each span, in bytes of UTF-8.

    >>> in_bytes("猫 cat", [(0, 1), (2, 5)])
    [0, 3, 4, 7]
    """
    positions = list(chain.from_iterable(spans))
    if text.isascii():
        return positions
    sizes, before = {0: 0}, 0
    for position in sorted([*positions, *range(STEP, len(text), STEP)]):
        sizes[position] = sizes[before] + len(text[before:position].encode())
        before = position
    return [sizes[position] for position in positions]


def bounds_of(ids: Array, sizes_by_id: Array) -> Array:
    """Each token's start, then the last one's end.

    >>> bounds_of(np.array([1, 0, 1]), sizes_by_id=np.array([2, 5])).tolist()
    [0, 5, 7, 12]
    """
    bounds = np.zeros(len(ids) + 1, np.int32)
    for start in range(0, len(ids), STEP):
        bounds[1:][start : start + STEP] = sizes_by_id[ids[start : start + STEP]]
    return np.cumsum(bounds, dtype=np.int32, out=bounds)


def tokens_within(token_bounds: Array, *, starts: list[int], ends: list[int]) -> Array:
    """For each token, whether it overlaps a span. `token_bounds` is as from `bounds_of`.

    >>> tokens_within(np.array([0, 3, 6, 9, 12]), starts=[4], ends=[9]).tolist()
    [False, True, True, False]
    """
    firsts = np.searchsorted(token_bounds, np.array(starts, np.int32), side="right") - 1
    afters = np.searchsorted(token_bounds, np.array(ends, np.int32), side="left")
    inside = np.zeros(len(token_bounds) - 1, bool)
    for first, after in zip(firsts.tolist(), afters.tolist(), strict=True):
        inside[first:after] = True
    return inside
