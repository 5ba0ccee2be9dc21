"""Transform's list of steps, and what can be done to the one that is open."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from wall_e_core import steps
from wall_e_core.config.recipe import StepConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, following
from wall_e_core.steps import renaming
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.text import counted
from wall_e_core.ui import forms, needs, page, state, tab, text, waiting, words
from wall_e_core.ui.sections import python_step, splitting, step_editor, step_effect

TITLE_CHARACTERS = 120


@dataclass(frozen=True)
class Standing:
    """How far the recipe runs. The split counts as one more step."""

    done: int
    """The number of steps whose result is there."""
    obstacle: page.Obstacle | None = None
    """What keeps the next one from having its result."""


def standing(run: Run) -> Standing:
    if obstacle := page.obstacle(needs.rows):
        done = run.steps_done
        # The step that leaves no rows has its result, but is the one to mend.
        while done and not run.after(done).size:
            done -= 1
        return Standing(done, obstacle)
    return Standing(len(run.recipe.steps) + 1)


def opened(run: Run, so_far: Standing) -> int | None:
    """The step that the user chose; else the one that is stuck; else the last, if there is any."""
    chosen, count = state.choices().step, len(run.recipe.steps)
    if chosen is not None and chosen <= count:
        return chosen
    if so_far.obstacle:
        return so_far.done
    return count - 1 if count else None


def step_list(run: Run, so_far: Standing) -> None:
    count, draft = len(run.recipe.steps), tab.current().step_draft
    is_adding = draft is not None and draft.index == count
    open_one = None if is_adding else opened(run, so_far)
    entries = []
    for index in range(count + 1):
        is_off = index < count and not run.recipe.steps[index].enabled
        title = "Split" if index == count else f"{index + 1}. {_title(run, index)}"
        outcome = "switched off" if is_off else _outcome(run, index, so_far)
        entry = text.entry(text.tag("b", title), outcome, pick=str(index), is_open=index == open_one, quiet=is_off)
        entries.append(entry)
    text.draw_live(text.pane(*entries, above=15, stay="steps"), "steps", lambda pick: step_editor.show(int(pick)))
    if so_far.obstacle and open_one is not None and open_one < so_far.done:
        page.show_obstacle(so_far.obstacle)


def _title(run: Run, index: int) -> str:
    config = run.recipe.steps[index]
    try:
        step = run.step(index)[0] if following.names_rows(config) else steps.parse(config)
    except WallEError:
        return words.spelled_out(config.kind)
    return text.clip(step_effect.in_words(step).describe(), TITLE_CHARACTERS)


def _outcome(run: Run, index: int, so_far: Standing) -> object:
    if index > so_far.done:
        return "not run"
    if index == so_far.done:
        if isinstance(so_far.obstacle, page.Blocked) and isinstance(so_far.obstacle.cause, waiting.Cancelled):
            return "cancelled"
        return "running…" if isinstance(so_far.obstacle, waiting.StillWorking) else text.badge("error")
    if index < len(run.recipe.steps):
        return f"{counted(run.after(index).size, 'row')} in → {run.after(index + 1).size:,} out"
    if list(run.rows.splits) == [WHOLE]:
        return "none"
    return ", ".join(f"{name}: {size:,}" for name, size in run.rows.sizes.items())


def detail(run: Run, so_far: Standing) -> None:
    """The step that is being edited, or else the one that is open."""
    draft, index = tab.current().step_draft, opened(run, so_far)
    if draft and draft.index <= min(so_far.done, len(run.recipe.steps)):
        step_editor.draw(run, draft)
        return
    if index is None:
        step_editor.catalogue()
        return
    is_split = index == len(run.recipe.steps)
    if is_split:
        text.title("Split")
    else:
        text.title(f"{index + 1}. {_title(run, index)}")
        _actions(run, index, can_edit=index <= so_far.done)
    if so_far.obstacle and index >= so_far.done:
        page.show_obstacle(so_far.obstacle)
    if is_split:
        splitting.controls(run)
    elif index == so_far.done and isinstance(so_far.obstacle, WallEError):
        python_step.failure(run, index, so_far.obstacle)
    elif index < so_far.done and run.recipe.steps[index].enabled:
        step_effect.draw(run, index)


def _actions(run: Run, index: int, *, can_edit: bool) -> None:
    every = list(run.recipe.steps)
    config, others = every[index], every[:index] + every[index + 1 :]

    def rearrange(new: list[StepConfig], then_open: int | None) -> None:
        state.update(renaming.with_steps(run.recipe, new))
        step_editor.show(then_open)

    def switch(on: bool) -> None:
        rearrange([*others[:index], config.replace(enabled=on), *others[index:]], then_open=index)

    def button(label: str, icon: str, action: partial[None], *, possible: bool = True) -> None:
        key = page.once(f"{label}-{index}")
        page.button(label, action, icon=f":material/{icon}:", key=key, disabled=not possible, size="small")

    with page.toolbar("step-actions"):
        forms.bound(st.toggle, "On", config.enabled, switch, key="step-on")
        button("Edit", "edit", partial(step_editor.begin, run, index), possible=can_edit and config.kind in steps.STEPS)
        for label, icon, to in (("Up", "arrow_upward", index - 1), ("Down", "arrow_downward", index + 1)):
            moved = [*others[:to], config, *others[to:]]
            button(label, icon, partial(rearrange, moved, to), possible=0 <= to < len(every))
        button("Delete", "delete", partial(rearrange, others, None))
        again = "Shows what the cache reuses."
        st.button("Run again", on_click=state.forget_run, icon=":material/refresh:", help=again, size="small")
