import streamlit as st

from wall_e_core.ui import needs, state, tab, text
from wall_e_core.ui.sections import sources

if state.recipe() is None:
    sources.picker()
else:
    # The key changes with each load, which folds the picker away again.
    with st.expander("Load other data", icon=":material/folder_open:", key=f"picker-{tab.current().loads}"):
        sources.picker()

if state.recipe() or state.choices().opening:
    # Imported only now, so that the first page is drawn without waiting for Arrow.
    from wall_e_core import suggestion
    from wall_e_core.storage.values import column_names
    from wall_e_core.ui.sections import reading, rows

    reading.retry_failed()

if state.recipe():
    run = needs.rows()
    source = run.after(0)
    text.figures(
        {
            "Source": run.source.reading.name,
            "Rows previewed" if run.recipe.dataset.streaming else "Rows": source.size,
            "Columns": len(column_names(source.table)),
            "Lines set aside": run.source.reading.rejected_count,
            "Looks like": (suggestion.suggest(run.profile) or ["no known task"])[0],
        }
    )
    reading.how_it_was_read(run)
    text.draw(rows.rows_table(source.table.slice(0, 5)))
    text.caption("The first rows, as they were read.")
    reading.split_controls(run)
