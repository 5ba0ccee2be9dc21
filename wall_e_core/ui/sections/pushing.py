"""Pushing to the Hub, with a look at the changes before any file is replaced or deleted."""

import os
import secrets
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from wall_e_core import checks
from wall_e_core.errors import WallEError
from wall_e_core.export import export_run
from wall_e_core.export.push import PushChanges, WouldPublish, push_folder
from wall_e_core.hub_errors import CommitUnconfirmed
from wall_e_core.pipeline import Run
from wall_e_core.ui import state, text, waiting, work

ALLOW_PUBLIC = "Allow it to be public"


class NeedsConsent(WallEError):
    """Stops a push whose changes the user has not yet seen."""

    def __init__(self, changes: PushChanges) -> None:
        super().__init__("Nothing is uploaded yet: confirm the changes on the Export page.")
        self.changes = changes


@dataclass(frozen=True)
class Pushed:
    url: str
    changes: PushChanges


def form(run: Run) -> None:
    with st.expander("Push to the Hugging Face Hub"), st.form("push", border=False):
        name = st.text_input("Repository", placeholder="your-name/your-dataset").strip()
        public = st.checkbox(ALLOW_PUBLIC)
        about = (
            "Pushes Parquet files with the card and cases, using the login of `hf auth login`. Dropped rows are "
            "never pushed. Private unless you tick the box."
        )
        text.caption(text.message(about))
        last = work.find(state.choices().push_key)
        pushed = st.form_submit_button("Push", disabled=bool(last and last.running))
        confirmed = st.session_state.get("confirm-push", False)
        if name and (pushed or confirmed) and not (last and last.running):
            agreed = last.error.changes if confirmed and last and isinstance(last.error, NeedsConsent) else None
            parquet = state.run_for(run.recipe.edit("export", format="parquet"))
            push = partial(_push, parquet, name, public=public, agreed=agreed)
            state.choose(push_key=waiting.begin("Pushing", secrets.token_hex(10), push).key)
            st.rerun()
        if last:
            _outcome(last)


def _outcome(last: work.Work) -> None:
    if last.running:
        waiting.watch(last)
        text.working(last.title)
        return
    waiting.unfollow(last)
    if last.cancelled:
        text.note("The push was cancelled before its commit, so no file on the Hub has changed.")
    elif isinstance(last.error, NeedsConsent):
        text.note("Nothing is uploaded yet.", *last.error.changes.lines(), tone="warning")
        st.form_submit_button("Make these changes", key="confirm-push", type="primary")
    elif isinstance(last.error, WouldPublish):
        next_step = f"Choose another name, make it private on the Hub, or tick “{ALLOW_PUBLIC}”."
        text.error(WallEError(last.error.problem, next_step))
    elif last.error:
        text.error(last.error)
    else:
        if last.stopping:
            text.note("It was too late to cancel: the commit was on its way.", tone="warning")
        text.note(f"Pushed to {last.result.url}", *last.result.changes.lines(), tone="done")


def _push(run: Run, name: str, *, public: bool, agreed: PushChanges | None) -> Pushed:
    reviewed: list[PushChanges] = []

    def review(changes: PushChanges) -> None:
        if (changes.replaced or changes.deleted or changes.with_secrets) and changes != agreed:
            raise NeedsConsent(changes)
        reviewed.append(changes)

    with tempfile.TemporaryDirectory(dir=os.environ.get("WALL_E_ROOT")) as scratch:
        folder = export_run(run, Path(scratch, name.rsplit("/", 1)[-1]), findings=checks.saved_result(run))
        try:
            url = push_folder(
                folder,
                name,
                private=not public,
                allow_public=public,
                replace_files=True,
                review=review,
                progress=run.progress,
            )
        except CommitUnconfirmed:
            work.too_late_to_cancel()
            raise
    return Pushed(url, reviewed[0])
