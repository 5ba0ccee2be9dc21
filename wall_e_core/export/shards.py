"""The Parquet shards of a stream, written part by part, with a checkpoint after each."""

import contextlib
import dataclasses
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from wall_e_core.config.recipe import ExportConfig
from wall_e_core.config.splits import TRAIN
from wall_e_core.export import formats, script
from wall_e_core.export.contents import dropped_entries
from wall_e_core.export.portable import StoredForm, stored_form
from wall_e_core.pipeline import tokenizing
from wall_e_core.pipeline.stage import Executor, ShardJob
from wall_e_core.pipeline.streaming import Flow
from wall_e_core.pipeline.token_counts import TokenCounts
from wall_e_core.presets import Preset
from wall_e_core.presets.best_fit import packed_examples
from wall_e_core.presets.packing import packed
from wall_e_core.progress import Progress
from wall_e_core.storage import ledger
from wall_e_core.storage.rows import common_schema, conform
from wall_e_core.storage.table_folder import Part
from wall_e_core.storage.tables import ROW, WHOLE, gather, open_table, write_table, write_tables
from wall_e_core.storage.values import column_names

# How much of the stream goes into one shard of each split, and so the most work that an interruption loses.
PART_BYTES = 256 << 20
CHECKPOINT = "checkpoint.json"


@dataclass
class Checkpoint:
    """Everything that the finished parts add up to."""

    reference: bool = False
    """Whether the fast engine was given up."""
    parts: int = 0
    read: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)
    """The size of each, by its path in the export."""
    dropped: list[tuple[str, str, int]] = field(default_factory=list)
    tokens: TokenCounts = field(default_factory=TokenCounts)
    engines: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    unpacked: dict[str, list[int]] = field(default_factory=dict)
    """For each split, the tokens that wait for the rest of their block."""

    @staticmethod
    def read_from(file: Path) -> "Checkpoint":
        saved = json.loads(file.read_bytes())
        return Checkpoint(**{**saved, "tokens": TokenCounts(**saved["tokens"])})


