"""How a page starts, and how its parts and its actions fail without taking the rest with them."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from wall_e_core.config.base import InvalidSetting
from wall_e_core.errors import NoSafePreset, WallEError
from wall_e_core.ui import attempts, state, tab, text, waiting, words

Action = Callable[[], Any]


@dataclass(frozen=True)
class Page:
    icon: str
    question: str


PAGES = {
    "load": Page(":material/folder_open:", "Did it read my data, and what is it?"),
    "explore": Page(":material/search:", "What is in it?"),
    "transform": Page(":material/tune:", "What does each step do?"),
    "tokenize": Page(":material/data_array:", "What is trained, and what is lost?"),
    "batches": Page(":material/grid_on:", "What reaches forward()?"),
    "check": Page(":material/fact_check:", "What will go wrong?"),
    "export": Page(":material/download:", "Can I train on it?"),
}


class Finished(Exception):
    """Ends the page. Unlike `st.stop`, it lets the sidebar be drawn."""


class Blocked(WallEError):
    """An error whose cause is put right on a certain page."""

    def __init__(self, cause: WallEError, *, page: str, link: str) -> None:
        super().__init__(cause.problem, cause.next_step)
        self.cause = cause
        self.page = page
        self.link = link


def heading(name: str) -> None:
    names = list(PAGES)
    with st.container(horizontal=True, vertical_alignment="center", key="heading"):
        st.title(name.title(), width="content")
        if state.recipe() is None:
            return
        text.caption(PAGES[name].question)
        if name != names[-1]:
            following = names[names.index(name) + 1]
            link_to(following, f"Next: {following.title()}", icon=":material/arrow_forward:", icon_position="right")


def link_to(name: str, label: str, **options: Any) -> None:
    options.setdefault("icon", PAGES[name].icon)
    st.page_link(tab.current().drawing.pages[name], label=label, **options)


def go(name: str, **fields: Any) -> None:
    """For a callback: open another page, with some of the link's fields changed."""
    state.move(**fields)
    tab.current().next_page = name


Obstacle = WallEError | waiting.StillWorking


@contextlib.contextmanager
def part(*, reveal: bool = False) -> Iterator[None]:
    """A part of the page. If it fails, or has to wait, it says so in its place and the rest is still drawn."""
    try:
        yield
    except (WallEError, waiting.StillWorking) as met:
        show_obstacle(met, reveal=reveal)


def obstacle(need: Callable[[], object]) -> Obstacle | None:
    """What keeps a need from being met, for a page that goes on without it."""
    try:
        need()
    except (WallEError, waiting.StillWorking) as met:
        return met
    return None


def show_obstacle(met: Obstacle, *, reveal: bool = False) -> None:
    if isinstance(met, waiting.StillWorking):
        text.working(met.work.title)
    else:
        explain(met, reveal=reveal)


@contextlib.contextmanager
def controls(name: str) -> Iterator[str]:
    """Controls whose errors are shown straight below them. Inside another such group, they are part of that one."""
    drawing = tab.current().drawing
    if drawing.group:
        yield drawing.group
        return
    drawing.group = name
    try:
        yield name
    finally:
        drawing.group = None
    show_refusal(name)
    pending = state.choices().pending
    if pending and pending.control == name:
        show_pending()


@contextlib.contextmanager
def toolbar(name: str, align: Any = "center") -> Iterator[None]:
    """A group of controls in one line."""
    with controls(name), st.container(horizontal=True, vertical_alignment=align, gap="xsmall", key=f"bar-{name}"):
        yield


@contextlib.contextmanager
def menu(label: str, icon: str) -> Iterator[None]:
    """A button that opens more controls. Their errors are shown inside, as it covers what is below it."""
    drawing = tab.current().drawing
    around, drawing.group = drawing.group, None
    popover = st.popover(label, icon=icon, key=f"menu-{label}", on_change="rerun")
    drawing.in_closed_menu = popover.open is False
    try:
        with popover:
            yield
    finally:
        drawing.group, drawing.in_closed_menu = around, False


def show_pending() -> None:
    """Say, once on a page, that a change is being tried."""
    drawing, trial = tab.current().drawing, attempts.pending_work()
    if trial and not drawing.pending_is_drawn:
        drawing.pending_is_drawn = True
        text.working(trial.title)


def show_refusal(control: str | None) -> None:
    """Draw why the last action changed nothing, if it was this control's."""
    here = tab.current()
    if here.refusal and here.refusal.control == control and not here.drawing.refusal_is_drawn:
        here.drawing.refusal_is_drawn = here.refusal.shown = True
        explain(here.refusal.error, reveal=True)


def guarded(control: str | None, action: Callable[..., object], *arguments: Any) -> None:
    """For a callback: bad input becomes a message beside the control, and changes nothing."""
    here = tab.current()
    here.acting, here.refusal = control, None
    try:
        action(*arguments)
    except WallEError as error:
        state.refuse(error, control)


def button(label: str, action: Action, **options: Any) -> None:
    """A button whose action may fail."""
    with controls(options.get("key") or label) as control:
        st.button(label, on_click=guarded, args=(control, action), **options)


def act(action: Action) -> NoReturn:
    """Run an action in the middle of a group of controls, and draw the page again."""
    guarded(tab.current().drawing.group, action)
    st.rerun()


def stepper(noun: str, back: Action | None, forward: Action | None, size: Any = "small") -> None:
    """Previous and next, also by the arrow keys. None means that there is no way further."""
    for word, arrow, action in (("Previous", "Left", back), ("Next", "Right", forward)):
        st.button(word, key=f"{word}-{noun}", on_click=action, disabled=action is None, shortcut=arrow, size=size)


def once(key: str) -> str:
    """The key for a button that acts on what is on show, so that a late or second click can't act on anything else."""
    return f"once-{key}-{state.link().recipe_id}"


def explain(error: WallEError, *, reveal: bool = False) -> None:
    """The error, with a button for the next step where there is one. `reveal` scrolls it into sight."""
    from wall_e_core.tokens.loading import TokenizerUnreachable
    from wall_e_core.tokens.tokenizer import TRAINED

    if isinstance(error, Blocked):
        explain(error.cause, reveal=reveal)
        if error.page != tab.current().drawing.page:
            link_to(error.page, error.link)
        return
    explained = tab.current().drawing.explained
    explained.append(error)
    key = f"remedy-{len(explained)}"
    if isinstance(error, waiting.Cancelled):
        text.note(error.problem, error.next_step)
        st.button("Resume", on_click=waiting.dismiss, args=(error.work,), type="primary", key=key)
        return
    if isinstance(error, attempts.Abandoned):
        text.note(error.problem, error.next_step, reveal=reveal)
        return
    if isinstance(error, InvalidSetting) and error.name:
        draft = tab.current().step_draft
        label = words.setting(error.name, draft.kind if draft else None)
        error = WallEError(f"“{label}” is not valid: {error.reason}.", error.next_step)
    if isinstance(error, NoSafePreset):
        error = WallEError(error.problem, "Choose one yourself, on the Tokenize page.")
    text.error(error, reveal=reveal)
    if isinstance(error, TokenizerUnreachable):
        train = partial(state.edit, "preset", tokenizer=TRAINED, revision=None)
        st.button("Train a small tokenizer on this text", on_click=train, type="primary", key=key)
