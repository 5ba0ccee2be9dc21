"""Below the batch: another collator on the same rows, how the rows were drawn, and an epoch's padding."""

from functools import partial

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core.batching import Batch, Loader, padding
from wall_e_core.config.collators import COLLATORS
from wall_e_core.storage.tables import ROW
from wall_e_core.ui import forms, page, state, text, waiting
from wall_e_core.ui.sections import batches, rows

LISTED_INDICES = 256
FETCHED_ROWS = 32


def comparison(loader: Loader, batch: Batch) -> None:
    others = [name for name in COLLATORS if name != loader.collator_name]
    chosen = state.choices().compared_collator
    forms.bound(
        partial(st.selectbox, options=others, index=None, format_func=batches.collator_title, width=420),
        "Compare with another collator",
        chosen if chosen in others else None,
        lambda name: state.choose(compared_collator=name),
        placeholder="On the same rows",
    )
    if chosen not in others:
        return
    with page.part(reveal=True):
        other = batches.loader_for(loader.run, chosen).collate(np.array(batch.indices))
        zoom = batches.zoom_for(loader, other)
        batches.picture(loader, other, zoom, key="other")
        # A fix would change the recipe, which does not use this collator.
        batches.problems(other.problems, with_fixes=False)
        batches.numbers(loader, other, zoom, key="other")


def sampling(loader: Loader, batch: Batch) -> None:
    st.subheader("How the rows were drawn")
    drawn = zip(batch.indices[:LISTED_INDICES], batch.source_rows, strict=False)
    text.draw(text.chips(f"{index} → row {row}" for index, row in drawn))
    text.caption(_order(loader), " Each index is a position in this split, shown with its row in the source.")
    examples = loader.examples(np.array(batch.indices)[:FETCHED_ROWS])
    numbered = examples.append_column(ROW, pa.array(batch.source_rows[: len(examples)]))

    def links(row: int) -> text.Html:
        case = text.link(f"row {row}", f"explore:{row}", "Open its case")
        return text.join([case, text.link("tokens", f"tokenize:{row}", "Open its tokens")])

    text.draw_live(rows.rows_table(numbered, lead=links, with_sizes=True), "fetched", rows.follow)


def _order(loader: Loader) -> str:
    sampler = loader.config.sampler
    if sampler == "random":
        return "The order that Trainer draws with this seed."
    if sampler == "sequential":
        return "In order, as Trainer reads an evaluation split." if loader.evaluating else "In order."
    if loader.evaluating:
        return "Trainer's order in every evaluation."
    return "Trainer's order in its first epoch. Later epochs also depend on the random numbers that dropout has used."


def epoch_padding(loader: Loader) -> None:
    st.subheader("Padding over a whole epoch")
    epoch = batches.place(loader)[1]
    identity = (loader.run, loader.run.tokens, loader.split, epoch)
    lines = []
    for strategy in waiting.result("Measuring the padding", identity, partial(padding.strategies, loader, epoch)):
        bar = text.tag("div", text.tag("i", style=f"width:{strategy.padding_share:.1%}"), kind="we-progress wide")
        largest = f"{strategy.largest_batch:,} positions"
        lines.append([strategy.name, bar, f"{strategy.padding_share:.1%}", f"{strategy.steps:,}", largest])
    text.draw(text.table(["Padding", "Share of positions", "", "Steps", "Largest batch"], lines))
    text.caption(f"For the inputs of this split, over {loader.run.coverage}, with a collator that pads.")
