"""Each answer as the model would write it, and where that is in a longer text."""

import bisect
from dataclasses import dataclass
from functools import cached_property

from wall_e_core.tokens.chat.adapting import Adapted
from wall_e_core.tokens.chat.habits import Habits
from wall_e_core.tokens.chat.layout import Difference
from wall_e_core.tokens.chat.marks import MARKED, Occurrence, PartKind, Rendering, mark, marked
from wall_e_core.tokens.chat.template import Turn
from wall_e_core.tokens.messages import BadConversation
from wall_e_core.tokens.tokenizer import Span

# An answer is rendered with this many before it and the conversation's opening, so that work stays linear.
RECENT_ANSWERS = 3
SHOWN_DIFFERENCE = 80
GAP = "…"


class Lost(BadConversation):
    def __init__(self, reason: str) -> None:
        super().__init__(reason, "content-lost")


@dataclass(frozen=True)
class Answer:
    """An assistant's turn, rendered as the last of its conversation."""

    turn: int
    recent: int
    """The first turn that is rendered with all that follow it. Earlier ones may have been left out."""
    prompt: Rendering
    """What the model is given before it."""
    whole: Rendering


class Talk:
    """One conversation with marks, and the template's texts for it."""

    def __init__(self, adapted: Adapted, habits: Habits) -> None:
        self.habits = habits
        self.tools = adapted.tools
        self.messages = adapted.messages
        with_marks, self.parts = marked(adapted.messages)
        self.turns = adapted.style.turns(with_marks)
        self.roles = [message.role for message in adapted.messages]
        self.answer_turns = [index for index, role in enumerate(self.roles) if role == "assistant"]
        self.first_question = self.roles.index("user") if "user" in self.roles else -1
        self.restored: dict[str, None] = {}
        """The names of what the template left out, and we wrote in."""
        self._answers: dict[int, Answer] = {}

    @cached_property
    def parts_of(self) -> list[list[int]]:
        numbers: list[list[int]] = [[] for _ in self.turns]
        for number, part in enumerate(self.parts):
            numbers[part.turn].append(number)
        return numbers

    def render(self, turns: list[Turn], *, prompt: bool = False) -> Rendering:
        return Rendering(self.habits.template.render(turns, self.tools, prompt=prompt), self.parts)

    def is_greeting(self, turn: int) -> bool:
        """Whether nothing was asked before it, so that it has no prompt of its own."""
        return turn == 0 or turn < self.first_question

    def answer(self, turn: int) -> Answer:
        if turn not in self._answers:
            earlier = bisect.bisect_left(self.answer_turns, turn) - RECENT_ANSWERS
            recent = self.answer_turns[earlier] if earlier > 0 else 0
            self._answers[turn] = self._rendered(turn, recent if recent > self.first_question >= 0 else 0)
        return self._answers[turn]

    def use_every_turn(self, turn: int) -> None:
        """Render this answer after all that comes before it. A template that counts turns or calls needs that."""
        if self.answer(turn).recent:
            self._answers[turn] = self._rendered(turn, 0)

    def _rendered(self, turn: int, recent: int) -> Answer:
        context = self.turns[recent:turn]
        if recent:
            context = self.turns[: self.first_question + 1] + context
        prompt = self.render(context, prompt=True)
        return Answer(turn, recent, prompt, self._completed(self.render([*context, self.turns[turn]]), turn, prompt))

    def completed(self, rendering: Rendering, turn: int) -> Rendering:
        """A text that ends with `turn`, with what the template leaves out of that turn."""
        return self._completed(rendering, turn, self.answer(turn).prompt)

    def _completed(self, rendering: Rendering, turn: int, prompt: Rendering) -> Rendering:
        if turn not in rendering.turns:
            raise Lost("The template leaves out or alters an answer")
        text = rendering.text
        missing = [number for number in self.parts_of[turn] if number not in rendering.first]
        if missing:
            text = self._with_missing(rendering, turn, prompt, missing)
        if self.messages[turn].tool_calls:
            text += self.habits.header_stop_after_call
        else:
            text += self.habits.header_stop
        return rendering if text == rendering.text else Rendering(text, self.parts)

    def _with_missing(self, rendering: Rendering, turn: int, prompt: Rendering, missing: list[int]) -> str:
        def texts(kind: PartKind) -> str:
            return "\n\n".join(mark(n, self.parts[n].text) for n in missing if self.parts[n].kind is kind)

        text, start = rendering.text, self.start(rendering, turn, prompt)
        first = rendering.turns[turn][0]
        opens_with_call = self.parts[self._at(rendering, first).number].kind is PartKind.CALL
        if texts(PartKind.ANSWER) and opens_with_call:
            self.restored["text beside a tool call"] = None
            text = f"{text[:start]}{texts(PartKind.ANSWER)}\n{text[start:]}"
        if not texts(PartKind.REASONING):
            return text
        self.restored["reasoning"] = None
        wrapper = self.habits.wrapper
        lead_start = self._anchors(rendering, turn, prompt)[1]
        empty_block = rendering.text.rfind(wrapper.closing.strip(), lead_start, first)
        if 0 <= empty_block <= start:
            # The template wrote an empty block, or only its end, and the reasoning belongs there.
            opened = wrapper.opening.strip() in text[lead_start:empty_block]
            opening = "" if opened else wrapper.opening.strip()
            return text[:empty_block] + opening + texts(PartKind.REASONING) + text[empty_block:]
        closing = wrapper.closing.rstrip() if text[start : start + 1].isspace() else wrapper.closing
        return text[:start] + wrapper.opening + texts(PartKind.REASONING) + closing + text[start:]

    @staticmethod
    def _at(rendering: Rendering, start: int) -> Occurrence:
        return rendering.occurrences[bisect.bisect_left(rendering.occurrences, start, key=lambda each: each.start)]

    def _anchors(self, rendering: Rendering, turn: int, prompt: Rendering) -> tuple[int, int]:
        """The end of the last part before `turn` that both texts have: in the prompt, and in `rendering`."""
        for number in reversed(prompt.first):
            own = rendering.first.get(number)
            if own and own.end <= rendering.turns[turn][0]:
                return prompt.first[number].end, own.end
        return 0, 0

    def start(self, rendering: Rendering, turn: int, prompt: Rendering) -> int:
        """Where the model's own text begins: at the end of the prompt, or where the text parts from it."""
        in_prompt, in_text = self._anchors(rendering, turn, prompt)
        lead = rendering.text[in_text : rendering.turns[turn][0]]
        return in_text + self.habits.shared_length(prompt.text[in_prompt:], lead)

    def span(self, rendering: Rendering, turn: int) -> Span | None:
        """An answer as it stands in `rendering`, through its stop token. None if its end cannot be told."""
        if turn not in rendering.turns:
            return None
        first, last = rendering.turns[turn]
        if self.is_greeting(turn):
            end = self._end(rendering.text, last, self.habits.ending)
            return None if end is None else (first, end)
        answer = self.answer(turn)
        end = self._end(rendering.text, last, answer.whole.text[answer.whole.turns[turn][1] :])
        return None if end is None else (self.start(rendering, turn, answer.prompt), end)

    def _end(self, text: str, at: int, tail: str) -> int | None:
        """Where a turn ends in `text`. Its last part ends at `at`, and as a last turn `tail` follows that."""
        habits = self.habits
        ending, stop = habits.ending, habits.stop
        if habits.header_stop:
            ending = stop = max(filter(tail.endswith, (habits.header_stop, habits.header_stop_after_call, "")), key=len)
        if not tail.endswith(ending):
            # A tool call may have a stop token of its own.
            return at + len(tail.rstrip()) if text.startswith(tail.rstrip(), at) else None
        body = tail.removesuffix(ending)
        if not text.startswith(body, at):
            return None
        at += len(body)
        if text.startswith(stop, at):
            return at + len(stop)
        # An earlier turn may end in another token than the last one does.
        other = habits.leading_control(text, at)
        return at + len(other) if other else None

    def is_exact(self, rendering: Rendering, turn: int) -> bool:
        """Whether `rendering` begins as the conversation does when `turn` is its last."""
        answer = self.answer(turn)
        return self._agrees(rendering, answer, answer.whole.turns[turn][1]) and self.span(rendering, turn) is not None

    def has_context(self, rendering: Rendering, turn: int) -> bool:
        """The same, for what comes before `turn`."""
        answer = self.answer(turn)
        return self._agrees(rendering, answer, self._anchors(answer.whole, turn, answer.prompt)[1])

    def _agrees(self, rendering: Rendering, answer: Answer, end: int) -> bool:
        whole = answer.whole
        if not answer.recent:
            return rendering.text.startswith(whole.text[:end])
        anchor = next(each for each in whole.first.values() if self.parts[each.number].turn >= answer.recent)
        own = rendering.first.get(anchor.number)
        return own is not None and rendering.text.startswith(whole.text[anchor.start : end], own.start)

    def sees_question(self, turn: int) -> bool:
        """Whether the user's latest turn was among those rendered with this answer."""
        recent = self.answer(turn).recent
        return not recent or "user" in self.roles[recent:turn]

    def difference(self, rendering: Rendering, turn: int) -> Difference | None:
        """How the text before an answer differs from the prompt that the model would be given for it."""
        if self.is_greeting(turn):
            return None
        answer = self.answer(turn)
        prompt, in_prompt, in_text = answer.prompt, 0, 0
        if answer.recent:
            shared = (n for n in prompt.first if self.parts[n].turn >= answer.recent and n in rendering.first)
            if (anchor := next(shared, None)) is None:
                return None
            in_prompt, in_text = prompt.first[anchor].start, rendering.first[anchor].start
        expected = _with_gaps(prompt.text[in_prompt:])
        actual = _with_gaps(rendering.text[in_text : rendering.turns[turn][0]])
        if actual.startswith(expected):
            return None
        parting = self.habits.shared_length(expected, actual)
        if answer.recent and GAP in expected[parting:]:
            self.use_every_turn(turn)
            return self.difference(rendering, turn)
        shown = slice(parting, parting + SHOWN_DIFFERENCE)
        return Difference(prompt=expected[shown], training=(actual + GAP)[shown])


def _with_gaps(text: str) -> str:
    return MARKED.sub(GAP, text)
