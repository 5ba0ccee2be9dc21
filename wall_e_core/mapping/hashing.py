"""A function's fingerprint, and why it has none or has a new one in each process."""

import datetime
import inspect
import io
import os
import random
import re
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wall_e_core.errors import WallEError, first_line
from wall_e_core.mapping.hashing_walk import Unhashable, Walk
from wall_e_core.mapping.introspection import is_instance

# Versions 1, 4, 6 and 7 come from the clock or from chance; 3 and 5 come from a name.
FRESH_UUID = re.compile(
    r"\b[0-9a-f]{8}-[0-9a-f]{4}-[1467][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\b"
    r"|^[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}$"
)
RECENT_SECONDS = 24 * 3600
# A UUID is looked for only this far into a text, which may be a whole document.
SEARCHED_CHARACTERS = 500


@dataclass(frozen=True)
class HashProblem:
    """One value that keeps a function's results from being reused."""

    variable: str
    reason: str
    remedy: str

    def __str__(self) -> str:
        return f"`{self.variable}` {self.reason}. {self.remedy}"


@dataclass(frozen=True)
class HashReport:
    """Whether a function's results can be found again by another process, and if not, why."""

    stable: bool
    problems: tuple[HashProblem, ...] = ()

    def __str__(self) -> str:
        if self.stable:
            return "The function can be hashed, and nothing it uses is of a kind that changes between processes."
        bullets = [f"- {problem}" for problem in self.problems]
        return "\n".join(["The function's results can't be reused from the cache:", *bullets])


def function_fingerprint(fn: Callable[..., Any], fn_kwargs: Mapping[str, Any] | None = None) -> str | None:
    """A hash of the function's code and of every value it can reach, or None if one of them can't be hashed.

    >>> function_fingerprint(lambda row: row + 1) == function_fingerprint(lambda row: row + 1)
    True
    >>> function_fingerprint(lambda row: row + 1) == function_fingerprint(lambda row: row + 2)
    False
    """
    walk = Walk()
    digest = walk.call(fn, fn_kwargs or {})
    return None if walk.failures else digest.hex()


def explain_hashing(fn: Callable[..., Any], *, fn_kwargs: Mapping[str, Any] | None = None) -> HashReport:
    """Name each variable that keeps `fn` from being hashed, or gives it a new hash in each process.

    >>> ids = (n for n in range(3))
    >>> [problem] = explain_hashing(lambda row: {"id": next(ids)}).problems
    >>> problem.variable, problem.reason
    ('ids', "is a generator, which can't be hashed")
    """
    if not callable(fn):
        raise WallEError(f"A {type(fn).__name__} is not a function.", "Pass the function itself, without calling it.")
    unstable: list[HashProblem] = []

    def visit(value: Any, name: str) -> None:
        if problem := _unstable(value, name, fn):
            unstable.append(problem)

    walk = Walk(visit)
    walk.call(fn, fn_kwargs or {})
    unhashable = [_unhashable(failure) for failure in walk.failures]
    problems = tuple(dict.fromkeys(unhashable + unstable))
    return HashReport(stable=not problems, problems=problems)


def _unhashable(failure: Unhashable) -> HashProblem:
    value = failure.value
    if inspect.isgenerator(value):
        what, remedy = "a generator", "Turn it into a list first, and index that (with_indices=True gives the row)."
    elif isinstance(value, sqlite3.Connection | sqlite3.Cursor):
        what, remedy = "an open database connection", "Read what you need into a dict first, and use the dict."
    elif isinstance(value, threading.local):
        what, remedy = "a threading.local", "Copy what you need from it into a plain variable, and use that."
    elif isinstance(value, io.IOBase):
        what, remedy = "an open file", "Read its content first and use that, or open it inside the function."
    else:
        what = f"a {type(value).__name__} ({first_line(failure.error)})"
        remedy = "Create it in a helper decorated with functools.cache, and call the helper inside the function."
    return HashProblem(failure.name, f"is {what}, which can't be hashed", remedy)


def _unstable(value: Any, name: str, fn: Any) -> HashProblem | None:
    """The problem with a value that hashes, but is unlikely to be the same next time."""
    if _is_random_generator(value):
        return HashProblem(
            name,
            "is a random generator, so the hash changes with every draw, and in each process unless it is seeded",
            "Create it inside the function, seeded by the row: random.Random(index) with with_indices=True.",
        )
    if _holds_fresh_uuid(value, fn):
        what = "a random UUID"
    elif _is_recent_time(value):
        what = "a recent reading of the clock"
    elif type(value) is int and value == os.getpid() and "pid" in name.lower():
        what = "this process's id"
    else:
        return None
    return HashProblem(
        name,
        f"holds {what}: if each process makes its own, each gets a different hash",
        "Give it a fixed value. If it is an attribute that doesn't affect the result, leave it out in __getstate__.",
    )


def _is_random_generator(value: Any) -> bool:
    return (
        isinstance(value, random.Random)
        or is_instance(value, "numpy.random", "Generator")
        or is_instance(value, "numpy.random", "RandomState")
    )


def _holds_fresh_uuid(value: Any, fn: Any) -> bool:
    if not isinstance(value, uuid.UUID | str | Path):
        return False
    match = FRESH_UUID.search(str(value)[:SEARCHED_CHARACTERS])
    return match is not None and not _written_in_source(match[0], fn)


def _is_recent_time(value: Any) -> bool:
    """A time near now, with the fraction of a second that a typed one would lack."""
    if type(value) is datetime.datetime:
        # `timestamp` fails for years far from ours.
        is_near = abs(value.year - datetime.date.today().year) <= 1
        if not (is_near and value.microsecond):
            return False
        value = value.timestamp()
    # Either side of now, because a naive time may be in another zone.
    return isinstance(value, float) and abs(time.time() - value) < RECENT_SECONDS and not value.is_integer()


def _written_in_source(text: str, fn: Any) -> bool:
    fn = getattr(fn, "func", fn)  # The function in a partial.
    definition = fn if inspect.isroutine(fn) else type(fn)
    try:
        return text in Path(inspect.getfile(definition)).read_text(encoding="utf-8")
    except (OSError, TypeError, ValueError):
        return False
