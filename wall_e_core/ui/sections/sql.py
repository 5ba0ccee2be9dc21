"""Explore's SQL box."""

import pyarrow as pa
import streamlit as st

from wall_e_core.explore import sqlbox
from wall_e_core.pipeline import Run, Stage
from wall_e_core.storage import values
from wall_e_core.storage.text import counted
from wall_e_core.ui import cells, page, state, text, waiting

FIRST_QUERY = "SELECT __split__, count(*) FROM data GROUP BY ALL"
CELL_CHARACTERS = 300


@waiting.long_work("Running the query")
def _result(stage: Stage, query: str) -> tuple[pa.Table, bool]:
    return sqlbox.run_query(stage.splits, query)


def box(run: Run) -> None:
    query = state.choices().query
    with st.form("sql", border=False), st.container(key="code-sql", gap="xsmall"):
        typed = st.text_area("Query", query or FIRST_QUERY, label_visibility="collapsed")
        with page.toolbar("query"):
            if st.form_submit_button("Run query", type="primary"):
                query = typed
                state.choose(query=query)
            about = "One SELECT over the table `data`, which also has `__row__` and `__split__`."
            limits = f" DuckDB, with no access to files, for at most {sqlbox.SECONDS} s and {sqlbox.MEMORY}."
            text.caption(text.message(about), limits)
    if query is None:
        return
    result, has_more = _result(run.rows, query)
    lines = []
    for row in zip(*map(values.to_values, result.columns), strict=True):
        lines.append([cells.brief(value, None, cells.PLAIN, CELL_CHARACTERS) for value in row])
    text.draw(text.pane(text.table(result.column_names, lines, kind=""), above=21))
    text.caption(f"The first {len(result):,} rows." if has_more else counted(len(result), "row"))
