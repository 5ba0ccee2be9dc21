import streamlit as st

from wall_e_core.ui import needs, page
from wall_e_core.ui.sections import chat, comparison, planner, preset, tokens, traced

run = needs.rows()
# The Hub may not offer the first suggestion, so the controls are drawn after the tokenizer is loaded.
obstacle = page.obstacle(needs.preset) if run.recipe.preset else None
is_broken = isinstance(obstacle, page.Blocked)
trace = None if is_broken else traced.trace_of(run)
if trace:
    traced.about_tokens(run, trace)
else:
    preset.controls(run, broken=is_broken)
if obstacle:
    page.show_obstacle(obstacle)
    if is_broken:
        preset.all_settings(run)
    raise page.Finished

left, right = st.columns([3, 2], gap="medium")
# It comes first on the page, but its figures exist only once the planner has tokenized every row.
headline = left.container()
with left, page.part():
    tokens.row_view(run)
with right:
    planner.draw(run)
with headline, page.part():
    chat.headline(run)
with left, page.part():
    planner.account(run)
    chat.details(run)
if not trace:
    comparison.draw(run)
