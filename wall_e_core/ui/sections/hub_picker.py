"""Choosing a Hub dataset, with its size stated before anything is downloaded."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import page, tab, text
from wall_e_core.ui.memory import remembered

if TYPE_CHECKING:
    from wall_e_core.sources.hub import HubInfo

# Opens a source, as a stream or not, with more settings of the dataset.
Open = Callable[..., None]


def draw(name: str, open_source: Open, *, may_stream: bool = True) -> None:
    """The config, split and revision of the dataset that `name` stands for, and the ways to load it."""
    config_slot, split_slot, revision_slot = st.columns(3)
    try:
        found = _look_up(name)
        revision = revision_slot.selectbox(
            "Revision", found.revisions, index=None, placeholder=found.revision or "default", accept_new_options=True
        )
        found = _look_up(name, revision=revision)
        config = config_slot.selectbox("Config", found.configs, index=_position(found.config, found.configs) or 0)
        found = _look_up(name, config=config, revision=revision)
    except WallEError as error:
        text.error(error)
        with st.container(horizontal=True):
            st.button("Try again", on_click=_ask_again)
            page.button("Open a downloaded copy", partial(open_source, name, only_local=True))
        return
    splits = tuple(found.splits)
    split = split_slot.selectbox(
        "Split to load", splits, index=_position(found.split, splits), placeholder=found.split or "all"
    )
    load = partial(open_source, name, config=config, split=split, revision=revision)
    if may_stream:
        _ways_to_load(found, split or found.split, load)
    else:
        _load_whole(found, split or found.split, load)


def _load_whole(found: "HubInfo", split: str | None, load: Open) -> None:
    from wall_e_core.sources.hub import downloads

    size = found.splits.get(split or "", found.download_bytes)
    text.note(downloads.size_and_room(size), tone="warning" if size > downloads.LARGE_DOWNLOAD else "note")
    page.button("Load from the Hub", load, type="primary", disabled=not downloads.fits(size))


def _ways_to_load(found: "HubInfo", split: str | None, load: Open) -> None:
    from wall_e_core.sources.hub import downloads

    size = found.splits.get(split or "", found.download_bytes)
    fits = downloads.fits(size)
    stream = partial(load, streaming=True)
    if fits and size <= downloads.LARGE_DOWNLOAD:
        text.note(downloads.size_and_room(size))
        with page.toolbar("hub"):
            page.button("Load from the Hub", load, type="primary")
            page.button("Stream it", stream)
        return
    advice = "A stream previews it without downloading it."
    if size > min(found.splits.values()):
        advice += " Or choose a smaller split."
    text.note(downloads.size_and_room(size), advice, tone="warning")
    with page.toolbar("hub"):
        page.button("Stream it", stream, type="primary")
        page.button("Download it all", load, disabled=not fits)


def _position(chosen: str | None, options: tuple[str, ...]) -> int | None:
    return options.index(chosen) if chosen in options else None


def _look_up(name: str, *, config: str | None = None, revision: str | None = None) -> "HubInfo":
    with st.spinner("Asking the Hub"):
        answer = _answer(name, config, revision, tab.current().hub_retries)
    if isinstance(answer, WallEError):
        raise answer
    return answer


@remembered
def _answer(name: str, config: str | None, revision: str | None, retries: int) -> "HubInfo | WallEError":
    """A failure is remembered too, or every click would wait for the Hub again."""
    from wall_e_core.sources import hub

    try:
        return hub.describe(name, config=config, revision=revision)
    except WallEError as error:
        return error


def _ask_again() -> None:
    tab.current().hub_retries += 1
