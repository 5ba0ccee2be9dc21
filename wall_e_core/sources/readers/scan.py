"""Finding a byte in a block, about three times as fast as the methods of `bytes` do."""

import numpy as np

from wall_e_core.storage.tables import Array


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def positions(block: bytes, byte: bytes) -> Array:
    """Where `byte` is.

    >>> positions(b"a,b,c", b",").tolist()
    [1, 3]
    """
    if byte not in block:
        return np.empty(0, np.intp)
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord(byte))
