"""A prompt with a chosen and a rejected answer."""

from typing import Any

import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.conversational import (
    CHAT_TOKENIZERS,
    CONTEXT_ROLES,
    TemplateOptions,
    check_answers,
)
from wall_e_core.presets.examples import Examples, Shortest
from wall_e_core.presets.guess import Guess
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, OtherTrainer, Role, RoleKind, Task
from wall_e_core.presets.trl_answers import TrlAnswers
from wall_e_core.profiling import Profile
from wall_e_core.tokens.chat.habits import shared_start
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side, with_system_prompt
from wall_e_core.tokens.ragged import common_prefix, common_suffix

SIDES = ("chosen", "rejected")
DPO = OtherTrainer(
    name="TRL's DPOTrainer",
    note="TRL's DPOTrainer tokenizes prompt, chosen and rejected itself. Given the same max_length, it builds these "
    "tensors: every chosen sequence, then every rejected one.",
)


class Preference(TrlAnswers):
    task = Task(
        name="preference",
        about="A prompt with a chosen and a rejected answer, stored in the layout that TRL's DPOTrainer takes.",
        roles={
            "prompt": Role("The prompt; leave it out if both answers begin with it", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "chosen": Role("The better answer", RoleKind.ANSWER),
            "rejected": Role("The worse answer", RoleKind.ANSWER),
            **CONTEXT_ROLES,
        },
        collator="preference",
        trainer=DPO,
        target="chosen_labels",
        sample="preference",
        reserved=("messages", "completion", "tools"),
        head=Head.CAUSAL_LM,
        sides=SIDES,
        tokenizers=CHAT_TOKENIZERS,
        conversational=True,
        options=TemplateOptions,
        hub_category="text-generation",
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return chat_guess.ranked_pair(profile)

    def build(self, shard: Shard) -> Examples:
        examples = super().build(shard)
        chosen, rejected = (sequences.bodies[0] for sequences in examples.sequences)
        alike = common_prefix(chosen, rejected)
        same = (chosen.lengths == rejected.lengths) & (alike == chosen.lengths)
        shard.drop(same, "identical-pair", "Chosen and rejected are the same")
        if self.length.side == "left":
            alike = common_suffix(chosen, rejected)
        lengths = examples.sequences[0].frame.size + alike + 1
        examples.shortest = Shortest(lengths, "identical-pair", "Chosen and rejected are the same once cut")
        return examples

    def is_chat(self, shard: Shard) -> bool:
        """Two plain answers with no prompt are whole transcripts, which a template would only wrap again."""
        plain = "prompt" not in self.columns and pa.types.is_string(shard.column("chosen").type)
        return self.templates is not None and not plain

    def plain_texts(self, cells: dict[str, Any]) -> tuple[str, ...]:
        if any(isinstance(cells.get(role), list | dict) for role in ("prompt", *SIDES)):
            raise self.no_template()
        chosen, rejected = (side(cells[name], "assistant")[0].content for name in SIDES)
        if "prompt" in cells:
            prompt = "\n".join(message.content for message in conversation(cells))
        else:
            common = shared_start(chosen, rejected)
            prompt = common.rpartition(" ")[0] or common
            chosen, rejected = chosen.removeprefix(prompt), rejected.removeprefix(prompt)
        for answer in (chosen, rejected):
            check_answers([Message("user", prompt), Message("assistant", answer)])
        return prompt, chosen, rejected

    def prompt_and_answers(self, cells: dict[str, Any]) -> tuple[list[Message], list[list[Message]]]:
        """The turns that both sides share, and each side's own."""
        chosen, rejected = (side(cells[name], "assistant") for name in SIDES)
        if any(message.role == "user" for message in chosen[:-1]):
            # Each side is the whole conversation.
            last = max(min(len(chosen), len(rejected)) - 1, 0)
            shared = next((index for index in range(last) if chosen[index] != rejected[index]), last)
            prompt = with_system_prompt(chosen[:shared], cells.get("system"))
            chosen, rejected = chosen[shared:], rejected[shared:]
        else:
            prompt = conversation(cells)
        for answer in (chosen, rejected):
            if not answer or answer[0].role != "assistant":
                check_answers(prompt + answer)
                raise BadConversation("The two answers do not follow the same prompt")
        return prompt, [chosen, rejected]

    def conversations(self, cells: dict[str, Any]) -> list[list[Message]]:
        answers = [side(cells[name], "assistant") for name in SIDES]
        if any(message.role == "user" for message in answers[0][:-1]):
            return answers
        if "prompt" in cells:
            return super().conversations(cells)
        # Each answer is a transcript that holds its own prompt.
        transcript = answers[0][0].content if answers[0] else ""
        return [[Message("user", transcript), *answer] for answer in answers]

    def trainer_settings(self) -> list[str]:
        mode = "keep_start" if self.length.side == "right" else "keep_end"
        return [
            "# TRL's DPOTrainer tokenizes prompt, chosen and rejected itself. Give its DPOConfig these:",
            f"dpo_settings = dict(max_length={self.length.max_length}, truncation_mode={mode!r})",
        ]
