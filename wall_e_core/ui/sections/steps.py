"""The parts of the Transform page."""

import contextlib
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from wall_e_core import steps
from wall_e_core.config.recipe import StepConfig
from wall_e_core.errors import WallEError
from wall_e_core.explore.changes import Changes, changes
from wall_e_core.pipeline import Run, Stage, following
from wall_e_core.steps.python import Python
from wall_e_core.steps.records import Edit
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.text import show
from wall_e_core.ui import attempts, cases, forms, page, state, tab, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import python_step, rows

SHOWN_DROPS = 20


def _set_steps(run: Run, new: list[StepConfig]) -> None:
    state.update(run.recipe.replace(steps=new))
    _discard()


def _discard() -> None:
    tab.current().step_draft = None


@remembered
def _changes(before: Stage, after: Stage, focus: int | None) -> Changes:
    return changes(before.table, after.table, focus)


def _draft(run: Run, index: int) -> None:
    config = run.recipe.steps[index]
    options = config.options
    if following.names_rows(config):
        # The form shows today's positions, and none for a row that is gone.
        options = {name: value for name, value in options.items() if name not in ("row", "rows", "records")}
        with contextlib.suppress(WallEError):
            options = run.step(index)[0].model_dump(mode="json", exclude_defaults=True)
    tab.current().step_draft = tab.StepDraft(index, config.kind, options)


def step_list(run: Run) -> bool:
    """Draw every step. Returns whether all of them ran."""
    working = True
    for index, config in enumerate(run.recipe.steps):
        with st.container(border=True, key=f"step-{index}"):
            _header(run, index, config)
            draft = tab.current().step_draft
            if draft and draft.index == index and working:
                editor(run, draft)
            if working and config.enabled:
                try:
                    _effect(run, index)
                except WallEError as error:
                    page.explain(error)
                    working = False
    return working


def _header(run: Run, index: int, config: StepConfig) -> None:
    every = list(run.recipe.steps)
    without = every[:index] + every[index + 1 :]
    try:
        title = (run.step(index)[0] if following.names_rows(config) else steps.parse(config)).describe()
    except WallEError:
        title = config.kind
    with st.container(horizontal=True, vertical_alignment="center"):
        text.draw(text.tag("b" if config.enabled else "s", f"{index + 1}. {text.clip(title, 200)}"))

        def switch(on: bool) -> None:
            _set_steps(run, [*every[:index], config.replace(enabled=on), *every[index + 1 :]])

        forms.bound(st.toggle, "On", config.enabled, switch, key=f"on-{index}")
        small: dict[str, Any] = {"type": "tertiary"}
        for label, icon, to in (("Up", "arrow_upward", index - 1), ("Down", "arrow_downward", index + 1)):
            moved = [*without[:to], config, *without[to:]]
            st.button(
                label,
                icon=f":material/{icon}:",
                key=page.once(f"{label}-{index}"),
                disabled=not 0 <= to < len(every),
                on_click=_set_steps,
                args=(run, moved),
                **small,
            )
        st.button(
            "Edit",
            icon=":material/edit:",
            key=f"edit-{index}",
            on_click=_draft,
            args=(run, index),
            disabled=config.kind not in steps.STEPS,
            **small,
        )
        st.button(
            "Delete",
            icon=":material/delete:",
            key=page.once(f"delete-{index}"),
            on_click=_set_steps,
            args=(run, without),
            **small,
        )


def _effect(run: Run, index: int) -> None:
    before, after = run.after(index), run.after(index + 1)
    cached = "cache hit" if after.miss is None else f"cache miss: {after.miss}"
    text.draw(text.chips([f"{before.size:,} rows in → {after.size:,} out", f"fingerprint {after.key[:12]}", cached]))
    for note in after.notes:
        text.note(note, tone="warning")
    step = run.step(index)[0]
    if isinstance(step, Python):
        python_step.anatomy(step, before, after)
    focus = step.row if isinstance(step, Edit) else None
    found = _changes(before, after, focus)
    is_last = index == len(run.recipe.steps) - 1
    if found.added or found.removed:
        text.draw(text.chips([*(f"+ {name}" for name in found.added), *(f"− {name}" for name in found.removed)]))
    if found.cells:
        with st.expander(
            f"Before and after: {found.rows_changed:,} of the first {found.rows_compared:,} rows changed",
            expanded=is_last,
        ):
            pairs = [
                (c, *_excerpts("" if c.column in found.added else show(c.before), show(c.after))) for c in found.cells
            ]
            text.draw(
                text.table(
                    ["Row", "Column", "Before", "After"], ([c.row, c.column, *cases.diff(a, b)] for c, a, b in pairs)
                )
            )
    if after.dropped.num_rows:
        with st.expander(f"Dropped {text.count(after.dropped.num_rows, 'row')}", expanded=is_last):
            _dropped(before, after)


def _excerpts(before: str, after: str) -> tuple[str, str]:
    """Both texts from shortly before their first difference."""
    same = next(
        (at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), min(len(before), len(after))
    )
    start = max(same - 100, 0)
    first, second = ("…" * bool(start) + text.clip(whole[start:], 400) for whole in (before, after))
    return first, second


def _dropped(before: Stage, after: Stage) -> None:
    entries = after.dropped
    text.caption(entries["reason"][0].as_py(), f". The first {SHOWN_DROPS}:" * (len(entries) > SHOWN_DROPS))
    positions = np.flatnonzero(np.isin(before.table[ROW], entries[ROW][:SHOWN_DROPS]))
    text.draw(rows.rows_table(gather(before.table, positions)))


def adder(run: Run) -> None:
    count, draft = len(run.recipe.steps), tab.current().step_draft
    if draft and draft.index != count:
        draft = None

    def choose(kind: str | None) -> None:
        tab.current().step_draft = tab.StepDraft(count, kind) if kind else None

    def about(kind: str) -> str:
        return f"{kind}: {(steps.STEPS[kind].__doc__ or '').splitlines()[0]}"

    with st.container(border=True):
        forms.bound(
            st.selectbox,
            "Add a step",
            draft and draft.kind,
            choose,
            options=list(steps.STEPS),
            format_func=about,
            index=None,
            placeholder="Choose what to do",
        )
        if draft:
            editor(run, draft)


def editor(run: Run, draft: tab.StepDraft) -> None:
    index, model, options = draft.index, steps.STEPS[draft.kind], draft.options
    table = run.after(index).table
    columns = values.column_names(table)
    choices = {"column": columns, "columns": columns, "field": list(values.fields(table.schema))}
    if model is Python:
        python_step.chooser(options)
    forms.fields(
        model, options, model.model_fields, options.__setitem__, key=f"draft-{index}-{draft.kind}", choices=choices
    )
    if model is Python:
        python_step.required_signature(options)

    def apply() -> None:
        settings = model.parse(options).model_dump(mode="json", exclude_defaults=True)
        every = list(run.recipe.steps)
        enabled = index == len(every) or every[index].enabled
        every[index : index + 1] = [run.keyed_step(model.kind, enabled=enabled, **settings)]
        new = run.recipe.replace(steps=every)
        attempts.attempt("Trying the step", new, partial(Run.after, count=index + 1), then=_discard)

    with st.container(horizontal=True):
        page.button("Apply step", apply, type="primary")
        st.button("Discard", on_click=_discard)
