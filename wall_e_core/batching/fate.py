"""What becomes of each column, found by changing it and watching the collator's output."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from wall_e_core.batching.collate import Collation, Rows

Outcome = Literal["kept", "dropped", "renamed", "overwritten", "created"]
PROBED_ROWS = 4


@dataclass(frozen=True)
class Fate:
    column: str
    outcome: Outcome
    by: Literal["Trainer", "collator"] | None = None
    becomes: str | None = None
    """The name under which its values reach forward()."""


def fates(collation: Collation, columns: list[str], rows: Rows) -> list[Fate]:
    """`rows` hold those of the dataset's `columns` that Trainer kept. If the collator fails, only Trainer's part."""
    rows = rows[:PROBED_ROWS]
    batch = collation.attempt(rows)
    found = []
    for name in columns:
        if name not in rows[0]:
            found.append(Fate(name, "dropped", "Trainer"))
        elif isinstance(batch, dict):
            found.append(_observe(collation, name, rows, batch))
    reached = {fate.becomes for fate in found} | {fate.column for fate in found if fate.outcome == "overwritten"}
    created = [key for key in batch if key not in reached] if isinstance(batch, dict) else []
    return found + [Fate(key, "created", "collator", key) for key in created]


def _observe(collation: Collation, name: str, rows: Rows, batch: dict[str, Any]) -> Fate:
    nudged = collation.attempt([row | {name: _nudged(row[name])} for row in rows])
    if not isinstance(nudged, dict) or not any(_flat(row[name]) for row in rows):
        return Fate(name, "kept", None, name) if name in batch else Fate(name, "dropped", "collator")
    changed = [key for key in batch if _flat(batch[key]) != _flat(nudged.get(key))]
    if name in changed:
        return Fate(name, "kept", None, name)
    size = sum(len(_flat(row[name])) for row in rows)
    for key in changed:
        before, after = _flat(batch[key]), _flat(nudged[key])
        if (
            len(before) == len(after)
            and np.count_nonzero(np.isclose(np.subtract(after, before, dtype=float), 1)) == size
        ):
            return Fate(name, "renamed", "collator", key)
    return Fate(name, "overwritten" if name in batch else "dropped", "collator")


def label_contest(collation: Collation, rows: Rows) -> str | None:
    """Which of `label` and `labels` this collator trains on, if the rows had both."""
    own = next((name for name in ("label", "labels") if name in rows[0]), None)
    if own is None:
        return None
    both = [row | {"label": row[own], "labels": row[own]} for row in rows[:1]]
    outcomes = {fate.column: fate for fate in fates(collation, ["label", "labels"], both)}
    if "labels" not in outcomes:
        return "the collator fails"
    if outcomes["label"].becomes == "labels":
        return "label wins"
    if outcomes["labels"].outcome == "overwritten":
        return "labels is overwritten"
    return "both are kept" if outcomes["label"].outcome == "kept" else "labels wins"


def _nudged(value: Any) -> Any:
    if isinstance(value, list):
        return [_nudged(item) for item in value]
    if isinstance(value, dict):
        return {key: _nudged(item) for key, item in value.items()}
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else value + "x" if isinstance(value, str) else value


def _flat(value: Any) -> list[Any]:
    if hasattr(value, "tolist"):
        return list(value.flatten().tolist())
    if isinstance(value, list | dict):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _flat(item)]
    return [] if value is None else [value]
