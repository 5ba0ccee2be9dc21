"""Recipes as YAML files."""

import glob
import os
from collections.abc import Callable
from pathlib import Path

import yaml

from wall_e_core.config.formats import FORMAT_VERSION
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError, first_line

__all__ = ["load_cfg"]

# A larger file is surely data that was given by mistake, and YAML would take minutes over it.
MAX_BYTES = 64 << 20
LINE_WIDTH = 120


def load_cfg(path: str | os.PathLike[str]) -> Recipe:
    """Read a recipe. Its relative paths are looked for beside it first, then in the working folder."""
    file = Path(path)
    try:
        with file.open("rb") as source:
            content = source.read(MAX_BYTES + 1)
    except OSError as error:
        raise WallEError(f"Could not open the recipe {file}: {error.strerror}.", "Check the path.") from None
    recipe = from_yaml(content, file.name)
    exported = recipe.dataset.digest is not None
    return map_paths(recipe, lambda name: _located(name, file.resolve().parent, exported=exported))


def from_yaml(content: bytes | str, name: str = "The recipe") -> Recipe:
    """The recipe in a YAML text. Errors call the text `name`.

    >>> from_yaml("dataset: {path: reviews.csv, seed: 7}").dataset.seed
    7
    """
    if len(content) > MAX_BYTES:
        raise WallEError(f"{name} is over {MAX_BYTES >> 20} MB, too large for a recipe.", "Is it a data file?")
    try:
        values = yaml.safe_load(content)
    except (yaml.YAMLError, RecursionError) as error:
        raise _not_yaml(name, error) from None
    if not isinstance(values, dict) or "dataset" not in values:
        raise WallEError(f"{name} has no `dataset` section.", "A recipe starts with `dataset: {path: ...}`.")
    version = values.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise WallEError(f"{name} has format version {version}, newer than this Wall-E reads.", "Upgrade Wall-E.")
    return Recipe.parse({section: value for section, value in values.items() if value is not None})


def _not_yaml(name: str, error: Exception) -> WallEError:
    where, reason = "", first_line(error)
    if isinstance(error, yaml.MarkedYAMLError):
        reason = error.problem or reason
        if error.problem_mark:
            where = f" at line {error.problem_mark.line + 1}"
    return WallEError(f"{name} is not valid YAML{where}: {reason}.", "Correct it, and save it as UTF-8.")


def to_yaml(recipe: Recipe) -> str:
    """The recipe as YAML, without the settings that are at their defaults.

    >>> print(to_yaml(from_yaml("dataset: {path: reviews.csv}")), end="")
    format_version: 1
    dataset:
      type: BaseMapDataset
      path: reviews.csv
      seed: 42
    """
    values = {"format_version": FORMAT_VERSION, **recipe.model_dump(mode="json", exclude_defaults=True)}
    # These two are written even at their defaults, as a reader looks for them.
    values["dataset"] = {"type": recipe.dataset.type, **values["dataset"], "seed": recipe.dataset.seed}
    if recipe.dataset.mix:
        del values["dataset"]["path"]
    text = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, width=LINE_WIDTH)
    if "\x85" in text:
        # PyYAML would read an unescaped U+0085 back as a space or a line break.
        return yaml.safe_dump(values, allow_unicode=False, sort_keys=False, width=LINE_WIDTH)
    return text


def map_paths(recipe: Recipe, change: Callable[[str], str]) -> Recipe:
    """The recipe with `change` applied to every setting that may be a path."""

    def changed(path: str | tuple[str, ...]) -> str | tuple[str, ...]:
        return change(path) if isinstance(path, str) else tuple(map(change, path))

    if recipe.dataset.mix:
        recipe = recipe.edit("dataset", mix=[each.replace(path=changed(each.path)) for each in recipe.dataset.mix])
    else:
        recipe = recipe.edit("dataset", path=changed(recipe.dataset.path))
    if recipe.preset and recipe.preset.tokenizer:
        recipe = recipe.edit("preset", tokenizer=change(recipe.preset.tokenizer))
    if recipe.checks.against:
        recipe = recipe.edit("checks", against=changed(recipe.checks.against))
    return recipe


def exists(name: str | Path) -> bool:
    """Whether a path, or a glob, names something."""
    return os.path.exists(name) or any(glob.iglob(str(name), recursive=True))  # noqa: PTH110, PTH207 (never raise)


def _located(name: str, folder: Path, *, exported: bool) -> str:
    """The path that `name` means in a recipe in `folder`. If none exists, `name` stays: it may be a Hub id."""
    places = [folder / name, Path(name).absolute()]
    if exported and name.startswith("."):
        # An export that was moved or downloaded: look for its source by name. The digest says if it is the same.
        places += [place / Path(name).name for place in (folder, folder.parent, Path.cwd())]
    for place in places:
        if exists(place):
            return os.path.normpath(place)
    return name
