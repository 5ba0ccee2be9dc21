"""How the rows are split, and which split is trained on."""

from typing import Any

import streamlit as st

from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import which_is_trained
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.ui import attempts, forms, page, state, text

NO_SPLIT = "No split"
RATIOS = {NO_SPLIT: None, "90 / 10": (0.9, 0.1), "80 / 10 / 10": (0.8, 0.1, 0.1), "96 / 2 / 2": (0.96, 0.02, 0.02)}
COLUMN_SETTINGS = ("stratify", "group", "keep_together")
# Shares add up to 1 and percentages to 100, so any limit between tells them apart.
MOST_THAT_SHARES_ADD_UP_TO = 1.5


def controls(run: Run) -> None:
    """They need only the source, so that a setting that breaks the split can always be reached."""
    if len(run.source.splits) > 1:
        text.draw("The source has its own splits: ", text.chips(run.source.splits))
        _training_split(run, list(run.source.splits), run.recipe.dataset.train_split)
        return
    config = run.recipe.dataset

    def change(name: str, value: Any) -> None:
        new = run.recipe.edit("dataset", **{name: value})
        if name == "split_ratios" and not config.split_ratios:
            new = new.edit("dataset", split_by="content")
        if run.has_rows:
            attempts.attempt("Splitting again", new, needs=lambda trial: trial.rows)
        else:
            # Of two broken settings, mending the first would be refused because of the second.
            state.update(new)

    def choose(label: str) -> None:
        change("split_ratios", RATIOS[label] if label in RATIOS else _shares(label))

    chosen = " / ".join(f"{share * 100:g}" for share in config.split_ratios or ()) or NO_SPLIT
    with page.toolbar("ratios", align="bottom"):
        forms.bound(
            st.selectbox,
            "Split into train, valid and test",
            chosen,
            choose,
            options=list(dict.fromkeys([*RATIOS, chosen])),
            accept_new_options=True,
            help="Or type your own shares.",
            width=260,
        )
        if config.split_ratios and run.has_rows:
            text.draw(text.chips(f"{name}: {size:,}" for name, size in run.rows.sizes.items()))
    if config.split_ratios:
        columns = list(values.fields(run.after(run.steps_done).table.schema))
        names = ["split_by", "seed"] if config.streaming else [*COLUMN_SETTINGS, "split_by", "seed", "shuffle"]
        choices = dict.fromkeys(COLUMN_SETTINGS, columns)
        forms.fields(DatasetConfig, dict(config), names, change, key="split", choices=choices)
    for notice in run.rows.notes if run.has_rows else ():
        text.note(notice)


def ask_for_training_split(run: Run) -> None:
    """Only if the names don't tell."""
    if run.training_split is None:
        text.note(which_is_trained(run.rows.splits).problem, tone="warning")
        _training_split(run, list(run.rows.splits), None, key="asked")


def _training_split(run: Run, names: list[str], chosen: str | None, key: str = "") -> None:
    if chosen is None and run.has_rows:
        chosen = run.training_split
    forms.bound(
        st.selectbox,
        "Training split",
        chosen if chosen in names else None,
        lambda name: state.edit("dataset", train_split=name),
        key=key,
        options=names,
        index=None,
        width=260,
    )


def _shares(typed: str) -> list[Any]:
    """Percentages or shares, however they are separated. What is no number is left for the recipe to refuse.

    >>> _shares("75% / 25%"), _shares("0.5, 0.5")
    ([0.75, 0.25], [0.5, 0.5])
    """
    parts = typed.replace("/", " ").replace(",", " ").replace("%", " ").split()
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        return parts
    if sum(numbers) > MOST_THAT_SHARES_ADD_UP_TO:
        return [number / 100 for number in numbers]
    return numbers
