"""An answer that is a span of its context."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Guess, Preset
from wall_e_core.presets.examples import Examples, Shortest
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, RoleKind, Task
from wall_e_core.profiling import Profile, names
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Frame, Span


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
        question, context = profile.named("question", "query"), profile.named("context", "passage", "paragraph")
        answers = profile.named("answers", "answer", "answer_text")
        own = [seen for seen in profile.columns.values() if "." not in seen.name]
        columns = names(question=question, context=context, answers=answers)
        columns |= names(answer_start=profile.named("answer_start", among=own))
        if not (question and context and answers) or answers.is_label:
            return Guess(columns)
        pairs = [(text, c) for a, c in zip(answers.values, context.values, strict=True) if (text := first_answer(a)[0])]
        inside = sum(isinstance(passage, str) and text in passage for text, passage in pairs)
        return Guess(
            columns, 90 * (inside > 0.7 * len(pairs)), f"the answers in {answers.name} occur in {context.name}"
        )

    def length_policy(self) -> LengthPolicy:
        return dataclasses.replace(super().length_policy(), overlong="windows")

    def build(self, shard: Shard) -> Examples:
        questions, contexts = shard.text("question"), shard.text("context")
        frame, passages = self.tokenizer.frame(2), contexts.to_pylist()
        room = self.length.max_length - frame.size
        if room < 4:
            raise WallEError(
                f"A length of {self.length.max_length} leaves no room for a question and its context.", "Raise it."
            )
        distinct = list(dict.fromkeys(passages))
        encoded = dict(zip(distinct, self.tokenizer.encode_with_offsets(distinct), strict=True))
        asked, read = self.ids(questions), Ragged.from_lists([encoded[passage][0] for passage in passages])
        asked_kept = question_kept(asked.lengths, read.lengths, room)
        shard.flag(asked_kept < asked.lengths, "truncated", "The question was cut to half of the window")
        starts = shard.values("answer_start") if "answer_start" in self.columns else [None] * len(shard)

        windows, answer_lengths = [], np.zeros(len(shard), np.int64)
        for row, (answer, start) in enumerate(zip(shard.values("answers"), starts, strict=True)):
            span = self._token_span(shard, row, passages[row], encoded[passages[row]][1], answer, start)
            found = self._windows(frame, int(asked_kept[row]), int(read.lengths[row]), span)
            answer_lengths[row] = span[1] - span[0] + 1 if span else 0
            windows += [(row, *window) for window in found]
        at, skipped, sizes, first, last = np.array(windows, np.int64).reshape(-1, 5).T
        bodies = [asked.take(at).window(at * 0, asked_kept[at]), read.take(at).window(skipped, sizes)]
        texts = [questions.take(at), contexts.take(at)]
        targets = {"start_positions": pa.array(first), "end_positions": pa.array(last)}
        whole = Sequences("input", frame, [asked, read], [questions, contexts], self.length.max_length)
        # The answer has the room that the question leaves, which is never less than half.
        least_room = np.minimum(asked.lengths + answer_lengths, 2 * answer_lengths - 1)
        shortest = Shortest(frame.size + least_room, "truncated", "The answer is longer than a window")
        windowed = Sequences("window", frame, bodies, texts, self.length.max_length, skipped=skipped)
        return Examples([windowed], targets, rows=at, whole=[whole], shortest=shortest)

    def _token_span(
        self, shard: Shard, row: int, context: str, offsets: list[Span], answer: Any, given: Any
    ) -> Span | None:
        """The answer's first and last token in the context."""
        text, start = first_answer(answer)
        if not text.strip():
            return None
        start = given if start is None else start
        start = context.find(text) if start is None else int(start) if str(start).isdigit() else -1
        if start < 0 or context[start : start + len(text)] != text:
            shard.drop(row, "answer-span-mismatch", "The context at answer_start is not the answer")
            return None
        begin, end = start + len(text) - len(text.lstrip()), start + len(text.rstrip())
        covering = [index for index, (a, b) in enumerate(offsets) if a < end and b > begin]
        if not covering:
            shard.drop(row, "answer-span-mismatch", "The answer gives no token")
        return (covering[0], covering[-1]) if covering else None

    def _windows(self, frame: Frame, asked: int, length: int, span: Span | None) -> list[tuple[int, int, int, int]]:
        """Each window's start, size, and answer positions, which point at the first token if it is not there."""
        size = max(self.length.max_length - frame.size - asked, 1)
        overlap = min(self.options.stride, size // 2)
        starts = list(range(0, max(length - overlap, 1), size - overlap))
        if span and span[1] - span[0] < size and not any(a <= span[0] and span[1] < a + size for a in starts):
            # An answer longer than the overlap can fall between two windows.
            starts = sorted([*starts, span[1] + 1 - size])
        windows = []
        for start in starts:
            count = min(size, length - start)
            left_padded = self.length.fixed_padding and self.padding_side == "left"
            origin = (size - count) * left_padded
            shift = origin + len(frame.specials[0]) + asked + len(frame.specials[1]) - start
            if span and start <= span[0] and span[1] < start + count:
                windows.append((start, count, span[0] + shift, span[1] + shift))
            else:
                windows.append((start, count, origin, origin))
        return windows


def question_kept(asked: Array, read: Array, room: Array | int) -> Array:
    """How many of each question's tokens stay: all, unless it would leave its context less than half the room."""
    return np.where(asked + read > room, np.minimum(asked, room // 2), asked)


def first_answer(answers: Any) -> tuple[str, Any]:
    """The text and start of the first answer, in any of SQuAD's spellings."""
    answer = _first(answers)
    if isinstance(answer, dict):
        text = _first(answer.get("text"))
        return "" if text is None else str(text), _first(answer.get("answer_start", answer.get("start")))
    return "" if answer is None else str(answer), None


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value
