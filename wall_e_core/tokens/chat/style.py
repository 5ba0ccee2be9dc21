"""Handing turns to a template in the form that it reads."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from wall_e_core.tokens.chat.template import Turn
from wall_e_core.tokens.messages import INLINE_REASONING, Message


@dataclass(frozen=True, kw_only=True)
class Style:
    content_as_parts: bool = False
    """Templates for images want a list of parts even for plain text."""
    reasoning_key: str | None = None
    """The field that reasoning is read from, if there is one."""
    calls: Literal["objects", "json", "text"] = "objects"
    """Whether a call's arguments are an object or JSON text, or the whole call has to be written into the content."""
    content_beside_calls_is_reasoning: bool = False

    def turns(self, messages: list[Message]) -> list[Turn]:
        """
        >>> Style(reasoning_key="thinking").turns([Message("assistant", "<think>Hm.</think>Yes")])
        [{'role': 'assistant', 'content': 'Yes', 'thinking': 'Hm.'}]
        """
        turns = []
        for message in messages:
            turn = {"role": message.role, "content": message.content, **message.extra}
            if message.role == "assistant":
                self._add_reasoning(turn, message)
                self._add_calls(turn, message.tool_calls)
            if self.content_as_parts:
                turn["content"] = [{"type": "text", "text": turn["content"]}]
            turns.append(turn)
        return turns

    def _add_reasoning(self, turn: Turn, message: Message) -> None:
        if self.reasoning_key is None:
            return
        content, reasoning = message.content, message.reasoning
        if "</think>" in content and (inline := INLINE_REASONING.match(content)):
            reasoning = _paragraphs(reasoning, inline["reasoning"].strip())
            content = content[inline.end() :]
        if message.tool_calls and self.content_beside_calls_is_reasoning:
            content, reasoning = "", _paragraphs(reasoning, content)
        turn["content"] = content
        if reasoning:
            turn[self.reasoning_key] = reasoning

    def _add_calls(self, turn: Turn, calls: list[dict[str, Any]]) -> None:
        if not calls:
            return
        if self.calls == "objects":
            turn["tool_calls"] = calls
        elif self.calls == "json":
            turn["tool_calls"] = [_with_json_arguments(call) for call in calls]
        else:
            texts = [f"<tool_call>\n{_json(call['function'])}\n</tool_call>" for call in calls]
            turn["content"] = "\n".join(text for text in [turn["content"], *texts] if text)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _with_json_arguments(call: dict[str, Any]) -> dict[str, Any]:
    function = call["function"]
    return call | {"function": function | {"arguments": _json(function["arguments"])}}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
