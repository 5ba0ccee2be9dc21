"""How the source was read, with overrides, and how it is split."""

from typing import Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import ReadOptions
from wall_e_core.config.splits import which_is_trained
from wall_e_core.pipeline import Run
from wall_e_core.sources.readers import FORMATS
from wall_e_core.storage import values
from wall_e_core.ui import attempts, forms, page, state, text

RATIOS = {"No split": None, "90 / 10": (0.9, 0.1), "80 / 10 / 10": (0.8, 0.1, 0.1), "96 / 2 / 2": (0.96, 0.02, 0.02)}


def how_it_was_read(run: Run) -> None:
    reading = run.source.reading
    for notice in run.notices():
        text.note(notice)
    if reading.rejected:
        with st.expander(f"Lines set aside ({reading.rejected_count:,})", expanded=True):
            lines = ([line.file, line.line, line.reason, text.clip(line.text, 200)] for line in reading.rejected)
            text.draw(text.table(["File", "Line", "Reason", "Text"], lines))
    if reading.guesses:
        text.draw(
            text.tag("span", "Read as  ", kind="we-muted we-text"),
            text.chips(f"{k}: {v!r}" for k, v in reading.guesses.items()),
        )
        with st.expander("Override how it is read"):

            def change(name: str, value: Any) -> None:
                attempts.attempt("Reading again", _overridden(run.recipe, name, value), lambda trial: trial.source)

            names = [
                name
                for name in ReadOptions.model_fields
                if name in reading.guesses or getattr(run.recipe.dataset.read, name) is not None
            ]
            _overrides(run.recipe, names, change, "read", reading.guesses)


def retry_failed() -> None:
    """A file that would not load may only need an override."""
    failed = state.choices().opening
    if failed is None or state.choices().pending:
        return
    with st.expander("Say how to read the file that failed, and try again"):

        def change(name: str, value: Any) -> None:
            state.choose(opening=_overridden(failed, name, value))

        _overrides(failed, list(ReadOptions.model_fields), change, "retry", {})
        page.button("Try again with these", lambda: attempts.open_data(failed))


def _overridden(recipe: Recipe, name: str, value: Any) -> Recipe:
    value = value.replace("\\t", "\t") if name == "delimiter" and value else value
    return recipe.edit("dataset", read=recipe.dataset.read.replace(**{name: value}))


def _overrides(recipe: Recipe, names: list[str], change: forms.Change, key: str, guesses: dict[str, Any]) -> None:
    current = dict(recipe.dataset.read)
    forms.fields(
        ReadOptions, current, names, change, key=key, per_row=4, choices={"format": list(FORMATS)}, hints=guesses
    )


def _own_splits(run: Run) -> None:
    text.draw("The source has its own splits: ", text.chips(f"{n}: {s:,}" for n, s in run.rows.sizes.items()))
    ask_for_training_split(run, always=True)


def ask_for_training_split(run: Run, *, always: bool = False) -> None:
    if run.training_split is None:
        text.note(which_is_trained(run.rows.splits).problem, tone="warning")
    elif not always:
        return
    forms.bound(
        st.selectbox,
        "Training split",
        run.training_split,
        lambda name: state.edit("dataset", train_split=name),
        options=list(run.rows.splits),
        index=None,
        width=320,
    )


def split_controls(run: Run) -> None:
    config = run.recipe.dataset
    if len(run.source.splits) > 1:
        return _own_splits(run)

    def change(name: str, value: Any) -> None:
        attempts.attempt("Splitting again", run.recipe.edit("dataset", **{name: value}), lambda trial: trial.rows)

    def choose(label: str) -> None:
        recipe = run.recipe.edit("dataset", split_ratios=RATIOS[label] if label in RATIOS else _shares(label))
        if not config.split_ratios:
            recipe = recipe.edit("dataset", split_by="content")
        attempts.attempt("Splitting again", recipe, lambda trial: trial.rows)

    chosen = " / ".join(f"{share * 100:g}" for share in config.split_ratios) if config.split_ratios else "No split"
    first, second = st.columns([1, 2], vertical_alignment="bottom")
    with first:
        options = list(dict.fromkeys([*RATIOS, chosen]))
        forms.bound(
            st.selectbox,
            "Split into train, valid and test",
            chosen,
            choose,
            options=options,
            accept_new_options=True,
            help="Or type your own shares.",
        )
    if config.split_ratios:
        with second:
            text.draw(text.chips(f"{name}: {size:,}" for name, size in run.rows.sizes.items()))
        columns = list(values.fields(run.cleaned.table.schema))
        names = (
            ["split_by", "seed"]
            if config.streaming
            else ["split_by", "seed", "stratify", "group", "keep_together", "shuffle"]
        )
        choices = dict.fromkeys(("stratify", "group", "keep_together"), columns)
        forms.fields(type(config), dict(config), names, change, key="split", per_row=3, choices=choices)
    return None


def _shares(typed: str) -> list[Any]:
    """Percentages or shares, however they are separated. What is no number is left for the recipe to refuse."""
    parts = typed.replace("/", " ").replace(",", " ").replace("%", " ").split()
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        return parts
    return [number / 100 for number in numbers] if sum(numbers) > 1.5 else numbers
