"""Converting between chat layouts."""

import json
from typing import Any, Literal

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.steps.base import RowStep, put
from wall_e_core.storage import values
from wall_e_core.tokens.messages import BadConversation, Message, chat_columns, conversation

TURNS = pa.list_(pa.struct({"from": pa.string(), "value": pa.string()}))
SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt", "tool": "observation"}
LAYOUTS = {
    "openai": {"messages": pa.list_(pa.json_())},
    "sharegpt": {"conversations": TURNS},
    "alpaca": dict.fromkeys(("system", "instruction", "input", "output"), pa.string()),
    "prompt-completion": dict.fromkeys(("prompt", "completion"), pa.string()),
}


class ConvertChat(RowStep):
    """Convert conversations to another layout. One that the layout cannot hold is dropped."""

    kind = "convert-chat"
    to: Literal["openai", "sharegpt", "alpaca", "prompt-completion"] = "openai"

    def describe(self) -> str:
        return f"Convert conversations to the {self.to} layout"

    def drop_reason(self) -> str:
        return f"The conversation is malformed, or the {self.to} layout cannot hold it"

    def apply(self, table: pa.Table) -> pa.Table:
        roles = chat_columns(table.schema)
        roles.pop("tools", None)
        if not roles:
            raise WallEError(
                "No conversation columns were found.",
                "Rename them first: messages, conversations, instruction and output, or prompt and completion.",
            )
        cells = {role: values.as_written(table, name) for role, name in roles.items()}
        converted = [self._convert({role: cells[role][i] for role in roles}) for i in range(table.num_rows)]
        result = table.drop_columns(list(roles.values())).filter(pa.array([bool(c) for c in converted], pa.bool_()))
        for index, (name, kind) in enumerate(LAYOUTS[self.to].items()):
            stored = pa.list_(pa.string()) if self.to == "openai" else kind
            result = put(result, name, pa.array([row[index] for row in converted if row], stored).cast(kind))
        return result

    def _convert(self, cells: dict[str, Any]) -> tuple[Any, ...] | None:
        try:
            messages = conversation(cells)
        except BadConversation:
            return None
        if self.to == "openai":
            return (
                [json.dumps(m.to_dict() | ({} if m.trained else {"weight": 0}), ensure_ascii=False) for m in messages],
            )
        if any(m.extra or not m.trained or (m.tool_calls and m.content) for m in messages):
            return None
        if self.to == "sharegpt":
            return ([_turn(message) for message in messages],)
        system = messages.pop(0).content if self.to == "alpaca" and messages[0].role == "system" else ""
        if [message.role for message in messages] != ["user", "assistant"] or messages[1].tool_calls:
            return None
        asked, answer = (message.content for message in messages)
        return (system, asked, "", answer) if self.to == "alpaca" else (asked, answer)


def _turn(message: Message) -> dict[str, str]:
    if not message.tool_calls:
        return {"from": SPEAKERS[message.role], "value": message.content}
    calls = [call["function"] for call in message.tool_calls]
    return {"from": "function_call", "value": json.dumps(calls if calls[1:] else calls[0], ensure_ascii=False)}
