"""Prompts to generate from, as GRPO does."""

import dataclasses
from typing import Any

import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.conversational import CHAT_TOKENIZERS, CONTEXT_ROLES, Conversational, TemplateOptions
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, OtherTrainer, Role, Task
from wall_e_core.profiling import Profile
from wall_e_core.storage.values import json_lists
from wall_e_core.tokens.chat.adapting import adapted
from wall_e_core.tokens.frame import BARE
from wall_e_core.tokens.messages import BadConversation, Message, conversation

GRPO = OtherTrainer(
    name="TRL's GRPOTrainer",
    note="TRL's GRPOTrainer tokenizes each prompt itself, pads on the left, and generates from it num_generations "
    "times. Here each is shown once. The other columns go to your reward functions.",
    reshuffles=True,
    repeats_rows=True,
    passes_columns_on=True,
)


class PromptOnly(Conversational):
    task = Task(
        name="prompt-only",
        about="Prompts for TRL's GRPOTrainer to generate from, with the other columns kept for the reward.",
        roles={
            "prompt": Role("The prompt, as text or turns. A last answer is left out"),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "system": CONTEXT_ROLES["system"],
        },
        collator="prompt-only",
        trainer=GRPO,
        sides=("prompt",),
        # A reward function already has arguments with these names.
        reserved=("prompts", "completion", "completions", "completion_ids", "trainer_state"),
        sample="puzzles",
        head=Head.CAUSAL_LM,
        tokenizers=CHAT_TOKENIZERS,
        conversational=True,
        options=TemplateOptions,
        hub_category="text-generation",
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return chat_guess.unanswered(profile)

    def length_policy(self) -> LengthPolicy:
        """GRPOTrainer cuts no prompt, and one without its end would ask for something else."""
        return dataclasses.replace(super().length_policy(), overlong="drop")

    @property
    def padding_side(self) -> str:
        """A model goes on from the last position."""
        return self.chosen_padding_side or "left"

    def conversations(self, cells: dict[str, Any]) -> list[list[Message]]:
        messages = conversation(cells)
        while messages and messages[-1].role == "assistant":
            messages.pop()
        return [messages]

    def check(self, messages: list[Message]) -> None:
        if not any(message.content.strip() for message in messages if message.role == "user"):
            raise BadConversation("The prompt is empty", "empty-text")

    def build(self, shard: Shard) -> Examples:
        texts, turns = [], []
        for row, cells in enumerate(shard.cells()):
            try:
                text, stored = self._rendered(shard, row, cells)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                text, stored = "", []
            texts.append(text)
            turns.append(stored)
        array = pa.array(texts, pa.string())
        # A template writes its own special tokens; adding the tokenizer's too would double them.
        frame, prompts = (BARE, json_lists(turns)) if self.templates else (self.tokenizer.frame(), array)
        sequences = Sequences("prompt", frame, [self.ids(array)], [array], self.length.max_length)
        return Examples([sequences], targets={"prompt": prompts})

    def _rendered(self, shard: Shard, row: int, cells: dict[str, Any]) -> tuple[str, list[dict[str, Any]]]:
        """The text that is generated from, and the turns that give it."""
        if self.templates is None and isinstance(cells["prompt"], list | dict):
            raise self.no_template()
        (messages,) = self.conversations(cells)
        self.check(messages)
        if self.templates is None:
            return "\n".join(message.content for message in messages), []
        masker = self.masker(cells)
        talk = adapted(messages, None, masker.habits)
        if talk.rewritten:
            reason = f"The template would lose {', '.join(talk.rewritten)}, so that is written in another form"
            shard.flag(row, "template-drops-content", reason)
        turns = talk.style.turns(talk.messages)
        return masker.template.render(turns, prompt=True), turns

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return examples.targets | self.inputs_by_side(examples)

    def trainer_settings(self) -> list[str]:
        return [
            "# TRL's GRPOTrainer tokenizes the prompts itself. Give its GRPOConfig these:",
            f"grpo_settings = dict(chat_template_kwargs={self.options.chat_template_kwargs!r})",
        ]
