"""A batch of preference pairs, laid out as TRL's DPOTrainer lays it out."""

from dataclasses import dataclass
from typing import Any

from wall_e_core.presets.preference import SIDES
from wall_e_core.tokens.ragged import IGNORE


@dataclass
class PreferenceCollator:
    """Every chosen sequence, then every rejected one."""

    tokenizer: Any
    pad_to_multiple_of: int | None = None

    def __call__(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        from transformers import DataCollatorForSeq2Seq

        names = ("input_ids", "attention_mask", "labels")
        stacked = [{name: row[f"{side}_{name}"] for name in names} for side in SIDES for row in rows]
        batch = dict(DataCollatorForSeq2Seq(self.tokenizer, pad_to_multiple_of=self.pad_to_multiple_of)(stacked))
        batch["completion_mask"] = (batch.pop("labels") != IGNORE).long()
        return batch
