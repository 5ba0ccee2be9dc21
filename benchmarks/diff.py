"""Comparing two deliveries, of which the second has lost, gained and relabelled a few rows."""

import json
from pathlib import Path

from benchmarks import data
from benchmarks.measure import call, megabytes, timed, under

ROWS = 1_000_000
TARGET_SECONDS = 10


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    old, new = data.labelled(folder / "old.jsonl", int(ROWS * scale)), folder / "new.jsonl"
    with old.open(encoding="utf-8") as lines, new.open("w", encoding="utf-8") as file:
        for number, line in enumerate(lines):
            if number % 1000 == 0:
                file.write(json.dumps(json.loads(line) | {"label": "other"}) + "\n")
                file.write(json.dumps(json.loads(line) | {"id": -1 - number, "text": f"New row {number}"}) + "\n")
            elif number % 1000 != 1:
                file.write(line)
    figures = {"Data": f"{int(ROWS * scale):,} rows, {megabytes(old)} each"}
    for title, key in (("By key", "id"), ("By content", "")):
        measured = call(folder, compared, old, new, key)
        figures[title] = f"{under(measured.result, TARGET_SECONDS)}; {measured.memory / 1e6:,.0f} MB of memory"
    return figures


def compared(old: str, new: str, key: str) -> float:
    from wall_e_core.api import as_recipe
    from wall_e_core.diff import compare
    from wall_e_core.pipeline import Run

    runs = [Run(as_recipe(name)) for name in (old, new)]
    for each in runs:
        _ = each.source
    return timed(lambda: compare(*runs, key=key or None))
