"""What the checks found."""

from dataclasses import dataclass, field
from typing import Any

from wall_e_core.batching.problems import Fix
from wall_e_core.checks.rule import MAX_LISTED, Match, Severity, Stage
from wall_e_core.storage.tables import Array


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Report:
    findings: list[Finding]
    """Errors first. At most one for each code and severity."""
    passed: list[str]
    skipped: dict[str, str]
    """Why each of these checks could not run."""
    covers: str
    source: str = ""
    _examples: dict[int, dict[str, str]] = field(default_factory=dict, repr=False)

    @property
    def open_errors(self) -> list[Finding]:
        """The errors that the recipe does not accept."""
        return [finding for finding in self.findings if finding.severity == "error" and not finding.accepted]

    def for_card(self) -> list[dict[str, Any]]:
        return [
            {"code": f.code, "severity": f.severity, "count": f.count, "accepted": f.accepted} for f in self.findings
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `wall-e check --json` prints."""
        findings = [
            {
                **brief,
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
            for brief, finding in zip(self.for_card(), self.findings, strict=True)
        ]
        rest = {"passed": list(self.passed), "skipped": dict(self.skipped)}
        return {"source": self.source, "covers": self.covers, "findings": findings, **rest}

    def to_html(self) -> str:
        """One page that needs no other file, with a few rows of each finding."""
        from wall_e_core.checks.page import render

        return render(self.to_dict(), self._examples, [finding.matches for finding in self.findings])
