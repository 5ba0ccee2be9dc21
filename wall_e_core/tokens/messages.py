"""One `Message` type between every chat layout and the tokenizer's template."""

import json
import re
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
QUOTED_ROLE = 40
EXTRA_KEYS = ("name", "tool_call_id")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
REASONING_PARTS = ("thinking", "reasoning", "think", "reasoning_text")
# A turn with one of these set to false or 0 is context, and not trained.
LOSS_KEYS = ("weight", "loss", "loss_weight", "train", "training")
SWITCHED_OFF = (0, "0", "0.0", "false", "False")
# A model that was given <think> in its prompt writes only the closing tag, which then stands at a line's edge.
INLINE_REASONING = re.compile(
    r"(?P<opening>\s*<think>|(?=.*?(?:\n</think>|</think>\n)))(?P<reasoning>.*?)(?P<closing></think>\s*)", re.DOTALL
)
TURN_COLUMNS = ("messages", "conversations", "conversation", "dialogue", "dialog", "chat")
PROMPT_COLUMNS = ("instruction", "prompt", "question", "query", "problem", "input", "inputs")
ANSWER_COLUMNS = ("output", "completion", "response", "answer", "solution", "outputs", "targets")

Tools = list[dict[str, Any]] | None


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
    reasoning: str = ""
    """From a field or a content part. Reasoning that is written inside the content stays there."""

    def to_dict(self) -> dict[str, Any]:
        """As an OpenAI-style turn.

        >>> Message("assistant", "Yes", reasoning="Hm.", trained=False).to_dict()
        {'role': 'assistant', 'content': 'Yes', 'reasoning_content': 'Hm.', 'weight': 0}
        """
        turn: dict[str, Any] = {"role": self.role, "content": self.content, **self.extra}
        if self.reasoning:
            turn["reasoning_content"] = self.reasoning
        if self.tool_calls:
            turn["tool_calls"] = self.tool_calls
        if not self.trained:
            turn["weight"] = 0
        return turn


def chat_columns(schema: pa.Schema) -> dict[str, str]:
    """The columns of a known chat layout, by role, going by their names; empty if there is none.

    >>> chat_columns(pa.schema({"Instruction": pa.string(), "output": pa.string()}))
    {'prompt': 'Instruction', 'completion': 'output'}
    """
    names = {name.lower(): name for name in schema.names}

    def first(candidates: tuple[str, ...], taken: str | None = None) -> str | None:
        return next((names[name] for name in candidates if name in names and names[name] != taken), None)

    turns, prompt, answer = first(TURN_COLUMNS), first(PROMPT_COLUMNS), first(ANSWER_COLUMNS)
    holds_turns = turns and (is_list(schema.field(turns).type) or is_json(schema.field(turns).type))
    found: dict[str, str | None]
    if prompt and answer and not holds_turns:
        found = {
            "prompt": prompt,
            "input": first(("input", "context"), taken=prompt),
            "completion": answer,
            "history": first(("history",)),
        }
    elif turns:
        found = {"messages": turns}
    else:
        return {}
    found["system"] = first(("system", "system_prompt"))
    found["tools"] = first(("tools",))
    found["chat_template_kwargs"] = first(("chat_template_kwargs",))
    return {role: name for role, name in found.items() if name}


def conversation(cells: dict[str, Any]) -> list[Message]:
    """The turns in a row's cells, which are keyed by role: messages, or prompt, input, history and completion.

    >>> [(m.role, m.content) for m in conversation({"prompt": "Add", "input": "1 and 2", "completion": "3"})]
    [('user', 'Add\\n\\n1 and 2'), ('assistant', '3')]
    """
    # Where both are given, a prompt and its completion take the place of the messages.
    is_whole = "messages" in cells and not ("prompt" in cells and "completion" in cells)
    messages = turns(cells["messages"]) if is_whole else _prompt_and_completion(cells)
    messages = with_system_prompt(messages, cells.get("system"))
    if not messages:
        raise BadConversation("The conversation is empty", "empty-text")
    return messages


def with_system_prompt(messages: list[Message], system: Any) -> list[Message]:
    """The turns after a system column's text, unless they have a system prompt of their own."""
    if not system or (messages and messages[0].role == "system"):
        return messages
    return [Message("system", show(system)), *messages]


def _prompt_and_completion(cells: dict[str, Any]) -> list[Message]:
    prompt, extra = cells.get("prompt"), cells.get("input")
    if extra and not isinstance(prompt, list):
        prompt = f"{prompt}\n\n{show(extra)}" if prompt else extra
    messages = [*_history(cells.get("history")), *side(prompt, "user")]
    if "completion" not in cells:
        return messages
    if isinstance(prompt, list):
        # A prompt given as turns is context: only the completion is trained.
        for message in messages:
            message.trained = message.role != "assistant"
    return messages + side(cells["completion"], "assistant")


def side(value: Any, role: str) -> list[Message]:
    """A prompt or an answer: text, one turn or several."""
    if isinstance(value, list):
        return turns(value)
    if isinstance(value, dict):
        return turns([value])
    return [Message(role, "" if value is None else show(value))]


