"""The Batches page of a trace: what the script's own loader gave."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from wall_e_core.batching import Batch
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.pipeline import Run
from wall_e_core.storage.text import show
from wall_e_core.trace import folder
from wall_e_core.trace.batches import TracedBatches
from wall_e_core.trace.folder import Trace
from wall_e_core.ui import needs, page, state, tensor_view, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import batches, rows, step_rows, traced

LISTED_ROWS = 32
CELL_CHARACTERS = 140


@remembered
def _recorded(run: Run, split: str) -> TracedBatches:
    trace = folder.named_by(run.recipe)
    assert trace is not None
    return TracedBatches(trace, run, split)


def draw(trace: Trace) -> None:
    run = needs.tokens() if trace.manifest.token_column else needs.rows()
    # The rows may have been split anew, which the recorded batches know nothing of.
    split = state.split() if state.split() in run.source.splits else next(iter(run.source.splits))
    recorded = _recorded(run, split)
    with page.toolbar("batching", align="bottom"):
        batches.batch_picker(recorded)
        which = "own" if recorded.facts.is_whole else "first"
        text.caption(f"The script's {which} batches, from {recorded.sampler} and {recorded.facts.collator}.")
    traced.about_steps(run)
    batches.marked_row(recorded)

    left, right = st.columns([5, 3], gap="medium")
    batch = None
    with left, page.part():
        batch = batches.chosen_batch(recorded)
        findings = _tensors(recorded, batch)
    with right, st.container(border=True, gap="xsmall"):
        if batch:
            _column_fate(recorded, batch)
        text.draw(text.tag("b", "Which rows were in a step?"))
        step_rows.controls(recorded)
        step_rows.answer(recorded)
    if batch:
        _prepared_rows(recorded, batch)
        # Last, as the rest should not wait for the checks.
        with findings:
            batches.findings(run, batch)


def _tensors(recorded: TracedBatches, batch: Batch) -> DeltaGenerator:
    """Gives the place for the findings."""
    zoom = batches.zoom_for(recorded, batch) if recorded.run.recipe.preset else None
    if zoom:
        batches.picture(recorded, batch, zoom)
    batches.problems(batch.problems)
    findings = st.container(key="batch-findings", gap="xxsmall")
    if zoom:
        batches.numbers(recorded, batch, zoom)
    else:
        text.draw(tensor_view.as_text(batch.tensors), tensor_view.shapes(batch))
    return findings


def _column_fate(recorded: TracedBatches, batch: Batch) -> None:
    if not (batch.tensors and batch.fates):
        return
    manifest = recorded.trace.manifest
    received = manifest.model.receives if manifest.model else None
    if recorded.forward is None or received is None:
        text.draw(tensor_view.fate_picture(batch, forward=None))
        text.caption("Found by running the collator. How the script calls its model was not seen.")
        return
    text.draw(tensor_view.fate_picture(batch, recorded.forward, received))
    about = f"Found by running the collator, and {manifest.trainer}'s step as far as {recorded.forward.owner}."
    if added := [name for name in received if name not in batch.tensors]:
        about += f" The trainer adds {', '.join(added)}."
    text.caption(about)


def _prepared_rows(recorded: TracedBatches, batch: Batch) -> None:
    st.subheader("The rows before the collator")
    names = list(dict.fromkeys(name for row in batch.rows for name in row))
    # A collator may give other sequences than it was given rows.
    is_matched = len(batch.source_rows) == len(batch.indices)
    lines = []
    for place, (index, row) in enumerate(zip(batch.indices[:LISTED_ROWS], batch.rows, strict=False)):
        source_row = batch.source_rows[place] if is_matched else None
        link = "" if source_row is None else text.link(source_row, f"explore:{source_row}", "Open its case")
        lines.append([index, link, *(_cell(row.get(name)) for name in names)])
    text.draw_live(text.table(["Index", "Row", *names], lines), "fetched", rows.follow)
    about = f"The index counts in {recorded.indexed}. The row counts in the trace."
    if len(batch.rows) > LISTED_ROWS:
        about += f" These are the first {LISTED_ROWS} of {len(batch.rows):,} rows."
    text.caption(about)


def _cell(value: object) -> text.Html:
    size = text.tag("b", f"{len(value)}: ") if isinstance(value, list) else ""
    return text.tag("div", size, text.clip(show(hide_secrets(value)), CELL_CHARACTERS), kind="we-clamp")
