"""Explore's search, filters, order and sample, and the chips that show them."""

from functools import partial
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.explore import summary
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run, Stage
from wall_e_core.steps.filtering import Condition
from wall_e_core.storage.text import counted
from wall_e_core.ui import forms, page, state, tab, text
from wall_e_core.ui.sections import rows

SAMPLE_ROWS = 50
# What each test of a filter asks for, besides a column.
TEST_NEEDS = {
    "contains": ["value"],
    "regex": ["value"],
    "equals": ["value"],
    "between": ["minimum", "maximum"],
    "length": ["minimum", "maximum"],
    "empty": [],
}


def scope(stage: Stage, split: str, view: View) -> pa.Table:
    """The rows that the view picks from. A list of rows is looked for in every split."""
    return stage.splits[split] if view.rows is None else stage.table


def change_view(run: Run, **changes: Any) -> None:
    view = rows.current_view().replace(**changes)
    # One row is enough to be refused for a bad pattern or a wrong column.
    view.positions(scope(run.rows, state.split(), view).slice(0, 1))
    rows.set_view(view)


def require_fit(run: Run, view: View) -> None:
    """A step, or a change to the file, may have taken away a column that the view names."""
    try:
        view.positions(run.rows.table.slice(0, 1))
    except WallEError as error:
        raise WallEError(error.problem, "Remove the filter or the order above that names it.") from error


def controls(run: Run, view: View) -> None:
    """For a toolbar."""
    names = summary.charted(run.rows.table.schema)

    def change(name: str, value: Any) -> None:
        change_view(run, **{name: value})

    search = partial(st.text_input, placeholder="Search", icon=":material/search:", label_visibility="collapsed")
    forms.bound(search, "Search", view.search, partial(change, "search"))
    forms.bound(st.toggle, "Regex", view.regex, partial(change, "regex"))
    with page.menu("Filter", ":material/filter_list:"):
        _new_filter(run, view, names)
    with page.menu("Sort", ":material/sort:"):
        forms.fields(View, dict(view), ["sort", "descending"], change, key="view", per_row=1, choices={"sort": names})
    with page.menu("Sample", ":material/casino:"):
        forms.fields(View, dict(view), ["sample", "seed"], change, key="view", per_row=2)
        size = view.sample or SAMPLE_ROWS
        seed = view.seed + 1 if view.sample else view.seed
        page.button(f"Draw {counted(size, 'row')}", partial(change_view, run, sample=size, seed=seed))
    row_number = partial(st.number_input, value=None, min_value=0, step=1, width=110, label_visibility="collapsed")
    forms.bound(row_number, "Go to row", None, partial(_jump, run), placeholder="Go to row")


def _new_filter(run: Run, view: View, names: list[str]) -> None:
    draft = tab.current().filter_draft
    asked = ["column", "test", *TEST_NEEDS[draft["test"]]]
    forms.fields(Condition, draft, asked, draft.__setitem__, key="filter", per_row=2, choices={"field": names})

    def add() -> None:
        condition = Condition.parse({name: draft[name] for name in asked if name in draft})
        change_view(run, filters=(*view.filters, condition))

    page.button("Add filter", add, type="primary")


def _jump(run: Run, row: int | None) -> None:
    if row is None:
        return
    if not run.rows.find(row):
        advice = f"The source has rows 0 to {run.after(0).size - 1}; a step may have dropped it."
        raise WallEError(f"Row {row} is not among the rows.", advice)
    rows.open_row("explore", row)


def chips(view: View) -> None:
    """A chip for each thing that shapes the view. Removing one needs no data, so it mends a view that fails."""
    without: list[tuple[str, View]] = []
    for condition in view.filters:
        for index, alternative in enumerate(condition.each_alternative()):
            label = f"or {alternative}" if index else str(alternative)
            without.append((label, view.without(alternative)))
    if view.rows is not None:
        label = f"{counted(len(view.rows), 'chosen row')}, in any split"
        without.append((label, view.replace(rows=None, like=None)))
    if view.sort:
        label = f"sorted by {view.sort}, largest first" if view.descending else f"sorted by {view.sort}"
        without.append((label, view.replace(sort=None, descending=False)))
    if view.sample:
        without.append((f"a sample of {view.sample} with seed {view.seed}", view.replace(sample=None, seed=0)))
    if not without:
        return
    drawn = []
    for index, (label, _) in enumerate(without):
        remove = text.tag("button", "✕", kind="we-remove", data_pick=index, aria_label=f"Remove: {label}")
        drawn.append(text.tag("span", text.clip(label, 80), remove, kind="we-chip"))
    views = [*(rest for _, rest in without), View()]
    markup = text.join([*drawn, text.link("Clear all", str(len(without)))])
    text.draw_live(markup, "filters", lambda pick: rows.set_view(views[int(pick)]))
