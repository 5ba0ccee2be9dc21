"""Rules about text and ids that the vocabulary does not cover."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, listed, rule
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.config.collators import COLLATORS
from wall_e_core.presets import Head
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.storage.text import as_text, text_leaves
from wall_e_core.tokens.ragged import IGNORE, Ragged

MEASURED_ROWS = 500
KEPT_STRAYS = 100
MARKED_PIECES, MARKED_CHARACTERS = 200, 40
# Unknown tokens matter if they are in this share, and this number, of the rows; or make up this share of one row.
COMMON_SHARE, COMMON_ROWS, HARMFUL_SHARE = 0.01, 3, 0.1
# A row of fewer words may have no space for other reasons.
SEVERAL_WORDS = 3


@rule(
    "id-out-of-vocabulary",
    "tokens",
    "error",
    effect="The embedding lookup ends in an index error; on a GPU, in a device-side assert.",
    advice="Check that this tokenizer made the ids. After adding tokens, call resize_token_embeddings(len(tokenizer)).",
)
def id_out_of_vocabulary(subject: Subject) -> Iterator[Fault]:
    """An id, or a pad token, for which the model has no embedding."""
    tokenizer = sequences.tokenizer_of(subject)
    size, strays = tokenizer.limits.embeddings, set[int]()

    def has_strays(lists: Ragged, *, allowed: int = 0) -> Array:
        wrong = ((lists.values < 0) & (lists.values != allowed)) | (lists.values >= size)
        strays.update(np.unique(lists.values[wrong])[:KEPT_STRAYS].tolist())
        return lists.count(wrong) > 0

    def outside(part: Part) -> Array:
        hits = has_strays(part.ids)
        if subject.predicts_tokens and part.labels is not None:
            hits |= has_strays(part.labels, allowed=IGNORE)
        return hits

    rows = sequences.flagged(subject, outside)
    summary = (
        f"{sequences.model_name(subject)} has ids from 0 to {size - 1:,}, "
        f"but there is {listed(sorted(strays))} in {counted(rows)}."
    )
    yield Fault("error", rows, summary, subject.text_columns)
    yield from _padded_with_a_stray(subject, size)


def _padded_with_a_stray(subject: Subject, size: int) -> Iterator[Fault]:
    tokens = sequences.tokens_of(subject)
    pad = tokens.preset.padding_tokenizer().pad_token_id
    will_pad = tokens.collator and COLLATORS[tokens.collator].pads and subject.recipe.batching.batch_size > 1
    if will_pad and pad is not None and pad >= size:
        longest = max((part.ids.lengths.max(initial=0) for part in sequences.parts(subject)), default=0)
        rows = sequences.flagged(subject, lambda part: part.ids.lengths < longest)
        yield Fault("error", rows, f"The pad token has id {pad:,}, but the model has {size:,} embeddings.")


@rule(
    "unknown-tokens",
    "tokens",
    "warning",
    "note",
    effect="The model sees one placeholder instead of these characters, and can never write them.",
    advice="Choose a tokenizer that covers this text, such as a multilingual or byte-level one.",
)
def unknown_tokens(subject: Subject) -> Iterator[Fault]:
    """Text that becomes the unknown token. A note if it is in under 1% of the rows, or just two, and under a
    tenth of each."""
    tokenizer = sequences.tokenizer_of(subject)
    if (unknown := tokenizer.unknown_id) is None:
        return
    total, worst = 0, 0.0

    def holds(part: Part) -> Array:
        nonlocal total, worst
        counts = np.zeros(len(part.ids), np.int64)
        texts = [part.ids]
        if subject.head is Head.SEQ2SEQ_LM and part.labels is not None:
            texts.append(part.labels)
        for lists in texts:
            own = lists.count(lists.values == unknown)
            worst = max(worst, (own / np.maximum(lists.lengths, 1)).max(initial=0))
            counts += own
        total += int(counts.sum())
        return counts > 0

    if not len(rows := sequences.flagged(subject, holds)):
        return
    summary = f"{tokenizer.traits.unk_token} occurs {counted(total, 'time')}, in {counted(rows)}."
    lost = _lost(subject, rows[:MEASURED_ROWS])
    if lost:
        which = f"In the first {MEASURED_ROWS} of them it" if len(rows) > MEASURED_ROWS else "It"
        characters = counted(sum(len(part) * times for part, times in lost.items()), "character")
        summary += f" {which} replaces {characters}, such as {listed(dict.fromkeys(lost))}."
    is_common = len(rows) >= max(len(subject.rows) * COMMON_SHARE, COMMON_ROWS)
    severity: Severity = "warning" if is_common or worst >= HARMFUL_SHARE else "note"
    yield Fault(severity, rows, summary, subject.text_columns, marks=_pattern(list(lost)))


def _pattern(lost: list[str]) -> str | None:
    r"""An RE2 pattern for the lost text.

    >>> print(_pattern(["{", "é!", "{"]))
    \x{7B}|\x{E9}\x{21}
    """
    pieces = list(dict.fromkeys(piece for piece in lost if len(piece) < MARKED_CHARACTERS))[:MARKED_PIECES]
    return "|".join("".join(f"\\x{{{ord(char):X}}}" for char in piece) for piece in pieces) or None


def _lost(subject: Subject, rows: Array) -> Counter[str]:
    """The stretches of text that the unknown tokens of these rows stand for, where that can be told."""
    tokenizer = sequences.tokenizer_of(subject)
    if subject.pretokenized or tokenizer.pipeline is None:
        return Counter()
    table = gather(subject.table, subject.positions(rows))
    columns = (values.column(table, name).combine_chunks() for name in subject.text_columns)
    lost: Counter[str] = Counter()
    for leaf in (leaf for column in columns for leaf, _ in text_leaves(column)):
        # A list of words repeats most of them.
        for found in values.each_value(leaf.drop_null().value_counts()):
            for part in tokenizer.unknown_parts(found["values"]):
                lost[part] += found["counts"]
    return lost


@rule(
    "words-lost",
    "tokens",
    "warning",
    effect="The word's tag is never trained or scored, and predictions no longer line up with the words.",
    advice="Remove empty and zero-width words together with their tags.",
)
def words_lost(subject: Subject) -> Iterator[Fault]:
    """A word that gives no token, or split words glued together for want of `add_prefix_space=True`."""
    sequences.preset_of(subject)
    if subject.head is not Head.TOKEN_CLASSIFICATION:
        raise Skip("The data holds no tags.")
    rows = np.asarray(subject.ledger("words-lost")[ROW])
    yield Fault("warning", rows, f"A word gives no token in {counted(rows)}.", subject.columns("words"), "drop")
    if not subject.pretokenized:
        return
    tokenizer = sequences.tokenizer_of(subject)

    def tokenless(words: pa.Array) -> Array:
        sizes = tokenizer.encode(as_text(words.flatten()).fill_null(""), "reference").lengths
        return Ragged(sizes, np.asarray(words.value_lengths().fill_null(0))).count(sizes == 0) > 0

    words = subject.profile.named("tokens", "words")
    if words and words.is_text_list and values.is_list(words.field.type):
        rows = subject.rows[subject.scan_column(words.name, tokenless)]
        yield Fault(
            "warning", rows, f"A word of {words.name} gives no token in {counted(rows)}.", (words.name,), "drop"
        )
    if tokenizer.is_byte_level:
        spaced = [id_ for token, id_ in tokenizer.hf.get_vocab().items() if token.startswith("Ġ")]

        def glued(part: Part) -> Array:
            assert part.labels is not None
            several = part.labels.count(part.labels.values != IGNORE) >= SEVERAL_WORDS
            return several & (part.ids.count(np.isin(part.ids.values, spaced)) == 0)  # type: ignore[no-any-return]

        rows = sequences.flagged(subject, glued)
        yield Fault(
            "warning",
            rows,
            f"No token begins with a space in {counted(rows)}, so the words are glued together.",
            subject.columns("input_ids"),
            effect="The model reads each sentence as one long word, unlike any text that it was trained on.",
            advice="Load the tokenizer with add_prefix_space=True, and tokenize again.",
        )
