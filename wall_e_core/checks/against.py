"""The evaluation set that a recipe names."""

import pyarrow as pa
import pyarrow.compute as pc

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


def joined(texts: pa.Table) -> pa.Table:
    """The columns as one text, for comparing sets whose inputs are laid out differently."""
    return pa.table({"0": pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts.columns, "\n"))})
