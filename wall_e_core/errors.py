"""Errors that say what to do next."""

import difflib
from collections.abc import Iterable

# An error should fit on a screen, however wide the table or long the library's message.
LISTED_NAMES = 40
QUOTED_CHARACTERS = 300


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


class NoRoom(WallEError):
    """The work would fill the memory. A check that meets this is not run, and the others are."""


class NoSafePreset(WallEError):
    """No preset accounts for the data. `choices` are the flags that choose each of the nearest."""

    def __init__(self, problem: str, choices: list[str]) -> None:
        self.choices = choices
        super().__init__(problem, self.advice())
        self.args = (problem, choices)

    def advice(self, command: str = "") -> str:
        """Each choice is a line that begins with `command`."""
        if not self.choices:
            return "Go on without a preset, or name one and its columns: --preset NAME --column ROLE=NAME."
        lines = [f"{command} {flags}".strip() for flags in self.choices]
        return "\n  ".join(["Choose one yourself. The nearest:", *lines])


class WallEWarning(UserWarning):
    """The work went on, but not quite as asked."""


def unknown(kind: str, name: object, known: Iterable[str]) -> WallEError:
    """The error for a name that is not among `known`, with the nearest one and the list.

    >>> print(unknown("column", "txet", ["text", "label"]))
    There is no column 'txet'. Did you mean 'text'? Choose from: text, label.
    """
    problem = f"There is no {kind} {name!r}."
    names = list(known)
    if not names:
        return WallEError(problem)
    next_step = choices(names)
    if nearest := difflib.get_close_matches(str(name), names, n=1):
        next_step = f"Did you mean {nearest[0]!r}? {next_step}"
    return WallEError(problem, next_step)


def choices(names: list[str]) -> str:
    """The next step that lists what there is to choose from."""
    listed = ", ".join(names[:LISTED_NAMES])
    if len(names) > LISTED_NAMES:
        listed += ", ..."
    return f"Choose from: {listed}."


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:QUOTED_CHARACTERS] if lines else type(error).__name__
