import streamlit as st

from wall_e_core.ui import needs, text
from wall_e_core.ui.sections import exporting, pushing, reading

run = needs.rows()

exporting.open_errors(run)
reading.ask_for_training_split(run)
if run.recipe.preset is None:
    text.note("No preset is chosen, so the cleaned rows are exported without tokens.")

left, right = st.columns(2, gap="large")
with left:
    exporting.settings(run)
    exporting.card_fields(run)
    if run.recipe.preset and run.recipe.export.tokenized:
        needs.tokens()
    contents, caveats = exporting.contents_for(run)
    for caveat in caveats:
        text.note(caveat, tone="warning")
    exporting.writer(run, caveats)
    pushing.form(run)
with right:
    exporting.preview(contents, run.source.reading.name)
