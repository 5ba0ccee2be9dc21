"""What a trace says of the command behind it. No page can start one."""

import streamlit as st

from wall_e_core.pipeline import Run
from wall_e_core.trace import folder
from wall_e_core.trace.folder import Trace
from wall_e_core.trace.summary import about_sequences, described
from wall_e_core.ui import needs, page, text
from wall_e_core.ui.sections import preset, tokens

COMMAND = "wall-e trace -- python train.py"


def trace_of(run: Run) -> Trace | None:
    return folder.named_by(run.recipe)


def summary(trace: Trace) -> None:
    """For the Load page, in place of the columns' roles."""
    lines = described(trace.manifest) | {"Covers": trace.manifest.covers}
    text.draw(text.table(["This is a trace", ""], lines.items(), kind=""))
    page.link_to("batches", "See its real batches")


def first_row(trace: Trace) -> None:
    tokens.first_row(needs.preset())
    _about_sequences(trace)


def _about_sequences(trace: Trace) -> None:
    if joined := about_sequences(trace.manifest):
        text.caption(joined)


def about_steps(run: Run) -> None:
    if run.recipe.steps:
        text.note("Steps and edits change the rows here, but neither the script nor its recorded batches.")


def details(trace: Trace) -> None:
    manifest = trace.manifest
    if manifest.set_aside:
        st.subheader("What the trace did without")
        lines = [[entry.setting, entry.value, entry.effect] for entry in manifest.set_aside]
        text.draw(text.table(["Setting", "Value", "In the real run"], lines))
    if manifest.settings:
        st.subheader("The settings that shape the data")
        text.draw(text.chips(f"{name}={value}" for name, value in manifest.settings.items()))
    text.caption(text.message(f"To trace a command of your own, run `{COMMAND}` in a terminal."))


def about_tokens(run: Run, trace: Trace) -> None:
    """For the Tokenize page, in place of the task's settings, which are the script's."""
    manifest = trace.manifest
    if manifest.token_column is None:
        text.note("The script's batches hold no token ids.")
        page.link_to("batches", "See what they hold")
        raise page.Finished
    text.caption(f"Each row as {manifest.splits[0].collator} gave it. To change it, change the script and trace again.")
    _about_sequences(trace)
    if manifest.tokenizer is None or run.preset_config.tokenizer is None:
        text.note("The trace holds no tokenizer. Name the one that made these ids, to read and check them.")
        preset.tokenizer_picker(run, run.preset_config)
