import streamlit as st

from wall_e_core.ui import needs, state, text
from wall_e_core.ui.sections import step_editor, steps

so_far = steps.standing(needs.source())
run = state.run()

left, right = st.columns([1, 2], gap="medium")
with left:
    step_editor.adder(run, possible=so_far.done >= len(run.recipe.steps))
    steps.step_list(run, so_far)
    text.caption(f"Steps run in order on {run.coverage}, and the split comes last. The source is never changed.")
with right:
    steps.detail(run, so_far)
