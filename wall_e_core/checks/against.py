"""The evaluation set that a recipe names."""

import pyarrow as pa

from wall_e_core.checks.subject import Subject
from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.paths import confined


def load(run: Run) -> Run | None:
    name = run.recipe.checks.against
    if not name:
        return None
    try:
        if name.lower().endswith((".yaml", ".yml")):
            recipe = load_cfg(confined(name))
        else:
            recipe = Recipe.parse({"dataset": {"path": name, "only_local": run.recipe.dataset.only_local}})
        other = Run(recipe.replace(preset=None), progress=run.progress, allow_code=run.allow_code)
        _ = other.rows
    except WallEError as error:
        raise WallEError(f"The evaluation set cannot be read. {error.problem}", error.next_step) from error
    return other


def held_out(other: Run) -> Subject:
    """Its rows to compare with: all but a training split, if it has others."""
    subject = Subject(other)
    parts = [table for name, table in other.rows.splits.items() if name != "train"]
    subject.table = pa.concat_tables(parts) if parts else subject.table
    return subject
