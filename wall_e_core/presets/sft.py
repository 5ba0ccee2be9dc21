"""Supervised fine-tuning on conversations or prompts with completions."""

import dataclasses
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.account import ChatExamples, written_in
from wall_e_core.presets.conversational import (
    CHAT_TOKENIZERS,
    CONTEXT_ROLES,
    Conversational,
    TemplateOptions,
    check_answers,
)
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Columns, Guess
from wall_e_core.presets.language_modeling import closed_frame
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import Profile
from wall_e_core.storage.values import is_text
from wall_e_core.tokens.chat import Example, Loss, PartKind
from wall_e_core.tokens.frame import BARE, Frame
from wall_e_core.tokens.messages import BadConversation, Message, conversation
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.tokens.tokenizer import Span

TEMPLATE_ADDED = (
    "The plain prompt and completion were put into the tokenizer's chat template, as one user and one assistant turn. "
    "TRL would train on them as they are; for that, set `preset.chat_template` to none."
)


class SftOptions(TemplateOptions):
    loss: Loss = "assistant"
    """Train on every assistant turn, on the last one, or on everything."""
    pack: bool = False
    """Fit whole examples together into sequences of the max length, with position_ids."""


class Sft(Conversational):
    task = Task(
        name="sft",
        about="Chat or instruction tuning, with the loss on the assistant's turns.",
        roles={
            "messages": Role("The list of turns; or use prompt and completion", required=False),
            "prompt": Role("The instruction or question", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "completion": Role("The answer", RoleKind.ANSWER, required=False),
            "history": Role("Earlier pairs of question and answer", required=False),
            **CONTEXT_ROLES,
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

    def length_policy(self) -> LengthPolicy:
        policy = super().length_policy()
        if self.options.pack:
            return dataclasses.replace(policy, best_fit=True, fixed_padding=False)
        return policy

    def notices(self, schema: pa.Schema) -> tuple[str, ...]:
        if self.has_plain_columns(schema) and self.options.chat_template is None and self.templates:
            return (TEMPLATE_ADDED, *super().notices(schema))
        return super().notices(schema)

    def has_plain_columns(self, schema: pa.Schema) -> bool:
        """Whether the rows are what TRL takes for plain text: strings called prompt and completion."""
        return all(
            self.columns.get(name) == name and name in schema.names and is_text(schema.field(name).type)
            for name in ("prompt", "completion")
        )

    def build(self, shard: Shard) -> Examples:
        if self.templates is None:
            return self._plain_examples(shard)
        made: list[Example | None] = []
        rows: list[int] = []
        present = Counter[tuple[PartKind, ...]]()
        for row, cells in enumerate(shard.cells()):
            messages, masked = [], None
            try:
                messages = self._messages(cells)
                masked = self.masked(shard, row, messages, cells, loss=self.options.loss)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
            present[written_in(messages, masked)] += 1
            for example in masked.examples if masked else [None]:
                made.append(example)
                rows.append(row)
        texts = [example.text if example else "" for example in made]
        spans = [example.spans if example else [] for example in made]
        # A template writes its own special tokens; adding the tokenizer's too would double them.
        sequences = self._sequences(texts, spans, BARE)
        return ChatExamples([sequences], rows=np.array(rows, np.int64), made=[made], present=present)

    def _messages(self, cells: dict[str, Any]) -> list[Message]:
        messages = conversation(cells)
        check_answers(messages)
        return messages

    def _sequences(self, texts: list[str], spans: list[list[Span]], frame: Frame) -> Sequences:
        ids, inside = self.tokenizer.encode_spans(texts, spans, self.config.engine)
        return Sequences(
            name="input",
            frame=frame,
            bodies=[ids],
            texts=[pa.array(texts, pa.string())],
            limit=self.length.max_length,
            labels=ids.with_values(np.where(inside.values, ids.values, np.int32(IGNORE))),
            trains_head=self.options.loss == "all",
            trains_tail=True,
        )

    def _plain_examples(self, shard: Shard) -> Examples:
        if "completion" not in self.columns:
            raise self.no_template()
        texts, spans = [], []
        for row, cells in enumerate(shard.cells()):
            try:
                prompt, answer = self._plain(self._messages(cells))
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                prompt = answer = ""
            texts.append(prompt + answer)
            spans.append([(len(prompt), len(prompt + answer))] if answer else [])
        sequences = self._sequences(texts, spans, closed_frame(self.tokenizer))
        if self.options.loss == "all":
            sequences = dataclasses.replace(sequences, labels=sequences.bodies[0])
        return Examples([sequences])

    def _plain(self, messages: list[Message]) -> tuple[str, str]:
        """A prompt runs straight into its completion; a question or instruction gets a line break."""
        if any(message.tool_calls or message.reasoning for message in messages):
            raise BadConversation("Without a chat template, reasoning and tool calls have no place", "content-lost")
        *context, answer = (message.content for message in messages)
        prompt = "\n".join(context)
        is_spaced = prompt[-1:].isspace() or answer[:1].isspace()
        if self.columns["completion"] != "completion" and not is_spaced:
            prompt += "\n"
        return prompt, answer
