"""The public functions. Each takes a recipe, a recipe file, anything that names a source, or data in memory."""

import os
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wall_e_core.batching import Batch
from wall_e_core.batching.steps import OptimizerStep
from wall_e_core.checks import Report, run_checks, saved_result
from wall_e_core.config import samples
from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.recipe import Recipe
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.errors import WallEWarning
from wall_e_core.export import export_run
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.mixing import shares
from wall_e_core.storage.excerpts import shown_rows
from wall_e_core.storage.paths import confined
from wall_e_core.storage.values import column_names, type_name
from wall_e_core.trace import folder as traces
from wall_e_core.trace.batches import batches_of

# Also a `datasets` object, a DataFrame or one of our dataset classes, whose libraries are imported only when needed.
Named = Recipe | str | os.PathLike[str] | Any


def inspect_dataset(source: Named, *, allow_code: bool = False) -> dict[str, Any]:
    """What the source holds after the recipe's steps, how it was read, and the preset that suits it."""
    return describe(_run(source, allow_code))


def preview_batch(
    source: Named, *, index: int = 0, epoch: int = 0, split: str | None = None, allow_code: bool = False
) -> Batch:
    """The batch that Trainer would yield. A recipe without a preset gets the suggested one."""
    return batches_of(_run(for_batches(as_recipe(source)), allow_code), split).batch(index, epoch)


def rows_at_step(
    source: Named, step: int, *, accumulation: int | None = None, devices: int | None = None, allow_code: bool = False
) -> OptimizerStep:
    """The rows that an optimizer step trains on. Steps count from 1, as Trainer logs them.

    A trace knows its own accumulation and devices. For a recipe both are 1 unless given.
    """
    batches = batches_of(_run(for_batches(as_recipe(source)), allow_code))
    return batches.step(step, accumulation=accumulation, devices=devices)


def check_dataset(source: Named, *, allow_code: bool = False) -> Report:
    """Run every check. A recipe without a preset gets the row checks only."""
    return run_checks(_run(source, allow_code))


def audit(target: Any, *, tokenizer: Any = None) -> Report:
    """Check what a Trainer or a DataLoader would train on. Its order and the random state stay as they were."""
    from wall_e_core.trace import in_process

    with in_process.traced(target, tokenizer) as folder:
        return run_checks(_run(folder, allow_code=False))


def export_dataset(
    source: Named,
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    allow_code: bool = False,
    ray: str | None = None,
) -> Path:
    """Run the recipe and write the export folder. `overwrite` replaces an earlier export, and nothing else.

    `ray` runs the steps and the preset on Ray: `"local"`, `"auto"` or a head node's `"host:port"`.
    """

    def warn(notice: str) -> None:
        warnings.warn(notice, WallEWarning, stacklevel=4)

    run = Run(as_recipe(source, whole=True), allow_code=allow_code)
    return export_run(run, Path(out), findings=saved_result, overwrite=overwrite, ray=ray, notify=warn)


def as_recipe(source: Named, *, whole: bool = False) -> Recipe:
    """Of a stream in memory only the first rows are read, unless it is needed `whole`."""
    if isinstance(source, Recipe):
        return traces.completed(source)
    if not isinstance(source, str | os.PathLike):
        from wall_e_core.dataset import in_memory

        return in_memory.recipe_for(source, whole=whole)
    name = os.fspath(source)
    if name.lower().endswith((".yaml", ".yml")):
        return traces.completed(load_cfg(confined(name)))
    recipe = Recipe.parse({"dataset": {"path": name}})
    sample = samples.named(name)
    if sample and sample.collator:
        recipe = recipe.edit("preset", tokenizer=sample.tokenizer)
        return recipe.edit("batching", collator=sample.collator, batch_size=1)
    return traces.completed(recipe)


def for_batches(recipe: Recipe) -> Recipe:
    """With no preset in the recipe, one is suggested. A trace has its own, or needs none."""
    return traces.completed(recipe.edit("preset"))


def describe(run: Run) -> dict[str, Any]:
    table, reading = run.rows.table, run.source.reading
    verdict = run.verdict
    choice = verdict.suggested
    description = {
        "source": reading.name,
        "rows": run.rows.size,
        "covers": run.coverage,
        "splits": run.rows.sizes,
        "columns": column_names(table),
        "types": {name: type_name(table.field(name)) for name in column_names(table)},
        "preset": choice and choice.preset,
        "why": verdict.why,
        "roles": choice and choice.guess.columns,
        "read": reading.guesses,
        "notices": run.notices(),
        "rejected": [{"file": line.file, "line": line.line, "reason": line.reason} for line in reading.rejected],
        "rejected_count": reading.rejected_count,
        "case": hide_secrets(next(iter(shown_rows(table.slice(0, 1))), None)),
    }
    if run.mixture:
        listed = shares.shares(run, run.mixture, tokenized=run.recipe.preset is not None)
        description["sources"] = [asdict(share) for share in listed]
        description["overlaps"] = [asdict(overlap) for overlap in shares.overlaps(run, run.mixture)]
    return description


def _run(source: Named, allow_code: bool) -> Run:
    run = Run(as_recipe(source), allow_code=allow_code)
    for notice in run.notices():
        warnings.warn(notice, WallEWarning, stacklevel=3)
    return run
