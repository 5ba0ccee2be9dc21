"""`wall-e check`."""

import textwrap
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from wall_e_core.cli.options import Common, edited, refuse_for_a_trace, with_common
from wall_e_core.cli.terminal import notify, print_json, progress_bar, say
from wall_e_core.errors import WallEError, unknown

if TYPE_CHECKING:
    from wall_e_core.checks import Finding, Report
    from wall_e_core.checks.runner import SoFar

# The severities from worst to mildest, and one that no finding has.
LEVELS = ("error", "warning", "note", "never")
SHOWN_ROWS = 10
LINE_WIDTH = 100


@with_common
def check(
    common: Common,
    against: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="An evaluation set that must not overlap the training rows. Repeat as needed."),
    ] = None,
    accept: Annotated[
        list[str] | None, Option(metavar="CODE[:SEVERITY]", help="A finding that is known and fine. Repeat as needed.")
    ] = None,
    deep: Annotated[bool, Option("--deep", help="Also look for wrong labels, which trains a small model.")] = False,
    batch_size: Annotated[int | None, Option(help="Rows in a batch.")] = None,
    collator: Annotated[str | None, Option(metavar="NAME", help="A collator other than the preset's.")] = None,
    fail_on: Annotated[
        str, Option(metavar="|".join(LEVELS), help="The least severity that gives exit status 1.")
    ] = "error",
    html: Annotated[str | None, Option(metavar="FILE", help="Also write the report as one HTML page.")] = None,
) -> None:
    """Find the faults that would waste a training run."""
    from wall_e_core.checks.recipes import MANY_ROWS, run_checks
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.paths import confined, writing_to

    if fail_on not in LEVELS:
        raise unknown("severity", fail_on, LEVELS)
    refuse_for_a_trace(common.recipe(), batch_size=batch_size, collator=collator)
    recipe = edited(common.recipe(), "batching", batch_size=batch_size, collator=collator)
    if against:
        recipe = recipe.edit("checks", against=against if len(against) > 1 else against[0])
    recipe = edited(recipe, "checks", deep=deep or None, accepted=(*recipe.checks.accepted, *(accept or ())))
    page = confined(html) if html else None
    if page and page.exists() and page.suffix.lower() not in (".html", ".htm"):
        raise WallEError(f"{html} exists and is not an HTML file.", "Give --html a name that ends in .html.")
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        notify(run.notices())
        report = run_checks(run, _announcer() if run.rows.size >= MANY_ROWS else None)
    if page:
        with writing_to(page):
            page.parent.mkdir(parents=True, exist_ok=True)
            page.write_text(report.to_html(), encoding="utf-8")
    if common.as_json:
        print_json(report.to_dict())
    else:
        print_report(report)
    if fails(report, fail_on):
        raise Exit(1)


def _announcer() -> "SoFar":
    """Names each finding once on standard error, while the other rules still run."""
    announced: set[str] = set()

    def announce(code: str, findings: list["Finding"]) -> None:
        titles = [title for title in map(_title, findings) if title not in announced]
        announced.update(titles)
        notify([f"Found so far: {title}." for title in titles])

    return announce


def fails(report: "Report", fail_on: str) -> bool:
    if fail_on == "never":
        return False
    failing = LEVELS[: LEVELS.index(fail_on) + 1]
    return any(finding.severity in failing and not finding.accepted for finding in report.findings)


def print_report(report: "Report") -> None:
    """The findings come last, so that they are what stays on the screen."""
    say(f"{report.source}: checked {report.covers}.\n")
    _paragraph(f"Passed: {', '.join(report.passed) or 'none'}.", indent="")
    codes_by_reason = defaultdict(list)
    for code, reason in report.skipped.items():
        codes_by_reason[reason].append(code)
    for reason, codes in codes_by_reason.items():
        _paragraph(f"Not run: {', '.join(codes)}. {reason}", indent="")
    say()
    for finding in report.findings:
        _print_finding(finding)
    say(f"{_totals(report)}.")


def _title(finding: "Finding") -> str:
    from wall_e_core.checks.rule import counted

    title = f"{finding.severity.upper()} {finding.code}: {counted(finding.count)}"
    if finding.accepted:
        title += " (accepted)"
    return title


def _print_finding(finding: "Finding") -> None:
    say(_title(finding))
    _paragraph(finding.summary)
    _paragraph(f"In training: {finding.effect}")
    _paragraph(f"What to do: {finding.advice}")
    rows = ", ".join(map(str, finding.rows[:SHOWN_ROWS]))
    if finding.count > SHOWN_ROWS:
        rows += f" and {finding.count - SHOWN_ROWS:,} more"
    if rows:
        _paragraph(f"Rows, from 0: {rows}")
    places = finding.dataset_rows[:SHOWN_ROWS]
    if any(index not in (None, row) for (_, index), row in zip(places, finding.rows.tolist(), strict=False)):
        _paragraph(f"In the script's data: {', '.join(f'{split}[{index}]' for split, index in places)}")
    if finding.review:
        for each in finding.review.to_dict()["suggestions"][:SHOWN_ROWS]:
            like = ", ".join(map(str, each["similar"])) or "none"
            _paragraph(f"Row {each['row']} has {each['label']}; likelier: {each['likelier']}. Similar rows: {like}.")
    say()


def _totals(report: "Report") -> str:
    from wall_e_core.checks.rule import SEVERITIES, counted

    unaccepted = [finding.severity for finding in report.findings if not finding.accepted]
    totals = [counted(unaccepted.count(severity), severity) for severity in SEVERITIES]
    if accepted := len(report.findings) - len(unaccepted):
        totals.append(f"{accepted} accepted")
    return ", ".join(totals)


def _paragraph(text: str, *, indent: str = "  ") -> None:
    say(textwrap.fill(text, LINE_WIDTH, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False))
