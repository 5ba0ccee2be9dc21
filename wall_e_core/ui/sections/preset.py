"""Choosing the task, its tokenizer, its columns and its settings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from wall_e_core import presets, suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.presets.base import column_names
from wall_e_core.tokens.tokenizer import TRAINED
from wall_e_core.ui import attempts, forms, page, state, tab, text, words

# These sit beside the planner, which shows what they do.
PLANNER_OPTIONS = ("max_target_length", "loss", "pack", "stride")
Columns = dict[str, str | tuple[str, ...]]


def tokenizer_choices(*first: str | None) -> list[str]:
    usual = [name for preset in presets.PRESETS.values() for name in preset.task.tokenizers]
    return [name for name in dict.fromkeys([*first, *usual, TRAINED]) if name]


def change(name: str, value: Any) -> None:
    state.edit("preset", **{name: value})
    # The planner's slider goes to a length that is set.
    tried = state.choices().tried_lengths
    state.choose(tried_lengths={setting: length for setting, length in tried.items() if setting != name})


def controls(run: Run, *, broken: bool) -> None:
    """They need no tokenizer. A `broken` preset gets no menu, as the page lays `all_settings` open."""
    settled = settled_config(run)
    with page.toolbar("task", align="bottom"):
        task_picker(run, settled)
        if settled:
            tokenizer_picker(run, settled)
        if settled and not broken:
            with page.menu("Columns and settings", ":material/tune:"):
                _settings(run, settled, with_planners=False)
    if run.recipe.preset is None:
        text.note("No task is safe to assume. Choose one, and then its columns.", run.verdict.why)
        _catalogue(run)
        raise page.Finished
    if settled and settled.tokenizer == TRAINED:
        text.note(f"{TRAINED} is a small tokenizer trained on the loaded text. Its ids fit no pretrained model.")


def all_settings(run: Run) -> None:
    if settled := settled_config(run):
        _settings(run, settled, with_planners=True)


def settled_config(run: Run) -> PresetConfig | None:
    if run.recipe.preset is None:
        return None
    try:
        return run.preset_config
    except WallEError:
        # Choosing the task again starts it afresh.
        return None


def _choose_task(run: Run, settled: PresetConfig | None, name: str) -> None:
    config, earlier = run.recipe.preset or PresetConfig(), tab.current().earlier_presets
    if settled:
        earlier[settled.name] = config.replace(name=settled.name)
    # Another task has other roles and wants another model; a tokenizer trained here suits them all.
    fresh = PresetConfig(name=name, tokenizer=TRAINED if config.tokenizer == TRAINED else None)
    new = run.recipe.replace(preset=earlier.get(name, fresh)).edit("batching", collator=None)
    if new.dataset.mix:
        # Every source has to fit the task.
        attempts.attempt("Mixing", new, needs=lambda trial: trial.source)
    else:
        state.update(new)
    state.choose(tried_lengths={})


def _catalogue(run: Run) -> None:
    """Every task with what it is for, the nearest first."""
    names = dict.fromkeys([*(choice.preset for choice in run.verdict.nearest), *presets.PRESETS])
    entries = [
        text.entry(text.tag("b", words.task(name)), text.message(presets.PRESETS[name].task.about), pick=name)
        for name in names
    ]
    choose = partial(page.guarded, None, _choose_task, run, None)
    text.draw_live(text.pane(*entries, above=16, kind="we-catalogue"), "tasks", choose)


def task_picker(run: Run, settled: PresetConfig | None, *, first: Sequence[str] = ()) -> None:
    """The tasks named in `first` head the list."""
    choose = partial(_choose_task, run, settled)
    picker = partial(
        st.selectbox, options=list(dict.fromkeys([*first, *presets.PRESETS])), format_func=words.task, width=260
    )
    if settled:
        forms.bound(picker, "Task", settled.name, choose, help=presets.PRESETS[settled.name].task.about)
    else:
        forms.bound(picker, "Task", None, choose, key="no-task", index=None)


def tokenizer_picker(run: Run, settled: PresetConfig) -> None:
    def choose(typed: str | None) -> None:
        name = (typed or "").strip() or None

        def load(trial: Run) -> None:
            if name:
                suggestion.load_tokenizer(name, trial.profile, only_local=trial.recipe.dataset.only_local)

        attempts.attempt("Fetching the tokenizer", run.recipe.edit("preset", tokenizer=name, revision=None), load)

    forms.bound(
        st.selectbox,
        "Tokenizer",
        settled.tokenizer,
        choose,
        options=tokenizer_choices(settled.tokenizer, *presets.PRESETS[settled.name].task.tokenizers),
        accept_new_options=True,
        index=0 if settled.tokenizer else None,
        help="Choose one, or type any Hub id or local folder.",
    )


def _settings(run: Run, settled: PresetConfig, *, with_planners: bool) -> None:
    task, config = presets.PRESETS[settled.name].task, run.recipe.preset or PresetConfig()

    def choose_columns(columns: Columns) -> None:
        state.edit("preset", name=settled.name, columns=columns)

    roles(run, task, named=config.columns, settled=settled.columns, change=choose_columns, key="role")
    common = ["label_name", "revision", "pad_with_eos"]
    if not task.passes_through:
        common.insert(0, "engine")
    hints = {"label_name": task.target}
    forms.fields(PresetConfig, dict(config), common, change, key="preset", per_row=4, hints=hints)
    own = [name for name in task.options.model_fields if name not in ("chat_template", *PLANNER_OPTIONS)]
    forms.fields(task.options, config.options, own, change, key="preset", per_row=4)
    if with_planners:
        length_settings(run, task, per_row=4)
    if "chat_template" in task.options.model_fields:
        with st.container(key="code-template"):
            forms.bound(
                st.text_area,
                "Chat template",
                config.chat_template or "",
                lambda typed: change("chat_template", typed or None),
                help=task.options.about("chat_template"),
                placeholder="The tokenizer's own",
            )


def length_settings(run: Run, task: presets.Task, *, per_row: int, limit: int | None = None) -> None:
    """What decides a row's length and its loss. `limit` is the length that an unset one comes to."""
    if task.passes_through:
        return
    config = run.recipe.preset or PresetConfig()
    names = ["max_length", "padding"]
    is_cut_into_blocks = config.options.get("pack") and not task.conversational
    if not is_cut_into_blocks and "stride" not in task.options.model_fields:
        names.append("overlong")
        if config.overlong == "truncate":
            names.append("truncation_side")
    hints = {"max_length": limit or "the model's", "max_target_length": "the same"}
    forms.fields(PresetConfig, dict(config), names, change, key="preset", per_row=per_row, hints=hints)
    own = [name for name in PLANNER_OPTIONS if name in task.options.model_fields]
    forms.fields(task.options, config.options, own, change, key="preset", per_row=per_row, hints=hints)


def roles(
    run: Run, task: presets.Task, *, named: Columns, settled: Columns, change: Callable[[Columns], object], key: str
) -> None:
    """A column for each role. `named` has those that the recipe names, and `settled` the suggested ones too."""

    def choose(role: str, chosen: str | list[str] | None) -> None:
        names = (chosen,) if isinstance(chosen, str) else tuple(chosen or ())
        value = names[0] if len(names) == 1 else names
        # The newest choice wins a column that an earlier one had.
        others = {name: column for name, column in named.items() if column != value or not value}
        change({**others, role: value or ""})

    with page.controls(f"{key}s"), st.container(horizontal=True, gap="xsmall"):
        for name, role in task.roles.items():
            listed = list(column_names(settled.get(name, "")))
            draw = partial(
                forms.bound,
                label=f"Column for {words.role(name)}",
                change=partial(choose, name),
                key=f"{key}-{task.name}-{name}",
                options=list(dict.fromkeys([*run.profile.columns, *listed])),
                help=role.about,
                width=160,
            )
            if role.many:
                draw(st.multiselect, value=listed)
            else:
                draw(st.selectbox, value=next(iter(listed), None), index=None, placeholder="none")
