"""Handing an export to a trainer: its data in the trainer's layout, its config, and the command to run."""

import shlex
from pathlib import Path

from wall_e_core.errors import WallEError
from wall_e_core.export.stored_recipe import is_tokenized
from wall_e_core.export.trainers import axolotl, llama_factory, trl
from wall_e_core.export.trainers.handover import FOLDER, Handover, Training
from wall_e_core.pipeline import Run

__all__ = ["FOLDER", "TASKS", "Handover", "command", "handover"]

TRAINERS = {"trl": trl.handover, "axolotl": axolotl.handover, "llama-factory": llama_factory.handover}
TASKS = ("sft", "causal-lm", "preference")


def handover(run: Run) -> Handover | None:
    """None unless the recipe names a trainer."""
    recipe = run.recipe
    if recipe.export.trainer is None:
        return None
    if not is_tokenized(recipe):
        raise WallEError(
            "An export for a trainer is made from the tokens, and this one has none.",
            "Choose a preset (--preset auto), and leave `export.tokenized` on.",
        )
    if run.preset.task.name not in TASKS:
        raise WallEError(
            f"An export for {recipe.export.trainer} takes the presets {', '.join(TASKS)}, not {run.preset.task.name}.",
            "Export for no trainer: load_export.py then has the data and the collator for Trainer.",
        )
    return TRAINERS[recipe.export.trainer](Training.of(run))


def command(run: Run, out: Path) -> str | None:
    """What starts the trainer on the export `out`, from any folder."""
    if handed := handover(run):
        return f"cd {shlex.quote(str(out / FOLDER))} && {handed.command}"
    return None
