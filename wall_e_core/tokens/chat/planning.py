"""Making the fewest examples that train every answer exactly, and checking them."""

import bisect
import re
from dataclasses import dataclass
from typing import Literal

from wall_e_core.tokens.chat.adapting import Adapted
from wall_e_core.tokens.chat.answers import Lost, Talk
from wall_e_core.tokens.chat.habits import Habits
from wall_e_core.tokens.chat.layout import Example, ExampleLayout, Written
from wall_e_core.tokens.chat.marks import PartKind, Rendering, kinds_written, unmarked
from wall_e_core.tokens.chat.template import TAG_CLOSES, TAG_OPENS
from wall_e_core.tokens.messages import BadConversation
from wall_e_core.tokens.tokenizer import Span

Loss = Literal["assistant", "last", "all"]
TAG_MARK = re.compile(f"({TAG_OPENS}|{TAG_CLOSES})")
# Each example of a conversation repeats the turns before it, so together they grow with the square of its length.
MAX_REPEATED_BYTES = 32 << 20
NAMES = {
    PartKind.ANSWER: "an answer",
    PartKind.REASONING: "reasoning",
    PartKind.CALL: "a tool call",
    PartKind.ARGUMENT: "a tool call's arguments",
}


class TooLarge(BadConversation):
    """Its examples would fill the memory, however its turns were written."""


@dataclass(frozen=True)
class Masked:
    examples: list[Example]
    adapted: Adapted
    present: tuple[PartKind, ...]
    """All that the assistant wrote, whether or not its turn is trained."""
    restored: tuple[str, ...] = ()
    """The names of what the template left out of its text, and we wrote in."""
    tag_fault: str | None = None
    """Why the template's generation tags were not followed."""


@dataclass(frozen=True)
class Draft:
    """An example before its mask is made."""

    turns: int
    rendering: Rendering
    own_text: str
    """The template's, before anything was written in."""
    answers: list[int]
    """The turns that it trains."""


