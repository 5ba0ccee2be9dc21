"""Splitting loaded rows and saving them, against `train_test_split` with `save_to_disk`."""

from pathlib import Path

from benchmarks import data
from benchmarks.measure import call, faster, megabytes, timed

ROWS = 1_000_000


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    source = data.labelled(folder / "rows.jsonl", int(ROWS * scale))
    figure = faster(call(folder, ours, source).result, call(folder, theirs, source).result, "datasets", 2)
    return {f"Split and save {int(ROWS * scale):,} rows, {megabytes(source)}": figure}


def ours(source: str) -> float:
    import datasets  # noqa: F401 (neither side is timed importing it)

    from wall_e_core.config.recipe import Recipe
    from wall_e_core.export import export_run
    from wall_e_core.pipeline import Run

    job = Run(Recipe.parse({"dataset": {"path": source, "split_ratios": [0.9, 0.1]}}))
    _ = job.source
    return timed(lambda: export_run(job, "out"))


def theirs(source: str) -> float:
    import datasets

    rows = datasets.load_dataset("json", data_files=source, split="train")
    return timed(lambda: rows.train_test_split(0.1, seed=42).save_to_disk("out"))
