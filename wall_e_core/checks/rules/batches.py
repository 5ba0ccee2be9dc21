"""Rules about what the collator and forward() make of the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import classes, probes, sequences
from wall_e_core.checks.rule import Fault, Severity, counted, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.regression import numbers_in
from wall_e_core.presets.task import Head, LabelKind
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array

MAX_CLASS_IDS = 200


@rule(
    "ragged-batch",
    "batches",
    "error",
    "warning",
    "note",
    effect='The first batch that mixes lengths ends training, often with only "Unable to create tensor".',
    advice="Leave padding to a collator that pads every column.",
)
def ragged_batch(subject: Subject) -> Iterator[Fault]:
    """Lengths that the collator cannot stack, or columns of one row that differ in length. A warning for rows padded
    to several lengths inside `map`, or if no tokenizer is named; a note if only a batch size of 1 hides
    the fault."""
    failures = list(probes.faults(subject, "ragged-batch"))
    yield from failures
    if subject.pretokenized:
        advice = "Give each of these columns one value for each id."
        for name, rows in subject.shared(probes.uneven_rows).items():
            summary = f"{name} is not as long as the ids in {counted(rows)}."
            yield Fault("error", rows, summary, (name,), "drop", advice=advice)
    if subject.recording:
        return
    tokens, name = sequences.tokens_of(subject), subject.roles.get("input_ids", "input_ids")
    if failures or name not in tokens.stage.table.column_names or not tokens.stage.sizes[subject.reference_split]:
        return
    if hidden := _hidden_by_batch_size(subject, name):
        yield hidden
    elif subject.pretokenized:
        yield from _padded_inside_map(subject, name)


def _hidden_by_batch_size(subject: Subject, name: str) -> Fault | None:
    if subject.recipe.batching.batch_size > 1:
        return None
    tokens = sequences.tokens_of(subject)
    loader, table = tokens.loader(subject.reference_split), tokens.stage.table
    extremes = np.unique([loader.lengths.argmin(), loader.lengths.argmax()])
    for problem in loader.collate(extremes).problems:
        if problem.code == "ragged-batch":
            rows = probes.source_rows(table, probes.odd_lengths(table[name])[1])
            summary = f"It works only because the batch size is 1. {problem.message}"
            return Fault("note", rows, summary, (name,), problem.fix, advice=problem.advice)
    return None


def _padded_inside_map(subject: Subject, name: str) -> Iterator[Fault]:
    def is_padded(part: sequences.Part) -> Array:
        return part.end - part.begin < part.ids.lengths

    for table in sequences.tokens_of(subject).stage.splits.values():
        lengths, odd = probes.odd_lengths(table[name])
        if odd.any() and len(sequences.flagged(subject, is_padded)):
            summary = (
                f"The rows are padded to lengths from {lengths.min():,} to {lengths.max():,}, "
                "as padding=True inside map does."
            )
            effect = "This collator pads them again, which wastes time; the default collator would fail."
            yield Fault("warning", probes.source_rows(table, odd), summary, (name,), effect=effect)


@rule(
    "label-type",
    "batches",
    "error",
    "warning",
    effect="The labels cannot become a tensor, or the model picks a loss that does not suit them.",
    advice="Use integers for classes, and floats for scores and multi-hot vectors. Convert with cast_column, not map.",
)
def label_type(subject: Subject) -> Iterator[Fault]:
    """Labels that are text or booleans, integer multi-hot vectors, float class ids, or scores that are not numbers."""
    columns = subject.columns("label")
    if columns and subject.label_kind is LabelKind.SCORE:
        wrong = subject.scan_column(columns[0], lambda column: ~np.isfinite(numbers_in(column)))
        rows = subject.rows[wrong & ~subject.shared(classes.unlabelled)]
        yield Fault("error", rows, f"{columns[0]} is not a finite number in {counted(rows)}.", columns, "drop")
        if not subject.tokenized:
            return
    if (
        subject.pretokenized
        and columns
        and _model_picks_the_loss(subject)
        and subject.head in (Head.SEQUENCE_CLASSIFICATION, Head.MULTIPLE_CHOICE)
    ):
        yield from _stored_type(subject, columns[0])
    yield from probes.faults(subject, "label-type")


def _model_picks_the_loss(subject: Subject) -> bool:
    """The models of transformers do so by the labels' type. A traced script may have a loss of its own."""
    if subject.tokenized is None:
        return False
    if subject.recording is None:
        return True
    manifest = subject.recording.manifest
    is_regression = manifest.model is not None and len(manifest.model.class_names) == 1
    return manifest.head is not None and not (manifest.has_own_loss or is_regression)


