"""The report, for every page that shows findings."""

import dataclasses
from functools import partial
from itertools import chain

import streamlit as st

from wall_e_core import checks
from wall_e_core.checks import Finding, Report, against
from wall_e_core.config.recipe import ExportConfig
from wall_e_core.pipeline import Run
from wall_e_core.storage.text import counted
from wall_e_core.ui import needs, page, state, text, waiting, words, work

LISTED_FINDINGS = 4
CHECKING = "Checking"


def report_for(run: Run) -> Report:
    preset = needs.preset().preset if run.recipe.preset else None
    if preset and needs.is_small(run):
        # A failure here comes with a link to the settings. Large data is tokenized after the first findings.
        needs.tokens()
    checked = run.recipe.checks
    # Accepting a finding, or writing the card, changes nothing that is checked.
    bare = run.recipe.edit("checks", accepted=()).edit("dataset", metadata={})
    bare = bare.replace(export=ExportConfig(source_columns=bare.export.source_columns))
    evaluation = None
    if checked.against:
        waiting.prepare("Reading the evaluation set", checked.against, lambda: _evaluation_key(run))
        evaluation = _evaluation_key(run)
    identity = (bare, run.rows, preset, evaluation)
    report = waiting.result(CHECKING, identity, partial(_check, run.for_recipe(bare)))
    findings = [
        dataclasses.replace(finding, accepted=checked.accepts(finding.code, finding.severity))
        for finding in report.findings
    ]
    return dataclasses.replace(report, findings=findings)


def _check(run: Run) -> Report:
    by_code: dict[str, list[Finding]] = {}

    def add(code: str, findings: list[Finding]) -> None:
        by_code[code] = findings
        work.show_meanwhile(dict(by_code))

    return checks.run_checks(run, add)


def found_so_far(run: Run) -> None:
    """While the check runs."""
    running = next((each for each in waiting.followed() if each.title == CHECKING and each.running), None)
    by_code: dict[str, list[Finding]] | None = waiting.interim(running) if running else None
    if not by_code:
        return
    lines = [text.tag("b", "Found so far")]
    for finding in chain.from_iterable(by_code.values()):
        is_accepted = run.recipe.checks.accepts(finding.code, finding.severity)
        lines.append(text.tag("div", _title(dataclasses.replace(finding, accepted=is_accepted))))
        lines.append(text.tag("div", text.muted(text.message(finding.summary))))
    if quiet := sum(not findings for findings in by_code.values()):
        lines.append(text.tag("div", text.muted(f"{counted(quiet, 'check')} found nothing.")))
    text.draw(text.tag("div", *lines, kind="we-so-far"))


def _evaluation_key(run: Run) -> str | None:
    return " ".join(each.rows.key for each in against.load(run))


def report_if_wanted(run: Run) -> Report | None:
    """For another page than Check. Large data is checked only once the user has asked for it."""
    if needs.is_small(run) or state.choices().check_all:
        return report_for(run)
    return None


def name_of(finding: Finding) -> str:
    return f"{finding.code}:{finding.severity}"


def choose_finding(name: str) -> None:
    state.choose(finding=name, finding_page=1, previewing_fixes=False)


def open_finding(name: str) -> None:
    """For a callback on another page."""
    choose_finding(name)
    page.go("check")


def _title(finding: Finding) -> text.Html:
    badge = text.badge("accepted" if finding.accepted else finding.severity)
    size = f" · {counted(finding.count, 'row')}" if finding.count else ""
    return text.join([badge, " ", words.finding(finding.code), text.tag("small", size)])


def entry(finding: Finding, *, is_open: bool = False) -> text.Html:
    return text.entry(_title(finding), "", pick=name_of(finding), is_open=is_open, quiet=finding.accepted)


def open_findings(run: Run) -> None:
    """The first few, as links to the Check page."""
    report = report_if_wanted(run)
    if report is None:
        st.button("Check every row", on_click=partial(state.choose, check_all=True), icon=page.PAGES["check"].icon)
        return
    unaccepted = [finding for finding in report.findings if not finding.accepted]
    if not unaccepted:
        unchecked = None if run.recipe.preset else "Without a task, tokens and batches are not checked."
        text.note(f"The checks found nothing that is open, over {report.covers}.", unchecked)
        return
    lines = [entry(finding) for finding in unaccepted[:LISTED_FINDINGS]]
    if more := unaccepted[LISTED_FINDINGS:]:
        lines.append(text.link(f"and {len(more)} more", name_of(more[0])))
    text.draw_live(text.join([text.tag("b", "Open findings"), *lines]), "open-findings", open_finding)
