"""The parts of the Check page."""

import streamlit as st

from wall_e_core import checks
from wall_e_core.checks import Finding, Report
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.storage.tables import gather
from wall_e_core.ui import cases, page, state, text
from wall_e_core.ui.sections import rows, tokens

OFFERED_ROWS = 200


def report_for(run: Run) -> Report:
    key = ("report", run.rows.key, state.place("r"))
    return state.memo(key, lambda: checks.run_checks(run))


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
    accepted = run.recipe.checks.accepted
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
                    key=f"fix-{key}",
                    on_click=state.update,
                    args=(finding.fix.recipe,),
                    type="primary",
                    icon=":material/build:",
                )
                text.caption(finding.fix.title)
            showing = len(finding.rows) and st.toggle("Show its rows", key=f"rows-{key}")
            toggled = (
                [code for code in accepted if code != finding.code] if finding.accepted else [*accepted, finding.code]
            )
            st.button(
                "Reopen" if finding.accepted else "Accept",
                key=f"accept-{key}",
                on_click=state.edit,
                args=("checks",),
                kwargs={"accepted": toggled},
                type="tertiary",
            )
        if showing:
            _rows(run, finding, key)


def _rows(run: Run, finding: Finding, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row = st.selectbox("Source row", finding.rows[:OFFERED_ROWS].tolist(), key=f"row-{key}", width=160)
        st.button(
            f"Open {text.count(len(finding.rows), 'row')} in Explore",
            key=f"explore-{key}",
            on_click=rows.show_rows,
            args=(finding.rows,),
            icon=page.PAGES["explore"][0],
        )
    view = View(search=finding.marks or "", regex=True)
    shown = [row, *([finding.partners[row]] if row in finding.partners else [])]
    places = [(number, found) for number in shown if (found := run.rows.find(number))]
    for (number, (split, at)), column in zip(places, st.columns(len(places) or 1), strict=False):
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
