"""Rules about what a chat template does to a conversation's mask."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Fault, Skip, rule, tallied
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.conversational import Conversational
from wall_e_core.storage.tables import ROW, Array


def _chat_preset(subject: Subject) -> Conversational:
    preset = sequences.preset_of(subject)
    if not isinstance(preset, Conversational):
        raise Skip("The data holds no conversations to render.")
    return preset


def _rows(entries: pa.Table) -> Array:
    return np.unique(entries[ROW])


@rule(
    "content-lost",
    "tokens",
    "error",
    "warning",
    effect="The model would not learn what the assistant wrote, or would learn to write what others did.",
    advice="Use a template that writes each turn as it is, or take out of these rows what the template acts on.",
)
def content_lost(subject: Subject) -> Iterator[Fault]:
    """The template leaves out or alters a turn's text, so the row is dropped. A warning if only the template's
    generation tags are wrong."""
    _chat_preset(subject)
    entries = subject.ledger("content-lost")
    is_dropped = np.asarray(entries["dropped"], bool)
    dropped, kept = entries.filter(is_dropped), entries.filter(~is_dropped)
    yield Fault("error", _rows(dropped), tallied(dropped), subject.text_columns, "drop")
    yield Fault(
        "warning",
        _rows(kept),
        tallied(kept),
        subject.text_columns,
        effect="The tokens made here are right, but a trainer that follows the tags will train on other text.",
        advice="Train on these tokens, or move the tags around all that the assistant writes and nothing else.",
    )


@rule(
    "no-exact-mask",
    "tokens",
    "warning",
    effect="The model is trained after other text than it is given at inference, or on text that it should not write.",
    advice="Make the generation prompt write exactly the header that the template puts before an answer.",
)
def no_exact_mask(subject: Subject) -> Iterator[Fault]:
    """The template's generation prompt is missing, or is not the header of its answers. Also preference pairs that
    `DPOTrainer` would mask otherwise than they are shown."""
    preset = _chat_preset(subject)
    if fault := preset.template_fault:
        trained = np.setdiff1d(subject.rows, sequences.tokens_of(subject).stage.dropped[ROW])
        yield Fault("warning", trained, f"{fault}.", subject.text_columns)
    entries = subject.ledger("no-exact-mask")
    yield Fault(
        "warning",
        _rows(entries),
        tallied(entries),
        subject.text_columns,
        effect="The token columns are right, but DPOTrainer does not read them.",
        advice="Give the trainer a template that writes all of an answer, and keep other turns out of the answers.",
    )
