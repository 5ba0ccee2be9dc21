"""Errors that say what to do next."""

import difflib
from collections.abc import Iterable


class WallEError(Exception):
    """Something the user can put right: what went wrong, and the next step."""

    def __init__(self, problem: str, next_step: str = "") -> None:
        super().__init__(problem, next_step)
        self.problem = problem
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.problem} {self.next_step}".strip()


class HubUnreachable(WallEError):
    """The Hugging Face Hub did not answer."""


class WallEWarning(UserWarning):
    """The work went on, but not quite as asked."""


def unknown(kind: str, name: object, known: Iterable[str]) -> WallEError:
    """The error for a name that is not among `known`, with the nearest one and the list."""
    names = list(known)
    near = difflib.get_close_matches(str(name), names, n=1)
    guess = f"Did you mean {near[0]!r}? " if near else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return WallEError(f"There is no {kind} {name!r}.", f"{guess}Choose from: {listed}." if names else "")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
