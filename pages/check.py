import streamlit as st

from wall_e_core.ui import needs, page, state, text
from wall_e_core.ui.sections import checking, findings, review, splitting, traced

run = needs.rows()
if traced.trace_of(run):
    traced.about_steps(run)
elif run.recipe.preset is None:
    text.note("No task is chosen, so only the rows are checked, and not tokens or batches.")
splitting.ask_for_training_split(run)
if not needs.is_small(run):
    state.choose(check_all=True)

left, right = st.columns([2, 3], gap="medium")
report = None
with right, page.part():
    report = checking.report_for(run)
    if findings.is_previewing(run, report):
        findings.safe_fixes(run, report)
    elif finding := findings.opened(report):
        findings.detail(run, finding)
    else:
        text.note("Nothing was found.", f"{len(report.passed)} checks passed.", tone="done")
with left:
    if report:
        findings.finding_list(run, report)
        review.offer(run, report)
    else:
        checking.found_so_far(run)
    findings.evaluation_set(run)
    if report:
        findings.the_rest(report)
