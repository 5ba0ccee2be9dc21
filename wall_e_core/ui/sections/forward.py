"""What reaches forward(): each column's fate, the user's own signature, and one real step."""

from functools import partial

import streamlit as st

from wall_e_core.batching import Batch, Loader, trial
from wall_e_core.batching.forward import parse
from wall_e_core.errors import WallEError
from wall_e_core.observing import fate
from wall_e_core.ui import forms, memory, page, state, tensor_view, text, waiting
from wall_e_core.ui.sections import batches

EXAMPLE = "def forward(self, input_ids, attention_mask, label=None)"


def column_fate(loader: Loader, batch: Batch) -> None:
    if not (batch.tensors and batch.fates):
        return
    about = f"Found by running the collator, for {loader.forward.owner}."
    kept = loader.kept(batch.rows)
    if "label" in kept[0] and (winner := fate.label_contest(loader.collation, kept)):
        about += f" If a row has both label and labels, {winner}."
    text.draw(tensor_view.fate_picture(batch, loader.forward))
    text.caption(about)


def signature_box(stored: str | None) -> None:
    unparsed = state.choices().unparsed_forward
    with st.container(key="code-forward"):
        box = partial(st.text_area, placeholder=EXAMPLE, height=92, help="Only its signature is read. It is never run.")
        forms.bound(box, "Your model's forward()", unparsed or stored or "", _paste)
    if unparsed:
        with page.part(reveal=True):
            parse(unparsed)


def _paste(code: str) -> None:
    try:
        signature = str(parse(code)) if code.strip() else None
    except WallEError:
        state.choose(unparsed_forward=code)
        return
    state.choose(unparsed_forward=None)
    batches.change("forward", signature)


def one_step(loader: Loader) -> None:
    if trainer := loader.preset.task.trainer:
        text.caption(f"A step cannot be tried here, as this data is for {trainer.name}.")
        return
    index, epoch = batches.place(loader)
    identity = (loader.run, loader.run.tokens, loader.split, index, epoch)

    def ask() -> None:
        state.choose(tried_step=memory.key(identity))

    about = "A real Trainer runs this batch through a shrunken model with random weights. Nothing large is downloaded."
    st.button("Try one step", icon=":material/play_arrow:", on_click=ask, help=about)
    if state.choices().tried_step != memory.key(identity):
        return
    with page.part(reveal=True):
        result = waiting.result("Training one step", identity, partial(trial.try_step, loader, index, epoch))
        if result.error:
            text.note(text.tag("span", result.error, kind="we-mono"), result.explanation, tone="error", reveal=True)
        else:
            took = f"{result.model} took a step, with loss {result.loss:.4f}."
            text.note(took, result.explanation, tone="warning" if result.explanation else "done", reveal=True)
