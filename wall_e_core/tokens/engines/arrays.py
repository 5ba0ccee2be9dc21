"""Moving between Arrow's strings and lists and numpy's flat buffers."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import Array

IDS = pa.list_(pa.int32())


def utf8(texts: pa.Array) -> tuple[Array, Array]:
    """The bytes of `texts`, not copied, and where each text starts in them, followed by where the last ends.

    >>> data, bounds = utf8(pa.array(["oak", "", "é"]))
    >>> data.tobytes().decode(), bounds.tolist()
    ('oaké', [0, 3, 3, 5])
    """
    if not len(texts):
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, count=texts.offset + len(texts) + 1)[texts.offset :]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def id_lists(ids: Array | pa.Array, bounds: Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), pa.array(ids, pa.int32()))


def sliced(texts: pa.Array, size: int) -> list[pa.Array]:
    """Consecutive slices of about `size` bytes, and at least one.

    >>> [part.to_pylist() for part in sliced(pa.array(["oak", "ash", "elm"]), size=6)]
    [['oak', 'ash'], ['elm']]
    """
    _, bounds = utf8(texts)
    first_rows = np.searchsorted(bounds, np.arange(0, bounds[-1], size))
    edges = np.unique([0, *first_rows, len(texts)])
    return [texts[start:stop] for start, stop in pairwise(edges)] or [texts]


def routed(
    texts: pa.Array,
    unusual: Array,
    usual_way: Callable[[pa.Array], pa.ListArray],
    other_way: Callable[[pa.Array], pa.ListArray],
) -> pa.ListArray:
    """Encode the rows marked `unusual` one way and the rest another, keeping their order."""
    if not unusual.any():
        return usual_way(texts)
    if unusual.all():
        return other_way(texts)
    remaining = {False: usual_way(texts.filter(~unusual)), True: other_way(texts.filter(unusual))}
    # Joining slices copies the ids once, where joining the two and then ordering them would do so twice.
    changes = np.flatnonzero(unusual[1:] != unusual[:-1]) + 1
    slices = []
    for start, end in pairwise([0, *changes.tolist(), len(texts)]):
        way, count = bool(unusual[start]), end - start
        slices.append(remaining[way].slice(0, count))
        remaining[way] = remaining[way].slice(count)
    return pa.concat_arrays(slices)
