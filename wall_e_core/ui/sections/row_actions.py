"""Turning what is chosen in Explore into a step."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core.config.recipe import StepConfig
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.storage.text import as_text
from wall_e_core.ui import attempts, page, state, text
from wall_e_core.ui.sections import rows

LISTED_TICKS = 30


def _add(run: Run, step: StepConfig, then: Callable[[], object] = lambda: None) -> None:
    new = run.recipe.replace(steps=(*run.recipe.steps, step))
    attempts.attempt("Adding the step", new, lambda candidate: candidate.rows, then)


def cell_editor(run: Run, row: pa.Table, number: int) -> None:
    name = st.selectbox("Column to edit", values.column_names(row), width=520)
    shown = as_text(row[name], row.field(name))[0].as_py() or ""
    if values.is_json(row.field(name).type):
        shown = row[name][0].as_py() or "null"
    key = f"cell-{run.rows.key}-{number}-{name}"
    typed = st.text_area("New value", shown, key=key, height=160)

    def save() -> None:
        _add(run, run.keyed_step("edit", row=number, column=name, value=typed))

    page.button("Save as a step", save, type="primary", key=page.once(key))


def drop_or_keep(run: Run, view: View, ticked: set[int], shown: Array) -> None:
    """`shown` are the source rows that the view lists."""
    several = len(run.rows.splits) > 1
    if ticked or view.rows is not None or view.sample:
        make = partial(_picking, run, view, sorted(ticked) or shown.tolist())
        what = text.count(len(ticked), "selected row") if ticked else "these rows"
        reach = "Other splits stay as they are." if several and view.rows is None else ""
    elif view.conditions:
        make, what = partial(_filtering, run, view), "matching rows"
        reach = "It applies to every split." if several else ""
    else:
        return
    if run.rows.key != run.cleaned.key:
        reach = "The split comes after the steps, so the rows that remain are split afresh."

    def add(action: str) -> None:
        _add(run, make(action), then=lambda: rows.set_view(View()))

    with st.container(horizontal=True, vertical_alignment="center"):
        for action, label, icon in (("drop", "Drop", "delete"), ("keep", "Keep only", "check")):
            key = page.once(f"{action}-{run.rows.key}")
            page.button(f"{label} {what}", partial(add, action), icon=f":material/{icon}:", key=key)
        text.caption(f"Adds a step, which can be undone. {reach}")
    if ticked:
        # Some may be on another page of the table, or hidden by a filter.
        text.draw(text.chips(f"row {row}" for row in sorted(ticked)[:LISTED_TICKS]))


def _filtering(run: Run, view: View, action: str) -> StepConfig:
    first, *others = (condition.model_dump(exclude_defaults=True) for condition in view.conditions)
    if others:
        first["also"] = others
    return run.keyed_step("filter", action=action, **first)


def _picking(run: Run, view: View, chosen: list[int], action: str) -> StepConfig:
    if action == "drop" or view.rows is not None or len(run.rows.splits) == 1:
        return run.keyed_step("rows", action=action, rows=chosen)
    if len(run.source.splits) > 1:
        return run.keyed_step("rows", action="keep", rows=chosen, split=state.split())
    # The recipe's own splits don't exist yet where the steps run, so the other splits' rows are named too.
    others = [np.asarray(table[ROW]) for name, table in run.rows.splits.items() if name != state.split()]
    return run.keyed_step("rows", action="keep", rows=np.sort(np.concatenate([chosen, *others])).tolist())
