"""Rules about which tokens the loss is computed on."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import classes, probes, sequences
from wall_e_core.checks.probes import LABELLING_COLLATORS
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, rule
from wall_e_core.checks.rules.lengths import fix_by_raising_the_length
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head, Preset
from wall_e_core.presets.conversational import stop_tokens
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import IGNORE, Ragged

ANSWER_MASKS = ("assistant_masks", "completion_mask")
END_NAME = re.compile(r"(?<![a-z])(end|eo[stm]|return|call)|</s>", re.IGNORECASE)
UNLUCKY_SHARE = 0.01
# The share of a row's labels that must equal the ids, at some offset, to count as a copy of them.
COPY_SHARE = 0.9
SEQUENCE_HEADS = (Head.CAUSAL_LM, Head.SEQ2SEQ_LM, Head.MASKED_LM, Head.TOKEN_CLASSIFICATION)


def trained_labels(subject: Subject, part: Part) -> Ragged | None:
    """The labels as the loss sees them: after the collator, and without a first label that nothing predicts."""
    tokens, labels = sequences.tokens_of(subject), part.labels
    if tokens.collator == "causal-lm" and tokens.preset.tokenizer_or_none:
        pad = tokens.preset.padding_tokenizer().pad_token_id
        labels = part.ids.with_values(np.where(part.ids.values == pad, IGNORE, part.ids.values))
    if labels is None or tokens.collator == "masked-lm":
        return None
    if tokens.preset.task.head.shifts_labels:
        labels = labels.with_values(labels.values.copy())
        labels.values[labels.offsets[:-1][labels.lengths > 0]] = IGNORE
    return labels


def require_head(subject: Subject, *heads: Head) -> None:
    if sequences.preset_of(subject).task.head not in heads:
        raise Skip("It does not apply to this task's labels.")


def end_ids(preset: Preset) -> list[int]:
    """EOS, and the special tokens that end a turn, by their names or by the chat template."""
    tokenizer = preset.tokenizer
    ids = sorted(tokenizer.special_ids)
    named = [
        id_
        for id_, piece in zip(ids, tokenizer.pieces(ids), strict=True)
        if END_NAME.search(piece) and "header" not in piece
    ]
    stops = [tokenizer.encode(pa.array([stop]), "reference").row(0) for stop in sorted(stop_tokens(preset))]
    whole_stops = [stop[0] for stop in stops if len(stop) == 1]
    return sorted({id_ for id_ in (*named, *whole_stops, tokenizer.traits.eos_token_id) if id_ is not None})


@rule(
    "no-trained-tokens",
    "tokens",
    "error",
    "warning",
    effect="Such a row teaches nothing, and a batch of them has a NaN loss, which Trainer logs as 0.0.",
    advice="Raise `preset.max_length` so that the answer fits, and check how the prompt was masked.",
)
def no_trained_tokens(subject: Subject) -> Iterator[Fault]:
    """Every label of a row is -100, or its assistant mask is all zero. A warning for masked-LM batches so small
    that over 1% have no masked token."""
    require_head(subject, *SEQUENCE_HEADS)
    tokens = sequences.tokens_of(subject)
    if subject.recording and subject.head is Head.MASKED_LM:
        # By chance, a short row often has no masked token. Only a whole batch of them does harm.
        yield from probes.faults(subject, "no-trained-tokens", "warning")
        return
    dropped = np.asarray(subject.ledger("no-trained-tokens")[ROW])
    rows = np.union1d(dropped, sequences.flagged(subject, partial(_untrained, subject)))
    columns = subject.columns("label") or subject.text_columns

    # Rows with hidden tags, or whose only word gives no token, have a finding of their own, so here they only warn.
    is_explained = subject.shared(classes.placeholders)[subject.positions(rows)]
    is_explained |= np.isin(rows, subject.ledger("words-lost")[ROW])
    explained, rows = rows[is_explained], rows[~is_explained]
    summary = f"No word with both a token and a tag is left in {counted(explained)}."
    yield Fault("warning", explained, summary, columns, "drop")

    summary, fix = f"No token is trained in {counted(rows)}", None
    if len(dropped):
        summary += f", at a length of {tokens.preset.length.max_length:,}"
        uncut = tokens.stage.lengths
        trainable = uncut[ROW].filter(pc.greater(pc.list_value_length(uncut["trained_starts"]), 0))
        if np.isin(rows, trainable).all():
            fix = fix_by_raising_the_length(subject)
    yield Fault("error", rows, f"{summary}.", columns, fix or "drop")
    if tokens.collator == "masked-lm" and tokens.preset.tokenizer_or_none:
        yield from _unmasked_batches(subject)


def _untrained(subject: Subject, part: Part) -> Array:
    untrained = part.nowhere()
    if (labels := trained_labels(subject, part)) is not None:
        untrained |= labels.count(labels.values != IGNORE) == 0
    for name in ANSWER_MASKS:
        if subject.pretokenized and (mask := part.beside(name)) is not None:
            untrained |= mask.count(mask.values != 0) == 0
    return untrained & (part.ids.lengths > 0)


def _unmasked_batches(subject: Subject) -> Iterator[Fault]:
    specials, batching = sequences.tokenizer_of(subject).traits.all_special_ids, subject.recipe.batching
    parts = [(p.rows, p.ids.count(~np.isin(p.ids.values, specials))) for p in sequences.parts(subject)]
    if not parts:
        return
    rows, sizes = (np.concatenate(column) for column in zip(*parts, strict=True))
    unmasked = (1 - batching.mlm_probability) ** sizes
    if (share := unmasked.mean() ** batching.batch_size) > UNLUCKY_SHARE:
        summary = f"At batch size {batching.batch_size}, about {share:.0%} of the batches will have no masked token."
        rows = rows[unmasked**batching.batch_size > UNLUCKY_SHARE]
        yield Fault("warning", rows, summary, subject.text_columns, advice="Raise the batch size, or join short rows.")


@rule(
    "eos-not-trained",
    "tokens",
    "error",
    "warning",
    effect="The model does not learn to stop, and runs on to the length limit when it generates.",
    advice="End each answer with EOS, after any cut, and use a collator that does not mask it as padding.",
)
def eos_not_trained(subject: Subject) -> Iterator[Fault]:
    """No end token among a row's trained labels. An error if that is so in most rows."""
    require_head(subject, Head.CAUSAL_LM, Head.SEQ2SEQ_LM)
    tokenizer, tokens = sequences.tokenizer_of(subject), sequences.tokens_of(subject)
    if tokenizer.traits.eos_token_id is None:
        raise Skip(f"{sequences.model_name(subject)} has no end-of-sequence token.")
    ends, trained_rows, sizes = end_ids(sequences.preset_of(subject)), 0, list[Array]()

    def endless(part: Part) -> Array:
        nonlocal trained_rows
        if (labels := trained_labels(subject, part)) is None:
            return part.nowhere()
        trained = labels.count(labels.values != IGNORE) > 0
        trained_rows += len(np.unique(part.rows[trained]))
        sizes.append(part.end - part.begin)
        return trained & (labels.count(np.isin(labels.values, ends)) == 0)  # type: ignore[no-any-return]

    if not len(rows := sequences.flagged(subject, endless)):
        return
    # A block of packed text need not hold the end of a document, as long as some do.
    if len(rows) < trained_rows and _are_blocks(subject, np.concatenate(sizes)) and _ends_inside(subject, ends):
        return
    summary, fix = (
        f"No end token is trained in {counted(rows)} of {trained_rows:,}.",
        fix_by_raising_the_length(subject),
    )
    if tokens.collator == "causal-lm" and tokens.preset.padding_tokenizer().pad_token_id in ends:
        summary += " The pad token is EOS, and DataCollatorForLanguageModeling masks every pad token."
        fix = None
        if tokens.preset.label_column in tokens.stage.table.column_names:
            fix = Fix.setting("Use DataCollatorForSeq2Seq", subject.recipe, "batching", collator="seq2seq")
    severity: Severity = "error" if len(rows) > trained_rows / 2 else "warning"
    yield Fault(severity, rows, summary, subject.columns("label") or subject.text_columns, fix)


