"""Rules about rows whose parts must fit together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.checks import conversations, sequences
from wall_e_core.checks.rule import Fault, Skip, counted, rule
from wall_e_core.checks.rules import contrast
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head
from wall_e_core.presets.question_answering import first_answer, locate
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.token_classification import word_lists
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import is_blank
from wall_e_core.tokens.ragged import IGNORE

SHOWN_REASONS = 4
# Some schemes give every special token the tag O on purpose. Then nearly all rows open and close with the same tag.
DELIBERATE_SHARE = 0.9


def _conversation_faults(subject: Subject, code: str) -> Iterator[Fault]:
    faults = subject.shared(conversations.read).with_code(code)
    if faults:
        summary = " ".join(f"{reason}: {counted(at)}." for reason, at in faults[:SHOWN_REASONS])
        if others := faults[SHOWN_REASONS:]:
            summary += f" There are {counted(others, 'more reason')}."
        columns = subject.columns("messages", "completion", "chosen", "rejected")
        yield Fault("error", subject.rows[np.concatenate([at for _, at in faults])], summary, columns, "drop")


@rule(
    "bad-conversation",
    "rows",
    "error",
    "note",
    effect="No token of the row is trained, or the model learns to answer with nothing.",
    advice="Give each conversation known roles and an answer, or drop it.",
)
def bad_conversation(subject: Subject) -> Iterator[Fault]:
    """An unknown role, no assistant turn, or an empty answer. A note for roles such as `human` and `gpt`,
    if no preset translates them."""
    if not subject.conversational:
        raise Skip("The data holds no conversations.")
    yield from _conversation_faults(subject, "bad-conversation")
    if not subject.tokenized and len(at := subject.shared(conversations.read).aliased):
        yield Fault(
            "note",
            subject.rows[at],
            f"Turns in {counted(at)} have roles such as human and gpt, not user and assistant.",
            subject.columns("messages"),
            effect="Passed straight to a chat template, they give no trained token.",
            advice="Use the sft preset, which translates them.",
        )


@rule(
    "identical-pair",
    "rows",
    "error",
    effect="The pair's loss cannot fall below 0.6931, and gives no gradient towards the right answer.",
    advice="Drop these pairs. If they differ only beyond the cut, raise `preset.max_length`.",
)
def identical_pair(subject: Subject) -> Iterator[Fault]:
    """Chosen equals rejected, as text or once tokenized and cut; or a positive is also a negative."""
    sides = [name for name in ("chosen_input_ids", "rejected_input_ids") if name in subject.table.column_names]
    if subject.has_pairs:
        yield from _conversation_faults(subject, "identical-pair")
    elif subject.recording and subject.recording.manifest.has_pairs:
        rows = sequences.flagged(subject, _equal_neighbours)
        yield Fault("error", rows, f"Chosen and rejected have the same ids in {counted(rows)}.", ("input_ids",))
    elif "positive" in subject.roles:
        yield from contrast.contradictions(subject)
    elif len(sides) == 2:

        def same_ids(shard: Shard) -> Array:
            chosen, rejected = (sequences.digests(sequences.integers(shard.table[name])) for name in sides)
            return chosen == rejected  # type: ignore[no-any-return]

        rows = subject.rows[subject.scan(same_ids)]
        yield Fault("error", rows, f"Chosen and rejected have the same ids in {counted(rows)}.", tuple(sides), "drop")
    else:
        raise Skip("The data holds no preference pairs.")


def _equal_neighbours(part: sequences.Part) -> Array:
    """Which sequences are the same as the one before them in their row."""
    digests = sequences.digests(part.ids)
    return np.concatenate([[False], (digests[1:] == digests[:-1]) & (part.rows[1:] == part.rows[:-1])])


def _span_is_wrong(context: str, answer: Any, given: Any) -> bool:
    text, start = first_answer(answer)
    if start is None:
        start = given
    if not text.strip():
        return False
    return locate(text, context, start) is None


def _wrong_spans(shard: Shard) -> Array:
    contexts = shard.text("context", required=False)
    starts = shard.values("answer_start") if "answer_start" in shard.columns else [None] * len(shard)
    cells = zip(contexts.to_pylist(), shard.values("answers"), starts, strict=True)
    return np.array([_span_is_wrong(*cell) for cell in cells], bool) & ~is_blank(contexts)  # type: ignore[no-any-return]


@rule(
    "answer-span-mismatch",
    "rows",
    "error",
    effect="The model is trained to point at the wrong words, and nothing complains.",
    advice="Find answer_start again in the context as it is now, or drop these rows.",
)
def answer_span_mismatch(subject: Subject) -> Iterator[Fault]:
    """The context at `answer_start` is not the answer, or token positions lie outside their row."""
    ends = ("start_positions", "end_positions")
    fields = values.fields(subject.table.schema)
    if subject.head is Head.QUESTION_ANSWERING and not subject.pretokenized:
        rows = subject.rows[subject.scan(_wrong_spans)]
        summary = f"The context at answer_start is not the answer in {counted(rows)}."
        yield Fault("error", rows, summary, subject.columns("answers", "answer_start", "context"), "drop")
    elif subject.pretokenized and all(name in fields and values.is_number(fields[name].type) for name in ends):
        start, end = (np.asarray(subject.table[name].fill_null(-1)) for name in ends)
        lengths = subject.scan_column(subject.roles["input_ids"], _sizes)
        rows = subject.rows[(start < 0) | (end < start) | (end >= lengths)]
        yield Fault(
            "error", rows, f"The positions are not a span of the row's tokens in {counted(rows)}.", ends, "drop"
        )
    else:
        raise Skip("The data holds no answer spans.")


def _sizes(column: pa.Array) -> Array:
    return values.list_lengths(word_lists(column))


@rule(
    "tag-count-mismatch",
    "rows",
    "error",
    effect="Tags land on the wrong words, or the loss stops on a shape error.",
    advice="Give each word one tag, and align tags with sub-tokens as the token-classification preset does.",
)
def tag_count_mismatch(subject: Subject) -> Iterator[Fault]:
    """Words and tags differ in number, or tags were not aligned with the tokens, so that the first is on `[CLS]`."""
    columns = subject.columns("words", "input_ids", "tags", "label")
    if subject.head is not Head.TOKEN_CLASSIFICATION or len(columns) != 2:
        raise Skip("The data holds no tags.")
    words, tags = (subject.scan_column(name, _sizes) for name in columns)
    null = subject.scan_column(columns[1], lambda column: np.asarray(column.is_null()))
    if len(at := np.flatnonzero((words != tags) & (words > 0) & ~null)):
        example = f"row {subject.rows[at[0]]} has {words[at[0]]} and {tags[at[0]]}"
        summary = f"{columns[0]} and {columns[1]} differ in length in {counted(at)}: {example}."
        yield Fault("error", subject.rows[at], summary, columns, "drop")
    if subject.pretokenized and subject.preset and subject.preset.tokenizer_or_none:
        specials = list(subject.preset.tokenizer.special_ids - {subject.preset.tokenizer.unknown_id})

        def on_special(part: sequences.Part) -> Array:
            assert part.labels is not None
            first, last = (part.at(part.labels, place, IGNORE) for place in (part.begin, part.end - 1))
            deliberate = (first == last) & (np.mean(first == last) > DELIBERATE_SHARE)
            opens = np.isin(part.at(part.ids, part.begin), specials)
            return part.aligned & opens & (first != IGNORE) & ~deliberate  # type: ignore[no-any-return]

        rows = sequences.flagged(subject, on_special)
        yield Fault("error", rows, f"The first tag is on a special token in {counted(rows)}.", columns, "drop")
