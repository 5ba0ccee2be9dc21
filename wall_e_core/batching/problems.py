"""What goes wrong with a batch, and how to put it right."""

from dataclasses import dataclass

from wall_e_core.config.recipe import Recipe


@dataclass(frozen=True)
class Fix:
    """A change that can be made in one click."""

    title: str
    recipe: Recipe


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    advice: str
    column: str | None = None
    error: str | None = None
    """The exception that training ends with, if it does."""
    fix: Fix | None = None
