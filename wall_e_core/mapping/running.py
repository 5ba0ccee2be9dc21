"""Running an operation over a whole split, in one process or several."""

import tempfile
import traceback
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.mapping.operation import CHUNK_ROWS, Operation
from wall_e_core.sources import parts
from wall_e_core.storage import cache
from wall_e_core.storage.tables import shards

# Called with the number of rows that were just finished.
Advance = Callable[[int], object]


def run(operation: Operation, table: pa.Table, num_proc: int | None, advance: Advance) -> Iterator[pa.Table]:
    if num_proc and table.num_rows:
        return _in_processes(operation, table, num_proc, advance)
    return operation.run(_counted(table, advance))


def rank_starts(rows: int, count: int) -> list[int]:
    """The first row of each of `count` processes, then the number of rows."""
    share, extra = divmod(rows, count)
    return [rank * share + min(rank, extra) for rank in range(count + 1)]


def without_stale_classes(table: pa.Table, changed: set[str]) -> pa.Table:
    """Class names no longer describe a column that got other values."""
    fields = [field.remove_metadata() if field.name in changed else field for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def _counted(table: pa.Table, advance: Advance) -> Iterator[pa.Table]:
    for shard in shards(table, CHUNK_ROWS):
        yield shard
        advance(shard.num_rows)


def _in_processes(operation: Operation, table: pa.Table, count: int, advance: Advance) -> Iterator[pa.Table]:
    """Each rank takes a run of rows. `multiprocess`, unlike the standard library, can send a lambda."""
    import multiprocess  # type: ignore[import-untyped]

    count = min(count, table.num_rows)
    cuts = rank_starts(table.num_rows, count)
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder(), ignore_cleanup_errors=True) as scratch:
        workers = []
        try:
            for rank in range(count):
                ours, theirs = multiprocess.Pipe(duplex=False)
                rows = table.slice(cuts[rank], cuts[rank + 1] - cuts[rank])
                job = (operation, rows, cuts[rank], rank, Path(scratch, str(rank)), theirs)
                process = multiprocess.Process(target=_work, args=job, daemon=True)
                process.start()
                workers.append((process, ours))
                theirs.close()
            for rank, (_, ours) in enumerate(workers):
                operation.changed |= _outcome(ours, rank)
                advance(cuts[rank + 1] - cuts[rank])
        finally:
            for process, ours in workers:
                process.terminate()
                process.join()
                ours.close()
        results = (parts.read(Path(scratch, str(rank)))["rows"] for rank in range(count))
        yield from chain.from_iterable(shards(result) for result in results if result.num_rows)


def _work(operation: Operation, table: pa.Table, start: int, rank: int, folder: Path, pipe: Any) -> None:
    try:
        folder.mkdir()
        parts.write(folder, {"rows": operation.run([table], start, rank)})
        pipe.send(operation.changed)
    except Exception as error:
        if not isinstance(error, WallEError):
            error.add_note(f"In the process of rank {rank}:\n{traceback.format_exc()}")
        pipe.send(error)


def _outcome(pipe: Any, rank: int) -> set[str]:
    try:
        outcome: set[str] | Exception = pipe.recv()
    except (EOFError, TypeError):
        raise WallEError(f"The process of rank {rank} failed.", "Run it without num_proc to see why.") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
