"""What a rule is, and what it hands back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from wall_e_core.batching.problems import Fix
from wall_e_core.checks.review import LabelReview
from wall_e_core.checks.subject import Subject
from wall_e_core.config.splits import which_is_trained
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import counted as counted
from wall_e_core.storage.text import first_few, regex_literal

Severity = Literal["error", "warning", "note"]
Stage = Literal["rows", "tokens", "batches"]
# A text in pieces, each with whether another text shares it.
Passage = tuple[tuple[str, bool], ...]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
MAX_LISTED = 1000
EXCERPT_CHARACTERS = 80
NAME_CHARACTERS = 60
SHOWN_REASONS = 3
# RE2 refuses a very long pattern.
MARKED_VALUES, MARKED_CHARACTERS = 100, 200


class Skip(Exception):
    """Why a rule cannot run on this data."""


@dataclass(frozen=True)
class Match:
    """A row of the evaluation set."""

    source: str
    row: int
    columns: tuple[str, ...]
    """Those that matched."""
    cells: dict[str, str]
    """Each of its columns, as short text."""
    passages: tuple[Passage, Passage] | None = None
    """Where a training row only contains it: that row's text, and its own."""

    @property
    def column(self) -> str:
        return together(self.columns)

    @property
    def excerpt(self) -> str:
        name = self.columns[0]
        outermost = name.partition(".")[0]
        return self.cells.get(name, self.cells.get(outermost, ""))[:EXCERPT_CHARACTERS]


@dataclass(frozen=True)
class Fault:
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
    review: LabelReview | None = None
    without_rows: bool = False
    """The fault is that there are no rows, so it counts although it lists none."""


Test = Callable[[Subject], Iterable[Fault]]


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

    def as_rule(test: Test) -> Rule:
        finds = " ".join((test.__doc__ or "").split())
        return Rule(code, stage, severities, finds=finds, effect=effect, advice=advice, test=test)

    return as_rule


def share(part: float, whole: float) -> str:
    """
    >>> share(1, 8), share(1, 5000)
    ('12.5%', 'under 0.1%')
    """
    if 0 < part < whole / 1000:
        return "under 0.1%"
    return f"{part / max(whole, 1):.1%}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """
    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    return first_few([str(name)[:NAME_CHARACTERS] for name in names], most)


def any_value(texts: Iterable[str]) -> str:
    """An RE2 pattern for one of these as a whole value, or as an item of a JSON list. Of a long one, its start.

    >>> any_value(["a", "b"])
    '^a$|"a"|^b$|"b"'
    """
    patterns = []
    for text in sorted(set(texts))[:MARKED_VALUES]:
        literal = regex_literal(text[:MARKED_CHARACTERS])
        patterns.append(f"^{literal}" if len(text) > MARKED_CHARACTERS else f'^{literal}$|"{literal}"')
    return "|".join(patterns)


def together(columns: Iterable[str]) -> str:
    """The name of several columns that are compared as one."""
    return " with ".join(columns)


def tallied(entries: pa.Table) -> str:
    """The commonest reasons in a ledger, as sentences."""
    return " ".join(f"{reason}: {counted(count)}." for _, reason, count in ledger.tally(entries)[:SHOWN_REASONS])


def paired(rows: Array, others: Array) -> dict[int, int]:
    """Each row's partner, for the rows that a report lists."""
    first = np.argsort(rows)[:MAX_LISTED]
    return dict(zip(rows[first].tolist(), others[first].tolist(), strict=True))


def require_training_split(subject: Subject) -> str:
    if subject.train_name is None:
        raise Skip(str(which_is_trained(subject.splits)))
    return subject.train_name