class Planning:
    def __init__(self, adapted: Adapted, habits: Habits, loss: Loss) -> None:
        self.adapted = adapted
        self.template = habits.template
        self.talk = Talk(adapted, habits)
        self.loss = loss
        self.trained = trained_turns(adapted, loss)
        self.tag_fault: str | None = None

    def masked(self) -> Masked:
        whole = self._whole()
        if not self.trained:
            return self._finish([(whole, [])])
        if self.loss == "all" and self._is_complete(whole):
            whole = self._whole(completed=True)
            return self._finish([(whole, [(0, len(whole.rendering.text))])])
        if self.loss != "all" and (spans := self._tagged_spans(whole)):
            return self._finish([(whole, spans)])
        return self._finish([(draft, self._spans(draft)) for draft in self._exact_drafts(whole)])

    def as_one_example(self) -> Masked:
        """For a trainer that takes one sequence for a row. Earlier answers are trained as they stand in it."""
        whole = self._whole(completed=True)
        return self._finish([(whole, self._derived_spans(whole))])

    def _whole(self, *, completed: bool = False) -> Draft:
        count = len(self.talk.turns)
        rendering = own = self.talk.render(self.talk.turns)
        if completed and self.trained[-1:] == [count - 1]:
            rendering = self.talk.completed(own, count - 1)
        return Draft(count, rendering, own.text, self.trained)

    def _is_complete(self, draft: Draft) -> bool:
        return all(draft.rendering.holds(number) for turn in draft.answers for number in self.talk.parts_of[turn])

    def _exact_drafts(self, whole: Draft) -> list[Draft]:
        """From the last answer back: each text trains every answer that it holds exactly."""
        talk = self.talk
        greetings = [turn for turn in self.trained if talk.is_greeting(turn)]
        waiting = self.trained[len(greetings) :]
        drafts: list[Draft] = []
        repeated = 0
        while waiting:
            last = waiting[-1]
            turns, own = whole.turns, whole.rendering
            if last == whole.turns - 1:
                rendering = talk.completed(own, last)
            elif not drafts and last in self._exact_in(own, waiting):
                rendering = own
            else:
                turns, own = last + 1, talk.render(talk.turns[: last + 1])
                rendering = talk.completed(own, last)
            if drafts:
                repeated = with_repeat(repeated, rendering.text)
            exact = self._exact_in(rendering, waiting) | {last}
            drafts.append(Draft(turns, rendering, own.text, sorted(exact)))
            waiting = [turn for turn in waiting if turn not in exact]
        first = drafts.pop() if drafts else Draft(whole.turns, whole.rendering, whole.own_text, [])
        return [Draft(first.turns, first.rendering, first.own_text, greetings + first.answers), *reversed(drafts)]

    def _exact_in(self, rendering: Rendering, waiting: list[int]) -> set[int]:
        talk, wanted, exact = self.talk, set(waiting), set()
        context_holds = True
        for turn in talk.answer_turns:
            if turn > waiting[-1] or talk.is_greeting(turn):
                continue
            # In a long run of tool calls, a change far back shows only to the answers near it.
            context_holds = (context_holds or talk.sees_question(turn)) and talk.has_context(rendering, turn)
            if turn not in wanted:
                continue
            if not (context_holds and talk.is_exact(rendering, turn)):
                talk.use_every_turn(turn)
                context_holds = talk.has_context(rendering, turn)
            if context_holds and talk.is_exact(rendering, turn):
                exact.add(turn)
        return exact

    def _spans(self, draft: Draft) -> list[Span]:
        if self.loss == "all":
            return self._with_questions(draft, self._derived_spans(draft))
        spans = self._tagged_spans(draft)
        return spans or self._derived_spans(draft)

    def _derived_spans(self, draft: Draft) -> list[Span]:
        spans = []
        for turn in draft.answers:
            span = self.talk.span(draft.rendering, turn)
            if span is None:
                raise Lost("The template writes an answer so that its end cannot be found")
            spans.append(span)
        if fault := self._fault(draft, spans):
            raise Lost(f"The template {fault}")
        return spans

    def _with_questions(self, draft: Draft, spans: list[Span]) -> list[Span]:
        """Each answer's span reaching back to the answer before, so that every turn is trained in one example."""
        longer = []
        for turn, (start, end) in zip(draft.answers, spans, strict=True):
            index = bisect.bisect_left(self.talk.answer_turns, turn)
            if index == 0:
                longer.append((0, end))
                continue
            previous = self.talk.answer_turns[index - 1]
            before = self.talk.span(draft.rendering, previous)
            question = draft.rendering.turns.get(previous + 1, (start, end))
            longer.append((min(start, before[1] if before else question[0]), end))
        return longer

    def _tagged_spans(self, draft: Draft) -> list[Span]:
        """What the template's generation tags cover of the draft's answers. Empty if that is not a right mask."""
        if not (self.template.has_tags and draft.rendering.text == draft.own_text and self._is_complete(draft)):
            return []
        tagged = self.template.render(self.talk.turns[: draft.turns], self.talk.tools, tags=True)
        text, spans = _without_tag_marks(tagged)
        if text != draft.own_text:
            self.tag_fault = "stand where the template goes on to change their text"
            return []
        spans = self._of_answers(draft, spans)
        if fault := self._fault(draft, spans):
            self.tag_fault = f"would give a mask that {fault}"
            return []
        return spans

    def _of_answers(self, draft: Draft, spans: list[Span]) -> list[Span]:
        """A span belongs to the last assistant turn that begins before its end."""
        turns = draft.rendering.turns
        answers = sorted((turns[turn][0], turn) for turn in self.talk.answer_turns if turn in turns)
        trained = set(draft.answers)

        def owner(span: Span) -> int:
            return answers[max(bisect.bisect_left(answers, (span[1], 0)) - 1, 0)][1]

        return [span for span in spans if owner(span) in trained]

    def _fault(self, draft: Draft, spans: list[Span]) -> str | None:
        """The check: all that the assistant wrote in these turns is trained, and nothing else that anyone wrote."""
        rendering, parts, trained = draft.rendering, self.talk.parts, set(draft.answers)
        for turn in draft.answers:
            for number in self.talk.parts_of[turn]:
                if not rendering.holds(number):
                    return f"leaves out or alters {NAMES[parts[number].kind]}"
                place = rendering.first[number]
                span = _span_at(spans, place.start, place.end)
                if span is None or span[0] > place.start or span[1] < place.end:
                    return f"leaves {NAMES[parts[number].kind]} untrained"
        for place in rendering.occurrences:
            turn = parts[place.number].turn
            if turn not in trained and _span_at(spans, place.start, place.end):
                return f"trains on another turn's text, the {self.talk.roles[turn]}'s"
        return None

    def _finish(self, drafts: list[tuple[Draft, list[Span]]]) -> Masked:
        for number, part in enumerate(self.talk.parts):
            is_context = part.kind is PartKind.OTHER and self.trained and part.turn < self.trained[-1]
            if is_context and not any(draft.rendering.holds(number) for draft, _ in reversed(drafts)):
                raise Lost(f"The template leaves out or alters the text of a {self.talk.roles[part.turn]} turn")
        turns = self.adapted.style.turns(self.adapted.messages)
        examples = []
        for draft, spans in drafts:
            if unmarked(draft.own_text) != self.template.render(turns[: draft.turns], self.talk.tools):
                raise Lost("The template cuts or alters a turn's text")
            examples.append(self._example(draft, spans))
        present = kinds_written(self.adapted.messages)
        return Masked(examples, self.adapted, present, tuple(self.talk.restored), self.tag_fault)

    def _example(self, draft: Draft, spans: list[Span]) -> Example:
        rendering = draft.rendering
        written, differences = [], []
        for turn in draft.answers:
            written += self._written(rendering, turn, spans)
            if difference := self.talk.difference(rendering, turn):
                differences.append(difference)
        layout = ExampleLayout.of(rendering, turns=draft.turns, spans=spans, written=written, differences=differences)
        return Example(layout, [occurrence.shown for occurrence in rendering.occurrences])

    def _written(self, rendering: Rendering, turn: int, spans: list[Span]) -> list[Written]:
        """A turn's answer, reasoning and calls, and its stop token if that is trained."""
        written: list[Written] = []
        for number in self.talk.parts_of[turn]:
            kind, place = self.talk.parts[number].kind, rendering.first[number]
            if kind is PartKind.ARGUMENT:
                start, end = written.pop().span
                written.append(Written(PartKind.CALL, (min(start, place.start), max(end, place.end))))
            else:
                written.append(Written(kind, (place.start, place.end)))
        last = rendering.turns[turn][1]
        trained = _span_at(spans, last - 1, last)
        own = self.talk.span(rendering, turn) or trained
        assert own and trained
        stops = list(self.template.control_token.finditer(rendering.text, last, own[1]))
        if stops and stops[-1].end() <= trained[1]:
            written.append(Written(PartKind.STOP, stops[-1].span()))
        return written


