"""Whole exports of ten times the rows: time should grow in step, and private memory hardly at all."""

import json
from pathlib import Path

from benchmarks import data
from benchmarks.measure import COMMAND, megabytes, process, under

ROWS = 1_000_000
# Short rows keep the disk small, and are the harder case: whatever is kept per row weighs more.
WORDS = 8
CASES = {
    "Split": (),
    "Split and tokenized": ("--preset", "classification", "--tokenizer", data.GPT2),
    "Streamed and split to Parquet": ("--stream", "--format", "parquet"),
}


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    counts = [int(ROWS * scale), int(ROWS * scale) * 10]
    sources = [data.labelled(folder / f"{count}.jsonl", count, WORDS) for count in counts]
    figures = {"Data": " and ".join(f"{n:,} rows, {megabytes(path)}" for n, path in zip(counts, sources, strict=True))}
    for case, options in CASES.items():
        small, large = (
            process(folder, COMMAND, "export", source, "out", "--split-ratios", "0.9,0.1", "--json", *options)
            for source in sources
        )
        if [sum(json.loads(each.output)["card"]["size"].values()) for each in (small, large)] != counts:
            raise RuntimeError(f"{case}: rows are missing from the export.")
        growth = under(large.seconds / small.seconds, 11, "x")
        figures[f"{case}, time"] = f"{small.seconds:.1f} s, then {large.seconds:.1f} s: {growth}"
        if small.memory:
            growth = under(large.memory / small.memory, 2, "x")
            figures[f"{case}, peak RssAnon"] = (
                f"{small.memory / 1e6:.0f} MB, then {large.memory / 1e6:.0f} MB: {growth}"
            )
    return figures
