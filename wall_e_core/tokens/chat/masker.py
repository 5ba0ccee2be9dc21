"""From a conversation to its examples, under one template."""

import dataclasses
from functools import cached_property

from wall_e_core.tokens.chat import adapting
from wall_e_core.tokens.chat.adapting import Adapted
from wall_e_core.tokens.chat.habits import ANSWER, ASKED, CALL, RESULT, Habits
from wall_e_core.tokens.chat.layout import Example
from wall_e_core.tokens.chat.marks import PartKind, replaced
from wall_e_core.tokens.chat.planning import Loss, Masked, Planning, TooLarge, with_repeat
from wall_e_core.tokens.chat.template import Template
from wall_e_core.tokens.messages import BadConversation, Message, Tools

STAND_IN = "x"
REMEMBERED_SHAPES = 2_000
# Planning takes a few kilobytes for each turn.
MAX_TURNS = 100_000
# One emoji makes Python take four bytes for every character, in each copy that a template makes.
MAX_WIDE_CHARACTERS = 30_000_000


class Masker:
    def __init__(self, template: Template, *, for_tools: bool = False) -> None:
        self.template = template
        self.habits = Habits(template, for_tools=for_tools)
        self._by_shape: dict[object, Masked | None] = {}

    def masked(
        self, messages: list[Message], tools: Tools = None, *, loss: Loss = "assistant", one_example: bool = False
    ) -> Masked:
        """The examples that train a conversation's answers. Raises BadConversation if there are no exact ones."""
        _require_room(messages)
        adapted = adapting.adapted(messages, tools, self.habits)
        is_plain = not adapted.tools and not any(message.tool_calls or message.extra for message in messages)
        if is_plain and (masked := self._like_its_shape(adapted, loss, one_example)):
            return masked
        try:
            return self._planned(adapted, loss, one_example)
        except TooLarge:
            raise
        except BadConversation:
            for alternative in adapting.alternatives(adapted):
                try:
                    return self._planned(alternative, loss, one_example)
                except BadConversation:
                    continue
            raise

    def _planned(self, adapted: Adapted, loss: Loss, one_example: bool) -> Masked:
        planning = Planning(adapted, self.habits, loss)
        return planning.as_one_example() if one_example else planning.masked()

    def _like_its_shape(self, adapted: Adapted, loss: Loss, one_example: bool) -> Masked | None:
        """Most rows differ from others only in their words, so the plan for stand-in words is filled with theirs.

        That costs one rendering for each example, which must equal the filled text.
        """
        texts = []

        def stand_in(turn: int, kind: PartKind, text: str) -> str:
            texts.append(text)
            return STAND_IN

        blanks = replaced(adapted.messages, stand_in)
        shape = (loss, one_example, *[(m.role, m.content, m.reasoning, m.trained) for m in blanks])
        # Read once, as another thread may clear the shapes meanwhile.
        try:
            plan = self._by_shape[shape]
        except KeyError:
            plan = self._plan_for(dataclasses.replace(adapted, messages=blanks), loss, one_example)
            if len(self._by_shape) >= REMEMBERED_SHAPES:
                self._by_shape.clear()
            self._by_shape[shape] = plan
        if plan is None:
            return None
        turns = adapted.style.turns(adapted.messages)
        examples: list[Example] = []
        repeated = 0
        for blank in plan.examples:
            example = Example(blank.layout, [texts[number] for number in blank.layout.gaps])
            if blank is not plan.examples[-1]:
                repeated = with_repeat(repeated, example.text)
            try:
                own = self.template.render(turns[: blank.layout.turns])
            except BadConversation:
                return None
            if example.text != own and example.text != own + self.habits.header_stop:
                return None
            examples.append(example)
        return Masked(examples, adapted, plan.present, tag_fault=plan.tag_fault)

    def _plan_for(self, blank: Adapted, loss: Loss, one_example: bool) -> Masked | None:
        try:
            plan = self._planned(blank, loss, one_example)
        except BadConversation:
            return None
        return None if plan.restored else plan

    @cached_property
    def stop_tokens(self) -> frozenset[str]:
        """The tokens that end an assistant's turn."""
        stops = set()
        for messages in ([ASKED, ANSWER, ASKED, ANSWER], [ASKED, CALL, RESULT, ANSWER]):
            try:
                examples = self.masked(messages, self.habits.tools, loss="all").examples
            except BadConversation:
                continue
            for example in examples:
                stops |= {example.text[slice(*each.span)] for each in example.written if each.kind is PartKind.STOP}
        return frozenset(stops)


def _require_room(messages: list[Message]) -> None:
    if len(messages) > MAX_TURNS:
        raise TooLarge(f"The conversation has over {MAX_TURNS:,} turns. Split it into several rows")
    texts = [text for message in messages for text in (message.content, message.reasoning) if text]
    if sum(map(len, texts)) > MAX_WIDE_CHARACTERS and max(map(max, texts)) > "\uffff":
        raise TooLarge(
            f"The conversation has over {MAX_WIDE_CHARACTERS:,} characters, the limit for one with emoji or other "
            "characters past U+FFFF. Split it into several rows"
        )
