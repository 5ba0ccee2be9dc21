"""The recipe as an export holds it: every suggestion settled, and no path that works only on this machine."""

import os
from pathlib import Path

from wall_e_core.config.load_config import exists, map_paths
from wall_e_core.config.recipe import PresetConfig, Recipe
from wall_e_core.export import script
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.sources.model import Reading
from wall_e_core.storage.paths import confined
from wall_e_core.tokens.tokenizer import TRAINED


def settled_recipe(run: Run) -> Recipe:
    """The run's recipe, in which rows have their keys, and each source of a mixture its digest and columns."""
    recipe = run.keyed_recipe()
    if not run.mixture:
        return recipe
    mix = []
    for source, origin in zip(recipe.dataset.mix, run.mixture.origins, strict=True):
        source = source.replace(digest=origin.run.source.reading.digest)
        # Without a preset, the task must still be told from the sources when the recipe runs again.
        if is_tokenized(recipe) and origin.form.preset:
            source = source.replace(columns=origin.form.preset.config.columns)
        mix.append(source)
    return recipe.edit("dataset", mix=mix)


def is_tokenized(recipe: Recipe) -> bool:
    return recipe.preset is not None and recipe.export.tokenized


def stored_recipe(recipe: Recipe, preset: Preset | None, reading: Reading | None, out: Path) -> Recipe:
    if preset:
        recipe = recipe.replace(preset=_settled(preset))
    if reading:
        recipe = recipe.edit("dataset", digest=reading.digest)
    recipe = map_paths(recipe, lambda name: _relative(name, out))
    if preset and script.carries_tokenizer(preset) and preset.tokenizer.name != TRAINED:
        return recipe.edit("preset", tokenizer="./tokenizer")
    return recipe


def _settled(preset: Preset) -> PresetConfig:
    tokenizer = preset.tokenizer_or_none
    config = preset.config.replace(revision=tokenizer.revision if tokenizer else None)
    if preset.task.passes_through:
        return config.replace(max_length=None)
    return config.replace(max_length=preset.length.max_length, label_names=preset.label_names or ())


def _relative(name: str, out: Path) -> str:
    path = confined(name)
    if not exists(path):
        return name
    path = path.resolve()
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (never raises)
    # From outside the home folder, a relative path would spell out its name. Under --root, ~ means nothing.
    if path.is_relative_to(home) and not out.is_relative_to(home) and not os.environ.get("WALL_E_ROOT"):
        return f"~/{path.relative_to(home).as_posix()}"
    try:
        return Path(os.path.relpath(path, out)).as_posix()
    except ValueError:
        return f"./{path.name}"  # On another Windows drive.
