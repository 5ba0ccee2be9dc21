"""What surrounds every page: navigation, the heading, the sidebar, and one place where errors end."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import streamlit as st

from wall_e_core.ui import attempts, page, sidebar, state, tab, text, waiting, work

SIDEBAR_WIDTH = 216


def draw(folder: Path) -> None:
    _dress()
    current = _navigate(folder)
    state.follow_address()
    _clear_old_refusal()
    here = tab.current()
    here.drawing.awaited = {each.key for each in waiting.followed() if each.running}
    with _last_resort():
        _open_given_source()
        attempts.conclude()
    if wanted := here.next_page:
        here.next_page = None
        st.switch_page(here.drawing.pages[wanted])
    state.write_address()

    page.heading(here.drawing.page)
    top = st.container(key="top")
    with _last_resort():
        current.run()
    if here.refusal:
        with top:
            page.show_refusal(here.refusal.control)
    with st.sidebar, _last_resort():
        sidebar.draw()


def _dress() -> None:
    icon = str(text.ASSETS / "icon.svg")
    st.set_page_config(page_title="Wall-E", page_icon=icon, layout="wide", initial_sidebar_state=SIDEBAR_WIDTH)
    st.logo(str(text.ASSETS / "logo.svg"), size="large", icon_image=icon)
    for sheet in sorted(text.ASSETS.glob("*.css")):
        st.html(sheet)
    script = (text.ASSETS / "page.js").read_text(encoding="utf-8")
    st.container(key="scripts").html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def _navigate(folder: Path) -> Any:
    """Start this drawing. Gives the page that the address asks for."""
    pages = {}
    for name, each in page.PAGES.items():
        # Streamlit serves the default page only at the root, so its own path stays behind as a hidden alias.
        path = "start" if name == "load" else name
        pages[name] = st.Page(
            folder / f"{name}.py", title=name.title(), icon=each.icon, url_path=path, default=name == "load"
        )
    alias = st.Page(folder / "load.py", title="Start", visibility="hidden")
    current = st.navigation([*pages.values(), alias])
    if current.title == alias.title:
        st.switch_page(pages["load"], query_params=st.query_params.to_dict())
    tab.current().drawing = tab.Drawing(pages, page=current.title.lower())
    return current


def _clear_old_refusal() -> None:
    here = tab.current()
    if here.refusal and here.refusal.shown and not here.redrawn_by_work:
        here.refusal = None
    here.redrawn_by_work = False


@contextlib.contextmanager
def _last_resort() -> Iterator[None]:
    try:
        with page.part():
            yield
    except page.Finished:
        return
    except Exception as error:
        text.error(work.unexpected(error))


def _open_given_source() -> None:
    """The source of `wall-e SOURCE`, once in each tab that has no data."""
    here, source = tab.current(), os.environ.get("WALL_E_SOURCE")
    if source and not here.opened_given_source and state.recipe() is None:
        from wall_e_core.api import as_recipe

        here.opened_given_source = True
        page.guarded(None, lambda: attempts.open_data(as_recipe(source)))
