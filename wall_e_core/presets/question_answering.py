"""An answer that is a span of its context."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples, Shortest
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Profile, names
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines.long_texts import Stretch
from wall_e_core.tokens.frame import Frame
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Span

# The fewest tokens, beside the special ones, that can hold both a question and some context.
MIN_ROOM = 4
# If fewer of the answers occur in their context, they were written, not picked.
MIN_EXTRACTED_SHARE = 0.7


class Window(NamedTuple):
    row: int
    start: int
    size: int
    """These two count tokens of the context."""
    answer_first: int
    answer_last: int
    """Positions in the finished sequence. Without the answer, both point at its first token."""


class WindowOptions(Options):
    stride: int = Field(default=128, ge=0)
    """Tokens shared by neighbouring windows. At most half of a window is used."""


class QuestionAnswering(Preset):
    task = Task(
        name="question-answering",
        about="An answer that is a span of its context, which is read in overlapping windows.",
        roles={
            "question": Role("The question"),
            "context": Role("The passage"),
            "answers": Role(
                "SQuAD's text and answer_start, or the answer's text; empty if there is none", RoleKind.LABEL
            ),
            "answer_start": Role(
                "Where the answer starts, if in a column of its own", RoleKind.LABEL, required=False, follows="answers"
            ),
        },
        head=Head.QUESTION_ANSWERING,
        target="start_positions",
        sample="reading",
        default_length=384,
        options=WindowOptions,
        hub_category="question-answering",
    )
    options: WindowOptions

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        question = profile.named("question", "query")
        context = profile.named("context", "passage", "paragraph", "story")
        answers = profile.named("answers", "answer", "answer_text")
        answers = answers and answers.parsed
        outer = [column for column in profile.columns.values() if "." not in column.name]
        start = profile.named("answer_start", among=outer)
        columns = names(question=question, context=context, answers=answers, answer_start=start)
        if not (question and context and answers) or answers.is_label or not _are_extracted(answers, context):
            return Guess(columns)
        why = f"the answers in {answers.name} occur in {context.name}"
        # Such as SQuAD's plausible_answers.
        about_answers = [column for column in profile.leaves if "answer" in column.name.lower()]
        return Guess(columns, Evidence.STRUCTURE, why, about_answers)

    def screen(self, shard: Shard) -> None:
        shard.text("question")
        answer_spans(shard, shard.text("context").to_pylist())

    def length_policy(self) -> LengthPolicy:
        return dataclasses.replace(super().length_policy(), overlong="windows")

    def build(self, shard: Shard) -> Examples:
        questions, contexts = shard.text("question"), shard.text("context")
        frame, limit = self.tokenizer.frame(2), self.length.max_length
        room = limit - frame.size
        if room < MIN_ROOM:
            raise WallEError(f"A length of {limit} leaves no room for a question and its context.", "Raise it.")
        # Many questions share a passage.
        passages = contexts.to_pylist()
        distinct = list(dict.fromkeys(passages))
        encoded = dict(zip(distinct, self.tokenizer.located(distinct), strict=True))
        asked = self.ids(questions)
        read = Ragged.from_lists([encoded[passage].ids for passage in passages])
        asked_kept = question_kept(asked.lengths, read.lengths, room)
        shard.flag(asked_kept < asked.lengths, "truncated", "The question was cut to half of the window")

        windows: list[Window] = []
        answer_lengths = np.zeros(len(shard), np.int64)
        for row, characters in enumerate(answer_spans(shard, passages)):
            tokens = characters and _covering_tokens(encoded[passages[row]], characters)
            if tokens:
                answer_lengths[row] = tokens[1] - tokens[0] + 1
            elif characters:
                shard.drop(row, "answer-span-mismatch", "The answer gives no token")
            windows += self._windows(row, frame, asked=int(asked_kept[row]), read=int(read.lengths[row]), answer=tokens)

        rows, starts, sizes, first, last = np.array(windows, np.int64).reshape(-1, len(Window._fields)).T
        bodies = [asked.excerpts(rows, np.zeros_like(rows), asked_kept[rows]), read.excerpts(rows, starts, sizes)]
        # The windows of a row share its texts.
        texts = [pa.DictionaryArray.from_arrays(rows, column) for column in (questions, contexts)]
        # The answer has the room that the question leaves, which is never less than half.
        least_room = np.minimum(asked.lengths + answer_lengths, 2 * answer_lengths - 1)
        return Examples(
            [Sequences("window", frame, bodies, texts, limit, skipped=starts)],
            targets={"start_positions": pa.array(first), "end_positions": pa.array(last)},
            rows=rows,
            whole=[Sequences("input", frame, [asked, read], [questions, contexts], limit)],
            shortest=Shortest(frame.size + least_room, "truncated", "The answer is longer than a window"),
        )

    def _windows(self, row: int, frame: Frame, *, asked: int, read: int, answer: Span | None) -> list[Window]:
        """`asked` and `read` are the token counts of the question and the context."""
        size = max(self.length.max_length - frame.size - asked, 1)
        overlap = min(self.options.stride, size // 2)
        starts = list(range(0, max(read - overlap, 1), size - overlap))
        if answer and answer[1] - answer[0] < size and not any(_holds(start, size, answer) for start in starts):
            # An answer longer than the overlap can fall between two windows.
            starts = sorted([*starts, answer[1] + 1 - size])
        left_padded = self.length.fixed_padding and self.padding_side == "left"
        before_context = len(frame.specials[0]) + asked + len(frame.specials[1])
        windows = []
        for start in starts:
            count = min(size, read - start)
            padding = size - count if left_padded else 0
            first = last = padding
            if answer and _holds(start, count, answer):
                shift = padding + before_context - start
                first, last = answer[0] + shift, answer[1] + shift
            windows.append(Window(row, start, count, first, last))
        return windows


def _are_extracted(answers: ColumnProfile, context: ColumnProfile) -> bool:
    texts = [first_answer(answer)[0] for answer in answers.values]
    inside = [text in str(passage) for text, passage in zip(texts, context.values, strict=True) if text]
    return sum(inside) > MIN_EXTRACTED_SHARE * len(inside)


def _holds(start: int, size: int, answer: Span) -> bool:
    return start <= answer[0] and answer[1] < start + size


def answer_spans(shard: Shard, passages: list[str]) -> list[Span | None]:
    """The characters of each row's answer, if it has one. Rows whose answer is not there are dropped."""
    given_starts = [None] * len(shard)
    if "answer_start" in shard.columns:
        given_starts = shard.values("answer_start")
    spans: list[Span | None] = []
    for row, answers in enumerate(shard.values("answers")):
        text, start = first_answer(answers)
        span = None
        if text.strip():
            span = locate(text, passages[row], given_starts[row] if start is None else start)
            if span is None:
                shard.drop(row, "answer-span-mismatch", "The context at answer_start is not the answer")
        spans.append(span)
    return spans


