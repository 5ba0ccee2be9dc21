import streamlit as st

from wall_e_core.ui import needs, page, state, tab, text
from wall_e_core.ui.sections import sources

PURPOSE = (
    "Wall-E shows what your model will see: it follows any row from your file to its tokens, its batch and "
    "forward(), and finds the faults that would waste a training run."
)

if state.recipe() is None:
    text.draw(text.tag("div", PURPOSE, kind="we-lead"))
    sources.picker()
    raise page.Finished

# Imported only now, so that the first page is drawn without waiting for Arrow.
from wall_e_core.ui.sections import checking, exporting, mixing, overview, reading, splitting, traced  # noqa: E402

unread = page.obstacle(needs.source)
if unread:
    page.show_obstacle(unread)
    if isinstance(unread, page.Blocked) and state.run().recipe.dataset.mix:
        mixing.draw(state.run())
is_choosing = bool(state.choices().considered or state.choices().opening or isinstance(unread, page.Blocked))
# The key changes with each load, which folds the picker away again.
with st.expander("Load other data", expanded=is_choosing, key=f"picker-{tab.current().loads}", type="compact"):
    sources.picker(unreadable=state.recipe() if isinstance(unread, page.Blocked) else None)
if unread:
    raise page.Finished

stuck = page.obstacle(needs.rows)
run = state.run()
trace = None if stuck else traced.trace_of(run)
overview.figures(run)
reading.notices(run)
mixing.offer(run)
findings = None
if stuck:
    page.show_obstacle(stuck)
else:
    left, right = st.columns(2, gap="medium")
    with left:
        if trace:
            traced.summary(trace)
        else:
            overview.columns(run)
            exporting.button(run)
        findings = st.container(gap="xxsmall")
    with right, page.part():
        if trace and run.recipe.preset:
            traced.first_row(trace)
        else:
            overview.first_case(run)

if trace:
    traced.details(trace)
else:
    mixing.draw(run)
    st.subheader("Split")
    splitting.controls(run)
    reading.how_it_was_read(run)
overview.first_rows(run)
if findings:
    # Last, as the rest should not wait for the checks.
    with findings, page.part():
        checking.open_findings(run)
