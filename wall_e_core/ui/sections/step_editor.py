"""Adding a step, and editing one."""

import contextlib
from functools import partial

import streamlit as st

from wall_e_core import steps
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, following
from wall_e_core.steps import renaming
from wall_e_core.steps.python import Python
from wall_e_core.storage import values
from wall_e_core.ui import attempts, forms, page, state, tab, text, words
from wall_e_core.ui.sections import filters, python_step
from wall_e_core.ui.tab import StepDraft

# What a step makes of a setting that is left empty.
UNSET = {"deduplicate": {"columns": "all"}}


def show(index: int | None) -> None:
    """Open a step, in place of the editor."""
    tab.current().step_draft = None
    state.choose(step=index, dropped_row=None, dropped_page=1)


def adder(run: Run, *, possible: bool) -> None:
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
        disabled=not possible,
    )


def _about(kind: str) -> str:
    return (steps.STEPS[kind].__doc__ or "").splitlines()[0]


def catalogue() -> None:
    """In the place of the open step, while there is none."""

    def choose(kind: str) -> None:
        tab.current().step_draft = StepDraft(0, kind)

    text.draw(text.tag("b", "There are no steps yet. "), text.muted("Choose one, or drop and edit rows in Explore."))
    entries = [
        text.entry(text.tag("b", words.spelled_out(kind)), text.message(_about(kind)), pick=kind)
        for kind in steps.STEPS
    ]
    text.draw_live(text.pane(*entries, above=7, kind="we-catalogue"), "catalogue", choose)


def begin(run: Run, index: int) -> None:
    config = run.recipe.steps[index]
    options = config.options
    if following.names_rows(config):
        # The form shows today's positions, and none for a row that is gone.
        options = {name: value for name, value in options.items() if name not in ("row", "rows", "records")}
        with contextlib.suppress(WallEError):
            options = run.step(index)[0].model_dump(mode="json", exclude_defaults=True)
    tab.current().step_draft = StepDraft(index, config.kind, options)


def draw(run: Run, draft: StepDraft) -> None:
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
        form(_asked_for(draft), hints=UNSET.get(draft.kind))

    def apply() -> None:
        settings = model.parse(draft.options).model_dump(mode="json", exclude_defaults=True)
        every = list(run.recipe.steps)
        enabled = index == len(every) or every[index].enabled
        every[index : index + 1] = [run.keyed_step(model.kind, enabled=enabled, **settings)]
        new = renaming.with_steps(run.recipe, every)
        attempts.attempt("Trying the step", new, partial(Run.after, count=index + 1), then=partial(show, index))

    def discard() -> None:
        attempts.withdraw("step-editor")
        show(state.choices().step)

    with page.toolbar("step-editor"):
        page.button("Apply step", apply, type="primary")
        st.button("Discard", on_click=discard)
    if refusal := tab.current().refusal:
        python_step.failure(run, index, refusal.error, is_draft=True)


def _asked_for(draft: StepDraft) -> list[str]:
    """The step's settings, without those that its test has no use for."""
    names = list(steps.STEPS[draft.kind].model_fields)
    if "test" not in names:
        return names
    return ["action", "column", "test", *filters.TEST_NEEDS[draft.options.get("test", "contains")]]
