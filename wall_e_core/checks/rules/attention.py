"""Rules about what a token attends to, and about images among the tokens."""

from collections.abc import Iterator

import numpy as np

from wall_e_core.checks import probes, sequences
from wall_e_core.checks.rule import Fault, Skip, counted, listed, rule
from wall_e_core.checks.rules.loss import end_ids
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.storage.tables import Array
from wall_e_core.suggestion.unprepared import media


@rule(
    "attention-holes",
    "tokens",
    "error",
    "warning",
    effect="No later token can see a masked one, so the model trains on text that lacks what it will meet in use.",
    advice="Take the mask from the tokenizer or the collator. input_ids != pad_token_id also hides EOS if that pads.",
)
def attention_holes(subject: Subject) -> Iterator[Fault]:
    """Zeros between the ones of an attention mask. A warning if they hide only padding."""
    preset = sequences.preset_of(subject)
    tokenizer, hidden = preset.tokenizer_or_none, set[int]()
    pad = tokenizer.traits.pad_token_id if tokenizer else None
    if tokenizer and pad in end_ids(preset):
        # It also ends turns, so it may be more than padding.
        pad = None

    def hides_text(part: Part) -> Array:
        holes = _holes(part) & (part.ids.values != pad)
        hidden.update(np.unique(part.ids.values[holes]).tolist())
        return part.ids.count(holes) > 0

    rows = sequences.flagged(subject, hides_text)
    summary = f"The attention mask has zeros inside the text in {counted(rows)}."
    if tokenizer and hidden:
        summary += f" They hide {listed(tokenizer.pieces(sorted(hidden)))}."
    yield Fault("error", rows, summary, ("attention_mask",))
    if pad is not None:
        padded = np.setdiff1d(sequences.flagged(subject, lambda part: part.ids.count(_holes(part)) > 0), rows)
        yield Fault(
            "warning",
            padded,
            f"There is masked padding in the middle of {counted(padded)}.",
            ("attention_mask",),
            effect="Unless position_ids skip it, the tokens after it are at other positions than in use.",
            advice="Join the parts first, and pad the whole.",
        )


def _holes(part: Part) -> Array:
    """For each id, whether it is masked although it lies between unmasked ones."""
    if part.mask is None or part.mask.values.all() or not np.array_equal(part.mask.lengths, part.ids.lengths):
        return np.zeros(len(part.ids.values), bool)
    return part.inside & (part.mask.values == 0)  # type: ignore[no-any-return]


@rule(
    "packing-leak",
    "batches",
    "error",
    effect="Each text is predicted from the unrelated texts packed before it, which it never meets in use.",
    advice="Pass position_ids without an attention mask and with use_cache=False, or use flash attention.",
)
def packing_leak(subject: Subject) -> Iterator[Fault]:
    """In a trace: the batch marks where packed texts start, but changing one changes the output for the next."""
    if subject.recording is None:
        raise Skip("Only a trace shows the model's attention.")
    manifest = subject.recording.manifest
    if manifest.packing is None or manifest.packing.outcome == "isolated":
        return
    if manifest.packing.outcome == "unknown" or manifest.model is None:
        raise Skip(manifest.packing.why_unknown)
    rows = np.intersect1d(subject.recording.packed_rows, subject.rows)
    attention = f"{manifest.model.attention} attention" if manifest.model.attention else "its attention"
    summary = (
        f"Texts share a sequence in {counted(rows)}, and {manifest.model.forward.owner} with {attention} ignores "
        "their boundaries: changing one text changed its output for the next."
    )
    yield Fault("error", rows, summary)


@rule(
    "image-tokens",
    "batches",
    "error",
    "warning",
    effect="The step fails as image features and placeholders do not match, or the model never sees the image.",
    advice="Do not truncate rows with images, and set the labels of their placeholders to -100.",
)
def image_tokens(subject: Subject) -> Iterator[Fault]:
    """In a trace: image placeholders that were cut away from their pixels, or are trained as text.
    A warning if a preset is used on data with images, audio or video."""
    if subject.preset and subject.tokenized and not subject.pretokenized and (kind := media(subject.profile)):
        yield Fault(
            "warning",
            subject.rows[:0],
            f"The data looks like {kind}, but the {subject.preset.task.name} preset reads only text.",
            without_rows=True,
            effect="The model learns to answer without the file, and takes a placeholder or file name for text.",
            advice="Export without a preset, and let your model's processor prepare the rows.",
        )
        return
    model = subject.recording.manifest.model if subject.recording else None
    if model is None or model.image_token is None:
        raise Skip("It needs a trace of a model that reads images among its tokens.")
    yield from probes.faults(subject, "image-tokens")

    def trains_them(part: Part) -> Array:
        if part.labels is None:
            return part.nowhere()
        return part.labels.count(part.labels.values == model.image_token) > 0

    rows = sequences.flagged(subject, trains_them)
    yield Fault(
        "error",
        rows,
        f"Image placeholders are trained as text in {counted(rows)}.",
        ("labels",),
        effect="Most of the loss is for predicting one placeholder after another, which drowns out the answer.",
        advice="Set the labels to -100 wherever the id is the image token.",
    )
