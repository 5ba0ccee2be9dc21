"""Transform's list of steps, and what can be done to the one that is open."""

import contextlib
from dataclasses import dataclass
from functools import partial

import streamlit as st

from wall_e_core import steps
from wall_e_core.config.recipe import StepConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, following
from wall_e_core.steps import renaming
from wall_e_core.steps.python import Python
from wall_e_core.storage import values
from wall_e_core.storage.tables import WHOLE
from wall_e_core.ui import attempts, forms, needs, page, state, tab, text, waiting, words
from wall_e_core.ui.sections import filters, python_step, splitting, step_effect
from wall_e_core.ui.tab import StepDraft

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


def opened(run: Run, so_far: Standing) -> int:
    """The step that the user chose; else the one that is stuck; else the last."""
    chosen, count = state.choices().step, len(run.recipe.steps)
    if chosen is not None and chosen <= count:
        return chosen
    return so_far.done if so_far.obstacle else max(count - 1, 0)


def _open(index: int | None) -> None:
    tab.current().step_draft = None
    state.choose(step=index, dropped_row=None, dropped_page=1)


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
    text.draw_live(text.pane(*entries, above=15, stay="steps"), "steps", lambda pick: _open(int(pick)))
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
        return "running…" if isinstance(so_far.obstacle, waiting.StillWorking) else text.badge("error")
    if index < len(run.recipe.steps):
        return f"{run.after(index).size:,} rows in → {run.after(index + 1).size:,} out"
    if list(run.rows.splits) == [WHOLE]:
        return "none"
    return ", ".join(f"{name}: {size:,}" for name, size in run.rows.sizes.items())


def adder(run: Run, so_far: Standing) -> None:
    count, draft = len(run.recipe.steps), tab.current().step_draft

    def choose(kind: str | None) -> None:
        tab.current().step_draft = StepDraft(count, kind) if kind else None

    def about(kind: str) -> str:
        return f"{words.spelled_out(kind)}: {_about(kind)}".replace("`", "")

    forms.bound(
        partial(st.selectbox, options=list(steps.STEPS), format_func=about, index=None, icon=":material/add:"),
        "Add a step",
        draft.kind if draft and draft.index == count else None,
        choose,
        placeholder="Add a step",
        label_visibility="collapsed",
        disabled=so_far.done < count,
    )


def _about(kind: str) -> str:
    return (steps.STEPS[kind].__doc__ or "").splitlines()[0]


def detail(run: Run, so_far: Standing) -> None:
    """The step that is being edited, or else the one that is open."""
    draft, index = tab.current().step_draft, opened(run, so_far)
    if draft and draft.index <= min(so_far.done, len(run.recipe.steps)):
        _editor(run, draft)
        return
    is_split = index == len(run.recipe.steps)
    if is_split:
        if not run.recipe.steps:
            text.note("There are no steps yet.", "Add one on the left, or drop and edit rows on the Explore page.")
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
        _open(then_open)

    def switch(on: bool) -> None:
        rearrange([*others[:index], config.replace(enabled=on), *others[index:]], then_open=index)

    def button(label: str, icon: str, action: partial[None], *, possible: bool = True) -> None:
        key = page.once(f"{label}-{index}")
        page.button(label, action, icon=f":material/{icon}:", key=key, disabled=not possible, size="small")

    with page.toolbar("step-actions"):
        forms.bound(st.toggle, "On", config.enabled, switch, key="step-on")
        button("Edit", "edit", partial(_edit, run, index), possible=can_edit and config.kind in steps.STEPS)
        for label, icon, to in (("Up", "arrow_upward", index - 1), ("Down", "arrow_downward", index + 1)):
            moved = [*others[:to], config, *others[to:]]
            button(label, icon, partial(rearrange, moved, to), possible=0 <= to < len(every))
        button("Delete", "delete", partial(rearrange, others, None))
        again = "Shows what the cache reuses."
        st.button("Run again", on_click=state.forget_run, icon=":material/refresh:", help=again, size="small")


def _edit(run: Run, index: int) -> None:
    config = run.recipe.steps[index]
    options = config.options
    if following.names_rows(config):
        # The form shows today's positions, and none for a row that is gone.
        options = {name: value for name, value in options.items() if name not in ("row", "rows", "records")}
        with contextlib.suppress(WallEError):
            options = run.step(index)[0].model_dump(mode="json", exclude_defaults=True)
    tab.current().step_draft = StepDraft(index, config.kind, options)


def _editor(run: Run, draft: StepDraft) -> None:
    index, model = draft.index, steps.STEPS[draft.kind]
    table = run.after(index).table
    columns = values.column_names(table)
    choices = {"column": columns, "columns": columns, "field": list(values.fields(table.schema))}
    text.draw(text.tag("span", f"{index + 1}. ", text.message(_about(draft.kind)), kind="we-title"))
    form = partial(forms.fields, model, draft.options, change=draft.options.__setitem__, choices=choices)
    form = partial(form, key=f"draft-{index}-{draft.kind}")
    if model is Python:
        python_step.form(draft.options, form)
    else:
        form(_asked_for(draft))

    def apply() -> None:
        settings = model.parse(draft.options).model_dump(mode="json", exclude_defaults=True)
        every = list(run.recipe.steps)
        enabled = index == len(every) or every[index].enabled
        every[index : index + 1] = [run.keyed_step(model.kind, enabled=enabled, **settings)]
        new = renaming.with_steps(run.recipe, every)
        attempts.attempt("Trying the step", new, partial(Run.after, count=index + 1), then=partial(_open, index))

    with page.toolbar("step-editor"):
        page.button("Apply step", apply, type="primary")
        st.button("Discard", on_click=_open, args=(state.choices().step,))
    if refusal := tab.current().refusal:
        python_step.failure(run, index, refusal.error)


def _asked_for(draft: StepDraft) -> list[str]:
    """The step's settings, without those that its test has no use for."""
    names = list(steps.STEPS[draft.kind].model_fields)
    if "test" not in names:
        return names
    return ["action", "column", "test", *filters.TEST_NEEDS[draft.options.get("test", "contains")]]
