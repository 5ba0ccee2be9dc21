"""A prompt with one answer, which is good or bad."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import WallEError
from wall_e_core.presets import chat_guess
from wall_e_core.presets.conversational import CHAT_TOKENIZERS, CONTEXT_ROLES, TemplateOptions, check_answers
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Columns, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.multi_label import flags_in
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, OtherTrainer, Role, RoleKind, Task
from wall_e_core.presets.trl_answers import TrlAnswers
from wall_e_core.profiling import Profile
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.tokens.messages import BadConversation, Message, conversation

# The KTO paper weighs the good answers, all together, from 1 to 4/3 times as much as the bad.
MAX_GOOD_TO_BAD = 4 / 3
KTO = OtherTrainer(
    name="TRL's KTOTrainer",
    note="TRL's KTOTrainer tokenizes prompt and completion itself. Given the same max_length, it builds these tensors, "
    "and for its KL term also each prompt with its neighbour's answer.",
    shuffles_once=True,
)


class UnpairedPreference(TrlAnswers):
    task = Task(
        name="unpaired-preference",
        about="A prompt with one answer that is good or bad, stored in the layout that TRL's KTOTrainer takes.",
        roles={
            "messages": Role("The turns, ending in the answer; or use prompt and completion", required=False),
            "prompt": Role("The instruction or question", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "completion": Role("The answer", RoleKind.ANSWER, required=False),
            "label": Role("True or 1 for a good answer, false or 0 for a bad one", RoleKind.LABEL),
            "history": Role("Earlier pairs of question and answer", required=False),
            **CONTEXT_ROLES,
        },
        alternatives=((("messages",), ("completion", "prompt", "input")),),
        collator="unpaired-preference",
        trainer=KTO,
        target="completion_labels",
        sides=("completion",),
        # TRL would unpair chosen and rejected, or take the others for the conversation.
        reserved=("messages", "chosen", "rejected", "tools", "prompt_ids", "completion_ids"),
        sample="feedback",
        head=Head.CAUSAL_LM,
        tokenizers=CHAT_TOKENIZERS,
        conversational=True,
        options=TemplateOptions,
        hub_category="text-generation",
    )
    good = bad = 0
    """The answers of each kind among the rows for training."""

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return chat_guess.judged_answer(profile)

    @classmethod
    def missing(cls, columns: Columns) -> list[str]:
        needed = ("label",) if "messages" in columns else ("prompt", "completion", "label")
        return [role for role in needed if role not in columns]

    def length_policy(self) -> LengthPolicy:
        if self.config.truncation_side == "left":
            raise WallEError(
                "KTOTrainer always cuts a row's end.",
                "Cut from the end (--set preset.truncation_side=right), "
                "or drop longer rows (--set preset.overlong=drop).",
            )
        return super().length_policy()

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        for split, table in tables:
            for shard in shards(table) if split == TRAIN else ():
                verdicts = flags_in(values.column(shard, self.columns["label"]).combine_chunks())
                self.good += int(np.sum(verdicts == 1))
                self.bad += int(np.sum(verdicts == 0))

    def notices(self, schema: pa.Schema) -> tuple[str, ...]:
        if not self.good + self.bad:
            return ()
        share = self.good / (self.good + self.bad)
        return (f"The rows for training hold {self.good:,} good answers ({share:.0%}) and {self.bad:,} bad ones.",)

    def prompt_and_answers(self, cells: dict[str, Any]) -> tuple[list[Message], list[list[Message]]]:
        """The verdict is on all that follows the last request."""
        messages = conversation(cells)
        check_answers(messages)
        asked = max((at + 1 for at, message in enumerate(messages) if message.role in ("system", "user")), default=0)
        if asked == len(messages) or messages[asked].role != "assistant":
            raise BadConversation("The last request has no answer")
        return messages[:asked], [messages[asked:]]

    def plain_texts(self, cells: dict[str, Any]) -> tuple[str, ...]:
        if any(isinstance(cell, list | dict) for cell in (cells.get("prompt"), cells.get("completion", []))):
            raise self.no_template()
        prompt, (answer,) = self.prompt_and_answers(cells)
        return "\n".join(message.content for message in prompt), answer[0].content

    def screen(self, shard: Shard) -> None:
        self._labels(shard)
        super().screen(shard)

    def _labels(self, shard: Shard) -> pa.Array:
        verdicts = flags_in(shard.column("label"))
        shard.drop(np.isnan(verdicts), "missing-label", f"{self.columns['label']} is neither true nor false")
        return pa.array(verdicts == 1)

    def build(self, shard: Shard) -> Examples:
        labels = self._labels(shard)
        examples = super().build(shard)
        return dataclasses.replace(examples, targets=examples.targets | {"label": labels})

    def trainer_settings(self) -> list[str]:
        settings = {"max_length": self.length.max_length, **kto_weights(self.good, self.bad)}
        return [
            "# TRL's KTOTrainer tokenizes prompt and completion itself. Give its KTOConfig these:",
            f"kto_settings = {settings!r}",
        ]


def kto_weights(good: int, bad: int) -> dict[str, float]:
    """The weight that makes up for the rarer kind of answer, if one is needed.

    >>> kto_weights(10, 30), kto_weights(30, 10), kto_weights(12, 10)
    ({'desirable_weight': 3.0}, {'undesirable_weight': 3.0}, {})
    """
    if not (good and bad) or bad <= good <= MAX_GOOD_TO_BAD * bad:
        return {}
    if good < bad:
        return {"desirable_weight": round(bad / good, 2)}
    return {"undesirable_weight": round(good / bad, 2)}
