"""What a template does, found by giving it a few tiny conversations."""

import dataclasses
import itertools
import re
from dataclasses import dataclass
from functools import cached_property

from wall_e_core.errors import WallEError
from wall_e_core.tokens.chat.marks import Rendering, marked
from wall_e_core.tokens.chat.style import Style
from wall_e_core.tokens.chat.template import Template
from wall_e_core.tokens.messages import REASONING_KEYS, BadConversation, Message, Tools

CALL_ID = "123456789"
TOOL_NAME = "zqtoolqz"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": TOOL_NAME,
            "description": "A tool",
            "parameters": {"type": "object", "properties": {"a": {"type": "string", "description": "A value"}}},
        },
    }
]
ASKED = Message("user", "a")
ANSWER = Message("assistant", "b")
CALL = Message(
    "assistant", "", [{"id": CALL_ID, "type": "function", "function": {"name": "f", "arguments": {"a": "c"}}}]
)
RESULT = Message("tool", "d", extra={"tool_call_id": CALL_ID, "name": "f"})


@dataclass(frozen=True)
class Wrapper:
    """What stands around reasoning."""

    opening: str = "<think>\n"
    closing: str = "\n</think>\n\n"


class Habits:
    def __init__(self, template: Template, *, for_tools: bool = False) -> None:
        self.template = template
        # A tool_use template may refuse a conversation that has no tools.
        self.tools: Tools = TOOLS if for_tools else None
        self.style = self._find_style()

    def probe(self, messages: list[Message], style: Style | None = None, *, prompt: bool = False) -> Rendering:
        """The conversation with marks, as the template writes it; empty if it refuses."""
        with_marks, parts = marked(messages)
        try:
            text = self.template.render((style or self.style).turns(with_marks), self.tools, prompt=prompt)
        except BadConversation:
            text = ""
        return Rendering(text, parts)

    def _shows(self, messages: list[Message], style: Style | None = None) -> bool:
        rendering = self.probe(messages, style)
        return all(rendering.holds(number) for number in range(len(rendering.parts)))

    def _find_style(self) -> Style:
        style = self._content_style()
        for calls in ("objects", "json", "text"):
            style = dataclasses.replace(style, calls=calls)
            if self._shows([ASKED, CALL], style):
                break
        for key in REASONING_KEYS:
            keyed = dataclasses.replace(style, reasoning_key=key)
            # Some templates show reasoning only beside a tool call.
            if any(self._shows([ASKED, with_reasoning(answer)], keyed) for answer in (ANSWER, CALL)):
                return keyed
        return style

    def _content_style(self) -> Style:
        for style in (Style(), Style(content_as_parts=True)):
            if self._shows([ASKED], style):
                return style
        try:
            text = self.template.render(Style().turns([Message("user", "?")]), self.tools)
        except BadConversation as error:
            raise WallEError(f"{error}.", "Check the chat template's Jinja code.") from None
        if "?" not in text:
            raise WallEError("The chat template does not render a user's message.", "Check its Jinja code.")
        # It alters the text, which each row's check will report.
        return Style()

    @cached_property
    def shows_system(self) -> bool:
        return 0 in self.probe([Message("system", "s"), ASKED, ANSWER]).first

    @cached_property
    def shows_results(self) -> bool:
        return self._shows([ASKED, CALL, RESULT])

    @cached_property
    def shows_tools(self) -> bool:
        try:
            return TOOL_NAME in self.template.render(self.style.turns([ASKED, ANSWER]), TOOLS)
        except BadConversation:
            return False

    @cached_property
    def wrapper(self) -> Wrapper:
        """The template's own, if it has one that it uses only beside tool calls."""
        plain, reasoned = self.probe([ASKED, CALL]), self.probe([ASKED, with_reasoning(CALL)])
        if 1 not in plain.turns or len(reasoned.first) < len(reasoned.parts):
            return Wrapper()
        question, reasoning, name = (reasoned.first[number] for number in range(3))
        before_call = plain.text[plain.first[0].end : plain.turns[1][0]]
        before_reasoning = reasoned.text[question.end : reasoning.start]
        header = self.shared_length(before_call, before_reasoning)
        after_reasoning = reasoned.text[reasoning.end : name.start]
        if not after_reasoning.endswith(before_call[header:]):
            return Wrapper()
        own = Wrapper(before_reasoning[header:], after_reasoning.removesuffix(before_call[header:]))
        return own if own.opening.strip() and own.closing.strip() else Wrapper()

    @cached_property
    def ending(self) -> str:
        """All that follows a conversation's last answer."""
        rendering = self.probe([ASKED, ANSWER])
        if 1 not in rendering.turns:
            return ""
        return rendering.text[rendering.turns[1][1] :]

    @cached_property
    def stop(self) -> str:
        """The part of the ending that the model writes."""
        first = self.template.control_token.search(self.ending)
        if first is None:
            return self.ending
        if self.ending == _between(self.probe([ASKED, ANSWER]), 0, 1):
            # The template adds a generation prompt whether or not it is asked to.
            return self.ending[: first.end()]
        return self.ending.rstrip()

    @cached_property
    def header_stop(self) -> str:
        """If a turn has no end token, the user's header, which stops it instead."""
        if self.ending.strip():
            return ""
        following = _between(self.probe([ASKED, ANSWER, ASKED, ANSWER]), 1, 2)
        return self.leading_control(following.removeprefix(self.ending))

    @cached_property
    def header_stop_after_call(self) -> str:
        alone, answered = self.probe([ASKED, CALL]), self.probe([ASKED, CALL, RESULT])
        if not (self.header_stop and self.shows_results and answered.text.startswith(alone.text)):
            return self.header_stop
        return self.leading_control(answered.text[len(alone.text) :]) or self.header_stop

    def leading_control(self, text: str, at: int = 0) -> str:
        """The control token that `text` goes on with, with any space before it; empty if it goes on with other text."""
        found = self._spaced_control.match(text, at)
        return found[0] if found else ""

    @cached_property
    def _spaced_control(self) -> re.Pattern[str]:
        return re.compile(rf"\s*(?:{self.template.control_token.pattern})")

    def shared_length(self, first: str, second: str) -> int:
        """How far two texts agree, not counting a word or control token in which they part."""
        shared = len(shared_start(first, second))
        if shared == len(first):
            return shared
        for unit in self._unit.finditer(second):
            if unit.end() > shared:
                return min(unit.start(), shared)
        return shared

    @cached_property
    def _unit(self) -> re.Pattern[str]:
        return re.compile(rf"{self.template.control_token.pattern}|\w+")


def shared_start(first: str, second: str) -> str:
    """
    >>> shared_start("Human: Hello", "Human: Hmm")
    'Human: H'
    """
    same = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return first[: sum(1 for _ in same)]


def with_reasoning(message: Message) -> Message:
    return dataclasses.replace(message, reasoning="r")


def _between(rendering: Rendering, turn: int, later: int) -> str:
    if turn not in rendering.turns or later not in rendering.turns:
        return ""
    return rendering.text[rendering.turns[turn][1] : rendering.turns[later][0]]
