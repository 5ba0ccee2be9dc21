"""`wall-e check`."""

import textwrap
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from wall_e_core.cli.options import Common, edited, with_common
from wall_e_core.cli.terminal import notify, print_json, progress_bar, say
from wall_e_core.errors import WallEError, unknown

if TYPE_CHECKING:
    from wall_e_core.checks import Report

LEVELS = ("error", "warning", "note", "never")
SHOWN_ROWS = 10


@with_common
def check(
    common: Common,
    against: Annotated[
        str | None, Option(metavar="SOURCE", help="An evaluation set that must not overlap the training rows.")
    ] = None,
    accept: Annotated[
        list[str] | None, Option(metavar="CODE[:SEVERITY]", help="A finding that is known and fine. Repeat as needed.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Rows in a batch.")] = None,
    collator: Annotated[str | None, Option(metavar="NAME", help="A collator other than the preset's.")] = None,
    fail_on: Annotated[
        str, Option(metavar="|".join(LEVELS), help="The least severity that gives exit status 1.")
    ] = "error",
    html: Annotated[str | None, Option(metavar="FILE", help="Also write the report as one HTML page.")] = None,
) -> None:
    """Find the faults that would waste a training run."""
    from wall_e_core.checks import run_checks
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.paths import confined, writing_to

    if fail_on not in LEVELS:
        raise unknown("severity", fail_on, LEVELS)
    recipe = edited(common.recipe(), "batching", batch_size=batch_size, collator=collator)
    recipe = edited(recipe, "checks", against=against, accepted=(*recipe.checks.accepted, *(accept or ())))
    page = confined(html) if html else None
    if page and page.exists() and page.suffix.lower() not in (".html", ".htm"):
        raise WallEError(f"{html} exists and is not an HTML file.", "Give --html a name that ends in .html.")
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        notify(run.notices())
        report = run_checks(run)
    if page:
        with writing_to(page):
            page.parent.mkdir(parents=True, exist_ok=True)
            page.write_text(report.to_html(), encoding="utf-8")
    if common.as_json:
        print_json(report.to_dict())
    else:
        _print(report)
    failing = () if fail_on == "never" else LEVELS[: LEVELS.index(fail_on) + 1]
    if any(finding.severity in failing and not finding.accepted for finding in report.findings):
        raise Exit(1)


def _print(report: "Report") -> None:
    from wall_e_core.checks.rule import SEVERITIES, counted

    def paragraph(text: str, indent: str = "  ") -> None:
        say(textwrap.fill(text, 100, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False))

    say(f"{report.source}: checked {report.covers}.\n")
    for finding in report.findings:
        say(f"{finding.severity.upper()} {finding.code}: {counted(finding.count)}" + " (accepted)" * finding.accepted)
        paragraph(finding.summary)
        paragraph(f"In training: {finding.effect}")
        paragraph(f"What to do: {finding.advice}")
        rows = ", ".join(map(str, finding.rows[:SHOWN_ROWS]))
        if finding.count > SHOWN_ROWS:
            rows += f" and {finding.count - SHOWN_ROWS:,} more"
        if rows:
            paragraph(f"Rows, from 0: {rows}")
        say()
    paragraph(f"Passed: {', '.join(report.passed) or 'none'}.", "")
    for why in dict.fromkeys(report.skipped.values()):
        paragraph(f"Not run: {', '.join(code for code, own in report.skipped.items() if own == why)}. {why}", "")
    open_ones = [finding.severity for finding in report.findings if not finding.accepted]
    accepted = len(report.findings) - len(open_ones)
    totals = [counted(open_ones.count(severity), severity) for severity in SEVERITIES]
    say("\n" + ", ".join(totals + [f"{accepted} accepted"] * bool(accepted)) + ".")