def locate(answer: str, passage: str, start: Any) -> Span | None:
    """The answer's characters, without the spaces around it.

    >>> locate(" Skye", "to Skye", None), locate("Skye", "to Skye", 0)
    ((3, 7), None)
    """
    if start is None:
        start = passage.find(answer)
    if not str(start).isdecimal() or not passage.startswith(answer, int(start)):
        return None
    leading_spaces = len(answer) - len(answer.lstrip())
    return int(start) + leading_spaces, int(start) + len(answer.rstrip())


def _covering_tokens(tokens: Stretch, characters: Span) -> Span | None:
    """The first and the last token that hold any of these characters."""
    begin, end = characters
    covering = np.flatnonzero((tokens.starts < end) & (tokens.ends > begin))
    return (int(covering[0]), int(covering[-1])) if len(covering) else None


def question_kept(asked: Array, read: Array, room: Array | int) -> Array:
    """How many of each question's tokens stay: all, unless it would leave its context less than half the room."""
    return np.where(asked + read > room, np.minimum(asked, room // 2), asked)


def first_answer(answers: Any) -> tuple[str, Any]:
    """The text and start of the first answer, in any of SQuAD's spellings.

    >>> first_answer({"text": ["Skye"], "answer_start": [3]}), first_answer("Skye")
    (('Skye', 3), ('Skye', None))
    """
    text, start = _first(answers), None
    if isinstance(text, dict):
        start = _first(text.get("answer_start", text.get("start")))
        text = _first(text.get("text"))
    return "" if text is None else str(text), start


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value
