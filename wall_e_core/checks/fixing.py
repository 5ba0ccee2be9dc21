"""Which fixes need no judgement, and making them together."""

from collections.abc import Iterable

from wall_e_core.checks.report import Finding, Report
from wall_e_core.config.recipe import Recipe

# Their fixes drop only rows that teach nothing, or nothing new.
USELESS_ROWS = (
    "answer-span-mismatch",
    "bad-conversation",
    "duplicate-rows",
    "empty-text",
    "identical-pair",
    "missing-label",
    "no-trained-tokens",
    "tag-count-mismatch",
)
# Their fixes are safe if they change a setting and keep every row.
WRONG_SETTINGS = ("eos-not-trained", "labels-overwritten", "no-pad-token", "ragged-batch", "split-leakage")
# When more rows than this are useless, the cause is more likely a wrong column or setting than the rows.
MOST_DROPPED_SHARE = 0.25


def safe_findings(report: Report, recipe: Recipe, rows: int) -> list[Finding]:
    """The open errors and warnings whose fix loses nothing of value. `rows` is the number that were checked."""
    safe = []
    for finding in report.findings:
        if finding.fix is None or finding.accepted or finding.severity == "note":
            continue
        if finding.fix.change(recipe).steps == recipe.steps:
            is_safe = finding.code in WRONG_SETTINGS
        else:
            is_safe = finding.code in USELESS_ROWS and finding.count <= MOST_DROPPED_SHARE * rows
        if is_safe:
            safe.append(finding)
    return safe


def fixed(recipe: Recipe, findings: Iterable[Finding]) -> Recipe:
    for finding in findings:
        if finding.fix:
            recipe = finding.fix.change(recipe)
    return recipe


def fix_drops_its_rows(finding: Finding) -> bool:
    """Whether the finding's fix is just to drop the rows that it lists."""
    if finding.fix is None or not finding.fix.recipe.steps:
        return False
    last = finding.fix.recipe.steps[-1]
    return last.kind == "rows" and len(last.options.get("rows", ())) == finding.count
