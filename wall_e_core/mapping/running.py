"""Running an operation over a whole split, in one process or several.

Each rank is a plain process, because every ready-made pool fails an ordinary case:
- `multiprocess.Pool` waits for ever when a worker is killed, say for using too much memory.
- `ProcessPoolExecutor` can't stop its workers before Python 3.14, so an error waits for every other rank to finish.
- loky refuses a function that can't be pickled, which a forked process simply inherits.
- Pebble does not wait for a worker that it stops. One ran on for 3 s, by when its folder would have been removed.
"""

import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.mapping.operation import Operation
from wall_e_core.sources import parts
from wall_e_core.storage import cache
from wall_e_core.storage.tables import shards

# Called with the number of rows that were just finished. It cancels the work by raising.
Advance = Callable[[int], object]
# A rank stores its result as one split of this name.
RESULT = "rows"
POLL_SECONDS = 0.2


def run(operation: Operation, table: pa.Table, num_proc: int | None, advance: Advance) -> Iterator[pa.Table]:
    """The result, piece by piece and in order."""
    if num_proc and table.num_rows:
        return _in_processes(operation, table, num_proc, advance)
    return _in_this_process(operation, table, advance)


def rank_starts(rows: int, count: int) -> list[int]:
    """The first row of each of `count` processes, then the number of rows.

    >>> rank_starts(10, 3)
    [0, 4, 7, 10]
    """
    share, extra = divmod(rows, count)
    return [rank * share + min(rank, extra) for rank in range(count + 1)]


def without_stale_classes(table: pa.Table, changed: set[str]) -> pa.Table:
    """Class names no longer describe a column that got other values."""
    fields = [field.remove_metadata() if field.name in changed else field for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def _in_this_process(operation: Operation, table: pa.Table, advance: Advance) -> Iterator[pa.Table]:
    """A call may take a microsecond or a minute, so progress is told by the clock."""
    untold, due = 0, 0.0

    def count(rows: int) -> None:
        nonlocal untold, due
        untold += rows
        if time.monotonic() >= due:
            advance(untold)
            untold, due = 0, time.monotonic() + POLL_SECONDS

    yield from replace(operation, after_call=count).run(shards(table))
    advance(untold)


def _in_processes(operation: Operation, table: pa.Table, count: int, advance: Advance) -> Iterator[pa.Table]:
    """Each rank takes a run of rows, and writes its result to a folder of its own."""
    starts = rank_starts(table.num_rows, min(count, table.num_rows))
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder(), ignore_cleanup_errors=True) as scratch:
        workers: list[_Worker] = []
        try:
            for rank, (start, stop) in enumerate(pairwise(starts)):
                folder = Path(scratch, str(rank))
                workers.append(_Worker(operation, table[start:stop], start=start, rank=rank, folder=folder))
            for worker in workers:
                operation.changed |= worker.wait(advance)
                advance(worker.num_rows)
        finally:
            for worker in workers:
                worker.stop()
        for worker in workers:
            result = parts.read(worker.folder)[RESULT]
            if result.num_rows:
                yield from shards(result)


class _Worker:
    """The process of one rank, started at once."""

    def __init__(self, operation: Operation, table: pa.Table, *, start: int, rank: int, folder: Path) -> None:
        # Unlike the standard library, it can send a lambda where processes are not forked.
        import multiprocess  # type: ignore[import-untyped]

        self.num_rows = table.num_rows
        self.folder = folder
        self._rank = rank
        self._receiver, sender = multiprocess.Pipe(duplex=False)
        arguments = (operation, table, start, rank, folder, sender)
        self._process = multiprocess.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        # Now only the child holds the sender, so its death ends the pipe.
        sender.close()

    def wait(self, advance: Advance) -> set[str]:
        """The columns that the rank changed. Raises the error that it met."""
        while not self._receiver.poll(POLL_SECONDS):
            advance(0)
        try:
            outcome: set[str] | Exception = self._receiver.recv()
        except (EOFError, TypeError):  # It died, or its error can't be unpickled.
            raise WallEError(
                f"The process of rank {self._rank} failed.", "Run it without `num_proc` to see why."
            ) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()
        self._receiver.close()


def _work(operation: Operation, table: pa.Table, start: int, rank: int, folder: Path, sender: Any) -> None:
    try:
        folder.mkdir()
        parts.write(folder, {RESULT: operation.run([table], start, rank)})
        sender.send(operation.changed)
    except Exception as error:
        if not isinstance(error, WallEError):
            error.add_note(f"In the process of rank {rank}:\n{traceback.format_exc()}")
        sender.send(error)
