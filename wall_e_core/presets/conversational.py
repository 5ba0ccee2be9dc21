"""What the presets that render conversations share."""

import json
from functools import cached_property
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator

from wall_e_core.errors import WallEError
from wall_e_core.presets.account import ChatExamples, account_of
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Options, Role, RoleKind
from wall_e_core.tokens.chat import Loss, Masked, Masker, Template, Templates
from wall_e_core.tokens.chat.diagnosis import template_fault
from wall_e_core.tokens.chat.template import RESERVED_VARIABLES
from wall_e_core.tokens.messages import BadConversation, Message, conversation, template_variables, tool_list

CHAT_TOKENIZERS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Qwen/Qwen2.5-0.5B-Instruct",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
VARIABLES = "chat_template_kwargs"
CONTEXT_ROLES = {
    "system": Role("The system prompt", RoleKind.CONTEXT, required=False),
    "tools": Role("The tools on offer", RoleKind.CONTEXT, required=False),
    VARIABLES: Role("The row's own variables for the template", RoleKind.CONTEXT, required=False),
}
# A template may act otherwise under each set of variables, so each has its own masker.
REMEMBERED_MASKERS = 64


def _settable(variables: dict[str, Any] | None) -> dict[str, Any] | None:
    if reserved := _reserved(variables or {}):
        raise ValueError(f"{reserved} comes from each row, and cannot be set here")
    return variables


class TemplateOptions(Options):
    chat_template: str | None = None
    """A Jinja template to use instead of the tokenizer's; none for plain prompt and completion."""
    chat_template_kwargs: Annotated[dict[str, Any] | None, AfterValidator(_settable)] = None
    """Variables for the template, such as enable_thinking. A column of this name overrides them for its row."""


class Conversational(Preset):
    options: TemplateOptions

    @cached_property
    def templates(self) -> Templates | None:
        return Templates.of(self.tokenizer, self.options.chat_template)

    @property
    def template(self) -> Template | None:
        """The one for a row with no tools or variables of its own."""
        return None if self.templates is None else self.masker({}).template

    @property
    def template_fault(self) -> str | None:
        return None if self.templates is None else template_fault(self.masker({}).habits)

    def notices(self, schema: pa.Schema) -> tuple[str, ...]:
        stops = sorted(stop_tokens(self))
        sizes = self.tokenizer.encode(pa.array(stops, pa.string()), "reference").lengths
        return tuple(
            f"The template ends a turn with {stop}, which is not one token of {self.tokenizer.name}. "
            "Use the tokenizer that the template was made for."
            for stop, size in zip(stops, sizes, strict=True)
            if size != 1
        )

    def screen(self, shard: Shard) -> None:
        for row, cells in enumerate(shard.cells()):
            try:
                for whole in self.conversations(cells):
                    self.check(whole)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))

    def account(self, shard: Shard, examples: Examples) -> pa.Table | None:
        if not isinstance(examples, ChatExamples):
            return None
        return account_of(examples, examples.kept(shard), self.tokenizer, self.length.side).to_table()

    def conversations(self, cells: dict[str, Any]) -> list[list[Message]]:
        """The row's whole conversation, or one for each of its answers. It needs no tokenizer."""
        return [conversation(cells)]

    def check(self, messages: list[Message]) -> None:
        check_answers(messages)

    def no_template(self) -> WallEError:
        return WallEError(
            f"{self.tokenizer.name} has no chat template, which conversations need.",
            "Choose an instruction-tuned tokenizer, or supply a template.",
        )

    def variables(self, cells: dict[str, Any]) -> dict[str, Any]:
        """The recipe's variables for the template, with the row's over them."""
        own = template_variables(cells.get(VARIABLES))
        if reserved := _reserved(own):
            raise BadConversation(f"{VARIABLES} cannot set {reserved}")
        return (self.options.chat_template_kwargs or {}) | own

    def masker(self, cells: dict[str, Any]) -> Masker:
        """The template as it is for this row."""
        if self.templates is None:
            raise self.no_template()
        default, tool_use = self.templates.default, self.templates.tool_use
        for_tools = tool_use.source != default.source and bool(tool_list(cells.get("tools")))
        variables = self.variables(cells)
        key = (for_tools, json.dumps(variables, sort_keys=True, default=str) if variables else "")
        if (masker := self._maskers.get(key)) is None:
            template = tool_use if for_tools else default
            try:
                masker = Masker(template.with_variables(variables), for_tools=for_tools)
            except WallEError as error:
                if variables == self.variables({}):
                    raise
                raise BadConversation(f"With the row's {VARIABLES}: {error.problem.rstrip('.')}") from None
            if len(self._maskers) >= REMEMBERED_MASKERS:
                self._maskers.clear()
            self._maskers[key] = masker
        return masker

    @cached_property
    def _maskers(self) -> dict[tuple[bool, str], Masker]:
        return {}

    def masked(
        self,
        shard: Shard,
        row: int,
        messages: list[Message],
        cells: dict[str, Any],
        *,
        loss: Loss = "assistant",
        one_example: bool = False,
    ) -> Masked:
        """The conversation's examples. What had to be done to get them goes into the ledger."""
        tools = tool_list(cells.get("tools"))
        masked = self.masker(cells).masked(messages, tools, loss=loss, one_example=one_example)
        if lost := [*masked.adapted.rewritten, *masked.restored]:
            reason = f"The template would lose {', '.join(lost)}, so that is written in another form"
            shard.flag(row, "template-drops-content", reason)
        if masked.tag_fault:
            reason = f"The template's generation tags {masked.tag_fault}, so the mask was derived instead"
            shard.flag(row, "content-lost", reason)
        return masked


def stop_tokens(preset: Preset) -> frozenset[str]:
    """What ends an assistant's turn, under the preset's template or else its tokenizer's."""
    if isinstance(preset, Conversational):
        return preset.masker({}).stop_tokens if preset.templates else frozenset()
    try:
        templates = Templates.of(preset.tokenizer)
        return Masker(templates.default).stop_tokens if templates else frozenset()
    except WallEError:
        # This preset does not use the template, so a fault in it is none of the run's.
        return frozenset()


def _reserved(variables: dict[str, Any]) -> str | None:
    return next((name for name in RESERVED_VARIABLES if name in variables), None)


def check_answers(messages: list[Message]) -> list[int]:
    """The positions of the assistant's turns, none of which may be empty.

    >>> check_answers([Message("user", "Hi"), Message("assistant", "Hello")])
    [1]
    """
    answers = [index for index, message in enumerate(messages) if message.role == "assistant"]
    if not answers:
        raise BadConversation("There is no assistant turn")
    if any(not (messages[index].content.strip() or messages[index].tool_calls) for index in answers):
        raise BadConversation("An assistant turn is empty")
    if not any(message.content.strip() for message in messages[: answers[-1]]):
        raise BadConversation("The prompt is empty", "empty-text")
    return answers
