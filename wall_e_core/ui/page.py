"""How a page starts and ends, and what it does when opened too early."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import state, text, work

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run

PAGES = {
    "load": (":material/folder_open:", "Did it read my data properly?"),
    "explore": (":material/search:", "What is in it?"),
    "transform": (":material/tune:", "What does each step do?"),
    "tokenize": (":material/data_array:", "What are the tokens, and what is lost?"),
    "batches": (":material/grid_on:", "What reaches forward()?"),
    "check": (":material/fact_check:", "What will go wrong?"),
    "export": (":material/download:", "Can I train on it, and reproduce it?"),
}


class Finished(Exception):
    """Ends the page. Unlike `st.stop`, it lets the sidebar be drawn."""


def begin(name: str) -> None:
    names = list(PAGES)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(name.title(), width="content")
        with st.container():
            text.caption(PAGES[name][1])
        if state.recipe() and name != names[-1]:
            following = names[names.index(name) + 1]
            st.page_link(
                st.session_state["pages"][following],
                label=f"Next: {following.title()}",
                icon=":material/arrow_forward:",
                icon_position="right",
            )
    with st.container():
        if error := st.session_state.pop("flash", None):
            explain(error)
    if wanted := st.session_state.pop("going", None):
        st.switch_page(st.session_state["pages"][wanted])


def go(name: str, **places: object) -> None:
    """For a callback: open another page."""
    state.move(**places)
    st.session_state["going"] = name


def guarded(action: Callable[..., object], *arguments: Any) -> None:
    """For a callback: bad input becomes a message, and changes nothing."""
    work.resume()
    try:
        action(*arguments)
    except WallEError as error:
        state.flash(error)


def once(key: str) -> str:
    """The key for a button that acts on what is on show, so that a late or second click can't act on anything else."""
    return f"once-{key}-{state.place('r')}"


def button(label: str, action: Callable[[], object], **options: Any) -> None:
    """A button whose action may be long, and so runs with progress, or may fail."""
    if st.button(label, **options):
        act(action)


def act(action: Callable[[], object]) -> NoReturn:
    guarded(action)
    st.rerun()


def explain(error: WallEError) -> None:
    """The error, with a button for the next step where there is one."""
    from wall_e_core.tokens.loading import TRAINED, TokenizerUnreachable

    key = f"remedy-{id(error) if st.session_state.get('explained') is st.session_state.get('bar') else ''}"
    st.session_state["explained"] = st.session_state.get("bar")
    if isinstance(error, work.Cancelled):
        text.note(error.problem, error.next_step)
        st.button("Resume", on_click=work.resume, type="primary", key=key)
        return
    text.error(error)
    if isinstance(error, TokenizerUnreachable):
        train = {"tokenizer": TRAINED, "revision": None}
        st.button(
            "Train a small tokenizer on this text",
            on_click=lambda: state.edit("preset", **train),
            type="primary",
            key=key,
        )


def need_data() -> "Run":
    if state.recipe() is None:
        from wall_e_core.ui.sections import sources

        text.note("This page needs data. Start with a sample, or load your own.")
        sources.samples(3)
        st.page_link(st.session_state["pages"]["load"], label="Load your own data", icon=PAGES["load"][0])
        raise Finished
    run = state.run()
    if run.recipe.dataset.streaming:
        text.note(f"This is a stream. Every figure on this page covers {run.coverage}.")
    return run


def need_rows() -> "Run":
    run = need_data()
    if not run.rows.size:
        raise WallEError(
            "The steps leave no rows.", "Undo the last change, or switch a step off on the Transform page."
        )
    return run


def need_preset() -> "Run":
    run = need_rows()
    if run.recipe.preset is None:
        text.note("This page needs tokens, and no preset is chosen yet.")
        offer_preset(run)
        raise Finished
    return run


def offer_preset(run: "Run") -> None:
    from wall_e_core import suggestion

    with st.container(horizontal=True, vertical_alignment="center"):
        if suggested := suggestion.suggest(run.profile):
            st.button(
                f"Use the suggested preset: {suggested[0]}", on_click=lambda: state.edit("preset"), type="primary"
            )
        st.page_link(
            st.session_state["pages"]["tokenize"], label="Choose on the Tokenize page", icon=PAGES["tokenize"][0]
        )
