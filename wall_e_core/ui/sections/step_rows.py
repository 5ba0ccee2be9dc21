"""Which rows an optimizer step trains on, for a recipe or a trace."""

from functools import partial

import streamlit as st

from wall_e_core.batching.steps import OptimizerStep
from wall_e_core.storage.text import counted, first_few
from wall_e_core.trace.batches import Batches, TracedBatches
from wall_e_core.ui import forms, page, state, text, waiting
from wall_e_core.ui.sections import rows

LISTED_BATCHES = 64
LISTED_INDICES = 64
SHOWN_ROWS = 32


def draw(batches: Batches) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.subheader("Which rows were in a step?")
        controls(batches)
    with right:
        answer(batches)


def controls(batches: Batches) -> None:
    chosen = state.choices()
    accumulation = devices = 1
    if isinstance(batches, TracedBatches):
        accumulation, devices = batches.trace.manifest.accumulation, batches.trace.manifest.devices
    with page.toolbar("training-step", align="bottom"):
        _number("Step", "training_step", chosen.training_step, help="From 1, as Trainer logs it.")
        _number("Accumulation", "accumulation", chosen.accumulation, placeholder=str(accumulation))
        _number("Devices", "devices", chosen.devices, placeholder=str(devices))


def _number(label: str, choice: str, value: int | None, **options: str) -> None:
    field = partial(st.number_input, min_value=1, step=1, value=None, width=100, **options)
    forms.bound(field, label, value, lambda number: state.choose(**{choice: number}), key=choice)


def answer(batches: Batches) -> None:
    chosen, run = state.choices(), batches.run
    if chosen.training_step is None:
        text.caption("If the loss spiked, type the step's number.")
        return
    tokens = run.tokens if run.recipe.preset else None
    plan = {"accumulation": chosen.accumulation, "devices": chosen.devices}
    identity = (run, tokens, batches.split, chosen.training_step, plan)
    with page.part(reveal=True):
        step = waiting.result("Finding the step", identity, partial(batches.step, chosen.training_step, **plan))
        _step(batches, step)


def _indexed(batches: Batches) -> str:
    if isinstance(batches, TracedBatches):
        return batches.indexed
    return "this split"


def _step(batches: Batches, step: OptimizerStep) -> None:
    made = counted(len(step.batches), "batch")
    text.draw(text.tag("b", f"Step {step.number:,} is in epoch {step.epoch}, and takes {made}."))
    lines = []
    for batch in step.batches[:LISTED_BATCHES]:
        lines.append([batch.device, first_few(batch.indices, LISTED_INDICES)])
    text.draw(text.table(["Device", f"Indices in {_indexed(batches)}"], lines, kind="we-scroll short"))
    if len(step.batches) > LISTED_BATCHES:
        text.caption(f"These are its first {LISTED_BATCHES} batches.")
    if isinstance(batches, TracedBatches) and (unrecorded := len(step.indices) - len(step.source_rows)):
        beyond = counted(unrecorded, "row")
        text.note(f"The trace did not record {beyond} of this step.", "Look them up in the script's dataset.")
    held = list(dict.fromkeys(step.source_rows))
    if held:
        links = [text.link(f"row {row}", f"explore:{row}", "Open its case") for row in held[:SHOWN_ROWS]]
        text.draw_live(text.join(links), "step-rows", rows.follow)
        label = f"Open {counted(len(held), 'row')} in Explore"
        st.button(label, on_click=rows.show_rows, args=(held,), icon=page.PAGES["explore"].icon, size="small")
    text.caption("A logged loss is the mean over the steps since the log before, so look at those too.")
