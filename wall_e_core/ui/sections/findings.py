"""Check's list of findings, and the one that is open."""

from functools import partial

import streamlit as st

from wall_e_core.checks import Finding, Report, fixing
from wall_e_core.checks.rule import SEVERITIES
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.text import counted
from wall_e_core.ui import attempts, forms, page, state, text, waiting, words
from wall_e_core.ui.sections import checking, finding_rows, review, rows


def in_order(report: Report) -> list[Finding]:
    return sorted(report.findings, key=lambda finding: finding.accepted)


def opened(report: Report) -> Finding | None:
    findings = in_order(report)
    chosen = [finding for finding in findings if checking.name_of(finding) == state.choices().finding]
    return next(iter(chosen or findings), None)


def finding_list(run: Run, report: Report) -> None:
    severities = [finding.severity for finding in report.findings if not finding.accepted]
    counts = ", ".join(counted(severities.count(severity), severity) for severity in SEVERITIES)
    covered = report.covers
    if run.rows.size != run.after(0).size:
        covered = f"the {counted(run.rows.size, 'row')} that the steps leave of {covered}"
    text.draw(text.tag("b", counts), text.tag("div", text.muted(f"Over {covered}.")))
    if safe := fixing.safe_findings(report, run.recipe, run.rows.size):
        preview = partial(state.choose, previewing_fixes=True)
        st.button(f"Fix all that is safe ({len(safe)})…", on_click=preview, icon=":material/auto_fix_high:")
    open_one = None if is_previewing(run, report) else opened(report)
    entries = [checking.entry(finding, is_open=finding is open_one) for finding in in_order(report)]
    if entries:
        text.draw_live(text.pane(*entries, above=24, stay="findings"), "findings", checking.choose_finding)


def the_rest(report: Report) -> None:
    with st.expander(f"Passed ({len(report.passed)})", type="compact"):
        text.caption("These were looked for, and not found.")
        text.draw(*(text.tag("div", f"✓ {words.finding(code)}") for code in report.passed))
    with st.expander(f"Not run ({len(report.skipped)})", type="compact"):
        lines = [[words.finding(code), text.message(why)] for code, why in report.skipped.items()]
        text.draw(text.table(["Check", "Why"], lines))
    download = partial(st.download_button, file_name="wall-e-check.html", mime="text/html", on_click="ignore")
    download("Download the report", report.to_html, icon=":material/download:", size="small")


def evaluation_set(run: Run) -> None:
    def change(typed: str) -> None:
        lines = [line.strip() for line in typed.splitlines() if line.strip()]
        state.edit("checks", against=lines or None)

    names = run.recipe.checks.evaluation_sets
    with st.expander("Check against benchmarks or test sets", expanded=bool(names), type="compact"):
        forms.bound(partial(st.text_area, height=68), words.setting("against"), "\n".join(names), change)


def is_previewing(run: Run, report: Report) -> bool:
    return state.choices().previewing_fixes and bool(fixing.safe_findings(report, run.recipe, run.rows.size))


def safe_fixes(run: Run, report: Report) -> None:
    """What making them all would do, found by making them on a copy."""
    safe = fixing.safe_findings(report, run.recipe, run.rows.size)
    trial = state.run_for(fixing.fixed(run.recipe, safe))
    text.title("Fix all that is safe")
    text.caption("These change a setting, or drop only rows that teach nothing new. The others need your judgement.")
    lines = [[words.finding(finding.code), finding.fix.title] for finding in safe if finding.fix]
    text.draw(text.table(["Finding", "Fix"], lines))
    waiting.prepare("Trying the fixes", trial.recipe, lambda: trial.rows)
    text.figures({"Rows now": run.rows.size, "Rows afterwards": trial.rows.size})

    def apply() -> None:
        state.adopt(trial)
        state.choose(previewing_fixes=False, finding=None)

    with page.toolbar("safe-fixes"):
        page.button(f"Apply {counted(len(safe), 'fix')}", apply, type="primary", key=page.once("safe"))
        st.button("Not now", on_click=partial(state.choose, previewing_fixes=False))


def detail(run: Run, finding: Finding) -> None:
    badge = text.badge("accepted" if finding.accepted else finding.severity)
    title = text.tag("span", words.finding(finding.code), kind="we-title")
    why = text.tag("div", text.message(f"{finding.effect} {finding.advice}"), kind="we-muted")
    text.draw(title, " ", badge, text.tag("div", text.message(finding.summary)), why)
    if finding.review:
        review.queue(run, finding, finding.review)
    _actions(run, finding)
    if len(finding.rows) and not finding.review:
        finding_rows.draw(run, finding)


def _actions(run: Run, finding: Finding) -> None:
    key = f"{finding.code}-{finding.severity}"
    if finding.fix:
        with page.toolbar("fix"):
            # The title may name a column, so it is not the button's label.
            fix = partial(state.apply, finding.fix.change)
            page.button("Apply the fix", fix, key=page.once(f"fix-{key}"), type="primary", icon=":material/build:")
            text.draw(finding.fix.title)
    with page.toolbar("finding-actions"):
        listed = counted(len(finding.rows), "row")
        # A script would train on its rows all the same.
        if len(finding.rows) and not fixing.fix_drops_its_rows(finding) and not finding.dataset_rows:
            drop = partial(_drop, run, finding)
            page.button(f"Drop {listed}", drop, key=page.once(f"drop-{key}"), icon=":material/delete:", size="small")
        if len(finding.rows):
            explore = partial(rows.show_rows, finding.rows)
            st.button(f"Open {listed} in Explore", on_click=explore, icon=page.PAGES["explore"].icon, size="small")
        label, action = ("Reopen", _reopen) if finding.accepted else ("Accept", _accept)
        page.button(label, partial(action, finding), key=page.once(f"accept-{key}"), size="small")


def _drop(run: Run, finding: Finding) -> None:
    def leaves_rows(trial: Run) -> None:
        if not trial.rows.size:
            raise WallEError("That would drop every row.", "Change the setting that causes it, or accept the finding.")

    step = run.keyed_step("rows", rows=finding.rows.tolist(), why=finding.code)
    attempts.attempt("Dropping the rows", run.recipe.replace(steps=(*run.recipe.steps, step)), leaves_rows)


def _accept(finding: Finding) -> None:
    state.edit("checks", accepted=(*state.run().recipe.checks.accepted, checking.name_of(finding)))
    state.choose(finding=None, finding_page=1)


def _reopen(finding: Finding) -> None:
    accepted = list(state.run().recipe.checks.accepted)
    if finding.code in accepted:
        # The bare code stands for every severity, of which the others stay accepted.
        accepted += [f"{finding.code}:{severity}" for severity in SEVERITIES]
    own = (finding.code, checking.name_of(finding))
    state.edit("checks", accepted=[entry for entry in dict.fromkeys(accepted) if entry not in own])
