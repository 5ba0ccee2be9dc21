"""Reading, writing and picking from Arrow tables without copying them into memory."""

import os
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from wall_e_core.storage import cache
from wall_e_core.storage.paths import writing_to

Array = NDArray[Any]

# The one "split" of data that has none. `datasets` reserves this name, so no real split has it.
WHOLE = "all"
# Our own columns. The first carries each row's number through every stage.
ROW = "__row__"
# For an example, its row's position in the split that it was made from.
ROW_POSITION = "__at__"
# For a packed block, the numbers of the rows in it.
PACKED_ROWS = "__sources__"

# A shard is large enough to make Python's share of the work small, and small enough to keep memory flat.
SHARD_BYTES = 8 << 20
SHARD_ROWS = 1 << 16
# A scratch array with fewer items takes at most 4 MB, which is not worth a file.
FILE_BACKED_LENGTH = 1 << 19
# The last bytes of an Arrow stream file.
END_MARKER = b"\xff\xff\xff\xff\0\0\0\0"


def write_tables(path: Path, tables: Iterable[pa.Table]) -> None:
    """Write one or more tables as an Arrow stream file, which gets its name only when it is whole."""
    remaining = iter(tables)
    first = next(remaining)
    # The name is unique, as a worker that was given up for dead may still be writing the same shard.
    unfinished = path.with_name(f"{uuid.uuid4().hex}.tmp")
    with (
        pa.OSFile(str(unfinished), "wb") as sink,
        pa.ipc.new_stream(sink, first.schema) as writer,
        ThreadPoolExecutor(1) as background,
    ):
        # One table is written while the next is made.
        writing = background.submit(writer.write, first)
        for table in remaining:
            writing.result()
            writing = background.submit(writer.write, table)
        writing.result()
    unfinished.replace(path)


def write_table(path: Path, table: pa.Table) -> None:
    write_tables(path, [table])


def is_whole(path: Path) -> bool:
    """Whether an Arrow stream file ends in its end marker. Without it, Arrow would quietly read fewer rows."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(END_MARKER), 0))
        return file.read() == END_MARKER


def open_table(path: Path) -> pa.Table:
    """Memory-map an Arrow stream file."""
    with pa.memory_map(str(path)) as source:
        return pa.ipc.open_stream(source).read_all()


def shard_rows(table: pa.Table) -> int:
    """How many rows of `table` fit in a shard."""
    fitting = SHARD_BYTES * max(table.num_rows, 1) // max(table.nbytes, 1)
    return int(min(SHARD_ROWS, max(1, fitting)))


def shards(table: pa.Table, rows: int | None = None) -> Iterator[pa.Table]:
    """Consecutive slices. An empty table gives one, so that its schema still flows on.

    >>> [shard["n"].to_pylist() for shard in shards(pa.table({"n": [1, 2, 3]}), rows=2)]
    [[1, 2], [3]]
    """
    rows = rows or shard_rows(table)
    for start in range(0, max(table.num_rows, 1), rows):
        yield table.slice(start, rows)


def gather(table: pa.Table, positions: Iterable[int] | Array) -> pa.Table:
    """The rows at `positions`. `Table.take` would first copy every chunk of the table into one array.

    >>> gather(pa.table({"letter": ["a", "b", "c"]}), [2, 0, 2])["letter"].to_pylist()
    ['c', 'a', 'c']
    """
    return next(gather_shards(table, np.asarray(positions, dtype=np.int64), rows=sys.maxsize))


def gather_or_slice(table: pa.Table, positions: Array) -> pa.Table:
    """As `gather`, but consecutive rows are not copied, so the result may keep the table's files open.

    >>> gather_or_slice(pa.table({"letter": ["a", "b", "c"]}), np.array([1, 2]))["letter"].to_pylist()
    ['b', 'c']
    """
    if len(positions) and (np.diff(positions) == 1).all():
        return table.slice(int(positions[0]), len(positions))
    return gather(table, positions)


def gather_shards(table: pa.Table, positions: Array, rows: int | None = None) -> Iterator[pa.Table]:
    """The rows at `positions`, a shard at a time."""
    if not len(positions):
        yield table.slice(0, 0)
        return
    batches = table.to_batches()
    starts = np.cumsum([0, *(batch.num_rows for batch in batches)])
    # Each shard may visit every batch of the table, so these shards are twice the usual size.
    rows = rows or shard_rows(table) * 2
    for first in range(0, len(positions), rows):
        wanted = np.asarray(positions[first : first + rows], dtype=np.int64)
        order = np.argsort(wanted)
        picked = pa.Table.from_batches(_take_ascending(batches, starts, wanted[order]), table.schema)
        unsorted = np.empty_like(order)
        unsorted[order] = np.arange(len(order))
        yield picked.take(unsorted)


def _take_ascending(batches: list[pa.RecordBatch], starts: Array, positions: Array) -> list[pa.RecordBatch]:
    """The rows at ascending `positions`, from each batch that has any. `starts` are the batches' first rows."""
    bounds = np.searchsorted(positions, starts)
    picked = []
    for index in np.flatnonzero(np.diff(bounds)):
        in_batch = positions[bounds[index] : bounds[index + 1]] - starts[index]
        picked.append(batches[index].take(in_batch))
    return picked


def sample_positions(length: int, count: int, seed: int) -> Array:
    """Up to `count` different positions below `length`, ascending."""
    return np.sort(np.random.default_rng(seed).choice(length, min(count, length), replace=False))


def spread(table: pa.Table, count: int) -> pa.Table:
    """Up to `count` rows from all over the table, in order, the same each time."""
    if table.num_rows <= count:
        return table
    return gather(table, sample_positions(table.num_rows, count, seed=0))


def scratch_array(length: int, dtype: DTypeLike = np.int64) -> Array:
    """Zeros, one per row. Large arrays are backed by a file, so memory does not grow with the dataset."""
    if length < FILE_BACKED_LENGTH:
        return np.zeros(length, dtype)
    with writing_to(cache.folder()):
        cache.folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache.folder()) as file:
            if hasattr(os, "posix_fallocate"):
                # On a full disk, writing to a sparse mapping would kill the process.
                os.posix_fallocate(file.fileno(), 0, length * np.dtype(dtype).itemsize)
            return np.asarray(np.memmap(file, dtype=dtype, mode="w+", shape=(length,)))


def counting(length: int, start: int = 0) -> Array:
    """`np.arange` in a scratch array."""
    numbers = scratch_array(length)
    for first in range(0, length, SHARD_ROWS):
        last = min(first + SHARD_ROWS, length)
        numbers[first:last] = np.arange(start + first, start + last)
    return numbers


def numbered(table: pa.Table, start: int = 0) -> pa.Table:
    """`table` with its rows' source positions.

    >>> numbered(pa.table({"letter": ["a", "b"]}), start=5).to_pydict()
    {'letter': ['a', 'b'], '__row__': [5, 6]}
    """
    return table.append_column(ROW, pa.array(counting(table.num_rows, start)))
