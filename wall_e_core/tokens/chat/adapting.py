"""Changing a conversation that a template cannot write as it is, so that nothing in it is lost."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from wall_e_core.tokens.chat.habits import Habits
from wall_e_core.tokens.chat.style import Style
from wall_e_core.tokens.messages import Message, Tools


@dataclass(frozen=True)
class Adapted:
    messages: list[Message]
    tools: Tools
    style: Style
    rewritten: tuple[str, ...] = ()
    """The names of what the template would have lost."""

    def changed(self, what: str, messages: list[Message]) -> "Adapted":
        return dataclasses.replace(self, messages=messages, rewritten=(*self.rewritten, what))


def adapted(messages: list[Message], tools: Tools, habits: Habits) -> Adapted:
    """Write as plain text what this template never shows."""
    talk = Adapted(messages, tools, habits.style)
    if tools and not habits.shows_tools:
        talk = _tools_as_text(talk)
    roles = {message.role for message in talk.messages}
    if habits.style.calls == "text":
        talk = _calls_as_text(talk)
    if "tool" in roles and not habits.shows_results:
        talk = _results_as_text(talk)
    if "system" in roles and not habits.shows_system:
        talk = _system_as_text(talk, first=0)
    return talk


def alternatives(talk: Adapted) -> Iterator[Adapted]:
    """Other forms to try when the template refuses this one or loses part of it, the least changed first."""
    repairs: list[Callable[[Adapted], Adapted]] = [
        _one_call_in_a_turn,
        _with_call_ids,
        _content_as_reasoning,
        _later_system_as_text,
    ]
    for start in (talk, _results_as_text(_calls_as_text(talk))):
        useful = [repair for repair in repairs if repair(start) != start]
        for count in range(len(useful) + 1):
            for chosen in itertools.combinations(useful, count):
                result = start
                for repair in chosen:
                    result = repair(result)
                if result != talk:
                    yield result


def _tools_as_text(talk: Adapted) -> Adapted:
    listing = f"<tools>\n{json.dumps(talk.tools, ensure_ascii=False)}\n</tools>"
    first, *rest = talk.messages
    if first.role == "system":
        messages = [Message("system", f"{first.content}\n\n{listing}"), *rest]
    else:
        messages = [Message("system", listing), first, *rest]
    return dataclasses.replace(talk, tools=None).changed("the tool list", messages)


def _calls_as_text(talk: Adapted) -> Adapted:
    if "tool calls" in talk.rewritten or not any(message.tool_calls for message in talk.messages):
        return talk
    style = dataclasses.replace(talk.style, calls="text")
    return dataclasses.replace(talk, style=style).changed("tool calls", talk.messages)


def _results_as_text(talk: Adapted) -> Adapted:
    def as_text(index: int, message: Message) -> str | None:
        if message.role != "tool":
            return None
        return f"<tool_response>\n{message.content}\n</tool_response>"

    return _as_user_turns(talk, "tool results", as_text)


def _system_as_text(talk: Adapted, *, first: int) -> Adapted:
    def as_text(index: int, message: Message) -> str | None:
        return message.content if message.role == "system" and index >= first else None

    return _as_user_turns(talk, "the system prompt", as_text)


def _later_system_as_text(talk: Adapted) -> Adapted:
    return _system_as_text(talk, first=1)


def _as_user_turns(talk: Adapted, what: str, as_text: Callable[[int, Message], str | None]) -> Adapted:
    """User turns that come to stand side by side are joined, as many templates insist on alternation."""
    texts = [as_text(index, message) for index, message in enumerate(talk.messages)]
    if all(text is None for text in texts):
        return talk
    messages: list[Message] = []
    for original, text in zip(talk.messages, texts, strict=True):
        message = original if text is None else Message("user", text)
        if messages and messages[-1].role == message.role == "user":
            message = Message("user", f"{messages.pop().content}\n\n{message.content}")
        messages.append(message)
    return talk.changed(what, messages)


def _results_after(messages: list[Message], index: int) -> list[Message]:
    following = (messages[at] for at in range(index + 1, len(messages)))
    return list(itertools.takewhile(lambda message: message.role == "tool", following))


def _in_order_of(calls: list[dict[str, Any]], results: list[Message]) -> list[Message]:
    """Results in the order of their calls, if their ids say which that is."""
    ids = [call.get("id") for call in calls]
    if not all(result.extra.get("tool_call_id") in ids for result in results):
        return results
    return sorted(results, key=lambda result: ids.index(result.extra.get("tool_call_id")))


def _one_call_in_a_turn(talk: Adapted) -> Adapted:
    """Calls made at once become calls made one after another, each with its result."""
    if talk.style.calls == "text" or all(len(message.tool_calls) < 2 for message in talk.messages):
        return talk
    messages, index = [], 0
    while index < len(talk.messages):
        message, results = talk.messages[index], _results_after(talk.messages, index)
        index += 1 + len(results)
        calls = message.tool_calls
        turns = [dataclasses.replace(message, tool_calls=calls[:1])]
        turns += [Message("assistant", "", [call], trained=message.trained) for call in calls[1:]]
        if len(results) == len(calls) > 1:
            for turn, result in zip(turns, _in_order_of(calls, results), strict=True):
                messages += [turn, result]
        else:
            messages += [*turns, *results]
    return talk.changed("all but one of a turn's tool calls", messages)


def _with_call_ids(talk: Adapted) -> Adapted:
    """Ids of nine digits, which suit the strictest templates, for calls and their results."""
    messages = list(talk.messages)
    numbers = itertools.count(1)
    for index, message in enumerate(talk.messages):
        if not message.tool_calls or talk.style.calls == "text":
            continue
        calls: list[dict[str, Any]] = [call | {"id": f"{next(numbers):09}"} for call in message.tool_calls]
        messages[index] = dataclasses.replace(message, tool_calls=calls)
        results = _in_order_of(message.tool_calls, _results_after(talk.messages, index))
        messages[index + 1 : index + 1 + len(results)] = results
        for at, (call, result) in enumerate(zip(calls, results, strict=False), index + 1):
            extra = {"name": call["function"]["name"], **result.extra, "tool_call_id": call["id"]}
            messages[at] = dataclasses.replace(result, extra=extra)
    # Nothing that anyone wrote is changed, so there is nothing to report.
    return dataclasses.replace(talk, messages=messages)


def _content_as_reasoning(talk: Adapted) -> Adapted:
    if not (talk.style.reasoning_key and any(message.tool_calls and message.content for message in talk.messages)):
        return talk
    style = dataclasses.replace(talk.style, content_beside_calls_is_reasoning=True)
    return dataclasses.replace(talk, style=style).changed("text beside a tool call", talk.messages)
