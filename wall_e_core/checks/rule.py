"""What a rule is, and what it hands back."""

from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from wall_e_core.batching.problems import Fix
from wall_e_core.checks.subject import Subject
from wall_e_core.config.splits import which_is_trained
from wall_e_core.storage.tables import Array

Severity = Literal["error", "warning", "note"]
Stage = Literal["rows", "tokens", "batches"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
MAX_LISTED = 1000
EXCERPT_CHARACTERS = 80


class Skip(Exception):
    """Why a rule cannot run on this data."""


@dataclass(frozen=True)
class Match:
    """A row of the evaluation set."""

    source: str
    row: int
    column: str
    """The column that matched."""
    cells: dict[str, str]
    """Each of its columns, as short text."""

    @property
    def excerpt(self) -> str:
        name = self.column.partition(" with ")[0]
        return self.cells.get(name, self.cells.get(name.partition(".")[0], ""))[:EXCERPT_CHARACTERS]


@dataclass(frozen=True)
class Found:
    """One kind of a rule's fault. Without rows it is ignored, so a rule need not test for that."""

    severity: Severity
    rows: Array
    """Source rows."""
    summary: str
    columns: tuple[str, ...] = ()
    fix: Fix | Literal["drop"] | None = None
    marks: str | None = None
    partners: dict[int, int] = field(default_factory=dict)
    effect: str | None = None
    advice: str | None = None
    """These two replace the rule's own."""
    matches: dict[int, Match] = field(default_factory=dict)
    without_rows: bool = False
    """The fault is that there are no rows, so it counts although it lists none."""


Test = Callable[[Subject], Iterable[Found]]


@dataclass(frozen=True)
class Rule:
    code: str
    stage: Stage
    severities: tuple[Severity, ...]
    """Those that it can give. The first is for rows that a preset dropped under this code."""
    finds: str
    effect: str
    advice: str
    test: Test


def rule(code: str, stage: Stage, *severities: Severity, effect: str, advice: str) -> Callable[[Test], Rule]:
    """Make a function a rule. Its docstring is its line in the documentation."""
    return lambda test: Rule(code, stage, severities, " ".join((test.__doc__ or "").split()), effect, advice, test)


def counted(items: Sized | int, noun: str = "row") -> str:
    count = items if isinstance(items, int) else len(items)
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def share(part: float, whole: float) -> str:
    return "under 0.1%" if 0 < part < whole / 1000 else f"{part / max(whole, 1):.1%}"


def listed(names: Iterable[object], most: int = 5) -> str:
    shown = [str(name)[:60] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")


def paired(rows: Array, others: Array) -> dict[int, int]:
    """Each row's partner, for the rows that a report lists."""
    first = np.argsort(rows)[:MAX_LISTED]
    return dict(zip(rows[first].tolist(), others[first].tolist(), strict=True))


def require_training_split(subject: Subject) -> str:
    if subject.train_name is None:
        raise Skip(str(which_is_trained(subject.splits)))
    return subject.train_name
