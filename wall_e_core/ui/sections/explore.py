"""Explore's table, with a chart over each column and the chosen case beside it."""

import contextlib
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core.explore import summary
from wall_e_core.explore.summary import Summary
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run, Stage
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.storage.text import counted
from wall_e_core.ui import column_charts, forms, page, state, tab, text, waiting
from wall_e_core.ui.sections import cell_editor, filters, row_actions, rows, similar

PAGE_ROWS = 10


@dataclass(frozen=True)
class Listing:
    """The rows in view, and which of them is open."""

    table: pa.Table
    positions: Array
    """In `table`, in the order in which they are listed."""
    opened: int
    """An index into `positions`."""

    @property
    def page(self) -> int:
        return self.opened // PAGE_ROWS + 1

    @property
    def pages(self) -> int:
        return math.ceil(len(self.positions) / PAGE_ROWS)

    def rows_on_page(self) -> pa.Table:
        return gather(self.table, self.positions[(self.page - 1) * PAGE_ROWS : self.page * PAGE_ROWS])

    def number(self, index: int) -> int:
        """The source row that is listed at `index`."""
        return int(self.table[ROW][int(self.positions[index])].as_py())

    def numbers(self) -> Array:
        return np.asarray(self.table[ROW])[self.positions]


@waiting.long_work("Searching")
def _positions(stage: Stage, split: str, view: View) -> Array:
    return view.positions(filters.scope(stage, split, view))


@waiting.long_work("Charting the columns")
def _summaries(stage: Stage) -> dict[str, Summary]:
    return {name: summary.summarise(stage.splits, name) for name in rows.shown_columns(stage.table.schema)}


def listing_of(run: Run, view: View) -> Listing:
    return listing_at(filters.scope(run.rows, state.split(), view), _positions(run.rows, state.split(), view))


def listing_at(table: pa.Table, positions: Array) -> Listing:
    link = state.link()
    # With a page in the link, the row is looked for there alone, which spares a pass over every row.
    last_start = max(len(positions) - 1, 0) // PAGE_ROWS * PAGE_ROWS
    start = min((link.page - 1) * PAGE_ROWS, last_start) if link.page else 0
    candidates = positions[start : start + PAGE_ROWS] if link.page else positions
    if link.row is not None and len(candidates):
        hits = np.flatnonzero(np.asarray(gather(table.select([ROW]), candidates)[ROW]) == link.row)
        start += int(hits[0]) if len(hits) else 0
    return Listing(table, positions, opened=start)


def table_and_case(run: Run, view: View) -> None:
    listing = listing_of(run, view)
    summaries: dict[str, Summary] = {}
    # The table does not wait for its charts.
    with contextlib.suppress(waiting.StillWorking, waiting.Cancelled):
        summaries = _summaries(run.rows)
    ticked = _ticked(run, view)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        _table(run, view, listing, summaries, ticked)
        row_actions.drop_or_keep(run, view, ticked, listing.numbers)
    with right:
        charted = summaries.get(state.choices().charted_column or "")
        if charted and charted.bars:
            _whole_chart(run, view, charted)
        elif len(listing.positions):
            _case(run, view, listing)


def _ticked(run: Run, view: View) -> set[int]:
    among = (run.rows.key, state.split() if view.rows is None else view.rows)
    if tab.current().ticks.among != among:
        tab.current().ticks = tab.Ticks(among)
    return tab.current().ticks.rows


def _table(run: Run, view: View, listing: Listing, summaries: dict[str, Summary], ticked: set[int]) -> None:
    def picked(pick: str) -> None:
        action, _, subject = pick.partition(":")
        if action == "tick":
            ticked.symmetric_difference_update({int(subject)})
        elif action == "open":
            state.move(row=int(subject), page=listing.page)
            state.choose(charted_column=None)
        elif action == "chart":
            state.choose(charted_column=subject)
        else:
            _toggle_bar(summaries[subject.partition(":")[2]], pick)

    split = state.split() if view.rows is None else None
    charts = {name: column_charts.small(each, split, view.alternatives) for name, each in summaries.items()}
    opened = listing.number(listing.opened) if len(listing.positions) else None
    table = rows.rows_table(listing.rows_on_page(), view, opened=opened, ticked=ticked, charts=charts, kind="")
    is_shaped = view != View() or bool(ticked)
    text.draw_live(text.pane(table, above=17.5 if is_shaped else 12, stay=listing.page), "table", picked)
    if opened is None:
        text.note("No row matches.")
    with page.toolbar("paging"):
        listed = f"{len(listing.positions):,} of {counted(len(listing.table), 'row')}"
        text.caption(f"{listed}. Charts cover {_charted_rows(run, split)}.")
        forms.pager("page", listing.page, listing.pages, lambda number: state.move(page=number, row=None))


def _charted_rows(run: Run, split: str | None) -> str:
    rows_meant = "this split" if split and len(run.rows.splits) > 1 else "every row"
    if run.recipe.dataset.streaming:
        return f"{rows_meant} within {run.coverage}"
    return rows_meant


def _toggle_bar(charted: Summary, pick: str) -> None:
    bar = charted.bars[int(pick.split(":")[1])]
    rows.set_view(rows.current_view().toggled(bar.condition))


def _whole_chart(run: Run, view: View, charted: Summary) -> None:
    with page.toolbar("chart"):
        text.title(charted.column)
        st.button("Close", icon=":material/close:", on_click=partial(state.choose, charted_column=None), size="small")
    measure = {"characters": " By length in characters.", "items": " By number of items."}.get(charted.shows, "")
    facts = f"{charted.distinct:,} distinct, {charted.nulls:,} null, over {_charted_rows(run, None)}.{measure}"
    text.caption(facts, " Click bars to list their rows.")
    chart = text.pane(column_charts.whole(charted, view.alternatives), above=17, stay=charted.column)
    text.draw_live(chart, "whole-chart", partial(_toggle_bar, charted))


def _case(run: Run, view: View, listing: Listing) -> None:
    index, number = listing.opened, listing.number(listing.opened)
    row = gather(listing.table, listing.positions[index : index + 1])
    draft = tab.current().cell_draft
    if draft and draft.row == number and draft.column in row.column_names:
        cell_editor.editor(run, row, draft)
        return

    def step_to(other: int) -> partial[None] | None:
        if not 0 <= other < len(listing.positions):
            return None
        return partial(state.move, row=listing.number(other), page=other // PAGE_ROWS + 1)

    with page.toolbar("case"):
        text.title(f"Row {number}")
        page.stepper("row", step_to(index - 1), step_to(index + 1))
    text.draw(text.pane(rows.case(run, row, view), rows.raw_json(row), above=17, kind="we-case"))
    with page.toolbar("case-actions"):
        st.button("Edit", icon=":material/edit:", on_click=cell_editor.begin, args=(row,), size="small")
        tokens = partial(rows.open_row, "tokenize", number)
        st.button("See its tokens", icon=page.PAGES["tokenize"].icon, on_click=tokens, size="small")
        similar.button(number)