def _stored_type(subject: Subject, name: str) -> Iterator[Fault]:
    column, rows = subject.table[name], subject.rows[~subject.shared(classes.unlabelled)]
    cast = Fix.step(f"Make {name} an integer", subject.recipe, subject.new_step("cast", column=name, to="integer"))
    if values.is_list(column.type) and pa.types.is_integer(column.type.value_type):
        if pc.max(pc.list_value_length(column)).as_py() > 1:
            yield Fault("error", rows, f"{name} holds multi-hot vectors of integers; the loss needs floats.", (name,))
    elif pa.types.is_boolean(column.type):
        # Only the default collator makes integers of them.
        if sequences.tokens_of(subject).collator != "default":
            yield Fault("error", rows, f"{name} holds booleans; the loss needs integers.", (name,), cast)
    elif pa.types.is_floating(column.type) and (ids := _as_class_ids(column)):
        summary = (
            f"{name} holds only whole numbers from {ids[0]} to {ids[-1]}, but as floats. "
            "For classes the loss needs integers."
        )
        if ids[0] == 0:
            yield Fault("error", rows, summary, (name,), cast)
        else:
            # Ratings from 1 up are often meant as scores.
            yield Fault("warning", rows, summary, (name,))


def _as_class_ids(column: pa.ChunkedArray) -> range | None:
    """The floats as whole numbers, if they run from 0 or 1 without a gap.

    >>> _as_class_ids(pa.chunked_array([[1.0, 0.0, 1.0]])), _as_class_ids(pa.chunked_array([[0.0, 0.5]]))
    (range(0, 2), None)
    """
    distinct = np.asarray(pc.unique(column).drop_null(), np.float64)
    distinct = np.sort(distinct[~np.isnan(distinct)])
    if not 2 <= len(distinct) <= MAX_CLASS_IDS or distinct[0] not in (0, 1):
        return None
    ids = range(int(distinct[0]), int(distinct[0]) + len(distinct))
    return ids if np.array_equal(distinct, ids) else None


@rule(
    "forward-mismatch",
    "batches",
    "error",
    effect="The first step ends in an error, or an argument silently stays None.",
    advice="Make the batch's keys and forward()'s parameters agree.",
)
def forward_mismatch(subject: Subject) -> Iterator[Fault]:
    """The batch holds a key that `forward()` does not take or lacks one that it needs, or the collator fails."""
    return probes.faults(subject, "forward-mismatch")


@rule(
    "label-and-labels",
    "batches",
    "error",
    "note",
    effect="The collator decides which column is trained on, and collators disagree.",
    advice="Remove the one that you do not mean.",
)
def label_and_labels(subject: Subject) -> Iterator[Fault]:
    """Both `label` and `labels` exist. A note if they are equal."""
    if subject.recording:
        yield from probes.faults(subject, "label-and-labels")
        return
    table = sequences.tokens_of(subject).stage.table
    if {"label", "labels"} <= set(table.column_names):
        # A collator that fails on the pair never gets as far as choosing.
        summaries = (fault.summary for fault in probes.faults(subject, "label-and-labels"))
        summary = next(summaries, "The rows hold both label and labels.")
        severity: Severity = "note" if table["label"].equals(table["labels"]) else "error"
        yield Fault(severity, probes.source_rows(table), summary, ("label", "labels"))


@rule(
    "no-labels",
    "batches",
    "error",
    effect="The model returns no loss, and the first step ends in an error.",
    advice="Call the label column label or labels.",
)
def no_labels(subject: Subject) -> Iterator[Fault]:
    """No label reaches `forward()`, as when its column has a name that Trainer drops."""
    return probes.faults(subject, "no-labels")


@rule(
    "labels-overwritten",
    "batches",
    "error",
    effect="The model is trained on the prompt as well as the answer, and nothing complains.",
    advice="Use a collator that pads the stored labels.",
)
def labels_overwritten(subject: Subject) -> Iterator[Fault]:
    """The language-modelling collator replaces labels whose masking was stored."""
    for fault in probes.faults(subject, "labels-overwritten"):
        if subject.head is Head.CAUSAL_LM and not subject.recording:
            yield replace(fault, rows=subject.shared(probes.masked_rows))
        else:
            yield fault


@rule(
    "no-pad-token",
    "batches",
    "error",
    "note",
    effect="The collator refuses to pad, and the first batch ends in an error.",
    advice="Set tokenizer.pad_token = tokenizer.eos_token.",
)
def no_pad_token(subject: Subject) -> Iterator[Fault]:
    """The tokenizer has no pad token. For data tokenized elsewhere, a note if the recipe pads with EOS instead."""
    if subject.recording:
        yield from probes.faults(subject, "no-pad-token")
        return
    tokenizer = sequences.tokenizer_of(subject)
    yield from probes.faults(subject, "no-pad-token")
    if (
        subject.pretokenized
        and sequences.preset_of(subject).borrows_pad
        and subject.recipe.batching.collator != "default"
    ):
        summary = f"{tokenizer.name} has no pad token. The recipe pads with EOS, and your own script must do so too."
        yield Fault("note", subject.rows, summary, effect="Without that, the collator refuses the first batch.")


@rule(
    "no-eval-metrics",
    "batches",
    "warning",
    effect="Evaluation gives no eval_loss and no metrics, so early stopping and picking the best model fail.",
    advice="Pass label_names to TrainingArguments.",
)
def no_eval_metrics(subject: Subject) -> Iterator[Fault]:
    """Trainer cannot tell the labels from `forward()`'s signature."""
    return probes.faults(subject, "no-eval-metrics", "warning")