@dataclass
class Shards:
    place: Path
    work: Path
    """For what is not part of the export."""
    config: ExportConfig
    done: Checkpoint = field(default_factory=Checkpoint)

    def resume(self) -> None:
        """Take up an earlier run's checkpoint, if its files are all as it left them."""
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            self.done = Checkpoint.read_from(self.work / CHECKPOINT)
            if all((self.place / name).stat().st_size == size for name, size in self.done.files.items()):
                return
        self.restart(reference=self.done.reference)

    def restart(self, *, reference: bool) -> None:
        self.done = Checkpoint(reference=reference)
        (self.work / CHECKPOINT).unlink(missing_ok=True)
        shutil.rmtree(self.place / "dataset", ignore_errors=True)

    def file(self, split: str, part: int) -> Path:
        name = TRAIN if split == WHOLE else split
        return self.place / "dataset" / f"{name}-{part:05}.parquet"

    def tables(self, split: str) -> Iterator[pa.Table]:
        return chain.from_iterable(formats.read_parquet(self.file(split, part)) for part in range(self.done.parts))

    def dropped(self) -> Iterator[dict[str, Any]]:
        for part in range(self.done.parts):
            with self._dropped_file(part).open("rb") as file:
                yield from map(json.loads, file)

    def _dropped_file(self, part: int) -> Path:
        return self.work / f"dropped-{part}.jsonl"

    def write(self, pieces: Iterable[pa.Table], flow: Flow, executor: Executor, progress: Progress) -> None:
        """Add the pieces that no finished part holds."""
        finished = self.done.read
        jobs: list[ShardJob] = []
        size = 0
        for piece in pieces:
            first = piece[ROW][0].as_py()
            if first < finished:
                progress(f"Skipping finished rows: {first:,}", None)
                piece = piece.slice(finished - first)
            else:
                progress(f"Reading the stream: {first:,}", None)
            if not piece.num_rows:
                continue
            if size >= PART_BYTES:
                self._part(jobs, flow, executor, progress, last=False)
                jobs, size = [], 0
            if not jobs:
                scratch = self._cleared_scratch()
            # A part waits on disk, so memory holds one piece at a time.
            prefix = scratch / str(len(jobs))
            write_table(prefix, piece)
            jobs.append(ShardJob(open_table(prefix), start=0, part=Part(prefix)))
            size += piece.nbytes
        if jobs:
            self._part(jobs, flow, executor, progress, last=True)

    def _cleared_scratch(self) -> Path:
        scratch = self.work / "part"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        return scratch

    def _part(self, jobs: list[ShardJob], flow: Flow, executor: Executor, progress: Progress, *, last: bool) -> None:
        done = self.done
        with contextlib.closing(executor(flow, jobs)) as running:
            for count, _ in enumerate(running, 1):
                progress(f"Exporting shard {done.parts + 1:,}", count / len(jobs))
        splits: dict[str, list[pa.Table]] = {}
        for job in jobs:
            examples = self._examples(job, flow, last=last and job is jobs[-1])
            for index, (split, table) in enumerate(examples):
                write_table(job.part.file(f"final{index}"), table)
                splits.setdefault(split, []).append(job.part.open(f"final{index}"))
                done.sizes[split] = done.sizes.get(split, 0) + table.num_rows
        schema = common_schema(chain.from_iterable(splits.values()))
        files = [self.file(split, done.parts) for split in splits]
        for file, tables in zip(files, splits.values(), strict=True):
            formats.write_parquet(file, stored_form(schema), (conform(table, schema) for table in tables))
        files += self._account(jobs)
        done.files |= {file.relative_to(self.place).as_posix(): file.stat().st_size for file in files}
        done.parts += 1
        done.read += sum(job.table.num_rows for job in jobs)
        self._save()

    def _examples(self, job: ShardJob, flow: Flow, *, last: bool) -> Iterator[tuple[str, pa.Table]]:
        """A finished job's rows as they are exported, by split."""
        done, preset = self.done, flow.preset
        data = job.part.open("data")
        if not preset:
            yield from ((split, table.select(column_names(table))) for split, table in flow.split(data).items())
            return
        rows = job.part.open("rows")
        fetch = partial(gather, rows)
        if self.config.source_columns:
            tokenizing.require_room_for_copies(preset, data, rows)
        done.tokens.add_uncut(job.part.open("lengths"), preset)
        done.engines = sorted({*done.engines, *job.part.open("engines")["engine"].to_pylist()})
        for split, tokens in flow.split_examples(data, rows).items():
            if preset.length.best_fit:
                tokens = pa.concat_tables(packed_examples(tokens, preset))
            elif preset.length.packs:
                tokens = self._blocks(split, tokens, preset, last=last)
            done.tokens.add(tokens, preset)
            done.inputs = script.collated_columns(tokens)
            yield split, tokenizing.with_source_columns(preset, tokens, fetch, self.config.source_columns)

    def _blocks(self, split: str, table: pa.Table, preset: Preset, *, last: bool) -> pa.Table:
        """The full blocks. The tokens that are left wait for the next piece, unless this is the last."""
        rows = table.select(["input_ids", ROW])
        waiting = pa.table([[self.done.unpacked.get(split, [])], [0]], schema=rows.schema)
        rows = pa.concat_tables([waiting, rows])
        full, *short = packed([rows], preset)
        rest = pc.list_flatten(rows["input_ids"])[full.num_rows * preset.length.max_length :]
        self.done.unpacked[split] = np.asarray(rest).tolist()
        return pa.concat_tables([full, *short]) if last else full

    def _account(self, jobs: list[ShardJob]) -> list[Path]:
        """Count the rows that the jobs dropped. Returns the file that lists them, if they are wanted."""
        ledgers = [job.part.open("ledger") for job in jobs]
        ledgers = [entries.filter(entries["dropped"]).sort_by(ROW) for entries in ledgers]
        counts: Counter[tuple[str, str]] = Counter()
        for code, reason, count in [*self.done.dropped, *ledger.tally(ledger.concatenated(ledgers))]:
            counts[code, reason] += count
        self.done.dropped = [(code, reason, count) for (code, reason), count in counts.most_common()]
        if not self.config.dropped_rows:
            return []
        with self._dropped_file(self.done.parts).open("w", encoding="utf-8", newline="\n") as file:
            for job, entries in zip(jobs, ledgers, strict=True):
                file.writelines(map(formats.json_line, dropped_entries(entries, job.table)))
        return [self._dropped_file(self.done.parts)]

    def widen(self, progress: Progress) -> None:
        """Give every shard the columns and types that later ones brought."""
        files = self._files()
        schemas = [next(formats.read_parquet(file, rows=False)).schema for file in files]
        if all(schema == schemas[0] for schema in schemas):
            return
        unsettled = _varying_columns(schemas)
        # The type that holds them all depends on the values, so those columns are mapped from disk.
        scratch, evidence = self._cleared_scratch(), []
        for index, (file, schema) in enumerate(zip(files, schemas, strict=True)):
            progress("Widening earlier shards", index / len(files) / 2)
            names = [name for name in schema.names if name in unsettled]
            columns = (table.select(names) for table in formats.read_parquet(file, rows=bool(names)))
            write_tables(scratch / str(index), columns)
            evidence.append(open_table(scratch / str(index)))
        # The last shard has every column, in the order that a Map dataset would have.
        wide = common_schema([*(schema.empty_table() for schema in reversed(schemas)), *evidence])
        for index, (file, schema) in enumerate(zip(files, schemas, strict=True)):
            progress("Widening earlier shards", (1 + index / len(files)) / 2)
            if schema != wide:
                self._rewrite(file, stored_form(wide), (conform(table, wide) for table in formats.read_parquet(file)))

    def store_as(self, stored: StoredForm) -> None:
        """Settle how JSON is held, which depends on every row."""
        for file in self._files():
            if pyarrow.parquet.read_schema(file) != stored.schema:
                self._rewrite(file, stored, formats.read_parquet(file))

    def _files(self) -> list[Path]:
        return [self.file(split, part) for part in range(self.done.parts) for split in self.done.sizes]

    def _rewrite(self, file: Path, stored: StoredForm, tables: Iterable[pa.Table]) -> None:
        formats.write_parquet(self.work / "rewritten", stored, tables)
        (self.work / "rewritten").replace(file)
        self.done.files[file.relative_to(self.place).as_posix()] = file.stat().st_size
        self._save()

    def _save(self) -> None:
        formats.write_json(self.work / "checkpoint.tmp", dataclasses.asdict(self.done))
        (self.work / "checkpoint.tmp").replace(self.work / CHECKPOINT)


def _varying_columns(schemas: list[pa.Schema]) -> set[str]:
    """The columns that have another type in some schema."""
    types: dict[str, set[pa.DataType]] = {}
    for column in chain.from_iterable(schemas):
        types.setdefault(column.name, set()).add(column.type)
    return {name for name, found in types.items() if len(found) > 1}
