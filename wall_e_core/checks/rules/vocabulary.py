"""Rules about text and ids that the vocabulary does not cover."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Found, Severity, Skip, counted, listed, rule
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.storage.text import as_text, text_leaves
from wall_e_core.tokens import limits
from wall_e_core.tokens.ragged import IGNORE, Ragged

MEASURED_ROWS = 500


@rule(
    "id-out-of-vocabulary",
    "tokens",
    "error",
    effect="The embedding lookup ends in an index error; on a GPU, in a device-side assert.",
    advice="Check that this tokenizer made the ids. After adding tokens, call resize_token_embeddings(len(tokenizer)).",
)
def id_out_of_vocabulary(subject: Subject) -> Iterator[Found]:
    """An id, or a pad token, for which the model has no embedding."""
    tokenizer, preset = sequences.tokenizer_of(subject), subject.run.preset
    size, seen = limits.embeddings(tokenizer), set[int]()

    def outside(part: Part) -> Array:
        found = np.zeros(len(part.ids), bool)
        for lists in (part.ids, part.labels if preset.task.head.predicts_tokens else None):
            if lists is not None and len(lists.values) and not 0 <= lists.values.min() <= lists.values.max() < size:
                wrong = ((lists.values < 0) | (lists.values >= size)) & ((lists.values != IGNORE) | (lists is part.ids))
                seen.update(np.unique(lists.values[wrong])[:100].tolist())
                found |= lists.count(wrong) > 0
        return found

    rows = sequences.flagged(subject, outside)
    summary = (
        f"{tokenizer.name} has ids from 0 to {size - 1:,}, but there is {listed(sorted(seen))} in {counted(rows)}."
    )
    yield Found("error", rows, summary, subject.text_columns)
    pad = preset.padding_tokenizer().pad_token_id
    if (
        pad is not None
        and pad >= size
        and COLLATORS[collator_name(subject.recipe, preset.task.collator)].pads
        and subject.recipe.batching.batch_size > 1
    ):
        longest = max((part.ids.lengths.max(initial=0) for part in sequences.parts(subject)), default=0)
        rows = sequences.flagged(subject, lambda part: part.ids.lengths < longest)
        yield Found("error", rows, f"The pad token has id {pad:,}, but the model has {size:,} embeddings.")


@rule(
    "unknown-tokens",
    "tokens",
    "warning",
    "note",
    effect="The model sees one placeholder instead of these characters, and can never write them.",
    advice="Choose a tokenizer that covers this text, such as a multilingual or byte-level one.",
)
def unknown_tokens(subject: Subject) -> Iterator[Found]:
    """Text that becomes the unknown token. A note if it is in under 1% of the rows, or just two, and under a
    tenth of each."""
    tokenizer = sequences.tokenizer_of(subject)
    if (unknown := tokenizer.unknown_id) is None:
        return
    total, worst = 0, 0.0

    def holds(part: Part) -> Array:
        nonlocal total, worst
        counts = np.zeros(len(part.ids), np.int64)
        for lists in (part.ids, part.labels if subject.head == "Seq2SeqLM" else None):
            if lists is not None:
                counts += (own := lists.count(lists.values == unknown))
                worst = max(worst, (own / np.maximum(lists.lengths, 1)).max(initial=0))
        total += int(counts.sum())
        return counts > 0

    if not len(rows := sequences.flagged(subject, holds)):
        return
    summary = f"{tokenizer.hf.unk_token} occurs {counted(total, 'time')}, in {counted(rows)}."
    lost = [] if subject.foreign or tokenizer.pipeline is None else _lost(subject, rows[:MEASURED_ROWS])
    if lost:
        which = f"In the first {MEASURED_ROWS} of them it" if len(rows) > MEASURED_ROWS else "It"
        summary += (
            f" {which} replaces {counted(sum(map(len, lost)), 'character')}, such as {listed(dict.fromkeys(lost))}."
        )
    commonest = list(dict.fromkeys(piece for piece in lost if len(piece) < 40))[:200]
    marks = "|".join("".join(f"\\x{{{ord(char):X}}}" for char in piece) for piece in commonest)
    severity: Severity = "warning" if worst >= 0.1 or len(rows) >= max(len(subject.rows) / 100, 3) else "note"
    yield Found(severity, rows, summary, subject.text_columns, marks=marks or None)


def _lost(subject: Subject, rows: Array) -> list[str]:
    """The stretches of text that the unknown tokens of these rows stand for."""
    tokenizer, table = subject.run.preset.tokenizer, gather(subject.table, subject.positions(rows))
    columns = (values.column(table, name).combine_chunks() for name in subject.text_columns)
    texts = [text for column in columns for leaf, _ in text_leaves(column) for text in leaf.drop_null().to_pylist()]
    return [
        text[start:end].strip()
        for text, (ids, offsets) in zip(texts, tokenizer.encode_with_offsets(texts), strict=True)
        for id_, (start, end) in zip(ids, offsets, strict=True)
        if id_ == tokenizer.unknown_id and text[start:end].strip()
    ]


@rule(
    "words-lost",
    "tokens",
    "warning",
    effect="The word's tag is never trained or scored, and predictions no longer line up with the words.",
    advice="Remove empty and zero-width words together with their tags.",
)
def words_lost(subject: Subject) -> Iterator[Found]:
    """A word that gives no token, or split words glued together for want of `add_prefix_space=True`."""
    sequences.preset_of(subject)
    if subject.head != "TokenClassification":
        raise Skip("The data holds no tags.")
    rows = np.asarray(subject.ledger("words-lost")[ROW])
    yield Found("warning", rows, f"A word gives no token in {counted(rows)}.", subject.columns("words"), "drop")
    if not subject.foreign:
        return
    tokenizer = sequences.tokenizer_of(subject)

    def tokenless(words: pa.Array) -> Array:
        sizes = tokenizer.encode(as_text(words.flatten()).fill_null(""), "reference").lengths
        return Ragged(sizes, np.asarray(words.value_lengths().fill_null(0))).count(sizes == 0) > 0

    if (
        (words := subject.run.profile.named("tokens", "words"))
        and words.is_text_list
        and values.is_list(words.field.type)
    ):
        rows = subject.rows[subject.scan_column(words.name, tokenless)]
        yield Found(
            "warning", rows, f"A word of {words.name} gives no token in {counted(rows)}.", (words.name,), "drop"
        )
    if tokenizer.is_byte_level:
        spaced = [id_ for token, id_ in tokenizer.hf.get_vocab().items() if token.startswith("Ġ")]

        def glued(part: Part) -> Array:
            assert part.labels is not None
            several = part.labels.count(part.labels.values != IGNORE) >= 3
            return several & (part.ids.count(np.isin(part.ids.values, spaced)) == 0)  # type: ignore[no-any-return]

        rows = sequences.flagged(subject, glued)
        yield Found(
            "warning",
            rows,
            f"No token begins with a space in {counted(rows)}, so the words are glued together.",
            subject.columns("input_ids"),
            effect="The model reads each sentence as one long word, unlike any text that it was trained on.",
            advice="Load the tokenizer with add_prefix_space=True, and tokenize again.",
        )
