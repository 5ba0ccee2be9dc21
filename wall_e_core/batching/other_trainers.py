"""Batches as the trainers that tokenize text themselves lay them out. `preference` has DPOTrainer's."""

from dataclasses import dataclass
from typing import Any

from wall_e_core.tokens.ragged import IGNORE

Rows = list[dict[str, Any]]
INPUTS = ("input_ids", "token_type_ids", "attention_mask")


def kept_columns(sides: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that these collators read."""
    return ("label", *(f"{side}_{name}" for side in sides for name in (*INPUTS, "labels")))


@dataclass
class PaddingCollator:
    tokenizer: Any
    pad_to_multiple_of: int | None = None

    def padded(self, rows: Rows, side: str, names: tuple[str, ...] = INPUTS) -> dict[str, Any]:
        """One side's columns as tensors, without the prefix."""
        from transformers import DataCollatorForSeq2Seq

        present = [name for name in names if name == "input_ids" or f"{side}_{name}" in rows[0]]
        features = [{name: row[f"{side}_{name}"] for name in present} for row in rows]
        batch = DataCollatorForSeq2Seq(self.tokenizer, pad_to_multiple_of=self.pad_to_multiple_of)(features)
        return {name: batch[name] for name in present}


class UnpairedCollator(PaddingCollator):
    """As TRL's KTOTrainer, without its mismatched pairs."""

    def __call__(self, rows: Rows) -> dict[str, Any]:
        import torch

        batch = self.padded(rows, "completion", (*INPUTS, "labels"))
        batch["completion_mask"] = (batch.pop("labels") != IGNORE).long()
        batch["label"] = torch.tensor([row["label"] for row in rows])
        return batch


class PromptCollator(PaddingCollator):
    """What TRL's GRPOTrainer generates from."""

    def __call__(self, rows: Rows) -> dict[str, Any]:
        return self.padded(rows, "prompt")


class EmbeddingCollator(PaddingCollator):
    """As sentence-transformers: each text column is padded on its own."""

    def __call__(self, rows: Rows) -> dict[str, Any]:
        negatives = [name for name in rows[0] if name.startswith("negative") and name.endswith("_input_ids")]
        sides = ["anchor", "positive", *(name.removesuffix("_input_ids") for name in negatives)]
        return {f"{side}_{name}": tensor for side in sides for name, tensor in self.padded(rows, side).items()}
