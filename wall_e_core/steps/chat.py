"""Converting between chat layouts."""

import json
from typing import Any, Literal

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.steps.base import RowStep, put
from wall_e_core.storage import values
from wall_e_core.tokens.messages import (
    BadConversation,
    Message,
    Tools,
    chat_columns,
    conversation,
    has_media,
    tool_list,
)

ChatLayout = Literal["openai", "sharegpt", "alpaca", "prompt-completion"]
SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt", "tool": "observation"}
COLUMNS = {
    "openai": ("messages",),
    "sharegpt": ("conversations",),
    "alpaca": ("system", "instruction", "input", "output"),
    "prompt-completion": ("prompt", "completion"),
}
TURN_LISTS = ("messages", "conversations")


class ConvertChat(RowStep):
    """Convert conversations to another layout. One that the layout cannot hold is dropped."""

    kind = "convert-chat"
    to: ChatLayout = "openai"

    def describe(self) -> str:
        return f"Convert conversations to the {self.to} layout"

    def drop_reason(self) -> str:
        return f"The conversation is malformed, or the {self.to} layout cannot hold it"

    def apply(self, table: pa.Table) -> pa.Table:
        roles = chat_columns(table.schema)
        # Every layout keeps these beside the conversation, as they are.
        roles.pop("chat_template_kwargs", None)
        if not roles:
            raise WallEError(
                "No conversation columns were found.",
                "Rename them first: messages, conversations, instruction and output, or prompt and completion.",
            )
        columns = {role: values.as_written(table, name) for role, name in roles.items()}
        converted = [self._row({role: columns[role][index] for role in roles}) for index in range(table.num_rows)]
        kept = [row for row in converted if row]
        result = table.drop_columns(list(roles.values())).filter(pa.array([bool(row) for row in converted], pa.bool_()))
        for name in COLUMNS[self.to]:
            result = put(result, name, _array(name, [row[name] for row in kept]))
        if "tools" in roles:
            result = put(result, "tools", _array("tools", [row["tools"] for row in kept]))
        return result

    def _row(self, cells: dict[str, Any]) -> dict[str, Any] | None:
        cells, media = _without_media(cells)
        try:
            messages, tools = conversation(cells), tool_list(cells.get("tools"))
        except BadConversation:
            return None
        if self.to == "openai":
            turns = [message.to_dict() for message in messages]
            # TRL parses the tools, so none are an empty list and not an empty string.
            return {"messages": _with_media(turns, "content", media), "tools": _json(tools or [])}
        if self.to == "sharegpt":
            turns = [sharegpt_turn(message) for message in messages]
            return {"conversations": _with_media(turns, "value", media), "tools": _bare(tools)}
        exchange = None if media else _one_exchange(messages, has_system=self.to == "alpaca")
        if exchange is None:
            return None
        system, asked, answer = exchange
        if self.to == "alpaca":
            return {"system": system, "instruction": asked, "input": "", "output": answer, "tools": _bare(tools)}
        return {"prompt": asked, "completion": answer, "tools": _json(tools or [])}


def _array(name: str, cells: list[Any]) -> pa.Array:
    if name not in TURN_LISTS:
        return pa.array(cells, pa.string())
    return values.json_lists(cells)


def _without_media(cells: dict[str, Any]) -> tuple[dict[str, Any], dict[int, Any]]:
    """The cells without the contents that hold images or sound, and those by their turn, counted from the end."""
    turns = cells.get("messages")
    if not isinstance(turns, list):
        return cells, {}
    plain, media = list(turns), {}
    for index, turn in enumerate(turns, -len(turns)):
        for key in ("content", "value"):
            if isinstance(turn, dict) and has_media(turn.get(key)):
                plain[index], media[index] = turn | {key: ""}, turn[key]
    return cells | {"messages": plain}, media


def _with_media(turns: list[dict[str, Any]], key: str, media: dict[int, Any]) -> list[dict[str, Any]]:
    for index, parts in media.items():
        text = turns[index][key]
        turns[index][key] = [{"type": "text", "text": text}, *parts] if text else parts
    return turns


def sharegpt_turn(message: Message) -> dict[str, Any]:
    """
    >>> sharegpt_turn(Message("assistant", "Yes", reasoning="Hm.", trained=False))
    {'from': 'gpt', 'value': '<think>\\nHm.\\n</think>\\n\\nYes', 'weight': 0}
    """
    turn: dict[str, Any] = {"from": SPEAKERS[message.role], "value": _thought(message) + message.content}
    if message.tool_calls:
        calls = [_function_with_id(call) for call in message.tool_calls]
        turn = {"from": "function_call", "value": _thought(message) + _json(calls[0] if len(calls) == 1 else calls)}
        if message.content:
            turn["content"] = message.content
    if not message.trained:
        turn["weight"] = 0
    return turn | message.extra


def _function_with_id(call: dict[str, Any]) -> dict[str, Any]:
    function = dict(call["function"])
    if "id" in call:
        function["id"] = call["id"]
    return function


def _thought(message: Message) -> str:
    """Layouts with no field for reasoning have it before the text, which is where their trainers look."""
    return f"<think>\n{message.reasoning}\n</think>\n\n" if message.reasoning else ""


def _one_exchange(messages: list[Message], *, has_system: bool) -> tuple[str, str, str] | None:
    """The system prompt, the question and the answer, if that is all there is."""
    system = ""
    if has_system and messages[0].role == "system":
        system, messages = messages[0].content, messages[1:]
    if [message.role for message in messages] != ["user", "assistant"]:
        return None
    asked, answer = messages
    if asked.extra or answer.extra or answer.tool_calls or not answer.trained:
        return None
    return system, asked.content, _thought(answer) + answer.content


def _bare(tools: Tools) -> str:
    """The tools as ShareGPT and Alpaca list them: the functions alone."""
    return _json([tool["function"] for tool in tools]) if tools else ""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
