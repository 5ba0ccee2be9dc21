"""Rules about which tokens the loss is computed on."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import classes, sequences
from wall_e_core.checks.rule import Found, Severity, Skip, counted, rule
from wall_e_core.checks.rules.lengths import longer
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.config.collators import collator_name
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import IGNORE, Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

ANSWER_MASKS = ("assistant_masks", "completion_mask")
END_NAME = re.compile(r"(?<![a-z])(end|eo[stm]|return|call)|</s>", re.IGNORECASE)
UNLUCKY_SHARE = 0.01


def _collator(subject: Subject) -> str:
    return collator_name(subject.recipe, sequences.preset_of(subject).task.collator)


def _trained(subject: Subject, part: Part) -> Ragged | None:
    """The labels as the loss sees them: after the collator, and without a first label that nothing predicts."""
    preset, labels = subject.run.preset, part.labels
    if _collator(subject) == "causal-lm" and preset.tokenizer_or_none:
        pad = preset.padding_tokenizer().pad_token_id
        labels = part.ids.with_values(np.where(part.ids.values == pad, IGNORE, part.ids.values))
    if labels is None or _collator(subject) == "masked-lm":
        return None
    if preset.task.head.shifts_labels:
        labels = labels.with_values(labels.values.copy())
        labels.values[labels.offsets[:-1][labels.lengths > 0]] = IGNORE
    return labels


def _require_head(subject: Subject, *heads: str) -> None:
    if sequences.preset_of(subject).task.head not in heads:
        raise Skip("It does not apply to this task's labels.")


def end_ids(tokenizer: Tokenizer) -> list[int]:
    """EOS, and the special tokens that end a turn."""
    ids = sorted(tokenizer.special_ids)
    named = [
        id_
        for id_, piece in zip(ids, tokenizer.pieces(ids), strict=True)
        if END_NAME.search(piece) and "header" not in piece
    ]
    return sorted({*named, tokenizer.hf.eos_token_id} - {None})


@rule(
    "no-trained-tokens",
    "tokens",
    "error",
    "warning",
    effect="Such a row teaches nothing, and a batch of them has a NaN loss, which Trainer logs as 0.0.",
    advice="Raise max_length so that the answer fits, and check how the prompt was masked.",
)
def no_trained_tokens(subject: Subject) -> Iterator[Found]:
    """Every label of a row is -100, or its assistant mask is all zero. A warning for masked-LM batches so small
    that over 1% have no masked token."""
    _require_head(subject, "CausalLM", "Seq2SeqLM", "MaskedLM", "TokenClassification")

    def untrained(part: Part) -> Array:
        labels, found = _trained(subject, part), np.zeros(len(part.ids), bool)
        if labels is not None:
            found |= labels.count(labels.values != IGNORE) == 0
        for mask in map(part.beside, ANSWER_MASKS if subject.foreign else ()):
            found |= False if mask is None else mask.count(mask.values != 0) == 0
        return found & (part.ids.lengths > 0)

    dropped = np.asarray(subject.ledger("no-trained-tokens")[ROW])
    rows = np.union1d(dropped, sequences.flagged(subject, untrained))
    # Rows with hidden tags, or whose only word gives no token, are reported as that.
    explained = subject.shared(classes.placeholders)[subject.positions(rows)]
    explained |= np.isin(rows, subject.ledger("words-lost")[ROW])
    columns, rest, rows = subject.columns("label") or subject.text_columns, rows[explained], rows[~explained]
    yield Found("warning", rest, f"No word with both a token and a tag is left in {counted(rest)}.", columns, "drop")
    summary = f"No token is trained in {counted(rows)}"
    summary += f", at a length of {subject.run.preset.length.max_length:,}." if len(dropped) else "."
    lengths = subject.run.tokens.lengths
    trainable = lengths[ROW].filter(pc.greater(pc.list_value_length(lengths["trained_starts"]), 0))
    fix = longer(subject) if len(dropped) and np.isin(rows, trainable).all() else None
    yield Found("error", rows, summary, columns, fix or "drop")
    if _collator(subject) == "masked-lm" and subject.run.preset.tokenizer_or_none:
        yield from _unmasked_batches(subject)


def _unmasked_batches(subject: Subject) -> Iterator[Found]:
    specials, batching = subject.run.preset.tokenizer.hf.all_special_ids, subject.recipe.batching
    parts = [(p.rows, p.ids.count(~np.isin(p.ids.values, specials))) for p in sequences.parts(subject)]
    if not parts:
        return
    rows, sizes = (np.concatenate(column) for column in zip(*parts, strict=True))
    unmasked = (1 - batching.mlm_probability) ** sizes
    if (share := unmasked.mean() ** batching.batch_size) > UNLUCKY_SHARE:
        summary = f"At batch size {batching.batch_size}, about {share:.0%} of the batches will have no masked token."
        rows = rows[unmasked**batching.batch_size > UNLUCKY_SHARE]
        yield Found("warning", rows, summary, subject.text_columns, advice="Raise the batch size, or join short rows.")


@rule(
    "eos-not-trained",
    "tokens",
    "error",
    "warning",
    effect="The model does not learn to stop, and runs on to the length limit when it generates.",
    advice="End each answer with EOS, after any cut, and use a collator that does not mask it as padding.",
)
def eos_not_trained(subject: Subject) -> Iterator[Found]:
    """No end token among a row's trained labels. An error if that is so in most rows."""
    _require_head(subject, "CausalLM", "Seq2SeqLM")
    tokenizer, preset = sequences.tokenizer_of(subject), subject.run.preset
    if tokenizer.hf.eos_token_id is None:
        raise Skip(f"{tokenizer.name} has no end-of-sequence token.")
    ends, trained_rows, sizes = end_ids(tokenizer), 0, list[Array]()

    def endless(part: Part) -> Array:
        nonlocal trained_rows
        if (labels := _trained(subject, part)) is None:
            return np.zeros(len(part.ids), bool)
        trained = labels.count(labels.values != IGNORE) > 0
        trained_rows += len(np.unique(part.rows[trained]))
        sizes.append(part.end - part.begin)
        return trained & (labels.count(np.isin(labels.values, ends)) == 0)  # type: ignore[no-any-return]

    if not len(rows := sequences.flagged(subject, endless)):
        return
    lengths = np.concatenate(sizes)
    blocks = (
        subject.foreign and preset.task.head.shifts_labels and (lengths < lengths.max()).sum() <= len(subject.splits)
    )
    # A block of packed text need not hold the end of a document, as long as some do.
    if blocks and len(rows) < trained_rows and _ends_inside(subject, ends):
        return
    summary, fix = f"No end token is trained in {counted(rows)} of {trained_rows:,}.", longer(subject)
    if _collator(subject) == "causal-lm" and preset.padding_tokenizer().pad_token_id in ends:
        summary += " The pad token is EOS, and DataCollatorForLanguageModeling masks every pad token."
        stored = preset.label_column in subject.run.tokens.table.column_names
        fix = (
            Fix.setting("Use DataCollatorForSeq2Seq", subject.recipe, "batching", collator="seq2seq")
            if stored
            else None
        )
    severity: Severity = "error" if len(rows) > trained_rows / 2 else "warning"
    yield Found(severity, rows, summary, subject.columns("label") or subject.text_columns, fix)


