"""Finding bytes in a block, several times faster than the methods of `bytes` do."""

from collections.abc import Iterator

import numpy as np

from wall_e_core.storage.tables import Array

# Small enough for the comparison's result to stay in the processor's cache.
WINDOW = 96 << 10


def _windows(block: bytes, overlap: int = 0) -> Iterator[tuple[int, Array]]:
    data = np.frombuffer(block, np.uint8)
    return ((start, data[start : start + WINDOW + overlap]) for start in range(0, max(len(data), 1), WINDOW))


def count_lines(block: bytes) -> int:
    return sum(int(np.count_nonzero(window == ord("\n"))) for _, window in _windows(block))


def positions(block: bytes, char: str) -> Array:
    if char.encode() not in block:
        return np.empty(0, np.intp)
    return np.concatenate([(window == ord(char)).nonzero()[0] + start for start, window in _windows(block)])


def lone_returns(block: bytes) -> Array:
    """Where a carriage return is not part of a line ending."""
    if b"\r" not in block:
        return np.empty(0, np.intp)
    unfollowed = [((w[:-1] == ord("\r")) & (w[1:] != ord("\n"))).nonzero()[0] + at for at, w in _windows(block, 1)]
    found: Array = np.concatenate(unfollowed)
    doubled: Array = np.frombuffer(block, np.uint8)[found + 1] == ord("\r")
    return found[~doubled]
