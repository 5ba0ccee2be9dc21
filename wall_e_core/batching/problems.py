"""What goes wrong with a batch, and how to put it right."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.observing.diagnosis import Diagnosis


@dataclass(frozen=True)
class Fix:
    """A change that can be made in one click."""

    title: str
    recipe: Recipe
    """The recipe in which the fault was found, with the change made."""
    change: Callable[[Recipe], Recipe] = field(compare=False, repr=False)
    """Makes this change, and no other, to a recipe that may have been edited since."""

    @staticmethod
    def setting(title: str, recipe: Recipe, section: str, **settings: Any) -> "Fix":
        change = partial(_with_settings, section, settings)
        return Fix(title, change(recipe), change)

    @staticmethod
    def step(title: str, recipe: Recipe, step: StepConfig) -> "Fix":
        change = partial(_with_last_step, step)
        return Fix(title, change(recipe), change)


def _with_settings(section: str, settings: dict[str, Any], recipe: Recipe) -> Recipe:
    return recipe.edit(section, **settings)


def _with_last_step(step: StepConfig, recipe: Recipe) -> Recipe:
    if recipe.steps[-1:] == (step,):
        return recipe
    return recipe.replace(steps=(*recipe.steps, step))


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    advice: str
    column: str | None = None
    error: str | None = None
    """The exception that training ends with, if it does."""
    fix: Fix | None = None

    @staticmethod
    def of(diagnosis: Diagnosis, fix: Fix | None = None) -> "Problem":
        return Problem(
            code=diagnosis.cause.code,
            message=diagnosis.message,
            advice=diagnosis.advice,
            column=diagnosis.column,
            error=diagnosis.error,
            fix=fix,
        )
