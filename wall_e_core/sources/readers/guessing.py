"""Small helpers for judging a file by its sample."""

import re
from collections.abc import Iterable
from itertools import islice

# The shares at which something counts as a file's habit.
MOST = 0.5
USUALLY = 0.8
NEARLY_ALWAYS = 0.9


def share(answers: Iterable[object]) -> float:
    """How many of the answers are true, from 0 to 1.

    >>> share(word.isdigit() for word in ["1", "2", "3", "x"]), share([])
    (0.75, 0.0)
    """
    truths = [bool(answer) for answer in answers]
    return sum(truths) / max(len(truths), 1)


def first_lines(text: str, count: int) -> list[str]:
    r"""The first `count` lines, less the blank ones.

    >>> first_lines("a\n\nb\nc\n", 3)
    ['a', 'b']
    """
    # Not `split`, which would copy all the rest.
    lines = islice(re.finditer(r"^.*", text, re.MULTILINE), count)
    return [line[0] for line in lines if line[0].strip()]
