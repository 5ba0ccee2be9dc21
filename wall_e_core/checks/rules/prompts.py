"""The rule that, in tokens made elsewhere, it is the answer that is trained."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Fault, Skip, counted, rule
from wall_e_core.checks.rules.loss import end_ids, require_head, trained_labels
from wall_e_core.checks.rules.specials import assistant_turn
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head, Preset
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.ragged import IGNORE, Ragged

# A mask that is off by a token or two at a turn's edge does not make the prompt trained.
MOST = 0.5


@dataclass(frozen=True)
class Marks:
    """The ids by which a conversation is read."""

    header: list[int]
    """Opens an assistant's turn. Empty if no template says."""
    ends: list[int]
    """End a turn, or pad."""


@rule(
    "prompt-trained",
    "tokens",
    "error",
    "note",
    effect="The model learns to write questions, and nothing about answering them.",
    advice="Set the labels of the prompt to -100, and keep those of the answer.",
)
def prompt_trained(subject: Subject) -> Iterator[Fault]:
    """In tokens made elsewhere, the prompt is trained and the answer is not. A note if a conversation is trained
    on as a whole."""
    require_head(subject, Head.CAUSAL_LM)
    if not subject.pretokenized:
        raise Skip("The preset puts the loss where its settings say.")
    marks = marks_of(sequences.preset_of(subject))
    inverted, whole = [subject.rows[:0]], [subject.rows[:0]]
    for part in sequences.parts(subject):
        labels = trained_labels(subject, part)
        if labels is None or not np.array_equal(labels.lengths, part.ids.lengths):
            continue
        is_text = part.inside & ~np.isin(part.ids.values, marks.ends)
        trained = is_text & (labels.values != IGNORE)
        in_answer = is_text & in_answers(part.ids, marks)
        has_answer = part.ids.count(in_answer) > 0
        prompt_is_trained = _share(part.ids, trained, of=is_text & ~in_answer) > MOST
        answer_is_trained = _share(part.ids, trained, of=in_answer) > MOST
        is_inverted = np.where(has_answer, prompt_is_trained & ~answer_is_trained, _stops_early(part, trained, is_text))
        inverted.append(part.rows[is_inverted])
        whole.append(part.rows[has_answer & prompt_is_trained & answer_is_trained])
    rows, columns = np.unique(np.concatenate(inverted)), subject.columns("label")
    yield Fault("error", rows, f"The prompt is trained and the answer is not in {counted(rows)}.", columns)
    rows = np.unique(np.concatenate(whole))
    yield Fault(
        "note",
        rows,
        f"The whole conversation is trained in {counted(rows)}: the prompt as well as the answer.",
        columns,
        effect="Part of the loss goes to the system prompt and the user's words.",
        advice="If that is not meant, mask the prompt: in TRL, assistant_only_loss or completion_only_loss.",
    )


def marks_of(preset: Preset) -> Marks:
    tokenizer = preset.tokenizer_or_none
    if tokenizer is None:
        return Marks([], [])
    ends = [id_ for id_ in {*end_ids(preset), tokenizer.traits.pad_token_id} if id_ is not None]
    pairs = zip(assistant_turn(tokenizer, "a"), assistant_turn(tokenizer, "b"), strict=False)
    shared = [first for first, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
    # What follows the header's line, such as an empty reasoning block, is not in every turn.
    breaks = [place for place, text in enumerate(tokenizer.readable(shared)) if place and "\n" in text]
    header = shared[: breaks[0] + 1] if breaks else shared
    return Marks(header if tokenizer.special_ids.intersection(header) else [], ends)


def in_answers(ids: Ragged, marks: Marks) -> Array:
    """For each id, whether it comes after an assistant's header with no end token in between.

    >>> in_answers(Ragged.from_lists([[5, 1, 2, 6, 7, 9, 8], [6]]), Marks(header=[1, 2], ends=[9])).tolist()
    [False, False, False, True, True, False, False, False]
    """
    count = len(ids.values)
    if not marks.header:
        return np.zeros(count, bool)
    starts = sequences.occurrences(ids, marks.header) + len(marks.header)
    opened, closed = np.full(count + 1, -1), np.full(count + 1, -1)
    opened[starts] = starts
    stops = np.concatenate([np.flatnonzero(np.isin(ids.values, marks.ends)), ids.offsets])
    closed[stops] = stops
    return (np.maximum.accumulate(opened) > np.maximum.accumulate(closed))[:count]


def _share(ids: Ragged, hits: Array, *, of: Array) -> Array:
    return ids.count(hits & of) / np.maximum(ids.count(of), 1)


def _stops_early(part: Part, trained: Array, is_text: Array) -> Array:
    """With no turns to go by: the row is trained from its start, and then not at all."""
    starts, ends = part.ids.runs(part.inside & (trained | ~is_text))
    # The first label is never trained, so a run from the start may begin one place on.
    from_the_start = Part.at(starts, np.zeros(len(starts), np.int64)) <= part.begin + 1
    first_end = Part.at(ends, np.zeros(len(ends), np.int64))
    later = sequences.places(part.ids) >= first_end[part.ids.owners()]
    # With no mask and no tokenizer, padding shows only as one id over and over.
    varies = part.ids.count(is_text & later & (part.ids.values != np.roll(part.ids.values, 1))) > 1
    stops = (part.ids.count(trained) > 0) & (part.ids.count(trained & later) == 0)
    return from_the_start & stops & varies  # type: ignore[no-any-return]
