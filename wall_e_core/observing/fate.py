"""What becomes of each column, found by changing it and watching the collator's output."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from wall_e_core.observing.collation import Collation, Rows, leaves

Outcome = Literal["kept", "dropped", "used", "renamed", "overwritten", "created"]
PROBED_ROWS = 4


@dataclass(frozen=True)
class Fate:
    column: str
    outcome: Outcome
    """Used: the collator makes something else of it, as when it tokenizes a text."""
    by: Literal["Trainer", "collator"] | None = None
    becomes: str | None = None
    """The name under which its values reach forward()."""


def fates(collation: Collation, columns: list[str], rows: Rows) -> list[Fate]:
    """`rows` hold those of the dataset's `columns` that Trainer kept. If the collator fails, only Trainer's part.

    >>> renaming = Collation("renaming", lambda: lambda rows: {"labels": [row["label"] for row in rows]})
    >>> [(fate.column, fate.outcome, fate.becomes) for fate in fates(renaming, ["text", "label"], [{"label": 0}])]
    [('text', 'dropped', None), ('label', 'renamed', 'labels')]
    """
    rows = rows[:PROBED_ROWS]
    batch = collation.attempt(rows)
    known = []
    for name in columns:
        if name not in rows[0]:
            known.append(Fate(name, "dropped", by="Trainer"))
        elif isinstance(batch, dict):
            known.append(_observe(collation, name, rows, batch))
    if not isinstance(batch, dict):
        return known
    reached = {fate.becomes for fate in known} | {fate.column for fate in known if fate.outcome == "overwritten"}
    return known + [Fate(key, "created", by="collator", becomes=key) for key in batch if key not in reached]


def renamings(known: list[Fate]) -> dict[str, str]:
    return {fate.column: fate.becomes for fate in known if fate.outcome == "renamed" and fate.becomes}


def _observe(collation: Collation, name: str, rows: Rows, batch: dict[str, Any]) -> Fate:
    kept, used = Fate(name, "kept", becomes=name), Fate(name, "used", by="collator")
    dropped = Fate(name, "dropped", by="collator")
    values = leaves([row.get(name) for row in rows])
    if not any(isinstance(value, int | float | str) for value in values):
        # There is nothing to change, as in an image, so it is taken away instead.
        if name in batch:
            return kept
        without = [{key: value for key, value in row.items() if key != name} for row in rows]
        return dropped if collation.works(without) else used
    nudged = collation.attempt([row | {name: _nudged(row.get(name))} for row in rows])
    if not isinstance(nudged, dict):
        return kept if name in batch else used
    changed = [key for key in batch if leaves(batch[key]) != leaves(nudged.get(key))]
    if name in changed:
        return kept
    for key in changed:
        if not isinstance(values[0], str) and _raised_by_one(batch[key], nudged.get(key)) == len(values):
            return Fate(name, "renamed", by="collator", becomes=key)
    if name in batch:
        return Fate(name, "overwritten", by="collator")
    return used if changed else dropped


def label_contest(collation: Collation, rows: Rows) -> str | None:
    """Which of `label` and `labels` this collator trains on, if the rows had both."""
    own = next((name for name in ("label", "labels") if name in rows[0]), None)
    if own is None:
        return None
    both = rows[0] | {"label": rows[0][own], "labels": rows[0][own]}
    by_column = {fate.column: fate for fate in fates(collation, ["label", "labels"], [both])}
    if "labels" not in by_column:
        return "the collator fails"
    if by_column["label"].becomes == "labels":
        return "label wins"
    if by_column["labels"].outcome == "overwritten":
        return "labels is overwritten"
    if by_column["label"].outcome == "kept":
        return "both are kept"
    return "labels wins"


def _nudged(value: Any) -> Any:
    """
    >>> _nudged({"ids": [1, 2], "text": "a", "on": True})
    {'ids': [2, 3], 'text': 'ax', 'on': False}
    """
    if isinstance(value, list | tuple):
        return [_nudged(item) for item in value]
    if isinstance(value, dict):
        return {key: _nudged(item) for key, item in value.items()}
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return value + "x"
    is_numeric_array = hasattr(value, "dtype") and any(kind in str(value.dtype) for kind in ("int", "float"))
    if isinstance(value, int | float) or is_numeric_array:
        return value + 1
    return value


def _raised_by_one(before: Any, after: Any) -> int:
    """How many numbers went up by one, if the two have the same size."""
    old, new = leaves(before), leaves(after)
    if len(old) != len(new):
        return 0
    numbers = ((a, b) for a, b in zip(old, new, strict=True) if isinstance(a, int | float) and a != b)
    return sum(math.isclose(b - a, 1, rel_tol=1e-4) for a, b in numbers)
