"""Calling a collator so that a failure is a result."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Rows = list[dict[str, Any]]
Collator = Callable[[Rows], Any]


@dataclass(frozen=True)
class Collation:
    """A collator that is made afresh for each call, so that no call disturbs another.

    >>> sizes = Collation("sizes", lambda: lambda rows: {"size": [len(row["text"]) for row in rows]})
    >>> sizes.attempt([{"text": "abc"}]), sizes.attempt([{"word": "abc"}])
    ({'size': [3]}, KeyError('text'))
    """

    name: str
    build: Callable[[], Collator]

    def attempt(self, rows: Rows, collator: Collator | None = None) -> dict[str, Any] | Exception:
        """The batch, or what was raised. A `collator` that is given is used instead of a fresh one."""
        # Some collators change the rows that they are given.
        copies = [{name: copy.copy(value) for name, value in row.items()} for row in rows]
        try:
            return dict((collator or self.build())(copies))
        except Exception as error:
            return error

    def works(self, rows: Rows) -> bool:
        return isinstance(self.attempt(rows), dict)


def leaves(value: Any) -> list[Any]:
    """Everything inside nested lists, dicts and tensors, but None.

    >>> leaves({"a": [[1, 2], None], "b": "text"})
    [1, 2, 'text']
    """
    if hasattr(value, "flatten") and hasattr(value, "tolist"):
        return list(value.flatten().tolist())
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]
