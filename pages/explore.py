from functools import partial

import streamlit as st

from wall_e_core.ui import forms, needs, page, state
from wall_e_core.ui.sections import diffing, explore, filters, rows, similar, sql

VIEWS = ["Table", "Map", "SQL", "Compare"]

run = needs.rows()
similar.answer(run)
view = rows.current_view()
shown = state.choices().explore_view

with page.toolbar("explore"):
    switch = partial(st.segmented_control, options=VIEWS, required=True, label_visibility="collapsed", size="large")
    forms.bound(switch, "View", shown, lambda name: state.choose(explore_view=name))
    if shown not in ("SQL", "Compare"):
        filters.controls(run, view)

if shown == "SQL":
    sql.box(run)
elif shown == "Compare":
    diffing.draw(run)
else:
    filters.chips(view)
    filters.require_fit(run, view)
    similar.explain(run, view)
    if shown == "Map":
        # It imports scikit-learn, for which the table should not wait.
        from wall_e_core.ui.sections import topic_map

        topic_map.draw(run, view)
    else:
        explore.table_and_case(run, view)
