"""Keeping the settings that name columns true when steps rename those columns."""

from collections.abc import Sequence
from functools import partial

from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.steps.columns import Rename

# Each is an old name and a new one.
Renames = list[tuple[str, str]]


def with_steps(recipe: Recipe, steps: Sequence[StepConfig]) -> Recipe:
    """The recipe with these steps. Its split and preset follow each rename that is added, changed or taken away.

    >>> recipe = Recipe.parse({"dataset": {"path": "a.csv", "stratify": "label"}})
    >>> renamed = with_steps(recipe, [StepConfig.parse({"kind": "rename", "column": "label", "to": "intent"})])
    >>> renamed.dataset.stratify, with_steps(renamed, []).dataset.stratify
    ('intent', 'label')
    """
    followed = partial(name_after, before=renames_of(recipe.steps), after=renames_of(steps))
    dataset = recipe.dataset
    recipe = recipe.replace(steps=tuple(steps)).edit(
        "dataset",
        stratify=dataset.stratify and followed(dataset.stratify),
        group=dataset.group and followed(dataset.group),
        keep_together=tuple(map(followed, dataset.keep_together)),
    )
    if recipe.preset is None:
        return recipe
    columns: dict[str, str | tuple[str, ...]] = {}
    for role, names in recipe.preset.columns.items():
        columns[role] = followed(names) if isinstance(names, str) else tuple(map(followed, names))
    return recipe.edit("preset", columns=columns)


def name_after(name: str, *, before: Renames, after: Renames) -> str:
    """What a column that had this name under the renames `before` is called under those `after`."""
    undone = [(new, old) for old, new in reversed(before) if (old, new) not in after]
    for old, new in undone + [rename for rename in after if rename not in before]:
        # A field of a nested column is named column.field.
        if name == old or name.startswith(f"{old}."):
            name = new + name.removeprefix(old)
    return name


def renames_of(steps: Sequence[StepConfig]) -> Renames:
    renaming = [step.options for step in steps if step.kind == Rename.kind and step.enabled]
    return [(str(each["column"]), str(each["to"])) for each in renaming if "column" in each and "to" in each]
