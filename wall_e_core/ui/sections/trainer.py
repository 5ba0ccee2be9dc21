"""Exporting for a trainer."""

from functools import partial

import streamlit as st

from wall_e_core.export import trainers
from wall_e_core.export.stored_recipe import is_tokenized
from wall_e_core.pipeline import Run
from wall_e_core.storage.paths import confined
from wall_e_core.ui import forms, state, text
from wall_e_core.ui.sections import rows

TITLES = {None: "No trainer", "trl": "TRL", "axolotl": "Axolotl", "llama-factory": "LLaMA-Factory"}
ABOUT = "Adds the folder `trainer`: the data in that trainer's layout, its config, and the command to run."


def picker(run: Run) -> None:
    """A trainer that no longer suits the recipe stays on show, so that it can be taken off."""
    recipe = run.recipe
    suits = is_tokenized(recipe) and not recipe.dataset.streaming and rows.task(run)[0] in trainers.TASKS
    if suits or recipe.export.trainer:
        names = {title: name for name, title in TITLES.items()}
        select = partial(st.selectbox, options=list(names), help=ABOUT)
        chosen = TITLES[recipe.export.trainer]
        forms.bound(select, "Export for", chosen, lambda title: state.edit("export", trainer=names[title]))


def config(handover: trainers.Handover, folder: str) -> None:
    text.draw(text.message(f"{handover.gets} In the folder `{trainers.FOLDER}`, run `{handover.command}`."))
    st.code(handover.config_text(confined(folder)), language="yaml", wrap_lines=True)