def _ends_inside(subject: Subject, ends: list[int]) -> bool:
    """Whether text goes on after an EOS, as it does where documents were joined."""
    eos = subject.run.preset.tokenizer.hf.eos_token_id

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
def padding_in_labels(subject: Subject) -> Iterator[Found]:
    """Labels that hold pad ids, or are not -100 where the attention mask is 0."""
    _require_head(subject, "CausalLM", "Seq2SeqLM", "MaskedLM", "TokenClassification")
    preset = subject.run.preset
    pad = (
        preset.padding_tokenizer().pad_token_id
        if preset.tokenizer_or_none and preset.task.head.predicts_tokens
        else None
    )
    padding = total = 0

    def padded(part: Part) -> Array:
        nonlocal padding, total
        counts = np.zeros(len(part.ids), np.int64)
        if (labels := _trained(subject, part)) is None:
            return counts > 0
        if preset.task.head != "Seq2SeqLM" and part.mask is not None:
            counts = _on_masked(labels, part.mask, part.ids, part.begin, part.end)
        if pad is not None:
            hits = labels.values == pad
            if pad in end_ids(preset.tokenizer):
                # The first of a run is the real EOS, and a second is a doubled one.
                hits[2:] &= hits[1:-1] & hits[:-2]
                hits[:2] = False
            at_edge = (part.at(labels, labels.lengths - 1) == pad) | (
                part.at(labels, counts * 0 + preset.task.head.shifts_labels) == pad
            )
            counts = np.maximum(counts, labels.count(hits) * at_edge)
        padding += int(counts.sum())
        total += int((labels.values != IGNORE).sum())
        return counts > 0

    rows = sequences.flagged(subject, padded)
    summary = f"At least {padding:,} of {counted(total, 'trained label')} are padding, in {counted(rows)}."
    yield Found("error", rows, summary, subject.columns("label"))


