"""The work behind a click in the app, on a million rows. Drawing is not included."""

from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.measure import call, megabytes, timed, under

ROWS = 1_000_000
PAGE = 50
TARGETS = {"Page turn": 0.3, "Search": 1, "All column charts": 3, "Next batch": 0.5}


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    source = data.labelled(folder / "rows.jsonl", int(ROWS * scale))
    figures = {"Data": f"{int(ROWS * scale):,} rows, {megabytes(source)}"}
    for name, seconds in call(folder, clicks, source).result.items():
        figures[name] = under(seconds, TARGETS[name]) if name in TARGETS else f"{seconds:.2f} s"
    return figures


def clicks(source: str) -> dict[str, float]:
    """The slowest of several of each."""
    from wall_e_core.batching import Loader
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.explore.summary import charted, summarise
    from wall_e_core.explore.view import View
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.tables import gather
    from wall_e_core.storage.values import to_rows

    preset = {"name": "classification", "tokenizer": data.GPT2}
    job = Run(Recipe.parse({"dataset": {"path": source}, "preset": preset}))
    table = job.rows.table
    # Sorted, so that a page's rows lie all over the file.
    order = View(sort="score").positions(table)

    def page(start: int) -> object:
        return to_rows(gather(table, order[start : start + PAGE]))

    figures = {
        "Page turn": max(timed(partial(page, start)) for start in (0, len(order) // 2, len(order) - PAGE)),
        "Search": max(timed(partial(View(search=word).positions, table)) for word in ("the", "Budapest", "no such")),
        "All column charts": timed(lambda: [summarise(job.rows.splits, name) for name in charted(table.schema)]),
    }
    loader = Loader(job)
    figures["First batch, with its imports"] = timed(loader.batch)
    figures["Next batch"] = max(timed(partial(loader.batch, index)) for index in (1, 2, loader.count - 1))
    return figures
