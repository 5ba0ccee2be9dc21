"""Naming a second source, to mix in or to compare with."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from wall_e_core import sources
from wall_e_core.api import as_recipe
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import DatasetConfig
from wall_e_core.ui import page, snapshots, state, tab
from wall_e_core.ui.sections import hub_picker
from wall_e_core.ui.sections.sources import RECIPE_ENDINGS

Use = Callable[[Recipe], object]


def picker(label: str, verb: str, use: Use) -> None:
    """`verb` is on the button, and tells this picker from another."""
    with page.controls(f"other-{verb}"):
        typed, dropped = st.columns([3, 2], vertical_alignment="bottom", gap="xsmall")
        with typed:
            _typed(label, verb, use)
        with dropped:
            _upload(verb, use)
    chosen = state.choices()
    # The Hub's options have room for one dataset at a time.
    if verb in chosen.other_on_hub and not chosen.considered:
        with page.part():
            hub_picker.draw(chosen.other_on_hub[verb], partial(_from_hub, use), may_stream=False)


def _typed(label: str, verb: str, use: Use) -> None:
    with (
        st.form(f"other-{verb}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"),
    ):
        typed = st.text_input(label, key=f"other-typed-{verb}")
        is_submitted = st.form_submit_button(verb, type="primary")
    # Windows' "Copy as path" adds quotes.
    name = typed.strip().strip('"')

    def use_or_ask() -> None:
        state.choose(other_on_hub={}, considered=None)
        if not name.lower().endswith(RECIPE_ENDINGS) and sources.is_hub(DatasetConfig(path=name)):
            state.choose(other_on_hub={verb: name})
        else:
            use(as_recipe(name))

    if is_submitted and name:
        page.act(use_or_ask)


def _upload(verb: str, use: Use) -> None:
    key = f"other-upload-{verb}-{tab.current().uploads}"
    file = st.file_uploader(f"{verb} a dropped file", key=key, label_visibility="collapsed")
    if file:
        # A new key empties the uploader.
        tab.current().uploads += 1
        page.act(lambda: use(as_recipe(snapshots.save_uploads([(file.name, file.getvalue())])[0])))


def _from_hub(use: Use, name: str, **settings: Any) -> None:
    state.choose(other_on_hub={})
    use(Recipe.parse({"dataset": {"path": name, **settings}}))
