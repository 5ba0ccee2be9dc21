"""Saying where a user's code failed: at which line, and on which rows."""

import traceback
from collections.abc import Sequence

from wall_e_core.errors import WallEError, first_line
from wall_e_core.storage.text import counted

# The file name under which typed code is compiled.
TYPED = "<typed code>"


class CodeFailed(WallEError):
    line: int | None = None
    """Of the typed code, from 1."""
    code: str = ""
    rows: Sequence[int] = ()
    """The source rows that the failing call was given."""


def explained(error: BaseException, subject: str, *, code: str = "", rows: Sequence[int] = ()) -> CodeFailed:
    """
    >>> explained(KeyError("txet"), "The function", rows=[7]).problem
    "The function raised KeyError: 'txet', on row 7."
    """
    what = error.msg if isinstance(error, SyntaxError) else first_line(error)
    problem = f"{subject} raised {type(error).__name__}: {what}"
    line = _typed_line(error)
    if line:
        problem += f", at line {line}"
    if len(rows) == 1:
        problem += f", on row {rows[0]}"
    elif rows:
        problem += f", on the batch of {counted(rows)} that starts with row {rows[0]}"
    failure = CodeFailed(f"{problem}.", "Correct the code.")
    failure.line, failure.code, failure.rows = line, code, rows
    return failure


def _typed_line(error: BaseException) -> int | None:
    """The last line of the typed code that was running."""
    if isinstance(error, SyntaxError) and error.filename == TYPED:
        return error.lineno
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == TYPED]
    return lines[-1] if lines else None