def _are_blocks(subject: Subject, lengths: Array) -> bool:
    """Whether text was packed elsewhere: every row has one length, but for the last of each split."""
    shorter = int((lengths < lengths.max()).sum())
    return subject.pretokenized and subject.head is Head.CAUSAL_LM and shorter <= len(subject.splits)


def _ends_inside(subject: Subject, ends: list[int]) -> bool:
    """Whether text goes on after an EOS, as it does where documents were joined."""
    eos = sequences.tokenizer_of(subject).traits.eos_token_id

    def goes_on(part: Part) -> Array:
        ids = part.ids.values
        hits = np.append((ids[:-1] == eos) & ~np.isin(ids[1:], ends), False)[: len(ids)]
        filled = part.ids.lengths > 0
        hits[part.ids.offsets[1:][filled] - 1] = hits[part.ids.offsets[:-1][filled]] = False
        return part.ids.count(hits) > 0

    return bool(len(sequences.flagged(subject, goes_on)))


@rule(
    "padding-in-labels",
    "tokens",
    "error",
    effect="Much of the loss is for predicting padding, so it looks low while the model learns to say nothing.",
    advice="Set padded labels to -100, or leave padding to the collator.",
)
def padding_in_labels(subject: Subject) -> Iterator[Fault]:
    """Labels that hold pad ids, or are not -100 where the attention mask is 0."""
    require_head(subject, *SEQUENCE_HEADS)
    padding = total = 0

    def padded(part: Part) -> Array:
        nonlocal padding, total
        if (labels := trained_labels(subject, part)) is None:
            return part.nowhere()
        counts = np.maximum(_outside_the_mask(subject, part, labels), _pad_ids(subject, labels))
        padding += int(counts.sum())
        total += int((labels.values != IGNORE).sum())
        return counts > 0

    rows = sequences.flagged(subject, padded)
    summary = f"At least {padding:,} of {counted(total, 'trained label')} are padding, in {counted(rows)}."
    yield Fault("error", rows, summary, subject.columns("label"))


