"""Conversations as other providers and tools write them.

A part that is not known here, such as an image, stays in the turn's content, so the preset names it and drops the row.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from wall_e_core.layouts.literals import parsed

Turn = dict[str, Any]
Part = dict[str, Any]
ANTHROPIC_BLOCKS = ("thinking", "redacted_thinking", "tool_use", "tool_result")


@dataclass
class TurnBuilder:
    """The parts of one turn. Each tool result becomes a turn of its own."""

    role: Any
    content: list[Any] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[Part] = field(default_factory=list)
    results: list[Turn] = field(default_factory=list)

    def call(self, name: Any, arguments: Any, id_: Any = None) -> None:
        self.calls.append({"type": "function", "id": id_, "function": {"name": name, "arguments": arguments}})

    def result(self, content: Any, **about: Any) -> None:
        self.results.append({"role": "tool", "content": content, **about})

    def turns(self, **flags: Any) -> list[Turn]:
        turn = {"role": self.role, "content": self.content, **flags}
        if all(isinstance(part, str) for part in self.content):
            turn["content"] = "".join(self.content)
        if self.reasoning:
            turn["reasoning_content"] = "\n\n".join(self.reasoning)
        if self.calls:
            turn["tool_calls"] = self.calls
        if self.results and not (self.content or self.reasoning or self.calls):
            return self.results
        return [*self.results, turn]


def _objects(cell: Any) -> list[dict[str, Any]]:
    """The cell if it is a list of objects, without the null fields that Parquet adds; else nothing."""
    if not isinstance(cell, list) or not all(isinstance(item, dict) for item in cell):
        return []
    return [{key: value for key, value in item.items() if value is not None} for item in cell]


def _all_parts(cell: Any, key: str) -> list[Part]:
    return [part for message in _objects(cell) for part in _objects(message.get(key))]


def anthropic(cell: Any) -> list[Turn] | None:
    """Messages with blocks for thinking, tool use and tool results.

    >>> anthropic([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9"}]}])
    [{'role': 'tool', 'content': '9', 'tool_call_id': 'a'}]
    """
    if not any(block.get("type") in ANTHROPIC_BLOCKS for block in _all_parts(cell, "content")):
        return None
    turns = []
    for message in _objects(cell):
        blocks = _objects(message.get("content"))
        if not blocks:
            turns.append(message)
            continue
        builder = TurnBuilder(message.get("role"))
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    builder.content.append(text)
                case {"type": "thinking", "thinking": str(text)} | {"type": "thinking", "text": str(text)}:
                    builder.reasoning.append(text)
                case {"type": "redacted_thinking"}:
                    pass  # It is encrypted, so there is nothing to learn from it.
                case {"type": "tool_use"}:
                    builder.call(block.get("name"), block.get("input"), block.get("id"))
                case {"type": "tool_result"}:
                    builder.result(block.get("content", ""), tool_call_id=block.get("tool_use_id"))
                case _:
                    builder.content.append(block)
        # Other keys, such as a weight of 0, still hold.
        others = {key: value for key, value in message.items() if key not in ("role", "content")}
        turns += builder.turns(**others)
    return turns


def anthropic_tools(cell: Any) -> list[Part] | None:
    """Tools whose parameters are called `input_schema`. One that already has `parameters` keeps them.

    >>> anthropic_tools([{"input_schema": {"type": "object"}}, {"parameters": {"type": "string"}}])
    [{'parameters': {'type': 'object'}}, {'parameters': {'type': 'string'}}]
    """
    tools = _objects(cell)
    if not any("input_schema" in tool for tool in tools):
        return None
    for tool in tools:
        tool["parameters"] = tool.pop("input_schema", tool.get("parameters", {}))
    return tools


def gemini(cell: Any) -> list[Turn] | None:
    """`contents`, in the spelling of the REST API or of the Python client.

    >>> gemini([{"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Nine."}]}])
    [{'role': 'assistant', 'content': 'Nine.', 'reasoning_content': 'Hm.'}]
    """
    if not _all_parts(cell, "parts"):
        return None
    turns = []
    for message in _objects(cell):
        role = message.get("role", "user")
        builder = TurnBuilder("assistant" if role == "model" else role)
        for part in _objects(message.get("parts")):
            match part:
                case {"text": str(text), "thought": True}:
                    builder.reasoning.append(text)
                case {"text": str(text)}:
                    builder.content.append(text)
                case {"functionCall": dict(call)} | {"function_call": dict(call)}:
                    builder.call(call.get("name"), call.get("args"), call.get("id"))
                case {"functionResponse": dict(answer)} | {"function_response": dict(answer)}:
                    response = json.dumps(answer.get("response"), ensure_ascii=False, default=str)
                    builder.result(response, name=answer.get("name"))
                case _:
                    builder.content.append({"type": next(iter(part), "empty")})
        turns += builder.turns()
    return turns


def gemini_tools(cell: Any) -> list[Part] | None:
    return _all_parts(cell, "functionDeclarations") or _all_parts(cell, "function_declarations") or None


def value_parts(cell: Any) -> list[Turn] | None:
    """LLaMA-Factory's messages, whose parts have a `type` and a `value`.

    >>> value_parts([{"role": "assistant", "content": [{"type": "text", "value": "Hi"}], "loss_weight": 0.0}])
    [{'role': 'assistant', 'content': 'Hi', 'weight': 0}]
    """
    if not any("type" in part and "value" in part for part in _all_parts(cell, "content")):
        return None
    turns = []
    for message in _objects(cell):
        parts = _objects(message.get("content"))
        if not parts:
            turns.append(message)
            continue
        builder = TurnBuilder(message.get("role"))
        for part in parts:
            match part:
                case {"type": "text", "value": str(text)}:
                    builder.content.append(text)
                case {"type": "reasoning", "value": str(text)}:
                    builder.reasoning.append(text)
                case {"type": "tool_call" | "tool_calls", "value": value}:
                    calls = parsed(value) or value
                    builder.calls += calls if isinstance(calls, list) else [calls]
                case _:
                    builder.content.append(part)
        turns += builder.turns(weight=0) if message.get("loss_weight") == 0 else builder.turns()
    return turns


def reply_tree(cell: Any) -> list[Turn] | None:
    """The path through the best-ranked replies of an OpenAssistant tree, as far as its last answer.

    >>> replies = [{"role": "assistant", "text": text, "rank": rank} for text, rank in (("No.", 1), ("Yes.", 0))]
    >>> [turn["content"] for turn in reply_tree({"role": "prompter", "text": "Well?", "replies": replies})]
    ['Well?', 'Yes.']
    """
    if not (isinstance(cell, dict) and "replies" in cell and "role" in cell):
        return None
    turns, node = [], cell
    while node:
        role = node.get("role")
        turns.append({"role": "user" if role == "prompter" else role, "content": node.get("text")})
        replies = [reply for reply in _objects(node.get("replies")) if not reply.get("deleted")]
        node = min(replies, key=_reply_order, default={})
    if len(turns) > 1 and turns[-1]["role"] == "user":
        turns.pop()
    return turns


def _reply_order(reply: dict[str, Any]) -> tuple[float, bool]:
    """Questions have no rank, so one that was answered comes first."""
    rank = reply.get("rank")
    return rank if isinstance(rank, int | float) else math.inf, not reply.get("replies")


def text_parts(cell: Any) -> str | None:
    """A system prompt as Anthropic's list of blocks, or as Gemini's instruction.

    >>> text_parts({"parts": [{"text": "Be brief."}]}), text_parts([{"type": "text", "text": "Be brief."}])
    ('Be brief.', 'Be brief.')
    """
    if isinstance(cell, str):
        return cell
    parts = _objects(cell.get("parts") if isinstance(cell, dict) else cell)
    is_text = [isinstance(part.get("text"), str) and part.keys() <= {"type", "text", "cache_control"} for part in parts]
    if not parts or not all(is_text):
        return None
    return "\n\n".join(part["text"] for part in parts)
