"""Running an operation over whole splits, in one process or several, into the cache."""

import json
import tempfile
import traceback
import uuid
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.dataset.notices import notify
from wall_e_core.dataset.operation import Operation
from wall_e_core.errors import WallEError
from wall_e_core.sources import parts
from wall_e_core.storage import cache
from wall_e_core.storage.hashing import explain_hashing, function_fingerprint
from wall_e_core.storage.tables import shards

Splits = dict[str, pa.Table]


def apply(
    operation: Operation, key: str, splits: Splits, num_proc: int | None, desc: str | None, reuse: bool
) -> tuple[str, Splits]:
    """The result's key and splits."""
    if num_proc is not None and num_proc < 0:
        raise WallEError(f"num_proc is {num_proc}.", "Give a number of processes, or None.")
    for table in splits.values():
        operation.check(table)
    hashed = function_fingerprint(operation.fn, operation.fn_kwargs) if operation.fn else "no function"
    options = asdict(replace(operation, fn=None, fn_kwargs={}, changed=set()))
    key = cache.fingerprint(key, list(splits), _code(), (reuse and hashed) or uuid.uuid4().hex, options, num_proc)
    if reuse and operation.fn and not cache.has(key):
        report = explain_hashing(operation.fn, fn_kwargs=operation.fn_kwargs)
        if not report.stable:
            notify(str(report))
    return key, _results(key, operation, splits, num_proc, desc)


def _code() -> list[bytes]:
    """The cache's own version does not cover this package."""
    return [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]


def _results(key: str, operation: Operation, splits: Splits, num_proc: int | None, desc: str | None) -> Splits:
    def build(folder: Path) -> None:
        from datasets.utils import tqdm

        label = desc or ("Filter" if operation.filters else "Map")
        with tqdm(total=sum(map(len, splits.values())), desc=label, unit=" rows") as bar:
            run = _in_processes if num_proc else _here
            parts.write(folder, {n: run(operation, t, bar, num_proc or 1) for n, t in splits.items()}, lambda t: t)
        (folder / "changed.json").write_text(json.dumps(sorted(operation.changed)), encoding="utf-8")

    folder = cache.entry(key, build)
    changed, result = json.loads((folder / "changed.json").read_bytes()), {}
    for name, table in parts.read(folder).items():
        if not table.num_columns:  # No row came out, so only the input says what the columns are.
            table = splits[name].slice(0, 0).drop_columns(list(operation.remove_columns))
        fields = [field.remove_metadata() if field.name in changed else field for field in table.schema]
        result[name] = pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
    return result


def _here(operation: Operation, table: pa.Table, bar: Any, count: int) -> Iterator[pa.Table]:
    def counted() -> Iterator[pa.Table]:
        for shard in shards(table, 1000):
            yield shard
            bar.update(shard.num_rows)

    return operation.run(counted())


def _in_processes(operation: Operation, table: pa.Table, bar: Any, count: int) -> Iterator[pa.Table]:
    """Each rank takes a run of rows. `multiprocess`, unlike the standard library, can send a lambda."""
    import multiprocess  # type: ignore[import-untyped]

    count = min(count, table.num_rows)
    cuts = [rank * (len(table) // count) + min(rank, len(table) % count) for rank in range(count)] + [len(table)]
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
                bar.update(cuts[rank + 1] - cuts[rank])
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
        parts.write(folder, {"rows": operation.run([table], start, rank)}, lambda table: table)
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
