"""Markdown in which text from the data stays text."""

import re
from collections.abc import Iterable
from typing import Any

from wall_e_core.storage.text import show

# An underscore within a word means nothing to Markdown.
SPECIAL = re.compile(r"[\\`*\[\]<>&#~$!]|(?<![^\W_])_|_(?![^\W_])")


def plain(value: Any) -> str:
    r"""Running text.

    >>> print(plain("a_b <i>*c*</i>"))
    a_b \<i\>\*c\*\</i\>
    """
    return SPECIAL.sub(r"\\\g<0>", " ".join(show(value).split()))


def literal(value: Any) -> str:
    """A code span, inside which Markdown and HTML stay text."""
    text = " ".join(show(value).splitlines())
    fence = "`" * (_most_backticks(text) + 1)
    if "`" in text or not text.strip():
        return f"{fence} {text} {fence}"
    return f"`{text}`"


def block(text: str, language: str = "text") -> str:
    fence = "`" * max(_most_backticks(text) + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def table(header: list[str], rows: Iterable[Iterable[str | int]]) -> str:
    """Its cells are Markdown already, or numbers.

    >>> print(table(["Split", "Rows"], [["train", 1200]]))
    | Split | Rows |
    |---|---:|
    | train | 1,200 |
    """
    body = [list(row) for row in rows]
    alignments = ["---:" if all(isinstance(row[at], int) for row in body) else "---" for at in range(len(header))]
    return "\n".join([_line(header), f"|{'|'.join(alignments)}|", *map(_line, body)])


def _line(cells: Iterable[str | int]) -> str:
    texts = (cell.replace("|", r"\|") if isinstance(cell, str) else f"{cell:,}" for cell in cells)
    return f"| {' | '.join(texts)} |"
