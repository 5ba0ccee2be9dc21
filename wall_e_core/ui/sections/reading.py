"""How the source was read, with overrides."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.source import ReadOptions
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.notices import reading_notices
from wall_e_core.sources.readers import FORMATS
from wall_e_core.ui import attempts, forms, page, state, text

LINE_CHARACTERS = 200
Use = Callable[[Recipe], object]


def notices(run: Run) -> None:
    reading = run.source.reading
    lines = run.mixture.notices() if run.mixture else reading_notices(reading, run.recipe.dataset.digest)
    if lines:
        text.note(*lines, tone="warning" if reading.rejected_count else "note")


def how_it_was_read(run: Run) -> None:
    reading, config = run.source.reading, run.recipe.dataset
    if reading.rejected:
        with st.expander(f"Lines set aside ({reading.rejected_count:,})", expanded=True):
            lines = [[bad.file, bad.line, bad.reason, text.clip(bad.text, LINE_CHARACTERS)] for bad in reading.rejected]
            text.draw(text.table(["File", "Line", "Reason", "Text"], lines))
    if config.mix:
        # Each source has its own options.
        return
    st.subheader("How it was read")

    def read_again(new: Recipe) -> None:
        attempts.attempt("Reading again", new, needs=lambda trial: trial.source)

    names = [name for name, given in config.read if name in reading.guesses or given is not None]
    overrides(run.recipe, names, read_again, key="read", guesses=reading.guesses)
    forms.bound(
        st.toggle,
        "Read it as a stream",
        config.streaming,
        lambda on: read_again(run.recipe.edit("dataset", type="BaseIterableDataset" if on else "BaseMapDataset")),
        help="For data too large to read whole. Its first rows are previewed, and the export reads the rest.",
    )


def retry(failed: Recipe) -> None:
    """A file that would not load may only need an override."""
    if failed.dataset.mix:
        return

    def keep(new: Recipe) -> None:
        state.choose(opening=new)

    with st.expander("Say how to read it, and try again", key="retry"):
        overrides(failed, list(ReadOptions.model_fields), keep, key="retry", guesses={})
        page.button("Try again with these", lambda: attempts.open_data(failed))


def overrides(recipe: Recipe, names: list[str], use: Use, *, key: str, guesses: dict[str, Any]) -> None:
    def change(name: str, value: Any) -> None:
        if name == "delimiter" and value:
            # A tab can't be typed into a field.
            value = value.replace("\\t", "\t")
        use(recipe.edit("dataset", read=recipe.dataset.read.replace(**{name: value})))

    choices = {"format": list(FORMATS)}
    current = dict(recipe.dataset.read)
    forms.fields(ReadOptions, current, names, change, key=key, per_row=4, choices=choices, hints=guesses)
