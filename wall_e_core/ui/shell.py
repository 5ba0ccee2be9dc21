"""What surrounds every page: navigation, the sidebar, and one place where errors end."""

import contextlib
import logging
import os
from pathlib import Path

import streamlit as st

from wall_e_core.errors import WallEError, first_line
from wall_e_core.ui import page, state, text, work


def draw(folder: Path) -> None:
    st.set_page_config(page_title="Wall-E", page_icon=str(text.ASSETS / "icon.svg"), layout="wide")
    st.logo(str(text.ASSETS / "logo.svg"), size="large", icon_image=str(text.ASSETS / "icon.svg"))
    st.html(text.ASSETS / "style.css")
    script = (text.ASSETS / "one-click.js").read_text(encoding="utf-8")
    st.container(key="scripts").html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    pages = {
        name: st.Page(folder / f"{name}.py", title=name.title(), icon=icon) for name, (icon, _) in page.PAGES.items()
    }
    # Streamlit serves the default page only at the root, so its own path stays behind as a hidden alias.
    alias = st.Page(folder / "load.py", title="Start", visibility="hidden")
    pages["load"] = st.Page(folder / "load.py", title="Load", icon=pages["load"].icon, url_path="start", default=True)
    current = st.navigation([*pages.values(), alias])
    st.session_state["pages"] = pages
    if current.title == alias.title:
        st.switch_page(pages["load"], query_params=st.query_params.to_dict())
    state.follow_url()
    state.write_url()
    work.begin()
    try:
        _open_given_source()
        state.catch_up_with_source()
        current.run()
    except page.Finished:
        pass
    except WallEError as error:
        page.explain(error)
    except Exception as error:
        logging.getLogger(__name__).exception("A page failed")
        advice = "Your work is kept: undo the last change. The terminal has the details."
        text.error(WallEError(f"Unexpected {type(error).__name__}: {first_line(error)}", advice))
    state.write_url()
    with st.sidebar:
        _sidebar()
    work.end()


def _open_given_source() -> None:
    if (source := os.environ.get("WALL_E_SOURCE")) and not st.session_state.get("opened") and not state.recipe():
        from wall_e_core.api import as_recipe

        st.session_state["opened"] = True
        page.guarded(lambda: state.start(as_recipe(source)))


def _sidebar() -> None:
    if state.recipe() is None:
        return text.caption("No data is loaded yet.")
    from wall_e_core.storage.tables import WHOLE
    from wall_e_core.ui.forms import bound

    run = state.run()
    shown = dict.fromkeys(("Dataset", "Split", "Rows", "Preset", "Tokenizer"), "none")
    if chosen := run.recipe.preset:
        shown |= {"Preset": chosen.name, "Tokenizer": chosen.tokenizer or "auto"}
    # The page has already said what is wrong with the recipe.
    with contextlib.suppress(Exception):
        shown["Dataset"] = run.source.reading.name
        split, sizes = state.split(), run.rows.sizes
        if len(sizes) > 1:
            bound(
                st.selectbox,
                "Split",
                split,
                lambda name: state.move(split=name, row=None, batch=None, page=None),
                options=list(sizes),
            )
        shown["Split"] = "no split" if split == WHOLE else split
        if len(sizes) > 1:
            del shown["Split"]
        shown["Rows"] = f"{sizes[split]:,}" + f" of {run.rows.size:,}" * (len(sizes) > 1)
        shown["Rows"] += f", from {run.coverage}" * run.recipe.dataset.streaming
        if run.recipe.preset:
            settled = run.preset_config
            shown |= {"Preset": settled.name, "Tokenizer": settled.tokenizer or "none"}
    text.draw(text.facts(shown))
    st.button(
        "Undo last change", icon=":material/undo:", on_click=state.undo, disabled=not state.can_undo(), type="tertiary"
    )
