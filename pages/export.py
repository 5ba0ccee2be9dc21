import streamlit as st

from wall_e_core.ui import needs, page, text
from wall_e_core.ui.sections import card, exporting, pushing, splitting, trainer

run = needs.rows()
splitting.ask_for_training_split(run)

left, right = st.columns([2, 3], gap="medium")
with left:
    exporting.button(run)
    checked = st.container(gap="xxsmall")
    if run.recipe.preset is None:
        text.note("No task is chosen, so the cleaned rows are exported without tokens.")
    trainer.picker(run)
    exporting.folder_field(run)
    exporting.settings(run)
    card.fields(run)
    pushing.form(run)
with right, page.part():
    card.draw(run)
    with checked:
        exporting.open_errors(run)
