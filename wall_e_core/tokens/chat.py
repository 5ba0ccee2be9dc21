"""Rendering a conversation, and finding the characters that the assistant wrote."""

import dataclasses
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wall_e_core.errors import WallEError, first_line
from wall_e_core.tokens.messages import BadConversation, Message
from wall_e_core.tokens.tokenizer import Span, Tokenizer

Tools = list[dict[str, Any]] | None
REWRITES = (
    "The template rewrites earlier turns as the conversation goes on, so no exact mask exists. "
    "Train on the last turn or on everything, or supply another template"
)
PROBE = "zqprobeqz"


@dataclass
class Template:
    """A chat template, rendered in the sandbox that `transformers` itself uses."""

    source: str
    variables: dict[str, Any]
    end_tokens: tuple[str, ...]

    @staticmethod
    def of(tokenizer: Tokenizer, supplied: str | None) -> "Template | None":
        source = supplied or tokenizer.hf.chat_template
        if isinstance(source, dict):
            source = source.get("default")
        if not source or source == "none":
            return None
        ends = tuple(tokenizer.pieces(sorted(tokenizer.special_ids)))
        template = Template(source, dict(tokenizer.hf.special_tokens_map), ends)
        try:
            rendered = template.render([Message("user", PROBE).to_dict()])
        except BadConversation as error:
            raise WallEError(f"{error}.", "Check the chat template's Jinja code.") from None
        if PROBE not in rendered:
            raise WallEError("The chat template does not render a user's message.", "Check its Jinja code.")
        return template

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    @cached_property
    def compiled(self) -> Any:
        from jinja2 import TemplateError
        from transformers.utils.chat_template_utils import _compile_jinja_template

        try:
            return _compile_jinja_template(self.source)
        except TemplateError as error:
            raise WallEError(f"The chat template is not valid Jinja: {first_line(error)}.", "Correct it.") from None

    @cached_property
    def _context(self) -> dict[str, Any]:
        return {**self.compiled.globals, **self.variables, "documents": None}

    def render(self, turns: list[dict[str, Any]], tools: Tools = None, *, prompt: bool = False) -> str:
        """What `apply_chat_template` gives. The shared context spares Jinja a slow copy of its globals."""
        values = {**self._context, "messages": turns, "tools": tools, "add_generation_prompt": prompt}
        try:
            return "".join(self.compiled.root_render_func(self.compiled.new_context(values, shared=True)))
        except Exception as error:
            raise BadConversation(f"The template refused the conversation: {first_line(error)[:120]}") from None

    def spans(self, turns: list[dict[str, Any]], trained: list[int], tools: Tools) -> tuple[str, list[Span]]:
        """The text, and each trained turn's characters: what follows its generation prompt, through its end token.

        Only lengths of renderings are compared, so an answer that also occurs in the prompt cannot mislead.
        """
        full, spans = self.render(turns, tools), []
        for index in trained:
            before = self.render(turns[:index], tools, prompt=True)
            through = full if index == len(turns) - 1 else self.render(turns[: index + 1], tools)
            if not full.startswith(through):
                # Some templates close the whole conversation with one more end token.
                through = through.removesuffix(self.variables.get("eos_token") or "")
            if not (full.startswith(through) and through.startswith(before)):
                raise BadConversation(REWRITES, "no-exact-mask")
            closed = through.rstrip()
            end = len(closed) if closed.endswith(self.end_tokens) else len(through)
            if end > len(before):
                spans.append((len(before), end))
        return full, spans

    def _probe(self, messages: list[Message], tools: Tools = None) -> str:
        try:
            return self.render([message.to_dict() for message in messages], tools)
        except BadConversation:
            return ""

    @cached_property
    def ignores(self) -> frozenset[str]:
        """What the template leaves out of the text, or refuses."""
        asked, answer = Message("user", "a"), Message("assistant", "b")

        def calling(name: str) -> Message:
            call = {"id": "123456789", "type": "function", "function": {"name": name, "arguments": {"a": 1}}}
            return Message("assistant", "", [call])

        result = Message("tool", PROBE, extra={"tool_call_id": "123456789", "name": "f"})
        tool = {"name": PROBE, "description": "d", "parameters": {"type": "object", "properties": {}}}
        probes = {
            "system": self._probe([Message("system", PROBE), asked, answer]),
            "tool_calls": self._probe([asked, calling(PROBE)]),
            "tool": self._probe([asked, calling("f"), result, answer]),
            "tools": self._probe([asked, answer], [{"type": "function", "function": tool}]),
            "reasoning_content": self._probe([asked, Message("assistant", "b", extra={"reasoning_content": PROBE})]),
            "thinking": self._probe([asked, Message("assistant", "b", extra={"thinking": PROBE})]),
        }
        return frozenset(name for name, text in probes.items() if PROBE not in text)

    def adapted(self, messages: list[Message], tools: Tools) -> tuple[list[Message], Tools, list[str]]:
        """Write as plain text whatever the template would lose. Also gives the names of those parts."""
        lost, result = self.ignores, list[Message]()
        rewritten: dict[str, None] = {}
        if tools and "tools" in lost:
            listing = f"<tools>\n{json.dumps(tools, ensure_ascii=False)}\n</tools>"
            system = messages[0].content + "\n\n" if messages[0].role == "system" else ""
            messages, tools = [Message("system", system + listing), *messages[bool(system) :]], None
            rewritten["the tool list"] = None
        for message in messages:
            if message.tool_calls or message.extra or message.role in lost:
                message = _as_text(message, lost, rewritten)
            if rewritten and result and result[-1].role == message.role == "user":
                message = Message("user", f"{result.pop().content}\n\n{message.content}")
            result.append(message)
        return result, tools, list(rewritten)


def _as_text(message: Message, lost: frozenset[str], rewritten: dict[str, None]) -> Message:
    message = dataclasses.replace(message, extra=dict(message.extra))
    for key in lost & message.extra.keys():
        message.content = f"<think>\n{message.extra.pop(key)}\n</think>\n{message.content}"
        rewritten["reasoning"] = None
    if message.tool_calls and "tool_calls" in lost:
        calls = [
            f"<tool_call>\n{json.dumps(c['function'], ensure_ascii=False)}\n</tool_call>" for c in message.tool_calls
        ]
        message.content, message.tool_calls = "\n".join(filter(None, [message.content, *calls])), []
        rewritten["tool calls"] = None
    if message.role in lost:
        rewritten["tool results" if message.role == "tool" else "the system prompt"] = None
        content = f"<tool_response>\n{message.content}\n</tool_response>" if message.role == "tool" else message.content
        return Message("user", content)
    return message
