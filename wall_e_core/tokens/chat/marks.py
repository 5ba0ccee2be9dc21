"""Marks around each piece of a conversation's text, so that it can be found in what a template makes of it.

The text itself is never searched for, so an answer that also occurs in the prompt cannot mislead.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from wall_e_core.tokens.messages import INLINE_REASONING, Message
from wall_e_core.tokens.tokenizer import Span

# Letters and digits pass through any escaping.
MARKED = re.compile(r"Zq7part(\d+)O(.*?)Zq7part\1C", re.DOTALL)
# Templates look at how a user's turn begins or ends, for <tool_response> or /nothink, so marks go inside those.
LEADING_TAG = re.compile(r"<[^<>]{1,40}>\s*")
TRAILING_TAG = re.compile(r"\s{0,8}(<[^<>]{1,40}>|/\w{1,20})\Z")
LONGEST_TRAILING_TAG = 50


class PartKind(StrEnum):
    ANSWER = "answer"
    REASONING = "reasoning"
    CALL = "call"
    """A tool call's name."""
    ARGUMENT = "argument"
    STOP = "stop"
    """Written by the template, to end an assistant's turn."""
    OTHER = "other"
    """Written by someone other than the assistant."""


@dataclass(frozen=True, slots=True)
class Part:
    turn: int
    kind: PartKind
    text: str


# Takes a part's turn, kind and text, and gives what stands in its place.
Replace = Callable[[int, PartKind, str], str]


def mark(number: int, text: str) -> str:
    return f"Zq7part{number}O{text}Zq7part{number}C"


def unmarked(text: str) -> str:
    """
    >>> unmarked("<user>" + mark(0, "Hi") + "</user>")
    '<user>Hi</user>'
    """
    return MARKED.sub(r"\2", text)


def marked(messages: list[Message]) -> tuple[list[Message], list[Part]]:
    """The conversation with marks, and its parts by number."""
    parts: list[Part] = []

    def numbered(turn: int, kind: PartKind, text: str) -> str:
        parts.append(Part(turn, kind, text))
        return mark(len(parts) - 1, text)

    return replaced(messages, numbered), parts


def kinds_written(messages: list[Message]) -> tuple[PartKind, ...]:
    """What the assistant wrote, with a stop for each of its turns.

    >>> [kind.value for kind in kinds_written([Message("user", "Hi"), Message("assistant", "Yes", reasoning="Hm.")])]
    ['reasoning', 'answer', 'stop']
    """
    kinds = [part.kind for part in marked(messages)[1] if part.kind not in (PartKind.OTHER, PartKind.ARGUMENT)]
    return (*kinds, *(PartKind.STOP for message in messages if message.role == "assistant"))


def replaced(messages: list[Message], replace: Replace) -> list[Message]:
    """The conversation with each part replaced. Space around a part stays, as templates trim it.

    >>> replaced([Message("assistant", "<think>Hm.</think> Yes ")], lambda turn, kind, text: kind.name)[0].content
    '<think>REASONING</think> ANSWER '
    """
    result = []
    for turn, message in enumerate(messages):
        if message.role != "assistant":
            content = _others_text(message.content, turn, replace)
            result.append(Message(message.role, content, extra=message.extra))
            continue
        reasoning = _core(message.reasoning, turn, PartKind.REASONING, replace)
        content = _answer(message.content, turn, replace)
        calls = [_call(call, turn, replace) for call in message.tool_calls]
        result.append(
            Message(
                message.role,
                content,
                tool_calls=calls,
                extra=message.extra,
                trained=message.trained,
                reasoning=reasoning,
            )
        )
    return result


def _core(text: str, turn: int, kind: PartKind, replace: Replace) -> str:
    core = text.strip()
    if not core:
        return text
    return text.replace(core, replace(turn, kind, core), 1)


def _others_text(text: str, turn: int, replace: Replace) -> str:
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if leading := LEADING_TAG.match(text, start):
        start = leading.end()
    if trailing := TRAILING_TAG.search(text, max(start, end - LONGEST_TRAILING_TAG), end):
        end = trailing.start()
    if start >= end:
        return _core(text, turn, PartKind.OTHER, replace)
    return text[:start] + _core(text[start:end], turn, PartKind.OTHER, replace) + text[end:]


def _answer(content: str, turn: int, replace: Replace) -> str:
    inline = INLINE_REASONING.match(content) if "</think>" in content else None
    if inline is None:
        return _core(content, turn, PartKind.ANSWER, replace)
    reasoning = _core(inline["reasoning"], turn, PartKind.REASONING, replace)
    answer = _core(content[inline.end() :], turn, PartKind.ANSWER, replace)
    return inline["opening"] + reasoning + inline["closing"] + answer


def _call(call: dict[str, Any], turn: int, replace: Replace) -> dict[str, Any]:
    def argument(value: Any) -> Any:
        if isinstance(value, str):
            return _core(value, turn, PartKind.ARGUMENT, replace)
        if isinstance(value, list):
            return [argument(item) for item in value]
        if isinstance(value, dict):
            return {key: argument(item) for key, item in value.items()}
        return value

    name = _core(call["function"]["name"], turn, PartKind.CALL, replace)
    return call | {"function": {"name": name, "arguments": argument(call["function"]["arguments"])}}


@dataclass(frozen=True, slots=True)
class Occurrence:
    """A part in a rendering. Its start and end include the marks."""

    number: int
    start: int
    end: int
    shown: str


@dataclass
class Rendering:
    """A template's text for a marked conversation."""

    text: str
    parts: list[Part]

    @cached_property
    def occurrences(self) -> list[Occurrence]:
        return [Occurrence(int(m[1]), m.start(), m.end(), m[2]) for m in MARKED.finditer(self.text)]

    @cached_property
    def first(self) -> dict[int, Occurrence]:
        """Each part's first occurrence, in the text's order. A tool's name may come again with its result."""
        found: dict[int, Occurrence] = {}
        for occurrence in self.occurrences:
            found.setdefault(occurrence.number, occurrence)
        return found

    @cached_property
    def turns(self) -> dict[int, Span]:
        """For each turn that shows, from the start of its first part to the end of its last."""
        found: dict[int, Span] = {}
        for number, occurrence in self.first.items():
            turn = self.parts[number].turn
            start = found[turn][0] if turn in found else occurrence.start
            found[turn] = (start, occurrence.end)
        return found

    def holds(self, number: int) -> bool:
        """Whether the part is there whole. The template may have escaped it."""
        if number not in self.first:
            return False
        shown, text = self.first[number].shown, self.parts[number].text
        return shown == text or _has_words(shown, text) or _has_words(shown, json.dumps(text))


def _has_words(shown: str, text: str) -> bool:
    r"""
    >>> _has_words(r"say \"hi\"", 'say "hi"'), _has_words("say", "say hi")
    (True, False)
    """
    at = 0
    for word in re.findall(r"\w+", text):
        at = shown.find(word, at)
        if at < 0:
            return False
        at += len(word)
    return True
