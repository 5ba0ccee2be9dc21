"""Classes that are not simply a column of names."""

import math
import re
from typing import Any

from wall_e_core.layouts.label_studio import results

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:\s+,(?!\S))?\s*")
APPLIES_FROM = 0.5
# Probabilities that were rounded add up to 1 only nearly.
ROUNDING = 0.02


def fasttext_labels(cell: Any) -> list[str] | None:
    if not isinstance(cell, str):
        return None
    return FASTTEXT_LABEL.findall(cell) or None


def fasttext_text(cell: Any) -> str | None:
    """The line without its labels.

    >>> fasttext_text("__label__soup __label__salt Too salty?")
    'Too salty?'
    """
    if fasttext_labels(cell) is None:
        return None
    return FASTTEXT_LABEL.sub("", cell).strip()


def scores(cell: Any) -> list[str] | None:
    """Of a score from 0 to 1 for each class, those from a half up; of shares that add up to 1, the largest.

    >>> scores({"joy": 0.9, "awe": 0.7, "fear": 0}), scores({"joy": 0.4, "awe": 0.3, "fear": 0.3})
    (['joy', 'awe'], ['joy'])
    """
    if not isinstance(cell, dict):
        return None
    given = {name: score for name, score in cell.items() if score is not None}
    if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in given.values()):
        return None
    least = APPLIES_FROM
    if math.isclose(sum(given.values()), 1, abs_tol=ROUNDING):
        least = max(given.values())
    return [name for name, score in given.items() if score >= least]


def label_studio_choices(cell: Any) -> list[str] | None:
    """What was ticked in a task's `annotations`."""
    found = results(cell, holding="choices")
    if found is None or not all(isinstance(value["choices"], list) for value in found):
        return None
    return [str(choice) for value in found for choice in value["choices"]]


def single(cell: Any) -> Any:
    """The class in a list of one. A row with several has no one class.

    >>> single(["soup"]), single(["soup", "salt"])
    ('soup', None)
    """
    match cell:
        case [only]:
            return only
    return None
