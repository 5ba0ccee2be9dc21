"""What the presets that render conversations share."""

from functools import cached_property
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Options
from wall_e_core.tokens.chat import Template, Tools
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side, tool_list

CHAT_TOKENIZERS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Qwen/Qwen2.5-0.5B-Instruct",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)


class TemplateOptions(Options):
    chat_template: str | None = None
    """A Jinja template to use instead of the tokenizer's; none for plain prompt and completion."""


class Conversational(Preset):
    options: TemplateOptions

    @cached_property
    def template(self) -> Template | None:
        return Template.of(self.tokenizer, self.options.chat_template)

    def screen(self, shard: Shard) -> None:
        for row, cells in enumerate(shard.cells()):
            try:
                for whole in self._conversations(cells):
                    check_answers(whole)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))

    def _conversations(self, cells: dict[str, Any]) -> list[list[Message]]:
        if not self.task.sides:
            return [conversation(cells)]
        # Without a prompt, each answer holds its own.
        prompt = conversation(cells) if "prompt" in cells else [Message("user", "...")]
        return [prompt + side(cells[name], "assistant") for name in self.task.sides]

    def no_template(self) -> WallEError:
        return WallEError(
            f"{self.tokenizer.name} has no chat template, which conversations need.",
            "Choose an instruction-tuned tokenizer, or supply a template.",
        )

    def adapted(self, shard: Shard, row: int, messages: list[Message], tools: Any) -> tuple[list[Message], Tools]:
        """The conversation with nothing that the template would lose."""
        assert self.template
        messages, listed, rewritten = self.template.adapted(messages, tool_list(tools) if tools else None)
        if rewritten:
            reason = f"The template would lose {', '.join(rewritten)}; they were written into the turns as text"
            shard.flag(row, "template-drops-content", reason)
        return messages, listed


def check_answers(messages: list[Message]) -> list[int]:
    """The positions of the assistant's turns, none of which may be empty."""
    answers = [index for index, message in enumerate(messages) if message.role == "assistant"]
    if not answers:
        raise BadConversation("There is no assistant turn")
    if any(not (messages[index].content.strip() or messages[index].tool_calls) for index in answers):
        raise BadConversation("An assistant turn is empty")
    if not any(message.content.strip() for message in messages[: answers[-1]]):
        raise BadConversation("The prompt is empty", "empty-text")
    return answers
