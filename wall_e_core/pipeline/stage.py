"""A stage: the rows at one point of a recipe, computed shard by shard and cached."""

import contextlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from wall_e_core.progress import Progress
from wall_e_core.storage import cache, ledger
from wall_e_core.storage.tables import (
    ROW,
    Array,
    gather_shards,
    is_whole,
    open_table,
    shard_rows,
    write_table,
    write_tables,
)

# Takes a shard and its position in its split. Gives tables by name: "data", "ledger" and any others.
Work = Callable[[pa.Table, int], dict[str, pa.Table]]


@dataclass(frozen=True)
class Stage:
    key: str
    splits: dict[str, pa.Table]
    ledger: pa.Table = field(default_factory=ledger.SCHEMA.empty_table)
    """The rows that this stage dropped or flagged."""
    notes: tuple[str, ...] = ()
    miss: str | None = None
    """Why the cache did not have it; None on a hit."""
    extras: dict[str, pa.Table] = field(default_factory=dict)
    repeatable: bool = True
    """False after a step whose result can never be found in the cache."""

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
        """The split and position of a source row, if it is still there."""
        for name, table in self.splits.items():
            if len(found := np.flatnonzero(np.asarray(table[ROW]) == row)):
                return name, int(found[0])
        return None


@dataclass(frozen=True)
class Job:
    """One shard of work, whose results are files, so that a finished one is never done again."""

    table: pa.Table
    start: int
    prefix: Path

    def file(self, name: str) -> Path:
        return self.prefix.with_name(f"{self.prefix.name}.{name}.arrow")

    def run(self, work: Work) -> None:
        self.store(work(self.table, self.start))

    def store(self, results: dict[str, pa.Table]) -> None:
        # The data file marks the job as finished, so it goes last.
        for name, table in sorted(results.items(), key=lambda item: item[0] == "data"):
            write_table(self.file(name), table)


# Runs the jobs, yielding once as each finishes.
Executor = Callable[[Work, Sequence[Job]], Generator[None]]


def in_process(work: Work, jobs: Sequence[Job]) -> Generator[None]:
    """One job's results are written while the next is worked on."""
    with ThreadPoolExecutor(1) as writer:
        writing = None
        for job in jobs:
            results = work(job.table, job.start)
            if writing:
                yield writing.result()
            writing = writer.submit(job.store, results)
        if writing:
            yield writing.result()


def sharded(key: str, before: Stage, work: Work, label: str, progress: Progress, executor: Executor) -> Stage:
    """Apply `work` to every shard. An interrupted run resumes from its finished shards."""

    def build(folder: Path) -> None:
        jobs = [
            Job(table.slice(start, rows), start, folder / f"{index}-{start:012}")
            for index, table in enumerate(before.splits.values())
            for rows in [shard_rows(table)]
            for start in range(0, max(table.num_rows, 1), rows)
        ]
        # A power cut can leave a file named but cut short.
        damaged = {file.name.split(".")[0] for file in folder.glob("*.arrow") if not is_whole(file)}
        waiting = [job for job in jobs if job.prefix.name in damaged or not job.file("data").exists()]
        progress(label, 1 - len(waiting) / len(jobs))
        # Closed at once if `progress` cancels, so that no work goes on behind the next run's back.
        with contextlib.closing(executor(work, waiting)) as running:
            for done, _ in enumerate(running, len(jobs) - len(waiting) + 1):
                progress(label, done / len(jobs))
        for leftover in [*folder.glob("*.tmp"), *folder.glob("*.input")]:
            leftover.unlink(missing_ok=True)
        _write_names(folder, list(before.splits))

    return _open(key, cache.entry(key, build, resume=True))


def stored(key: str, make: Callable[[], tuple[dict[str, Iterator[pa.Table]], pa.Table]]) -> Stage:
    """Cache what `make` gives: each split's tables (at least one), and the ledger."""

    def build(folder: Path) -> None:
        splits, entries = make()
        for index, tables in enumerate(splits.values()):
            first = next(tables)
            write_tables(folder / f"{index}-0.data.arrow", first.schema, chain([first], tables))
        write_table(folder / "0-0.ledger.arrow", entries)
        _write_names(folder, list(splits))

    return _open(key, cache.entry(key, build))


def picked(table: pa.Table, positions: Array, label: str, progress: Progress) -> Iterator[pa.Table]:
    """The rows at `positions`, with progress."""
    done = 0
    for shard in gather_shards(table, positions):
        progress(label, done / max(len(positions), 1))
        done += shard.num_rows
        yield shard


def _write_names(folder: Path, names: list[str]) -> None:
    # Files are numbered, as a split's name is the user's text.
    (folder / "splits.json").write_text(json.dumps(names), encoding="utf-8")


def _open(key: str, folder: Path) -> Stage:
    # From the manifest, not the folder: if another process is clearing it, a shard must not just be left out.
    files = [file for file in cache.files(key) if file.suffix == ".arrow"]

    def whole(pattern: str) -> pa.Table:
        return pa.concat_tables(open_table(file) for file in files if file.match(pattern))

    names = json.loads((folder / "splits.json").read_bytes())
    kinds = {file.name.split(".")[1] for file in files} - {"data", "ledger"}
    splits = {name: whole(f"{index}-*.data.arrow") for index, name in enumerate(names)}
    return Stage(key, splits, whole("*.ledger.arrow"), extras={kind: whole(f"*.{kind}.arrow") for kind in kinds})