def turns(value: Any) -> list[Message]:
    value = _decoded(value)
    if value is not None and not isinstance(value, list):
        raise BadConversation("The conversation is not a list of turns")
    return [_message(turn) for turn in value or ()]


def tool_list(value: Any) -> Tools:
    """The tools on offer, as the JSON schemas that templates take.

    >>> tool_list('[{"name": "clock"}]')
    [{'type': 'function', 'function': {'name': 'clock'}}]
    """
    tools = _decoded(value)
    if not tools:
        return None
    tools = [_decoded(tool) for tool in tools] if isinstance(tools, list) else [tools]
    if not all(isinstance(tool, dict) for tool in tools):
        raise BadConversation("The tools are not a JSON list of objects")
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def template_variables(value: Any) -> dict[str, Any]:
    """A row's own variables for the chat template. One that is null is not set.

    >>> template_variables('{"enable_thinking": false, "reasoning_effort": null}')
    {'enable_thinking': False}
    """
    variables = _decoded(value) or {}
    if not isinstance(variables, dict):
        raise BadConversation("chat_template_kwargs is not a JSON object")
    return {name: given for name, given in variables.items() if given is not None}


def _history(pairs: Any) -> list[Message]:
    pairs = _decoded(pairs) or []
    if not (isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
        return turns(pairs)
    messages = []
    for asked, answer in pairs:
        messages += [*side(asked, "user"), *side(answer, "assistant")]
    return messages


def _message(turn: Any) -> Message:
    if not isinstance(turn, dict):
        raise BadConversation("A turn is not an object with a role and content")
    speaker = str(turn.get("role") or turn.get("from")).lower()
    if speaker not in ROLES:
        raise BadConversation(f"Unknown role {speaker[:QUOTED_ROLE]!r}")
    content = turn.get("content")
    if content is None:
        content = turn.get("value", turn.get("text"))
    if len(turn) == 2 and isinstance(content, str) and speaker != "function_call":
        return Message(ROLES[speaker], content)
    calls = turn.get("tool_calls") or turn.get("function_call")
    if speaker == "function_call":
        content, calls = _text_and_calls(turn)
    text, reasoning_parts = _text_and_reasoning(content)
    message = Message(ROLES[speaker], text, extra={key: turn[key] for key in EXTRA_KEYS if turn.get(key)})
    if message.role != "assistant":
        if calls:
            raise BadConversation(f"A {message.role} turn holds a tool call")
        return message
    # Clients often repeat the reasoning under several names.
    blocks = dict.fromkeys([*(show(turn[key]) for key in REASONING_KEYS if turn.get(key)), *reasoning_parts])
    message.reasoning = "\n\n".join(blocks)
    message.tool_calls = _calls(calls)
    message.trained = not any(turn.get(key) in SWITCHED_OFF for key in LOSS_KEYS)
    return message


def _text_and_calls(turn: dict[str, Any]) -> tuple[str, Any]:
    """ShareGPT's function_call turn may have reasoning before its JSON, and text beside it."""
    text, calls = turn.get("content"), turn.get("value")
    if calls is None:
        text, calls = "", text
    if isinstance(calls, str) and (inline := INLINE_REASONING.match(calls)) and inline["opening"]:
        return inline[0] + show(text or ""), calls[inline.end() :]
    return show(text or ""), calls


def _text_and_reasoning(content: Any) -> tuple[str, list[str]]:
    """
    >>> _text_and_reasoning([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Yes"}])
    ('Yes', ['Hm.'])
    """
    if content is None:
        return "", []
    if not isinstance(content, list):
        return show(content), []
    texts, reasoning = [], []
    for part in content:
        fields = {"text": part} if isinstance(part, str) else part
        if not isinstance(fields, dict):
            return show(content), []
        kind = fields.get("type")
        if kind in REASONING_PARTS:
            given = next((fields[key] for key in (kind, "text", "content", "value") if fields.get(key)), None)
            reasoning.append(_text_and_reasoning(given)[0])
        elif isinstance(fields.get("text"), str):
            texts.append(fields["text"])
        elif kind is None:
            return show(content), []
        else:
            reason = f"A turn holds a part of type {kind}, which text cannot carry"
            raise BadConversation(reason, "template-drops-content")
    return "".join(texts), [block for block in reasoning if block]


def has_media(content: Any) -> bool:
    """Whether a turn's content has a part that is neither text nor reasoning."""
    try:
        _text_and_reasoning(content)
    except BadConversation:
        return True
    return False


def _calls(value: Any) -> list[dict[str, Any]]:
    listed = _decoded(value) or []
    if not isinstance(listed, list):
        listed = [listed]
    return [_call(call) for call in listed]


def _call(call: Any) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not str(function.get("name") or "").strip():
        raise BadConversation("A tool call is not a JSON object with a name")
    # OpenAI stores the arguments as JSON text; templates expect an object.
    arguments = _decoded(function.get("arguments", function.get("parameters"))) or {}
    normal = {"type": "function", "function": {"name": str(function["name"]), "arguments": arguments}}
    if call.get("id"):
        normal["id"] = call["id"]
    return normal


def _decoded(value: Any) -> Any:
    """JSON text decoded, as a CSV cell holds a conversation; anything else as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
