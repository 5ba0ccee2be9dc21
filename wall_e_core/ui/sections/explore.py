"""The parts of the Explore page."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.explore import sqlbox, summary
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run, Stage
from wall_e_core.steps.filtering import Condition
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.ui import cases, charts, forms, page, state, tab, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import row_actions, rows

PAGE_ROWS = 10
CHARTS_AT_ONCE = 12
SAMPLE_ROWS = 50


def scope(run: Run, view: View) -> pa.Table:
    """A list of rows is looked for in every split."""
    return run.rows.table if view.rows is not None else run.rows.splits[state.split()]


def positions(run: Run, view: View) -> Array:
    return _positions(run.rows, state.split(), view)


@remembered
def _positions(stage: Stage, split: str, view: View) -> Array:
    return view.positions(stage.table if view.rows is not None else stage.splits[split])


@remembered
def _summary(stage: Stage, splits: list[str], name: str) -> summary.Summary:
    return summary.summarise({split: stage.splits[split] for split in splits}, name)


def change_view(run: Run, **changes: Any) -> None:
    view = rows.current_view().replace(**changes)
    view.positions(scope(run, view).slice(0, 1))
    rows.set_view(view)


def controls(run: Run, view: View) -> None:
    names = summary.charted(run.rows.table.schema)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        forms.bound(
            st.text_input,
            "Search",
            view.search,
            lambda typed: change_view(run, search=typed),
            placeholder="Any column, any script",
            icon=":material/search:",
        )
        forms.bound(st.toggle, "Regex", view.regex, lambda on: change_view(run, regex=on))
        with st.popover("Filter", icon=":material/filter_list:"):
            draft = tab.current().filter_draft
            forms.fields(
                Condition,
                draft,
                ["column", "test", "value", "minimum", "maximum"],
                draft.__setitem__,
                key="filter",
                per_row=2,
                choices={"field": names},
            )
            page.button(
                "Add filter", lambda: change_view(run, filters=(*view.filters, Condition.parse(draft))), type="primary"
            )
        with st.popover("Sort", icon=":material/sort:"):
            forms.fields(
                View,
                dict(view),
                ["sort", "descending"],
                lambda k, v: change_view(run, **{k: v}),
                key="view",
                per_row=1,
                choices={"sort": names},
            )
        with st.popover("Sample", icon=":material/casino:"):
            forms.fields(
                View,
                dict(view),
                ["sample", "seed"],
                lambda k, v: change_view(run, **{k: v}),
                key="view",
                per_row=2,
                hints={"sample": "all rows"},
            )
            page.button(
                f"Draw {view.sample or SAMPLE_ROWS} rows",
                lambda: change_view(run, sample=view.sample or SAMPLE_ROWS, seed=view.seed + bool(view.sample)),
            )
        st.number_input(
            "Go to row",
            min_value=0,
            value=None,
            step=1,
            width=130,
            key="jump",
            on_change=lambda: page.guarded(None, _jump, run),
        )
    active = [
        *map(str, view.filters),
        *[f"{len(view.rows or ()):,} chosen rows, in any split"] * (view.rows is not None),
    ]
    active += [f"sorted by {view.sort}"] * bool(view.sort) + [
        f"a sample of {view.sample} with seed {view.seed}"
    ] * bool(view.sample)
    if active:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.draw(text.chips(active))
            st.button("Clear", on_click=rows.set_view, args=(View(),), icon=":material/close:", type="tertiary")


def _jump(run: Run) -> None:
    row, st.session_state["jump"] = st.session_state["jump"], None
    if row is None:
        return
    if not (found := run.rows.find(row)):
        raise WallEError(
            f"Row {row} is not among the rows.",
            f"The source has rows 0 to {run.after(0).size - 1}; a step may have dropped it.",
        )
    state.move(view_id=None, split=found[0] if len(run.rows.splits) > 1 else None, row=row, page=None)


def table_and_case(run: Run, view: View) -> None:
    table, found = scope(run, view), positions(run, view)
    if not len(found):
        return text.note("No row matches.")
    opened = state.link().row
    wanted = opened is not None and not state.link().page
    at = np.flatnonzero(np.asarray(table[ROW])[found] == opened) if wanted else found[:0]
    pages = -(-len(found) // PAGE_ROWS)
    number = min(max(state.link().page or (int(at[0]) // PAGE_ROWS + 1 if len(at) else 1), 1), pages)
    shown = gather(table, found[(number - 1) * PAGE_ROWS : number * PAGE_ROWS])
    listed = shown[ROW].to_pylist()
    opened = opened if opened is not None and opened in listed else listed[0]
    among = (run.rows.key, state.split() if view.rows is None else view.rows)
    if tab.current().ticks.among != among:
        tab.current().ticks = tab.Ticks(among)
    selected = tab.current().ticks.rows

    def picked(pick: str) -> None:
        action, _, row = pick.partition(":")
        if action == "tick":
            selected.symmetric_difference_update({int(row)})
        else:
            state.move(row=int(row), page=number)

    text.draw_live(rows.rows_table(shown, view, opened=opened, selected=selected), "table", picked)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.caption(f"{len(found):,} of {text.count(len(table), 'row')}")
        forms.bound(
            lambda _, **options: st.pagination(pages, width=380, **options),
            "page",
            number,
            lambda n: state.move(page=n, row=None),
        )
    row_actions.drop_or_keep(run, view, selected, np.asarray(table[ROW])[found])
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Row {opened}")
        with st.popover("Edit a cell", icon=":material/edit:", type="tertiary"):
            row_actions.cell_editor(run, shown.slice(listed.index(opened), 1), opened)
        st.button(
            "See its tokens",
            on_click=page.go,
            args=("tokenize",),
            kwargs={"row": opened},
            type="tertiary",
            icon=page.PAGES["tokenize"].icon,
        )
    return rows.draw_case(run, shown.slice(listed.index(opened), 1), view)


def column_charts(run: Run, view: View) -> None:
    splits, names = run.rows.splits, summary.charted(run.rows.table.schema)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Columns")
        compare = len(splits) > 1 and st.toggle("Compare splits", value=True)
    if len(names) > CHARTS_AT_ONCE:
        names = st.multiselect("Columns to chart", names, default=names[:CHARTS_AT_ONCE])
    covered = "every split, as shares of each" if compare else "the whole split"
    if run.recipe.dataset.streaming:
        covered = f"{'every split' if compare else 'this split'} within {run.coverage}"
    text.caption(f"Over {covered}, whatever the filters. Click a bar to filter the table.")
    tables = splits if compare else {state.split(): splits[state.split()]}
    for index, name in enumerate(names):
        if index % 2 == 0:
            row = st.columns(2)
        found = _summary(run.rows, list(tables), name)
        with row[index % 2].container(border=True, gap="xsmall"):
            measure = {"characters": "length in characters", "items": "number of items", "nothing": "no chart"}.get(
                found.shows, found.shows
            )
            text.draw(
                text.tag("b", name),
                text.tag(
                    "div",
                    f"{found.type} · {found.nulls:,} null · {found.distinct:,} distinct · {measure}",
                    kind="we-muted",
                ),
            )
            if found.bars:
                charts.column_chart(found, f"chart-{index}-{state.link().view_id}", compare, partial(_filter_by, run))


def _filter_by(run: Run, bar: summary.Bar) -> None:
    page.guarded(None, partial(change_view, run, filters=(*rows.current_view().filters, bar.condition)))


def sql_box(run: Run) -> None:
    with st.expander("SQL", icon=":material/terminal:"), st.form("sql", border=False):
        query = st.text_area(
            "A SELECT over the table `data`, which also has `__row__` and `__split__`",
            "SELECT __split__, count(*) FROM data GROUP BY ALL",
        )
        text.caption(
            f"DuckDB, read-only, with no access to files or the network. At most {sqlbox.SECONDS} s and "
            f"{sqlbox.MEMORY}."
        )
        if st.form_submit_button("Run query"):
            try:
                result, more = sqlbox.run_query(run.rows.splits, query)
            except WallEError as error:
                return text.error(error)
            cells = zip(*(values.to_values(column) for column in result.columns), strict=True)
            text.draw(
                text.table(
                    result.column_names, ([cases.cell(value, None, limit=300) for value in row] for row in cells)
                )
            )
            text.caption(f"The first {len(result):,} rows." if more else text.count(len(result), "row"))
    return None
