"""Choosing a Hub dataset, with its size stated before anything is downloaded."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import page, tab, text
from wall_e_core.ui.memory import remembered


@remembered
def _describe(name: str, config: str | None, revision: str | None, retries: int) -> Any:
    from wall_e_core.sources import hub

    try:
        return hub.describe(name, config=config, revision=revision)
    except WallEError as error:
        return error


def _ask_again() -> None:
    tab.current().hub_retries += 1


def draw(name: str, open_source: Callable[..., None], *, streaming: bool) -> None:
    from wall_e_core.sources import hub

    def look_up(config: str | None, revision: str | None) -> Any:
        with st.spinner("Asking the Hub"):
            return _describe(name, config, revision, tab.current().hub_retries)

    first, second, third = st.columns(3)
    found = look_up(None, None)
    if not isinstance(found, WallEError):
        revision = third.selectbox(
            "Revision", found.revisions, index=None, placeholder="default", accept_new_options=True
        )
        found = look_up(None, revision)
    if not isinstance(found, WallEError):
        config = first.selectbox(
            "Config", found.configs, index=found.configs.index(found.config) if found.config in found.configs else 0
        )
        found = look_up(config, revision)
    if isinstance(found, WallEError):
        text.error(found)
        with st.container(horizontal=True):
            st.button("Try again", on_click=_ask_again)
            page.button("Open a downloaded copy", partial(open_source, name, streaming, only_local=True))
        return None
    split = second.selectbox("Split to load", list(found.splits), index=None, placeholder="all")
    size = found.splits[split] if split else found.download_bytes
    load = partial(open_source, found.id, config=config, split=split, revision=revision)
    large = size > hub.LARGE_DOWNLOAD and not streaming
    text.note(
        f"The download is {size / 1e6:,.1f} MB.",
        "A stream previews it without downloading it." * large,
        tone="warning" if large else "note",
    )
    with st.container(horizontal=True):
        if large:
            page.button("Stream it", partial(load, True), type="primary")
        page.button(
            "Download it all" if large else "Load from the Hub",
            partial(load, streaming),
            type="secondary" if large else "primary",
        )
    return None
