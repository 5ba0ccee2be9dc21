"""Rows like this one, which any case can ask Explore for."""

from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.explore.view import Likeness, View
from wall_e_core.pipeline import Run
from wall_e_core.ui import page, state, text, waiting
from wall_e_core.ui.sections import rows

if TYPE_CHECKING:
    from wall_e_core.explore.corpus import Corpus

LABEL = "Rows like this one"


def corpus_of(run: Run) -> "Corpus":
    # scikit-learn takes a second to import, which the table should not pay.
    from wall_e_core.explore.corpus import Corpus

    return Corpus.of(run, state.choices().sentence_model)


def reads_every_row(corpus: "Corpus") -> bool:
    return corpus.is_quick or state.choices().read_every_row


def ask(row: int) -> None:
    """For a callback, on any page."""
    state.choose(like_row=row, charted_column=None)
    if state.choices().explore_view != "Map":
        state.choose(explore_view="Table")
    page.go("explore")


def button(row: int) -> None:
    st.button(LABEL, icon=":material/join_inner:", on_click=ask, args=(row,), size="small")


def link(row: int) -> text.Html:
    """For `draw_live` with `follow`."""
    return text.link(LABEL, f"like:{row}")


def follow(pick: str) -> None:
    """As `rows.follow`, and for `link` too."""
    name, _, row = pick.partition(":")
    if name == "like" and row.isdecimal():
        ask(int(row))
    else:
        rows.follow(pick)


def answer(run: Run) -> None:
    """Put the rows that were asked for in view, once they are found."""
    row = state.choices().like_row
    if row is None:
        return
    try:
        rows.set_view(_view_like(run, row))
    except waiting.StillWorking as unfinished:
        page.show_obstacle(unfinished)
        return
    except waiting.Cancelled as stop:
        waiting.dismiss(stop.work)
    except WallEError as error:
        state.refuse(error)
    state.choose(like_row=None)


def _view_like(run: Run, row: int) -> View:
    corpus = corpus_of(run)
    every_row = reads_every_row(corpus)
    search = partial(corpus.similar, row, every_row=every_row, dropped=_dropped(run, row))
    found = waiting.result("Finding similar rows", (corpus.key, row, every_row), search)
    among = len(corpus.positions(every_row=every_row))
    return View(rows=tuple(found), like=Likeness(row=row, method=corpus.method, among=among, rows_key=run.rows.key))


def _dropped(run: Run, row: int) -> pa.Table | None:
    """The row as it was last, if a step drops it."""
    if run.rows.find(row):
        return None
    stages = (run.after(index) for index in reversed(range(len(run.recipe.steps))))
    return next((rows.held_row(stage, row) for stage in stages if stage.find(row)), None)


def explain(run: Run, view: View) -> None:
    """How the rows in view were found."""
    like = view.like
    if like is None:
        return
    if like.rows_key != run.rows.key:
        text.note(f"The data has changed since these rows were found to be like row {like.row}.", tone="warning")
        return

    def search_all() -> None:
        state.choose(read_every_row=True, like_row=like.row)

    is_sampled = like.among < run.rows.size
    among = f"a seeded sample of {like.among:,}" if is_sampled else "every row"
    listed = f"Row {like.row}, then the most similar"
    if not run.rows.find(like.row):
        listed = f"A step drops row {like.row}. These are the most similar to it"
    with page.toolbar("like"):
        text.caption(f"{listed} by {like.method}, among {among}.")
        if is_sampled:
            st.button(f"Search all {run.rows.size:,}", on_click=search_all, size="small")
