"""What the checks found."""

from dataclasses import dataclass, field
from typing import Any

from wall_e_core.batching.problems import Fix
from wall_e_core.checks.review import LabelReview
from wall_e_core.checks.rule import MAX_LISTED, Match, Severity, Stage, counted
from wall_e_core.storage.tables import Array


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    code: str
    severity: Severity
    count: int
    rows: Array
    """Every source row at fault, ascending. A fault in the settings lists the rows that it spoils."""
    stage: Stage
    summary: str
    effect: str
    """What it does to training."""
    advice: str
    fix: Fix | None = None
    accepted: bool = False
    columns: tuple[str, ...] = ()
    """The columns at fault."""
    marks: str | None = None
    """An RE2 pattern for the faulty characters."""
    partners: dict[int, int] = field(default_factory=dict)
    """For the first 1,000 rows, a row that each matches."""
    matches: dict[int, Match] = field(default_factory=dict)
    """For the first 1,000 rows, a row of the evaluation set that each matches."""
    dataset_rows: list[tuple[str, int | None]] = field(default_factory=list)
    """In a trace, for the first 1,000 rows: the split, and the index in the script's own dataset."""
    review: LabelReview | None = None
    """For labels that look wrong: the likelier ones, and the classes that are confused most."""

    def __repr__(self) -> str:
        return f"<Finding {self.code}, {self.severity} in {counted(self.count)}: {self.summary}>"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    findings: list[Finding]
    """Errors first. At most one for each code and severity."""
    passed: list[str]
    skipped: dict[str, str]
    """Why each of these checks could not run."""
    covers: str
    source: str = ""
    _examples: dict[int, dict[str, str]] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        findings = ", ".join(f"{finding.code} ({finding.severity})" for finding in self.findings) or "no findings"
        return f"<Report on {self.source}: {findings}; {len(self.passed)} checks passed, {len(self.skipped)} not run>"

    def _repr_html_(self) -> str:
        from wall_e_core.checks.page import render_for_notebook

        return render_for_notebook(self.to_dict())

    @property
    def open_errors(self) -> list[Finding]:
        """The errors that the recipe does not accept."""
        return [finding for finding in self.findings if finding.severity == "error" and not finding.accepted]

    def for_card(self) -> list[dict[str, Any]]:
        return [_in_brief(finding) for finding in self.findings]

    def to_dict(self) -> dict[str, Any]:
        """What `wall-e check --json` prints."""
        return {
            "source": self.source,
            "covers": self.covers,
            "findings": [_in_full(finding) for finding in self.findings],
            "passed": list(self.passed),
            "skipped": dict(self.skipped),
        }

    def to_html(self) -> str:
        """One page that needs no other file, with a few rows of each finding."""
        from wall_e_core.checks.page import render

        return render(self.to_dict(), self._examples, [finding.matches for finding in self.findings])


def _in_brief(finding: Finding) -> dict[str, Any]:
    return {"code": finding.code, "severity": finding.severity, "count": finding.count, "accepted": finding.accepted}


def _in_full(finding: Finding) -> dict[str, Any]:
    entry = _in_brief(finding) | {
        "rows": finding.rows[:MAX_LISTED].tolist(),
        "stage": finding.stage,
        "summary": finding.summary,
        "effect": finding.effect,
        "advice": finding.advice,
        "fix": finding.fix.title if finding.fix else None,
        "columns": list(finding.columns),
        "partners": [list(pair) for pair in finding.partners.items()],
        "matches": [[row, match.row, match.column] for row, match in finding.matches.items()],
    }
    if finding.review:
        entry |= finding.review.to_dict()
    if finding.dataset_rows:
        entry["dataset_rows"] = [list(place) for place in finding.dataset_rows]
    return entry
