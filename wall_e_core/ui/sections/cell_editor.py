"""Editing one cell: a conversation turn by turn, and anything else as text."""

import json
from functools import partial
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import as_text
from wall_e_core.ui import attempts, cells, forms, page, tab, text
from wall_e_core.ui.sections import row_actions
from wall_e_core.ui.tab import CellDraft

TURNS_HEIGHT = 470
# Offered beside the speakers that the conversation has, by the key that names the speaker.
USUAL_SPEAKERS = {"role": ("user", "assistant", "system", "tool"), "from": ("human", "gpt", "system")}


def begin(row: pa.Table, column: str | None = None) -> None:
    """Start editing a column of this row; by default its conversation, or else its first column."""
    stored = values.to_rows(row)[0]
    if column is None:
        conversations = [name for name, value in stored.items() if cells.turn_keys(value)]
        column = [*conversations, *stored][0]
    number = row[ROW][0].as_py()
    if cells.turn_keys(stored[column]):
        tab.current().cell_draft = CellDraft(number, column, turns=stored[column])
    else:
        tab.current().cell_draft = CellDraft(number, column, text=_as_typed(row, column))


def _as_typed(row: pa.Table, column: str) -> str:
    if values.is_json(row.field(column).type):
        return row[column][0].as_py() or "null"
    return as_text(row[column], row.field(column))[0].as_py() or ""


def _discard() -> None:
    attempts.withdraw("cell-actions")
    tab.current().cell_draft = None


def editor(run: Run, row: pa.Table, draft: CellDraft) -> None:
    with page.toolbar("cell"):
        text.title(f"Edit row {draft.row}")
        names = values.column_names(row)
        picker = partial(st.selectbox, options=names, label_visibility="collapsed")
        forms.bound(picker, "Column to edit", draft.column, partial(begin, row))
    if draft.turns is None:
        forms.bound(st.text_area, "New value", draft.text, partial(setattr, draft, "text"), height=220)
    else:
        _turns(draft.turns)

    def save() -> None:
        value = draft.text if draft.turns is None else json.dumps(draft.turns, ensure_ascii=False, default=str)
        step = run.keyed_step("edit", row=draft.row, column=draft.column, value=value)
        row_actions.add_step(run, step, then=_discard)

    with page.toolbar("cell-actions"):
        page.button("Save as a step", save, type="primary", key=page.once("save-cell"))
        st.button("Discard", on_click=_discard)


def _turns(turns: list[dict[str, Any]]) -> None:
    """Whatever else a turn holds, such as its tool calls, stays as it is."""
    keys = cells.turn_keys(turns)
    assert keys
    speaker, words = keys
    speakers = list(dict.fromkeys([*(turn[speaker] for turn in turns), *USUAL_SPEAKERS[speaker]]))
    with st.container(height=TURNS_HEIGHT, border=False, gap="xsmall"):
        for index, turn in enumerate(turns):
            with page.toolbar(f"turn-{index}"):
                picker = partial(st.selectbox, options=speakers, label_visibility="collapsed", width=150)
                forms.bound(picker, f"Speaker of turn {index + 1}", turn[speaker], partial(turn.__setitem__, speaker))
                remove = partial(turns.__delitem__, index)
                key = page.once(f"remove-turn-{index}")
                st.button("Remove", key=key, on_click=remove, disabled=len(turns) == 1, type="tertiary")
            box = partial(st.text_area, label_visibility="collapsed", height="content")
            forms.bound(box, f"Turn {index + 1}", turn.get(words) or "", partial(turn.__setitem__, words))
        # Speakers usually take turns.
        following = turns[max(len(turns) - 2, 0)][speaker]
        st.button("Add a turn", icon=":material/add:", on_click=turns.append, args=({speaker: following, words: ""},))
