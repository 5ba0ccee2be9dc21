import streamlit as st

from wall_e_core.ui import needs, state, text
from wall_e_core.ui.sections import reading, steps

run = needs.source()

with st.container(horizontal=True, vertical_alignment="center"):
    text.caption(f"Steps run in order on {run.coverage}, and the split comes last. The source is never changed.")
    if run.recipe.steps:
        st.button(
            "Run again", on_click=state.forget_run, icon=":material/refresh:", help="Shows what the cache reuses."
        )

if steps.step_list(run):
    steps.adder(run)
    st.subheader("Split")
    reading.split_controls(run)
    for notice in run.rows.notes:
        text.note(notice)
