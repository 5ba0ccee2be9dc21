"""A mixture's sources: adding one, their shares, and each one's own settings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from wall_e_core import steps, suggestion
from wall_e_core.config.recipe import PresetConfig, Recipe, StepConfig
from wall_e_core.config.source import MixSource, ReadOptions
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.mixing import editing, shares
from wall_e_core.presets import PRESETS
from wall_e_core.sources import local
from wall_e_core.steps.python import Python
from wall_e_core.steps.records import RecordStep
from wall_e_core.storage import values
from wall_e_core.ui import attempts, forms, needs, page, state, text, waiting, words
from wall_e_core.ui.sections import other_source, preset, reading, rows

Change = Callable[[MixSource], object]
# Rows are picked on the Explore page, and code is written on the Transform page.
OWN_STEPS = [kind for kind, step in steps.STEPS.items() if not issubclass(step, RecordStep | Python)]


def offer(run: Run) -> None:
    """For files that were joined though their columns differ."""
    if not run.source.reading.files_differ or run.recipe.dataset.streaming:
        return
    if files := local.separate_files(run.recipe.dataset):
        with page.toolbar("mix-files"):
            mix = partial(editing.files_mixed, run.recipe, files)
            page.button("Mix the files", lambda: _attempt(mix()), type="primary", icon=":material/merge:")
            text.caption("Each is then read in its own layout, and has a weight.")


def draw(run: Run) -> None:
    """The settings need no rows, so that a source that breaks the mixture can be mended or taken out."""
    mix, chosen = run.recipe.dataset.mix, state.choices()
    st.subheader("Sources")
    if mix and run.has_rows:
        with page.part():
            _shares(run)
    if mix:
        _chosen_source(run)
    is_adding = bool(chosen.adding or "Add" in chosen.other_on_hub)
    with st.expander("Add a source", expanded=is_adding, key=f"add-source-{len(mix)}", icon=":material/add:"):
        label = "A path or Hub id to mix in. Its layout may differ"
        other_source.picker(label, "Add", partial(_add_recipe, run))
        if run.recipe.dataset.split_ratios and not mix:
            text.note("Mixing brings the rows to a common form, so the split will be drawn afresh.")
        if attempts.pending_work():
            page.show_pending()
        elif chosen.adding:
            _mend(run, chosen.adding)


def _add_recipe(run: Run, other: Recipe) -> None:
    _add(run, editing.as_source(other), only_local=other.dataset.only_local)


def _attempt(new: Recipe, then: Callable[[], object] = lambda: None) -> None:
    def mixed() -> None:
        # Rows are numbered afresh, and the columns have other names.
        state.move(split=None, row=None, view_id=None, page=None, batch=None)
        state.choose(source_step=None)
        then()

    attempts.attempt("Mixing", new, needs=lambda trial: trial.rows, then=mixed)


def _add(run: Run, source: MixSource, *, only_local: bool = False) -> None:
    new = editing.with_source(run, source)
    if only_local:
        new = new.edit("dataset", only_local=True)
    state.choose(adding=source)
    _attempt(new, then=partial(state.choose, adding=None, source=len(new.dataset.mix) - 1))


def _mend(run: Run, refused: MixSource) -> None:
    """A source that could not be mixed in may only need its columns named, or an override."""
    text.draw(text.tag("b", _name(refused)), " is not mixed in yet.")
    columns = _settings(run, refused, lambda new: state.choose(adding=new, source_step=None), key="adding")
    with page.toolbar("adding"):
        page.button("Try again with these", partial(_add, run, refused.replace(columns=columns)), key="add-again")
        st.button("Discard", on_click=partial(state.choose, adding=None), key="add-discard")


def _shares(run: Run) -> None:
    wanted = run.recipe.preset is not None and (needs.is_small(run) or state.choices().tokenize_all)
    obstacle = page.obstacle(needs.tokens) if wanted else None
    listed, overlaps = _counted(run, tokenized=wanted and not obstacle)
    text.draw(text.table(*shares.as_table(listed)))
    text.caption(" ".join(shares.overlap_sentences(overlaps)))
    if obstacle:
        page.show_obstacle(obstacle)
    elif run.recipe.preset and not wanted:
        st.button("Count their tokens", on_click=partial(state.choose, tokenize_all=True))


@waiting.long_work("Counting the sources' shares")
def _counted(run: Run, *, tokenized: bool) -> tuple[list[shares.Share], list[shares.Overlap]]:
    assert run.mixture
    return shares.shares(run, run.mixture, tokenized=tokenized), shares.overlaps(run, run.mixture)


def _name(source: MixSource) -> str:
    paths = [source.path] if isinstance(source.path, str) else source.path
    return ", ".join(Path(path).name for path in paths)


def _chosen_source(run: Run) -> None:
    mix = run.recipe.dataset.mix
    index = min(state.choices().source, len(mix) - 1)
    source = mix[index]

    def change(new: MixSource | None) -> None:
        recipe = editing.replaced(run.recipe, index, new)
        if new and new.columns and (task := _task(run)):
            recipe = recipe.edit("preset", name=task)
        if run.has_rows:
            _attempt(recipe)
        else:
            # Of two broken sources, mending the first would be refused because of the second.
            state.update(recipe)
            state.choose(source_step=None)

    def weigh(weight: float) -> None:
        change(source.replace(weight=weight))

    with page.toolbar("mixed-source", align="bottom"):
        select = partial(st.selectbox, options=range(len(mix)), format_func=lambda at: f"{at + 1}. {_name(mix[at])}")
        forms.bound(select, "Source to change", index, lambda at: state.choose(source=at, source_step=None), width=360)
        number = partial(st.number_input, step=0.5, format="%g", help=MixSource.about("weight"))
        forms.bound(number, "Weight", float(source.weight), weigh, key=f"weight-{index}", width=160)
        remove = partial(change, None)
        page.button("Take it out", remove, key=page.once("unmix"), icon=":material/delete:", disabled=len(mix) == 1)
    with st.expander("Its columns, steps and reading options", key="source-settings"):
        _settings(run, source, change, key=f"source-{index}")


def _task(run: Run) -> str | None:
    if run.has_rows:
        return rows.task(run)[0]
    name = (run.recipe.preset or PresetConfig()).name
    return name if name in PRESETS else None


@waiting.long_work("Reading one source")
def _alone(recipe: Recipe, *, allow_code: bool) -> Run:
    run = Run(recipe, allow_code=allow_code)
    _ = run.profile
    return run


def _settings(run: Run, source: MixSource, change: Change, key: str) -> preset.Columns:
    """Returns the columns on show, of which some may be guesses."""
    recipe = Recipe(dataset=source.as_dataset(run.recipe.dataset), steps=source.steps)
    _step_list(source, change, key)
    names, guesses, columns = list(ReadOptions.model_fields), {}, source.columns
    try:
        alone = _alone(recipe, allow_code=state.allows_code())
    except waiting.StillWorking as working:
        page.show_obstacle(working)
    except WallEError:
        # Mixing it has given the same error.
        pass
    else:
        columns = _columns(alone, _task(run), source, change, key)
        _new_step(alone, source, change, key)
        guesses = alone.source.reading.guesses
        names = [name for name, given in source.read if name in guesses or given is not None]

    def read_again(new: Recipe) -> None:
        change(source.replace(read=new.dataset.read))

    reading.overrides(recipe, names, read_again, key=f"{key}-read", guesses=guesses)
    return columns


def _columns(alone: Run, task: str | None, source: MixSource, change: Change, key: str) -> preset.Columns:
    if task is None:
        return source.columns
    try:
        settled = suggestion.settle(PresetConfig(name=task, columns=source.columns), alone.profile).columns
    except WallEError:
        settled = source.columns

    def choose(columns: preset.Columns) -> None:
        change(source.replace(columns=columns))

    preset.roles(alone, PRESETS[task].task, named=source.columns, settled=settled, change=choose, key=key)
    return settled


def _step_list(source: MixSource, change: Change, key: str) -> None:
    for index, config in enumerate(source.steps):
        try:
            title = steps.parse(config).describe()
        except WallEError:
            title = words.spelled_out(config.kind)
        without = source.replace(steps=source.steps[:index] + source.steps[index + 1 :])
        with page.toolbar(f"{key}-step-{index}"):
            text.draw(text.tag("b", f"Step {index + 1}: "), title, width="content")
            page.button("Delete", partial(change, without), key=page.once(f"{key}-step-{index}"), size="small")


def _new_step(alone: Run, source: MixSource, change: Change, key: str) -> None:
    owner, draft = state.choices().source_step or (key, None)
    if owner != key:
        draft = None

    def start(kind: str | None) -> None:
        state.choose(source_step=(key, StepConfig(kind=kind)) if kind else None)

    select = partial(st.selectbox, options=OWN_STEPS, format_func=words.spelled_out, index=None, width=360)
    forms.bound(select, "A step for this source alone", draft and draft.kind, start, key=f"{key}-kind")
    if draft is None:
        return
    model, table = steps.STEPS[draft.kind], alone.cleaned.table

    def fill(name: str, value: object) -> None:
        state.choose(source_step=(key, draft.replace(**{name: value})))

    def apply() -> None:
        settings = model.parse(draft.options).model_dump(mode="json", exclude_defaults=True)
        change(source.replace(steps=(*source.steps, {"kind": draft.kind, **settings})))

    columns = values.column_names(table)
    choices = {"column": columns, "columns": columns, "field": list(values.fields(table.schema))}
    forms.fields(model, draft.options, model.model_fields, fill, key=f"{key}-{draft.kind}", choices=choices)
    page.button("Apply step", apply, type="primary", key=f"{key}-apply")
