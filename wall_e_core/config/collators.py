"""The collators on offer, as descriptions: the preview builds them, and the export's script spells them out."""

from dataclasses import dataclass, field
from typing import Any

from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import unknown


@dataclass(frozen=True)
class CollatorSpec:
    callable: str
    module: str = "transformers"
    pads: bool = True
    """Whether it takes the tokenizer and `pad_to_multiple_of`."""
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def is_class(self) -> bool:
        return self.callable[0].isupper()

    @property
    def masks(self) -> bool:
        return bool(self.settings.get("mlm"))

    def arguments(self, recipe: Recipe) -> dict[str, Any]:
        """Its keyword arguments, besides the tokenizer."""
        arguments = dict(self.settings)
        if self.masks:
            arguments |= {"mlm_probability": recipe.batching.mlm_probability, "seed": recipe.dataset.seed}
        if self.pads and recipe.batching.pad_to_multiple_of:
            arguments["pad_to_multiple_of"] = recipe.batching.pad_to_multiple_of
        return arguments

    @property
    def title(self) -> str:
        return self.callable + "".join(f"({name}={value})" for name, value in self.settings.items())


COLLATORS = {
    "default": CollatorSpec("default_data_collator", pads=False),
    "with-padding": CollatorSpec("DataCollatorWithPadding"),
    "seq2seq": CollatorSpec("DataCollatorForSeq2Seq"),
    "token-classification": CollatorSpec("DataCollatorForTokenClassification"),
    "causal-lm": CollatorSpec("DataCollatorForLanguageModeling", settings={"mlm": False}),
    "masked-lm": CollatorSpec("DataCollatorForLanguageModeling", settings={"mlm": True}),
    "multiple-choice": CollatorSpec("DataCollatorForMultipleChoice"),
    "flattening": CollatorSpec("DataCollatorWithFlattening", pads=False),
    "packed": CollatorSpec("collate_packed", "wall_e_core.tokens.packed", pads=False),
    "default_collate": CollatorSpec("default_collate", "wall_e_core.dataset.utils", pads=False),
    "pseudo_collate": CollatorSpec("pseudo_collate", "wall_e_core.dataset.utils", pads=False),
    "preference": CollatorSpec("PreferenceCollator", "wall_e_core.batching.preference"),
    "unpaired-preference": CollatorSpec("UnpairedCollator", "wall_e_core.batching.other_trainers"),
    "prompt-only": CollatorSpec("PromptCollator", "wall_e_core.batching.other_trainers"),
    "embedding": CollatorSpec("EmbeddingCollator", "wall_e_core.batching.other_trainers"),
}


def collator_name(recipe: Recipe, default: str) -> str:
    """The recipe's collator, or else the task's `default`."""
    name = recipe.batching.collator or default
    if name not in COLLATORS:
        raise unknown("collator", name, COLLATORS)
    return name
