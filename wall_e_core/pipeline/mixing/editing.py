"""Turning a recipe into a mixture, and changing its sources."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import OWN_SETTINGS, DatasetConfig, MixSource
from wall_e_core.errors import WallEError
from wall_e_core.pipeline.mixing.normal_form import SPOKEN
from wall_e_core.presets import PRESETS

if TYPE_CHECKING:
    from wall_e_core.pipeline.run import Run


def as_source(recipe: Recipe) -> MixSource:
    """The recipe's source with its reading options, steps and columns.

    >>> as_source(Recipe.parse({"dataset": {"path": "a.csv", "read": {"delimiter": ";"}}})).read.delimiter
    ';'
    """
    dataset = recipe.dataset
    if dataset.streaming:
        raise WallEError("A stream cannot be part of a mixture.", "Load it whole, or a smaller split of it.")
    if dataset.mix:
        raise WallEError("A mixture cannot be part of another.", "Add its sources one by one, or add its export.")
    return MixSource(
        **{name: getattr(dataset, name) for name in OWN_SETTINGS},
        strict=dataset.strict,
        digest=dataset.digest,
        steps=recipe.steps,
        columns=recipe.preset.columns if recipe.preset else {},
    )


def with_source(run: "Run", added: MixSource) -> Recipe:
    """If this is the second source, the first takes the recipe's steps and columns as its own."""
    recipe = run.recipe
    if recipe.dataset.mix:
        return recipe.edit("dataset", mix=(*recipe.dataset.mix, added))
    first = as_source(recipe)
    if recipe.preset:
        task, columns = run.preset_config.name, run.preset_config.columns
        recipe = _split_by_roles(recipe, task, columns)
        if first.columns:
            first = first.replace(columns=columns)
        # Named columns no longer tell the task.
        if first.columns or added.columns:
            recipe = recipe.edit("preset", name=task, columns={})
    return _mixture_of(recipe.replace(steps=()), [first, added])


def files_mixed(recipe: Recipe, files: Sequence[str]) -> Recipe:
    """The files that the recipe joins, each as a source of its own."""
    if recipe.steps:
        raise WallEError("The steps were made for the joined files.", "Delete the steps, and then mix the files.")
    sources = [as_source(recipe).replace(path=file, columns={}, digest=None) for file in files]
    if recipe.preset:
        recipe = recipe.edit("preset", columns={})
    return _mixture_of(recipe, sources)


def replaced(recipe: Recipe, index: int, source: MixSource | None) -> Recipe:
    """With None, the source is taken out."""
    mix = list(recipe.dataset.mix)
    mix[index : index + 1] = [source] if source else []
    return recipe.edit("dataset", mix=mix)


def _mixture_of(recipe: Recipe, sources: list[MixSource]) -> Recipe:
    unset = DatasetConfig(path="")
    cleared = {name: getattr(unset, name) for name in (*OWN_SETTINGS, "strict", "digest")}
    return recipe.edit("dataset", **cleared, mix=sources)


def _split_by_roles(recipe: Recipe, task: str, columns: dict[str, str | tuple[str, ...]]) -> Recipe:
    """The split's settings name columns, which the normal form names after their roles."""
    is_chat = "messages" in PRESETS[task].task.roles
    renamed = {name: "messages" if is_chat and role in SPOKEN else role for role, name in columns.items()}
    dataset = recipe.dataset
    return recipe.edit(
        "dataset",
        stratify=dataset.stratify and renamed.get(dataset.stratify, dataset.stratify),
        group=dataset.group and renamed.get(dataset.group, dataset.group),
        keep_together=tuple(dict.fromkeys(renamed.get(name, name) for name in dataset.keep_together)),
    )
