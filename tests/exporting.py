"""What the tests of exports share."""

import json
import runpy

from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.source import DatasetConfig
from wall_e_core.export import export_run
from wall_e_core.pipeline import Run
from wall_e_core.sources import load
from wall_e_core.storage.values import to_rows

FORMATS = ("arrow", "parquet", "jsonl", "csv")


class Interrupted(BaseException):
    """Like Ctrl-C, which `except Exception` does not see."""


def export(recipe, out, *, run=None, overwrite=False, ray=None, **settings):
    """Returns the notices. `settings` belong to the export, and `run` holds options of the Run."""
    notices = []
    job = Run(recipe.edit("export", **settings), **run or {})
    export_run(job, out, overwrite=overwrite, ray=ray, notify=notices.append)
    return notices


def rerun(folder, out):
    return export(load_cfg(folder / "recipe.yaml"), out)


def streamed(recipe):
    return recipe.edit("dataset", type="BaseIterableDataset").edit("export", format="parquet")


def card_of(out):
    return json.loads((out / "dataset_card.json").read_bytes())


def hash_of(out):
    return card_of(out)["provenance"]["content_hash"]


def rows_of(out):
    """By split, through Wall-E's own loader."""
    return {split: to_rows(table) for split, table in load(DatasetConfig(path=str(out))).splits.items()}


def script_of(out):
    """What the export's script defines, once it has run as a program."""
    return runpy.run_path(str(out / "load_export.py"), run_name="__main__")


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reviews(count):
    """Every tenth is empty, and one label occurs only near the end."""
    words = ("good", "bad", "plain", "很好", "Naïve", "slow", "bright")
    for i in range(count):
        text = " ".join(words[(i * k) % 7] for k in range(1 + i % 9)) + f" {i}"
        yield {"id": i, "text": text * bool(i % 10), "label": "late" if i > count - 5 else ("pos", "neg")[i % 2]}
