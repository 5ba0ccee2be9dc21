"""A cached, memory-mapped result, and the two ways of making one."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from wall_e_core.progress import Progress
from wall_e_core.sources.model import Source
from wall_e_core.storage import cache, ledger
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.table_folder import DATA, Part, TableFolder
from wall_e_core.storage.tables import ROW, Array, gather_shards, is_whole, numbered, shard_rows

# Takes a shard, and the position of its first row in its split.
Work = Callable[[pa.Table, int], ShardResult]


@dataclass(frozen=True)
class Stage:
    """The rows, or the examples, at one point of a run."""

    key: str
    splits: dict[str, pa.Table]
    ledger: pa.Table = field(default_factory=ledger.SCHEMA.empty_table)
    """The rows that this stage dropped or flagged."""
    notes: tuple[str, ...] = ()
    miss: str | None = None
    """Why the cache did not have it; None on a hit."""
    lengths: pa.Table = field(default_factory=lambda: pa.table({}))
    """Of tokens: each sequence as it was before cutting."""
    engines: tuple[str, ...] = ()
    """Of tokens: the engines that did the work."""
    account: pa.Table | None = None
    """Of tokens: the preset's own counts, shard by shard."""
    unpacked: dict[str, pa.Table] | None = None
    """Of packed tokens: the examples that were packed."""
    repeatable: bool = True
    """False after a step whose result can never be found in the cache."""

    @staticmethod
    def of_source(source: Source) -> "Stage":
        """The source's rows, numbered from the first split to the last."""
        splits, start = {}, 0
        for name, table in source.splits.items():
            splits[name] = numbered(table, start)
            start += table.num_rows
        return Stage(source.key, splits)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: table.num_rows for name, table in self.splits.items()}

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    @property
    def table(self) -> pa.Table:
        """Every split, end to end."""
        return pa.concat_tables(self.splits.values())

    @property
    def dropped(self) -> pa.Table:
        return self.ledger.filter(self.ledger["dropped"])

    def find(self, row: int) -> tuple[str, int] | None:
        """The split and position of a row, if it is still there."""
        for name, table in self.splits.items():
            found = np.flatnonzero(np.asarray(table[ROW]) == row)
            if len(found):
                return name, int(found[0])
        return None


@dataclass(frozen=True)
class ShardJob:
    """One shard of work. Its results are files, so a finished one is never done again."""

    table: pa.Table
    start: int
    part: Part

    def run(self, work: Work) -> None:
        work(self.table, self.start).write(self.part)


# Runs the jobs, yielding once as each finishes.
Executor = Callable[[Work, Sequence[ShardJob]], Generator[None]]


@dataclass(frozen=True)
class WholeSplits:
    """The result of work that needs more than a shard."""

    tables: dict[str, Iterator[pa.Table]]
    """At least one for each split."""
    ledger: pa.Table = field(default_factory=ledger.SCHEMA.empty_table)


def in_process(work: Work, jobs: Sequence[ShardJob]) -> Generator[None]:
    """One job's results are written while the next is worked on."""
    with ThreadPoolExecutor(1) as writer:
        writing = None
        for job in jobs:
            result = work(job.table, job.start)
            if writing:
                yield writing.result()
            writing = writer.submit(result.write, job.part)
        if writing:
            yield writing.result()


def sharded(key: str, before: Stage, work: Work, *, label: str, progress: Progress, executor: Executor) -> Stage:
    """Apply `work` to every shard. An interrupted run resumes from its finished shards."""

    def build(path: Path) -> None:
        folder = TableFolder(path)
        by_split = {name: _jobs(folder, index, table) for index, (name, table) in enumerate(before.splits.items())}
        jobs = [job for own in by_split.values() for job in own]
        waiting = _unfinished(jobs, path)
        done = len(jobs) - len(waiting)
        progress(label, done / len(jobs))
        # Closed at once if `progress` cancels, so that no work goes on behind the next run's back.
        with contextlib.closing(executor(work, waiting)) as running:
            for _ in running:
                done += 1
                progress(label, done / len(jobs))
        for leftover in [*path.glob("*.tmp"), *path.glob("*.input")]:
            leftover.unlink(missing_ok=True)
        folder.finish({name: [job.part for job in own] for name, own in by_split.items()})

    return _open(key, cache.entry(key, build, resume=True))


def _jobs(folder: TableFolder, split: int, table: pa.Table) -> list[ShardJob]:
    rows = shard_rows(table)
    starts = range(0, max(table.num_rows, 1), rows)
    return [ShardJob(table.slice(start, rows), start, folder.part(split, start)) for start in starts]


def _unfinished(jobs: list[ShardJob], path: Path) -> list[ShardJob]:
    # A power cut can leave a file named but cut short.
    damaged = {file.name.partition(".")[0] for file in path.glob("*.arrow") if not is_whole(file)}
    return [job for job in jobs if job.part.prefix.name in damaged or not job.part.file().exists()]


def stored(key: str, make: Callable[[], WholeSplits]) -> Stage:
    """Cache what `make` gives."""

    def build(path: Path) -> None:
        made, folder = make(), TableFolder(path)
        parts = {name: folder.part(index, 0) for index, name in enumerate(made.tables)}
        entries = made.ledger
        for name, part in parts.items():
            part.write(DATA, made.tables[name])
            # The first part holds the whole ledger.
            part.write("ledger", [entries])
            entries = entries.slice(0, 0)
        folder.finish({name: [part] for name, part in parts.items()})

    return _open(key, cache.entry(key, build))


def picked(table: pa.Table, positions: Array, label: str, progress: Progress) -> Iterator[pa.Table]:
    """The rows at `positions`, with progress."""
    done = 0
    for shard in gather_shards(table, positions):
        progress(label, done / max(len(positions), 1))
        done += shard.num_rows
        yield shard


def _open(key: str, path: Path) -> Stage:
    by_split = TableFolder(path).parts()
    parts = [part for own in by_split.values() for part in own]

    splits = {name: _end_to_end(own, DATA) for name, own in by_split.items()}
    entries = _end_to_end(parts, "ledger")
    holds_tokens = parts[0].file("lengths").exists()
    if not holds_tokens:
        return Stage(key, splits, entries)
    engines = set(_end_to_end(parts, "engines")["engine"].to_pylist())
    accounted = [part for part in parts if part.file("account").exists()]
    return Stage(
        key,
        splits,
        entries,
        lengths=_end_to_end(parts, "lengths"),
        engines=tuple(sorted(engines)),
        account=_end_to_end(accounted, "account") if accounted else None,
    )


def _end_to_end(parts: list[Part], kind: str) -> pa.Table:
    return pa.concat_tables(part.open(kind) for part in parts)
