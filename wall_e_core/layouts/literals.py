"""Lists and objects that were saved as text. They are parsed, never run."""

import ast
import io
import json
import re
import tokenize
from typing import Any

from wall_e_core.errors import WallEError

BRACKETS = ("[]", "{}")
SEPARATOR = re.compile(r"[,;|]")
# NumPy prints an array of numbers without commas.
NUMBER_ARRAY = re.compile(r"\[\s*-?\d[\d.]*(\s+-?\d[\d.]*)++\s*\]")
# For each item, JSON's parser takes about a hundred bytes and Python's about a thousand.
MAX_JSON_ITEMS, MAX_PYTHON_ITEMS = 12_000_000, 1_500_000
QUOTED_CHARACTERS = 40
NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError)


def parsed(cell: Any) -> Any:
    """JSON, or a list or dict as pandas writes it into a CSV cell.

    >>> parsed("['a', 'b']"), parsed("['a' 'b']"), parsed("[3 0]"), parsed("[open('file')]")
    (['a', 'b'], ['a', 'b'], [3, 0], None)
    """
    if not isinstance(cell, str):
        return None
    text = cell.strip()
    if text[:1] + text[-1:] not in BRACKETS:
        return None
    _check_items(text, MAX_JSON_ITEMS)
    try:
        return json.loads(text)
    except NOT_A_LITERAL:
        pass
    if NUMBER_ARRAY.fullmatch(text):
        text = f"[{','.join(text[1:-1].split())}]"
    _check_items(text, MAX_PYTHON_ITEMS)
    try:
        # The round trip turns tuples into lists, and refuses what JSON cannot hold.
        return json.loads(json.dumps(ast.literal_eval(_with_commas(text))))
    except NOT_A_LITERAL:
        return None


def _check_items(text: str, most: int) -> None:
    # NumPy leaves out the commas between texts.
    if len(text) > most and max(text.count(","), text.count("'") // 2) > most:
        raise WallEError(
            f"The cell that starts {text[:QUOTED_CHARACTERS]!r} spells a list of over {most:,} items.",
            "Split its row into several.",
        )


def _with_commas(text: str) -> str:
    """NumPy prints ['a' 'b'], which Python would read as the one string 'ab'."""
    if not re.search(r"""['"}]\s+['"{]""", text):
        return text
    pieces, after_item = [], False
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if not token.string.strip():
            continue
        is_string = token.type == tokenize.STRING
        if after_item and (is_string or token.string == "{"):
            pieces.append(",")
        pieces.append(token.string)
        after_item = is_string or token.string == "}"
    return " ".join(pieces)


def separated(text: str) -> list[str]:
    """The names in a text: the list that it spells, or its parts between commas, semicolons or bars.

    >>> separated("4,27"), separated("['a, b']"), separated("[a; b]")
    (['4', '27'], ['a, b'], ['a', 'b'])
    """
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        if (items := parsed(text)) is not None:
            return [str(item) for item in items]
        text = text[1:-1]
    return [part.strip() for part in SEPARATOR.split(text) if part.strip()]
