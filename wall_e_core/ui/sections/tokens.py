"""One row's tokens."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.explore.tokens import RowView, view_row
from wall_e_core.pipeline import Run, Stage
from wall_e_core.presets import Preset
from wall_e_core.presets.conversational import Conversational
from wall_e_core.presets.task import Head
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import show
from wall_e_core.ui import forms, page, state, text, token_view
from wall_e_core.ui.faulty_tokens import Sought
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import rows, similar

READING, CHIPS = "Text", "Tokens"
TARGET_CHARACTERS = 300


def row_view(run: Run) -> None:
    wanted = state.link().row
    place = None if wanted is None else run.rows.find(wanted)
    split, position = place or (state.split(), 0)
    numbers = run.rows.splits[split][ROW]
    if not len(numbers):
        text.note("This split has no rows.")
        return
    number = numbers[position].as_py()

    def step_to(other: int) -> partial[None] | None:
        if not 0 <= other < len(numbers):
            return None
        return partial(state.move, row=numbers[other].as_py(), page=None)

    chips = state.choices().token_chips
    with page.toolbar("token-row"):
        text.draw(text.tag("b", "Row"), width="content")
        field = partial(st.number_input, min_value=0, step=1, width=80, label_visibility="collapsed")
        forms.bound(field, "Source row", number, partial(_open, run))
        page.stepper("row", step_to(position - 1), step_to(position + 1))
        switch = partial(st.segmented_control, options=[READING, CHIPS], required=True, label_visibility="collapsed")
        forms.bound(switch, "Show", CHIPS if chips else READING, lambda name: state.choose(token_chips=name == CHIPS))
    draw_tokens(run, number, chips=chips)
    explore = partial(rows.open_row, "explore", number)
    with page.toolbar("token-row-actions"):
        st.button("Open in Explore", on_click=explore, icon=page.PAGES["explore"].icon, size="small")
        similar.button(number)


def first_row(run: Run) -> None:
    if not run.rows.size:
        return
    number = run.rows.table[ROW][0].as_py()
    text.draw(text.tag("b", f"Row {number}, as the model gets it"))
    draw_tokens(run, number, chips=False)


def _open(run: Run, row: int) -> None:
    if not run.rows.find(row):
        raise WallEError(f"Row {row} is not among the rows.", "It is past the end, or a step dropped it.")
    state.move(row=row, page=None)


@remembered
def _view(stage: Stage, preset: Preset, number: int, example: int | None) -> RowView:
    return view_row(preset, rows.held_row(stage, number), example)


@remembered
def markup(
    stage: Stage,
    preset: Preset,
    number: int,
    *,
    chips: bool = False,
    fault: Sought | None = None,
    example: int | None = None,
) -> text.Html:
    sources = _template_inputs(preset, rows.held_row(stage, number)) if chips else []
    view = _view(stage, preset, number, example)
    return token_view.row_markup(view, preset, sources, chips=chips, fault=fault)


def draw_tokens(run: Run, number: int, *, chips: bool) -> None:
    preset, example = run.preset, state.link().page or 0
    view = _view(run.rows, preset, number, example)
    if view.examples > 1:
        _example_picker(min(example, view.examples - 1), view.examples)
    if view.dropped:
        text.note("This row is dropped.", f"{view.dropped}.", tone="warning")
    for flag in view.flags:
        text.note(f"{flag}.")
    text.draw_live(markup(run.rows, preset, number, chips=chips, example=example), "tokens")
    for name, value in view.targets.items():
        stored = f"{name} = {text.clip(show(value), TARGET_CHARACTERS)}"
        text.draw(text.muted("Trained to give "), text.chips([stored, *_class_names(value, preset.label_names or [])]))
    if preset.task.head is Head.MASKED_LM and not preset.task.passes_through:
        text.caption("The collator hides other tokens in each batch. The Batches page shows which.")
    if preset.length.joins_rows:
        text.caption("This is the row before packing. The Batches page shows the blocks.")


def _example_picker(example: int, count: int) -> None:
    with page.toolbar("example"):
        text.draw(text.muted(f"This row became {count:,} examples:"), width="content")
        picker = partial(st.selectbox, options=range(1, count + 1), width=100, label_visibility="collapsed")
        forms.bound(picker, "Example", example + 1, lambda chosen: state.move(page=chosen - 1))
        for label, other in (("Earlier", example - 1), ("Later", example + 1)):
            st.button(label, on_click=partial(state.move, page=other), disabled=not 0 <= other < count, size="small")


def _template_inputs(preset: Preset, row: pa.Table) -> list[tuple[str, str]]:
    if not (isinstance(preset, Conversational) and preset.template is not None):
        return []
    inputs: list[tuple[str, str]] = []
    for name in preset.columns.values():
        inputs += _strings(name, values.to_values(values.column(row, name))[0])
    return inputs


def _strings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Every text in the value, each under its speaker or else under `name`."""
    if isinstance(value, str) and value.strip():
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(name, item)
    elif isinstance(value, dict):
        speaker = str(value.get("role") or value.get("from") or name)
        for key, item in value.items():
            if key not in ("role", "from", "type"):
                yield from _strings(speaker, item)


def _class_names(value: Any, names: list[str]) -> list[str]:
    if isinstance(value, list):
        return [name for name, is_set in zip(names, value, strict=False) if is_set]
    if isinstance(value, int) and 0 <= value < len(names):
        return [names[value]]
    return []