def _on_masked(labels: Ragged, mask: Ragged, ids: Ragged, begin: Array, end: Array) -> Array:
    """How many of each row's trained labels lie outside the span that the mask leaves."""
    if mask.values.all():
        return np.zeros(len(labels), np.int64)
    places = np.arange(len(labels.values)) - np.repeat(labels.offsets[:-1], labels.lengths)
    outside = (places < np.repeat(begin, labels.lengths)) | (places >= np.repeat(end, labels.lengths))
    return labels.count(outside & (labels.values != IGNORE)) * (labels.lengths == ids.lengths)  # type: ignore[no-any-return]


@rule(
    "labels-shifted",
    "tokens",
    "error",
    effect="The model shifts the labels itself, so it learns to predict the wrong token, such as the one after next.",
    advice="Make labels a copy of input_ids, with -100 where nothing is to be learnt.",
)
def labels_shifted(subject: Subject) -> Iterator[Found]:
    """A causal model's labels are not the ids at their places: they were shifted by hand, or are another text."""
    _require_head(subject, "CausalLM")
    if _collator(subject) in ("causal-lm", "masked-lm"):
        return
    kinds = {1: "one place ahead of", -1: "one place behind", 0: "not the same as"}
    found: dict[int, list[Array]] = {shift: [subject.rows[:0]] for shift in kinds}
    for part in sequences.parts(subject):
        labels = part.labels
        if labels is None or (
            part.aligned.all() and ((labels.values == part.ids.values) | (labels.values == IGNORE)).all()
        ):
            continue
        same, ahead, behind = (_agreement(part, labels, shift) for shift in (0, 1, -1))
        wrong = same < 0.9
        shift = np.select([ahead >= 0.9, behind >= 0.9], [1, -1], 0)
        for kind, pieces in found.items():
            pieces.append(part.rows[wrong & (shift == kind)])
    for kind, relation in kinds.items():
        rows = np.concatenate(found[kind])
        yield Found("error", rows, f"The labels are {relation} the ids in {counted(rows)}.", subject.columns("label"))


def _agreement(part: Part, labels: Ragged, shift: int) -> Array:
    """The share of each row's trained labels that equal the id `shift` places on. Padding is left out."""
    owners = labels.owners()
    places = np.arange(len(owners)) - labels.offsets[owners] + shift
    compared = (labels.values != IGNORE) & (places >= part.begin[owners]) & (places < part.end[owners])
    equal = compared.copy()
    equal[compared] = labels.values[compared] == part.ids.values[(part.ids.offsets[owners] + places)[compared]]
    counts = labels.count(compared)
    return np.where(counts > 0, labels.count(equal) / np.maximum(counts, 1), shift == 0)


@rule(
    "no-exact-mask",
    "tokens",
    "warning",
    effect="These conversations are not trained on, as the loss could not be put on the assistant's words alone.",
    advice="Train on the last turn or on everything, or supply another template.",
)
def no_exact_mask(subject: Subject) -> Iterator[Found]:
    """The chat template rewrites earlier turns as a conversation goes on, so their tokens cannot be told apart."""
    if sequences.preset_of(subject).task.name != "sft":
        raise Skip("Only the sft preset masks turns.")
    rows = np.asarray(subject.ledger("no-exact-mask")[ROW])
    fix = Fix.setting("Train on the last turn", subject.recipe, "preset", loss="last")
    summary = f"The template rewrites earlier turns in {counted(rows)}."
    yield Found(
        "warning", rows, summary, subject.text_columns, fix if subject.run.preset.config.loss != "last" else None
    )
