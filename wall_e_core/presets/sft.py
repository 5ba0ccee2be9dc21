"""Supervised fine-tuning on conversations or prompts with completions."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.conversational import CHAT_TOKENIZERS, Conversational, TemplateOptions, check_answers
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Columns, Guess
from wall_e_core.presets.language_modeling import closed_frame
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import Profile
from wall_e_core.tokens.messages import BadConversation, Message, conversation
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.tokens.tokenizer import BARE, Span


class SftOptions(TemplateOptions):
    loss: Literal["assistant", "last", "all"] = "assistant"
    """Train on every assistant turn, on the last one, or on everything."""


class Sft(Conversational):
    task = Task(
        name="sft",
        about="Chat or instruction tuning, with the loss on the assistant's turns.",
        roles={
            "messages": Role("The list of turns; or use prompt and completion", required=False),
            "prompt": Role("The instruction or question", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "completion": Role("The answer", RoleKind.ANSWER, required=False),
            "system": Role("The system prompt", RoleKind.CONTEXT, required=False),
            "history": Role("Earlier pairs of question and answer", required=False),
            "tools": Role("The tools on offer", RoleKind.CONTEXT, required=False),
        },
        alternatives=((("messages",), ("completion", "prompt", "input")),),
        collator="seq2seq",
        sample="chat",
        head=Head.CAUSAL_LM,
        tokenizers=CHAT_TOKENIZERS,
        conversational=True,
        target="labels",
        options=SftOptions,
        hub_category="text-generation",
    )
    options: SftOptions

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return chat_guess.answered(profile)

    @classmethod
    def missing(cls, columns: Columns) -> list[str]:
        return [] if "messages" in columns else [role for role in ("prompt", "completion") if role not in columns]

    def build(self, shard: Shard) -> Examples:
        if self.template is None and "completion" not in self.columns:
            raise self.no_template()
        texts, spans = [], []
        for row, cells in enumerate(shard.cells()):
            try:
                text, trained = self._render(shard, row, cells)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                text, trained = "", []
            texts.append(text)
            spans.append(trained)
        everything = self.options.loss == "all"
        ids, inside = self.tokenizer.encode_spans(texts, spans, self.config.engine)
        labels = ids if everything else ids.with_values(np.where(inside.values, ids.values, np.int32(IGNORE)))
        # A template writes its own special tokens; adding the tokenizer's too would double them.
        frame = BARE if self.template else closed_frame(self.tokenizer)
        text_array = pa.array(texts, pa.string())
        return Examples(
            [Sequences("input", frame, [ids], [text_array], self.length.max_length, labels, everything, True)]
        )

    def _render(self, shard: Shard, row: int, cells: dict[str, Any]) -> tuple[str, list[Span]]:
        if "completion" in cells and "prompt" in cells:
            cells.pop("messages", None)
        messages = conversation(cells)
        check_answers(messages)
        if self.template is None:
            return self._plain(messages)
        messages, tools = self.adapted(shard, row, messages, cells.get("tools"))
        # A greeting that opens the conversation answers nothing, and has no generation prompt to start from.
        trained = [i for i, message in enumerate(messages) if i and message.role == "assistant" and message.trained]
        trained = {"assistant": trained, "last": trained[-1:], "all": []}[self.options.loss]
        return self.template.spans([message.to_dict() for message in messages], trained, tools)

    def _plain(self, messages: list[Message]) -> tuple[str, list[Span]]:
        """A prompt runs straight into its completion; a question or instruction gets a line break."""
        *context, answer = (message.content for message in messages)
        prompt = "\n".join(context)
        if self.columns["completion"] != "completion" and not (prompt[-1:].isspace() or answer[:1].isspace()):
            prompt += "\n"
        return prompt + answer, [(len(prompt), len(prompt) + len(answer))]
