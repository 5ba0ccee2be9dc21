"""One `Message` type between every chat layout and the tokenizer's template."""

import json
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from wall_e_core.storage.text import show
from wall_e_core.storage.values import is_json, is_list

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "bot", "model", "chatgpt", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function", "ipython", "function_response", "tool_response"), "tool"),
}
EXTRA_KEYS = ("name", "tool_call_id", "reasoning_content", "thinking")
TURN_COLUMNS = ("messages", "conversations", "conversation", "dialogue", "dialog", "chat")
PROMPT_COLUMNS = ("instruction", "prompt", "question", "query", "problem", "input", "inputs")
ANSWER_COLUMNS = ("output", "completion", "response", "answer", "solution", "outputs", "targets")


class BadConversation(Exception):
    """Why a row is not a usable conversation."""

    def __init__(self, reason: str, code: str = "bad-conversation") -> None:
        super().__init__(reason)
        self.code = code


@dataclass(slots=True)
class Message:
    role: str
    content: str
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
    trained: bool = True
    """False if the data switches this turn's loss off."""

    def to_dict(self) -> dict[str, Any]:
        """As chat templates take it."""
        message = {"role": self.role, "content": self.content, **self.extra}
        return message | {"tool_calls": self.tool_calls} if self.tool_calls else message


def chat_columns(schema: pa.Schema) -> dict[str, str]:
    """The columns of a known chat layout, by role, going by their names; empty if there is none."""
    names = {name.lower(): name for name in schema.names}

    def first(candidates: tuple[str, ...], taken: str | None = None) -> str | None:
        return next((names[name] for name in candidates if name in names and names[name] != taken), None)

    turns, prompt, answer = first(TURN_COLUMNS), first(PROMPT_COLUMNS), first(ANSWER_COLUMNS)
    found: dict[str, str | None]
    if turns and (is_list(schema.field(turns).type) or is_json(schema.field(turns).type) or not (prompt and answer)):
        found = {"messages": turns}
    elif prompt and answer:
        found = {"prompt": prompt, "input": first(("input", "context"), prompt), "completion": answer}
        found["history"] = first(("history",))
    else:
        return {}
    found |= {"system": first(("system", "system_prompt")), "tools": first(("tools",))}
    return {role: name for role, name in found.items() if name}


def conversation(cells: dict[str, Any]) -> list[Message]:
    """The turns in a row's cells, which are keyed by role: messages, or prompt, input, history and completion."""
    if "messages" in cells:
        messages = turns(cells["messages"])
    else:
        prompt, extra = cells.get("prompt"), cells.get("input")
        if extra and not isinstance(prompt, list):
            prompt = f"{prompt}\n\n{show(extra)}" if prompt else extra
        messages = [*_history(cells.get("history")), *side(prompt, "user")]
        if "completion" in cells:
            answers = side(cells["completion"], "assistant")
            # A prompt given as turns is context: only the completion is trained.
            for message in messages if isinstance(prompt, list) else ():
                message.trained = False
            messages += answers
    if cells.get("system") and not (messages and messages[0].role == "system"):
        messages.insert(0, Message("system", show(cells["system"])))
    if not messages:
        raise BadConversation("The conversation is empty", "empty-text")
    return messages


def side(value: Any, role: str) -> list[Message]:
    """A prompt or an answer: text, one turn or several."""
    if isinstance(value, list | dict):
        return turns(value if isinstance(value, list) else [value])
    return [Message(role, "" if value is None else show(value))]


def turns(value: Any) -> list[Message]:
    value = _decoded(value)
    if value is not None and not isinstance(value, list):
        raise BadConversation("The conversation is not a list of turns")
    return [_message(turn) for turn in value or ()]


def tool_list(value: Any) -> list[dict[str, Any]] | None:
    """The tools on offer, as the JSON schemas that templates take."""
    tools = _decoded(value)
    if not tools:
        return None
    tools = [_decoded(tool) for tool in tools] if isinstance(tools, list) else [tools]
    if not all(isinstance(tool, dict) for tool in tools):
        raise BadConversation("The tools are not a JSON list of objects")
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def _history(pairs: Any) -> list[Message]:
    pairs = _decoded(pairs) or []
    if isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        return [m for asked, answer in pairs for m in (*side(asked, "user"), *side(answer, "assistant"))]
    return turns(pairs)


def _message(turn: Any) -> Message:
    if not isinstance(turn, dict):
        raise BadConversation("A turn is not an object with a role and content")
    speaker = str(turn.get("role") or turn.get("from")).lower()
    if speaker not in ROLES:
        raise BadConversation(f"Unknown role {speaker[:40]!r}")
    content = turn.get("content")
    content = turn.get("value", turn.get("text")) if content is None else content
    calls = turn.get("tool_calls") or turn.get("function_call")
    if speaker == "function_call":
        content, calls = "", content
    text = content if isinstance(content, str) else _text(content)
    if len(turn) == 2 and not calls:
        return Message(ROLES[speaker], text)
    extra = {key: turn[key] for key in EXTRA_KEYS if turn.get(key)}
    return Message(ROLES[speaker], text, _calls(calls), extra, turn.get("loss") != 0 and turn.get("weight") != 0)


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return "" if content is None else show(content)
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    for part in parts:
        if not isinstance(part, dict) or not isinstance(part.get("text"), str):
            kind = part.get("type") if isinstance(part, dict) else None
            if kind is None:
                return show(content)
            raise BadConversation(
                f"A turn holds a part of type {kind}, which text cannot carry", "template-drops-content"
            )
    return "".join(part["text"] for part in parts)


def _calls(value: Any) -> list[dict[str, Any]]:
    value = _decoded(value) or []
    calls = []
    for call in value if isinstance(value, list) else [value]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not function.get("name"):
            raise BadConversation("A tool call is not a JSON object with a name")
        # OpenAI stores the arguments as JSON text; templates expect an object.
        described = {"name": function["name"], "arguments": _decoded(function.get("arguments")) or {}}
        calls.append({"type": "function", "function": described} | ({"id": call["id"]} if call.get("id") else {}))
    return calls


def _decoded(value: Any) -> Any:
    """JSON text decoded, as a CSV cell holds a conversation; anything else as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