def _outside_the_mask(subject: Subject, part: Part, labels: Ragged) -> Array:
    """How many of each row's trained labels lie outside the span that the attention mask leaves."""
    if subject.head is Head.SEQ2SEQ_LM or part.mask is None or part.mask.values.all():
        return np.zeros(len(labels), np.int64)
    places, owners = sequences.places(labels), labels.owners()
    outside = (places < part.begin[owners]) | (places >= part.end[owners])
    return np.where(labels.lengths == part.ids.lengths, labels.count(outside & (labels.values != IGNORE)), 0)


def _pad_ids(subject: Subject, labels: Ragged) -> Array:
    """How many of each row's labels are the pad id, for the rows that begin or end with it."""
    preset = sequences.preset_of(subject)
    pad = preset.padding_tokenizer().pad_token_id if preset.tokenizer_or_none else None
    if pad is None or not subject.predicts_tokens:
        return np.zeros(len(labels), np.int64)
    hits = labels.values == pad
    if pad in end_ids(preset):
        # The first of a run is the real EOS, and a second is a doubled one.
        hits[2:] &= hits[1:-1] & hits[:-2]
        hits[:2] = False
    first_trained = 1 if preset.task.head.shifts_labels else 0
    begins_with_it = Part.at(labels, np.full(len(labels), first_trained)) == pad
    ends_with_it = Part.at(labels, labels.lengths - 1) == pad
    return np.where(begins_with_it | ends_with_it, labels.count(hits), 0)


@rule(
    "labels-shifted",
    "tokens",
    "error",
    "warning",
    effect="The model shifts the labels itself, so it learns to predict the wrong token, such as the one after next.",
    advice="Make labels a copy of input_ids, with -100 where nothing is to be learnt.",
)
def labels_shifted(subject: Subject) -> Iterator[Fault]:
    """A causal model's labels are not the ids at their places: they were shifted by hand, or are another text.
    A warning for a traced script that may compute its own loss."""
    require_head(subject, Head.CAUSAL_LM)
    if sequences.tokens_of(subject).collator in LABELLING_COLLATORS:
        return
    relations = {1: "one place ahead of", -1: "one place behind", 0: "not the same as"}
    rows_by_shift: dict[int, list[Array]] = {shift: [subject.rows[:0]] for shift in relations}
    for part in sequences.parts(subject):
        if part.labels is None or _is_exact_copy(part, part.labels):
            continue
        same, ahead, behind = (_agreement(part, part.labels, shift) >= COPY_SHARE for shift in (0, 1, -1))
        shifts = np.select([ahead, behind], [1, -1], default=0)
        for shift, pieces in rows_by_shift.items():
            pieces.append(part.rows[~same & (shifts == shift)])
    for shift, relation in relations.items():
        rows = np.concatenate(rows_by_shift[shift])
        summary = f"The labels are {relation} the ids in {counted(rows)}."
        if _may_shift_by_itself(subject):
            summary += " That is right only if the script computes the loss itself, and does not shift them again."
            yield Fault("warning", rows, summary, subject.columns("label"))
        else:
            yield Fault("error", rows, summary, subject.columns("label"))


def _may_shift_by_itself(subject: Subject) -> bool:
    """Whether it is a traced script that was not seen to hand the labels to a causal model of transformers."""
    if subject.recording is None:
        return False
    model = subject.recording.manifest.model
    return subject.recording.manifest.head is None or model is None or "labels" not in (model.receives or ())


def _is_exact_copy(part: Part, labels: Ragged) -> bool:
    """The usual case, which is quick to confirm."""
    return bool(part.aligned.all() and ((labels.values == part.ids.values) | (labels.values == IGNORE)).all())


def _agreement(part: Part, labels: Ragged, shift: int) -> Array:
    """The share of each row's trained labels that equal the id `shift` places on. Padding is left out."""
    owners = labels.owners()
    places = sequences.places(labels) + shift
    compared = (labels.values != IGNORE) & (places >= part.begin[owners]) & (places < part.end[owners])
    equal = compared.copy()
    equal[compared] = labels.values[compared] == part.ids.values[(part.ids.offsets[owners] + places)[compared]]
    counts = labels.count(compared)
    return np.where(counts > 0, labels.count(equal) / np.maximum(counts, 1), shift == 0)
