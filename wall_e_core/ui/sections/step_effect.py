"""What one step did: the cells that it changed, and the rows that it dropped."""

import math

import numpy as np
import streamlit as st

from wall_e_core.explore.changes import CellChange, StepChanges, changes
from wall_e_core.pipeline import Run, Stage
from wall_e_core.steps.base import Step
from wall_e_core.steps.columns import Rename
from wall_e_core.steps.python import Python
from wall_e_core.steps.records import Edit, Pick
from wall_e_core.steps.rows import Deduplicate
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.storage.text import counted, show
from wall_e_core.ui import cases, cells, forms, page, state, text, waiting, words
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import python_step, rows, similar

PAGE_ROWS = 5
REASON_CHARACTERS = 120
EXCERPT_CHARACTERS = 400
CHARACTERS_BEFORE_A_CHANGE = 100


@remembered
def _changes(before: Stage, after: Stage, focus: int | None) -> StepChanges:
    return changes(before.table, after.table, focus)


@remembered
def _dropped_positions(before: Stage, after: Stage) -> Array:
    return np.flatnonzero(np.isin(before.table[ROW], after.dropped[ROW]))


@waiting.long_work("Finding the repeated rows")
def _originals(step: Deduplicate, before: Stage, split: str) -> Array:
    return step.originals(before.splits[split])


def in_words(step: Step) -> Step:
    """For showing. A fix gives its finding's code as the reason for dropping rows."""
    if isinstance(step, Pick) and step.why in words.FINDINGS:
        return step.model_copy(update={"why": words.finding(step.why).lower()})
    return step


def draw(run: Run, index: int) -> None:
    before, after, step = run.after(index), run.after(index + 1), run.step(index)[0]
    for note in after.notes:
        text.note(note, tone="warning")
    changed = _changes(before, after, step.row if isinstance(step, Edit) else None)
    cached = "Cache hit" if after.miss is None else f"Cache miss: {after.miss}"
    columns = [*(f"+ {name}" for name in changed.added), *(f"− {name}" for name in changed.removed)]
    text.draw(text.chips(columns), text.muted(text.message(f"{cached}. Fingerprint {after.key[:12]}.")))
    if isinstance(step, Python):
        python_step.anatomy(step, before, after)
    if isinstance(step, Rename):
        text.note("Only the column's name changed.", "The split, the task and Explore's filters follow it.")
    elif changed.cells:
        _before_and_after(changed)
    if after.dropped.num_rows:
        _dropped(step, before, after)
    elif not changed.cells and not columns:
        text.note(f"No row was dropped, and no cell changed in the first {counted(changed.rows_compared, 'row')}.")


def _before_and_after(changed: StepChanges) -> None:
    lines = []
    for cell in changed.cells:
        lines.append([cell.row, cell.column, *cells.diff(*_excerpts(cell, is_new=cell.column in changed.added))])
    share = f"{changed.rows_changed:,} of the first {counted(changed.rows_compared, 'row')} changed"
    text.draw(text.tag("b", "Before and after: "), share, text.table(["Row", "Column", "Before", "After"], lines))


def _excerpts(cell: CellChange, *, is_new: bool) -> list[str]:
    """Both texts from shortly before their first difference."""
    texts = ["" if is_new else show(cell.before), show(cell.after)]
    differences = (at for at, (old, new) in enumerate(zip(*texts, strict=False)) if old != new)
    start = max(next(differences, min(map(len, texts))) - CHARACTERS_BEFORE_A_CHANGE, 0)
    lead = "…" if start else ""
    return [lead + text.clip(whole[start:], EXCERPT_CHARACTERS) for whole in texts]


def _dropped(step: Step, before: Stage, after: Stage) -> None:
    positions, chosen = _dropped_positions(before, after), state.choices()
    pages = math.ceil(len(positions) / PAGE_ROWS)
    number = min(chosen.dropped_page, pages)
    shown = gather(before.table, positions[(number - 1) * PAGE_ROWS : number * PAGE_ROWS])
    listed = shown[ROW].to_pylist()
    opened = chosen.dropped_row if chosen.dropped_row in listed else listed[0]
    assert opened is not None
    with page.toolbar("dropped"):
        reason = text.clip(in_words(step).drop_reason(), REASON_CHARACTERS)
        text.draw(text.tag("b", f"Dropped {counted(len(positions), 'row')}: "), reason)
        forms.pager("dropped-page", number, pages, lambda page_number: state.choose(dropped_page=page_number))

    def picked(pick: str) -> None:
        state.choose(dropped_row=int(pick.removeprefix("open:")))

    text.draw_live(text.pane(rows.rows_table(shown, opened=opened, kind=""), above=33.5), "dropped-rows", picked)
    titles = {opened: f"Row {opened}, dropped"}
    if isinstance(step, Deduplicate):
        original = _original(step, before, opened)
        titles[original] = f"It repeats row {original}"
    for (row, title), column in zip(titles.items(), st.columns(len(titles)), strict=True):
        with column:
            case = cases.plain_case(rows.held_row(before, row))
            heading = text.tag("div", text.tag("b", title), " ", similar.link(row))
            shown = text.join([heading, text.pane(case, above=39, kind="we-stacked")])
            text.draw_live(shown, f"dropped-case-{row == opened}", similar.follow)


def _original(step: Deduplicate, before: Stage, row: int) -> int:
    place = before.find(row)
    assert place
    split, position = place
    return int(before.splits[split][ROW][int(_originals(step, before, split)[position])].as_py())