def with_repeat(size: int, text: str) -> int:
    """The bytes of a conversation's further examples, with one more."""
    size += len(text.encode(errors="replace"))
    if size > MAX_REPEATED_BYTES:
        raise TooLarge(
            f"The template needs an example for each answer, and they would take over {MAX_REPEATED_BYTES >> 20} MB. "
            "Split the conversation, or train on its last answer alone"
        )
    return size


def trained_turns(adapted: Adapted, loss: Loss) -> list[int]:
    answers = [index for index, message in enumerate(adapted.messages) if message.role == "assistant"]
    if loss == "all":
        return answers
    wanted = [index for index in answers if adapted.messages[index].trained]
    return wanted[-1:] if loss == "last" else wanted


def _span_at(spans: list[Span], start: int, end: int) -> Span | None:
    """The first of the ordered spans that overlaps these characters."""
    index = bisect.bisect_right(spans, start, key=lambda span: span[1])
    if index < len(spans) and spans[index][0] < end:
        return spans[index]
    return None


def _without_tag_marks(tagged: str) -> tuple[str, list[Span]]:
    """The text, and the spans between marks. Spans that touch are joined.

    >>> _without_tag_marks(f"a{TAG_OPENS}b{TAG_CLOSES}{TAG_OPENS}c{TAG_CLOSES}d")
    ('abcd', [(1, 3)])
    """
    pieces, spans, depth, at = [], list[Span](), 0, 0
    for piece in TAG_MARK.split(tagged):
        if piece == TAG_OPENS:
            depth += 1
        elif piece == TAG_CLOSES:
            depth -= 1
        elif piece:
            if depth > 0:
                start = spans.pop()[0] if spans and spans[-1][1] == at else at
                spans.append((start, at + len(piece)))
            pieces.append(piece)
            at += len(piece)
    return "".join(pieces), spans
