"""The parts of the Check page."""

import streamlit as st

from wall_e_core import checks
from wall_e_core.checks import Finding, Report, against
from wall_e_core.checks.rule import SEVERITIES
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.storage.tables import gather
from wall_e_core.ui import cases, page, state, text, waiting
from wall_e_core.ui.sections import rows, tokens

OFFERED_ROWS = 200


def report_for(run: Run) -> Report:
    evaluation = against.load(run)
    return _report(run, evaluation and evaluation.rows, run.recipe.preset and run.preset)


@waiting.long_work("Checking")
def _report(run: Run, *read_from_files: object) -> Report:
    return checks.run_checks(run)


def overview(run: Run, report: Report) -> None:
    open_ones = [finding.severity for finding in report.findings if not finding.accepted]
    counts = {f"{severity.title()}s": open_ones.count(severity) for severity in ("error", "warning", "note")}
    text.figures(
        counts
        | {
            "Accepted": len(report.findings) - len(open_ones),
            "Passed": len(report.passed),
            "Not run": len(report.skipped),
        }
    )
    left = f"the {run.rows.size:,} rows that the steps leave of " * (run.rows.size != run.after(0).size)
    text.caption(f"Over {left}{report.covers}. An error means that training will crash or learn the wrong thing.")


def finding_card(run: Run, finding: Finding) -> None:
    key = f"{finding.code}-{finding.severity}"
    with st.container(border=True, key=f"finding-{key}"):
        title = text.join(
            [text.tag("b", finding.code, kind="we-mono"), " (accepted)" * finding.accepted, f"  {finding.summary}"]
        )
        text.note(title, finding.effect, finding.advice, tone=finding.severity)
        with st.container(horizontal=True, vertical_alignment="center"):
            if finding.fix:
                # The title may name a column, so it is not the button's label.
                st.button(
                    "Apply the fix",
                    key=page.once(f"fix-{key}"),
                    on_click=state.apply,
                    args=(finding.fix.change,),
                    type="primary",
                    icon=":material/build:",
                )
                text.caption(finding.fix.title)
            showing = len(finding.rows) and st.toggle("Show its rows", key=f"rows-{key}")
            st.button(
                "Reopen" if finding.accepted else "Accept",
                key=page.once(f"accept-{key}"),
                on_click=_reopen if finding.accepted else _accept,
                args=(finding,),
                type="tertiary",
            )
        if showing:
            _rows(run, finding, key)


def _accept(finding: Finding) -> None:
    state.edit("checks", accepted=(*state.run().recipe.checks.accepted, f"{finding.code}:{finding.severity}"))


def _reopen(finding: Finding) -> None:
    accepted = list(state.run().recipe.checks.accepted)
    if finding.code in accepted:
        accepted += [f"{finding.code}:{severity}" for severity in SEVERITIES]
    own = (finding.code, f"{finding.code}:{finding.severity}")
    state.edit("checks", accepted=[entry for entry in dict.fromkeys(accepted) if entry not in own])


def _rows(run: Run, finding: Finding, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row = st.selectbox("Source row", finding.rows[:OFFERED_ROWS].tolist(), key=f"row-{key}", width=160)
        st.button(
            f"Open {text.count(len(finding.rows), 'row')} in Explore",
            key=f"explore-{key}",
            on_click=rows.show_rows,
            args=(finding.rows,),
            icon=page.PAGES["explore"].icon,
        )
    view = View(search=finding.marks or "", regex=True)
    shown = [row, *([finding.partners[row]] if row in finding.partners else [])]
    places = [(number, found) for number in shown if (found := run.rows.find(number))]
    match = finding.matches.get(row)
    columns = st.columns(max(len(places) + bool(match), 1))
    if match:
        with columns[-1]:
            text.caption(f"Row {match.row} of {match.source}, which matches in {match.column}")
            text.draw(*(text.box(name, cell) for name, cell in match.cells.items()))
    for (number, (split, at)), column in zip(places, columns, strict=False):
        table = gather(run.rows.splits[split], [at])
        with column:
            text.caption(f"Row {number}" + f", in {split}" * (len(run.rows.splits) > 1))
            if finding.stage == "rows" or len(places) > 1:
                text.draw(cases.case(table, *rows.task(run), view, finding.columns))
            else:
                tokens.draw_tokens(run, table, f"tokens-{key}")


def the_rest(report: Report) -> None:
    with st.expander(f"Passed ({len(report.passed)})"):
        text.draw(text.chips(f"✓ {code}" for code in report.passed))
    with st.expander(f"Not run ({len(report.skipped)})"):
        text.draw(text.table(["Check", "Why"], report.skipped.items()))
    st.download_button(
        "Download the report",
        report.to_html,
        "wall-e-check.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )
