"""Turning the rows that are chosen in Explore into a step."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wall_e_core.config.recipe import StepConfig
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.storage.text import counted
from wall_e_core.ui import attempts, page, state, text
from wall_e_core.ui.sections import rows

LISTED_TICKS = 12


def add_step(run: Run, step: StepConfig, then: Callable[[], object] = lambda: None) -> None:
    new = run.recipe.replace(steps=(*run.recipe.steps, step))
    attempts.attempt("Adding the step", new, needs=lambda trial: trial.rows, then=then)


def drop_or_keep(run: Run, view: View, ticked: set[int], listed: Callable[[], Array]) -> None:
    """`listed` gives the source rows that are in view."""
    by_number = bool(ticked or view.rows is not None or view.sample)
    if not by_number and not view.conditions:
        return

    def add(action: str) -> None:
        if by_number:
            step = _picking(run, view, sorted(ticked) or listed().tolist(), action)
        else:
            step = _filtering(run, view, action)
        add_step(run, step, then=partial(rows.set_view, View()))

    what = "these rows" if by_number else "matching rows"
    if ticked:
        what = counted(len(ticked), "selected row")
    with page.toolbar("row-actions"):
        for action, label, icon in (("drop", "Drop", "delete"), ("keep", "Keep only", "check")):
            key = page.once(f"{action}-{run.rows.key}")
            page.button(f"{label} {what}", partial(add, action), icon=f":material/{icon}:", key=key, size="small")
        text.caption("Adds a step. ", _reach(run, view, by_number=by_number))
    if ticked:
        # Some may be on another page of the table, or hidden by a filter.
        text.draw(text.chips(f"row {row}" for row in sorted(ticked)[:LISTED_TICKS]))


def _reach(run: Run, view: View, *, by_number: bool) -> str:
    """What the step does to the other splits."""
    if run.rows.key != run.cleaned.key:
        return "The rows that remain are split afresh."
    if len(run.rows.splits) == 1 or view.rows is not None:
        return ""
    return "Other splits stay as they are." if by_number else "It applies to every split."


def _filtering(run: Run, view: View, action: str) -> StepConfig:
    first, *others = (condition.model_dump(mode="json", exclude_defaults=True) for condition in view.conditions)
    if others:
        first["also"] = others
    return run.keyed_step("filter", action=action, **first)


def _picking(run: Run, view: View, chosen: list[int], action: str) -> StepConfig:
    if action == "drop" or view.rows is not None or len(run.rows.splits) == 1:
        return run.keyed_step("rows", action=action, rows=chosen)
    if len(run.source.splits) > 1:
        return run.keyed_step("rows", action="keep", rows=chosen, split=state.split())
    # The recipe's own splits don't exist yet where the steps run, so the other splits' rows are named too.
    others = [np.asarray(table[ROW]) for name, table in run.rows.splits.items() if name != state.split()]
    return run.keyed_step("rows", action="keep", rows=np.sort(np.concatenate([chosen, *others])).tolist())
