"""The public functions. Each takes a recipe, a recipe file, or anything that names a source."""

import os
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wall_e_core.batching import Batch, Loader
from wall_e_core.checks import Report, run_checks, saved_result
from wall_e_core.config import samples
from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.recipe import Recipe
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.errors import WallEWarning
from wall_e_core.export import export_run
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.mixing import shares
from wall_e_core.storage.paths import confined
from wall_e_core.storage.values import column_names, to_rows, type_name

Named = Recipe | str | os.PathLike[str]


def inspect_dataset(source: Named, *, allow_code: bool = False) -> dict[str, Any]:
    """What the source holds after the recipe's steps, how it was read, and the preset that suits it."""
    return describe(_run(source, allow_code))


def preview_batch(
    source: Named, *, index: int = 0, epoch: int = 0, split: str | None = None, allow_code: bool = False
) -> Batch:
    """The batch that Trainer would yield. A recipe without a preset gets the suggested one."""
    return Loader(_run(as_recipe(source).edit("preset"), allow_code), split).batch(index, epoch)


def check_dataset(source: Named, *, allow_code: bool = False) -> Report:
    """Run every check. A recipe without a preset gets the row checks only."""
    return run_checks(_run(source, allow_code))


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

    run = Run(as_recipe(source), allow_code=allow_code)
    return export_run(run, Path(out), findings=saved_result, overwrite=overwrite, ray=ray, notify=warn)


def as_recipe(source: Named) -> Recipe:
    if isinstance(source, Recipe):
        return source
    name = os.fspath(source)
    if name.lower().endswith((".yaml", ".yml")):
        return load_cfg(confined(name))
    recipe = Recipe.parse({"dataset": {"path": name}})
    sample = samples.SAMPLES.get(name.removeprefix(samples.PREFIX)) if name.startswith(samples.PREFIX) else None
    if sample and sample.tokenizer:
        return recipe.edit("preset", tokenizer=sample.tokenizer).edit(
            "batching", collator=sample.collator, batch_size=1
        )
    return recipe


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
        "case": hide_secrets(next(iter(to_rows(table.slice(0, 1))), None)),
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
