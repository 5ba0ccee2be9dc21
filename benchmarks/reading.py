"""Loading a large clean file: against `load_dataset`, again from the cache, and in how much memory."""

import csv
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import anonymous_memory

FULL_SIZE = 300_000_000
VOCABULARY = 'the a model data token batch label train of and to in is that café naïve, loss. 数据 "quoted" it’s'

# Each runs in a new process, and times the call alone: importing `datasets` is not held against it.
OURS = """
from wall_e_core.config.source import DatasetConfig
from wall_e_core.sources import local
start = time.perf_counter()
rows = local.load(DatasetConfig(path=path)).splits["all"].num_rows
"""
THEIRS = """
import datasets
start = time.perf_counter()
rows = len(datasets.load_dataset("csv" if path.endswith("csv") else "json", data_files=path, split="train"))
"""


@dataclass(frozen=True)
class Cost:
    call_seconds: float
    process_seconds: float
    peak_bytes: int
    """Of anonymous memory, or 0 where that is not reported."""


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    figures = {}
    for kind in ("jsonl", "csv"):
        work = folder / f"reading-{kind}"
        work.mkdir(parents=True)
        try:
            path = work / f"data.{kind}"
            written = _write(path, int(FULL_SIZE * scale))
            theirs = _measure(THEIRS, path, written)
            ours = _measure(OURS, path, written)
            again = _measure(OURS, path, written)
            name = f"{path.stat().st_size / 1e6:.0f} MB of {kind.upper()}"
        finally:
            shutil.rmtree(work)
        figures[f"Load {name}"] = (
            f"{ours.call_seconds:.1f} s; load_dataset {theirs.call_seconds:.1f} s ({written:,} rows)"
        )
        figures[f"Start Python and load {name}"] = (
            f"{ours.process_seconds:.1f} s; load_dataset {theirs.process_seconds:.1f} s"
        )
        figures[f"Reopen {name}"] = f"{again.call_seconds:.2f} s"
        if ours.peak_bytes:
            figures[f"Peak RssAnon, {name}"] = (
                f"{ours.peak_bytes / 1e6:.0f} MB; load_dataset {theirs.peak_bytes / 1e6:.0f} MB"
            )
    return figures


def _rows() -> Iterator[dict[str, object]]:
    chance = random.Random(0)
    phrases = [" ".join(chance.choices(VOCABULARY.split(), k=chance.randint(5, 45))) for _ in range(5000)]
    for number in range(sys.maxsize):
        text = f"{chance.choice(phrases)} {chance.choice(phrases)}"
        yield {"id": number, "text": text, "label": chance.choice(["pos", "neg"]), "score": round(chance.random(), 4)}


def _write(path: Path, size: int) -> int:
    rows, count = _rows(), 0
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["id", "text", "label", "score"])
        if path.suffix == ".csv":
            table.writeheader()
        while file.tell() < size:
            batch = [next(rows) for _ in range(1000)]
            count += len(batch)
            if path.suffix == ".csv":
                table.writerows(batch)
            else:
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in batch)
    return count


def _measure(code: str, path: Path, expected_rows: int) -> Cost:
    script = f"import sys, time\npath = sys.argv[1]\n{code}\nprint(rows, time.perf_counter() - start)"
    homes = {"WALL_E_HOME": str(path.parent / "ours"), "HF_HOME": str(path.parent / "theirs")}
    quiet = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    command = [sys.executable, "-c", script, str(path)]
    peak = 0
    start = time.perf_counter()
    with subprocess.Popen(command, env={**os.environ, **homes, **quiet}, stdout=subprocess.PIPE, text=True) as child:
        while child.poll() is None:
            peak = max(peak, anonymous_memory(child.pid))
            time.sleep(0.02)
        output = child.communicate()[0].split()
    if child.returncode or int(output[0]) != expected_rows:
        raise RuntimeError(f"Loading {path.name} failed, or gave the wrong number of rows: {output}")
    return Cost(
        call_seconds=float(output[1]),
        process_seconds=time.perf_counter() - start,
        peak_bytes=peak,
    )
