import streamlit as st

from wall_e_core.ui import needs, page, text, waiting
from wall_e_core.ui.sections import batch_details, batches, forward, step_rows, tokens, traced, traced_batches

if trace := traced.trace_of(needs.rows()):
    traced_batches.draw(trace)
    raise page.Finished

if untokenized := page.obstacle(needs.tokens):
    page.show_obstacle(untokenized)
    if isinstance(untokenized, waiting.StillWorking):
        text.caption("A batch is drawn from all the rows, so it waits for them. Meanwhile:")
        tokens.first_row(needs.preset())
    raise page.Finished

run = needs.tokens()
loader = batches.loader_for(run)
batches.controls(run, loader)
batches.marked_row(loader)

left, right = st.columns([5, 3], gap="medium")
batch = None
with left, page.part():
    batch = batches.chosen_batch(loader)
    zoom = batches.zoom_for(loader, batch)
    batches.picture(loader, batch, zoom)
    batches.problems(batch.problems)
    for notice in batch.notes:
        text.note(notice)
    findings = st.container(key="batch-findings", gap="xxsmall")
    batches.numbers(loader, batch, zoom)
    batch_details.comparison(loader, batch)
with right, st.container(border=True, gap="xsmall"):
    if batch:
        forward.column_fate(loader, batch)
    forward.signature_box(run.recipe.batching.forward)
    forward.one_step(loader)

if batch:
    batch_details.sampling(loader, batch)
    step_rows.draw(loader)
    with page.part():
        batch_details.epoch_padding(loader)
    # Last, as the rest should not wait for the checks.
    with findings:
        batches.findings(run, batch)
