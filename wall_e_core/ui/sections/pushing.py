"""Pushing to the Hub, with a look at the changes before any file is replaced or deleted."""

import os
import tempfile
from pathlib import Path

import streamlit as st

from wall_e_core import checks
from wall_e_core.errors import WallEError
from wall_e_core.export import export_run
from wall_e_core.export.push import Changes, push_folder
from wall_e_core.pipeline import Run
from wall_e_core.ui import state, tab, text


class Unconfirmed(Exception):
    """Stops a push whose changes the user has not yet seen."""


def form(run: Run) -> None:
    with st.expander("Push to the Hugging Face Hub"), st.form("push", border=False):
        name = st.text_input("Repository", placeholder="your-name/your-dataset").strip()
        public = st.checkbox("Allow it to be public")
        text.caption(
            "Pushes Parquet files with the card and cases, using the login of `hf auth login`. Dropped rows are "
            "never pushed. Private unless you tick the box."
        )
        pushed = st.form_submit_button("Push")
        outcome = st.container()
        confirming = st.empty()
        confirmed = st.session_state.get("confirm-push", False)
        if not name or not (pushed or confirmed):
            return
        seen, tab.current().push_changes = tab.current().push_changes, None
        try:
            url, changes = _push(run, name, public, seen if confirmed else None)
        except Unconfirmed:
            with outcome:
                text.note("Nothing is uploaded yet.", *tab.current().push_changes.lines(), tone="warning")
            confirming.form_submit_button("Make these changes", key="confirm-push", type="primary")
        except WallEError as error:
            with outcome:
                text.error(error)
        else:
            with outcome:
                text.note(f"Pushed to {url}", *changes.lines(), tone="done")


def _push(run: Run, name: str, public: bool, confirmed: Changes | None) -> tuple[str, Changes]:
    made: list[Changes] = []

    def review(changes: Changes) -> None:
        if (changes.replaced or changes.deleted or changes.with_secrets) and changes != confirmed:
            tab.current().push_changes = changes
            raise Unconfirmed
        made.append(changes)

    with tempfile.TemporaryDirectory(dir=os.environ.get("WALL_E_ROOT")) as scratch:
        parquet = state.run_for(run.recipe.edit("export", format="parquet"))
        folder = export_run(parquet, Path(scratch, name.rsplit("/", 1)[-1]), findings=checks.saved_result(run))
        run.progress("Pushing", None)
        url = push_folder(folder, name, private=not public, allow_public=public, replace_files=True, review=review)
    return url, made[0]
