"""Where the recipe stands, the work that is going on, and undo."""

import contextlib
from typing import TYPE_CHECKING

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import forms, needs, page, state, tab, text, waiting, words, work
from wall_e_core.ui.work import Work

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run

POLL_SECONDS = 0.4
DOING_CHARACTERS = 90


def draw() -> None:
    # Work comes first on the screen, but last here, as finding the facts may start some.
    work_slot = st.container(key="work", gap="xsmall")
    if state.recipe() is None:
        text.caption("No data is loaded yet.")
    else:
        text.draw(text.facts(_facts()))
        undoable = state.can_undo()
        st.button(
            "Undo last change", icon=":material/undo:", on_click=state.undo, disabled=not undoable, type="tertiary"
        )
    state.write_address()
    with work_slot:
        awaited = tab.current().drawing.awaited
        st.fragment(_work_list, run_every=POLL_SECONDS if awaited else None)()


def _facts() -> dict[str, str]:
    facts = {"Data": "not read yet"}
    # The page has already said what is wrong with the recipe, or what it waits for.
    with contextlib.suppress(WallEError, waiting.StillWorking):
        reading = needs.source().source.reading
        facts["Data"] = reading.name
        if reading.config:
            facts["Config"] = reading.config
        if reading.split:
            facts["Streamed split"] = reading.split
        run = needs.rows()
        facts["Rows"] = _row_count(run)
        _split_picker(run)
        if run.recipe.preset:
            facts["Task"] = words.task(run.preset_config.name)
            facts["Tokenizer"] = _tokenizer_name(run)
    return facts


def _tokenizer_name(run: "Run") -> str:
    """That of a trace is a copy inside its folder, whose path says little."""
    from wall_e_core.trace import folder

    trace = folder.named_by(run.recipe)
    return (trace and trace.manifest.tokenizer) or run.preset_config.tokenizer or "none"


def _row_count(run: "Run") -> str:
    sizes = run.rows.sizes
    count = f"{sizes[state.split()]:,}"
    if len(sizes) > 1:
        count += f" of {run.rows.size:,}"
    if run.recipe.dataset.streaming:
        count += f", from {run.coverage}"
    return count


def _split_picker(run: "Run") -> None:
    def choose(name: str) -> None:
        state.move(split=name, row=None, batch=None, page=None)

    if len(run.rows.splits) > 1:
        forms.bound(st.selectbox, "Split", state.split(), choose, options=list(run.rows.splits))


def _work_list() -> None:
    """Draws itself again while work runs, and the whole page when some ends."""
    here = tab.current()
    for key in here.drawing.awaited:
        awaited = work.find(key)
        has_more = awaited and awaited.interim is not here.drawing.interims.get(key, awaited.interim)
        if awaited is None or not awaited.running or has_more:
            here.redrawn_by_work = True
            st.rerun()
    # The page offers to resume these, and would start them again if they were dismissed here.
    resumable = [error.work for error in here.drawing.explained if isinstance(error, waiting.Cancelled)]
    for each in waiting.followed():
        if each.running:
            _progress(each)
        elif each not in resumable:
            _outcome(each)


def _progress(running: Work) -> None:
    with st.container(border=True, gap="xxsmall", key=f"running-{running.key}"):
        doing = "Cancelling…" if running.stopping else text.clip(words.plain(running.doing), DOING_CHARACTERS)
        if doing == running.title:
            doing = ""
        text.draw(text.tag("b", running.title), text.progress(doing, running.share))
        st.button("Cancel", key=f"cancel-{running.key}", on_click=running.cancel, size="small")


def _outcome(ended: Work) -> None:
    with st.container(gap="xxsmall"):
        if ended.cancelled:
            text.note(f"{ended.title} was cancelled.")
        elif ended.error:
            text.note(f"{ended.title} failed.", text.clip(words.plain(ended.error.problem), 160), tone="warning")
        else:
            text.note(f"{ended.title} has finished.", tone="done")
        if ended.key == state.choices().export_key and tab.current().drawing.page != "export":
            page.link_to("export", "Open Export")
        if st.button("Dismiss", key=f"dismiss-{ended.key}", type="tertiary", size="small"):
            state.choose(following=tuple(key for key in state.choices().following if key != ended.key))
            st.rerun()
