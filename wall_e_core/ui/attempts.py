"""Changes that are made only if they work, so that bad input loses nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.ui import memory, state, tab, waiting, work
from wall_e_core.ui.choices import Pending

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run


class Abandoned(WallEError):
    """The user cancelled the change, which is no fault."""


@dataclass(frozen=True)
class _Success:
    run: "Run"
    then: Callable[[], object]


def attempt(
    title: str, new: Recipe, needs: Callable[["Run"], object], then: Callable[[], object] = lambda: None
) -> None:
    """Change the recipe once `needs` has been computed for it, and call `then`. That may be some drawings later."""
    if new.dataset.streaming and new.steps != state.run().recipe.steps:
        from wall_e_core.pipeline import stepping

        # The preview could run any step, but the export would then refuse it.
        stepping.row_steps(new, stepping.IN_A_STREAM)
    _try(title, state.run_for(new), needs, then)


def open_data(new: Recipe) -> None:
    """Open other data. If it does not load, the current work stays."""
    state.choose(opening=new)
    _try("Loading", state.fresh_run(new), needs=lambda run: run.source, then=state.start_afresh)


def _try(title: str, candidate: "Run", needs: Callable[["Run"], object], then: Callable[[], object]) -> None:
    def compute() -> _Success:
        needs(candidate)
        return _Success(candidate, then)

    key = memory.key(title, candidate.recipe)
    earlier = pending_work()
    if earlier and (earlier.key != key or not earlier.running):
        waiting.dismiss(earlier)
    waiting.begin(title, key, compute)
    state.choose(pending=Pending(work_key=key, control=tab.current().acting))
    conclude()


def conclude() -> None:
    """Make the pending change, or refuse it, if its work has ended."""
    pending, trial = state.choices().pending, pending_work()
    if pending is None or (trial and trial.running):
        return
    state.choose(pending=None)
    if trial is None:
        return
    took_long = trial in waiting.followed()
    waiting.dismiss(trial)
    if trial.cancelled:
        state.refuse(Abandoned(f"{trial.title} was cancelled.", "Nothing has changed."), pending.control)
    elif trial.error:
        state.refuse(trial.error, pending.control)
    else:
        state.adopt(trial.result.run)
        trial.result.then()
        if took_long:
            # The user may be on another page by now.
            st.toast(f"{trial.title} has finished.", icon=":material/check:")


def withdraw(control: str) -> None:
    """Give up the pending change, if this control asked for it."""
    pending, trial = state.choices().pending, pending_work()
    if pending and trial and pending.control == control:
        waiting.dismiss(trial)
        state.choose(pending=None)


def pending_work() -> work.Work | None:
    pending = state.choices().pending
    return work.find(pending.work_key) if pending else None
