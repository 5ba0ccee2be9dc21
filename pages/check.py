import streamlit as st

from wall_e_core.config.recipe import CheckConfig
from wall_e_core.ui import forms, needs, state, text
from wall_e_core.ui.sections import findings, reading

run = needs.rows()

if run.recipe.preset is None:
    text.note("No preset is chosen, so only the rows are checked, and not tokens or batches.")
reading.ask_for_training_split(run)
with st.expander("Check for leakage against another dataset", expanded=bool(run.recipe.checks.against)):
    forms.fields(
        CheckConfig,
        dict(run.recipe.checks),
        ["against"],
        lambda name, value: state.edit("checks", **{name: value}),
        key="checks",
        per_row=1,
    )

if run.recipe.preset:
    needs.tokens()
report = findings.report_for(run)
findings.overview(run, report)
if not report.findings:
    text.note("Nothing was found.", tone="done")
for finding in report.findings:
    findings.finding_card(run, finding)
findings.the_rest(report)
