"""The presets: for each task, how rows become tokens and labels."""

from typing import Any

import pydantic

from wall_e_core.presets.base import Preset
from wall_e_core.presets.classification import Classification
from wall_e_core.presets.embedding import Embedding
from wall_e_core.presets.language_modeling import CausalLM, MaskedLM
from wall_e_core.presets.multi_label import MultiLabel
from wall_e_core.presets.multiple_choice import MultipleChoice
from wall_e_core.presets.preference import Preference
from wall_e_core.presets.pretokenized import Pretokenized
from wall_e_core.presets.prompt_only import PromptOnly
from wall_e_core.presets.question_answering import QuestionAnswering
from wall_e_core.presets.regression import Regression
from wall_e_core.presets.seq2seq import Seq2Seq
from wall_e_core.presets.sft import Sft
from wall_e_core.presets.task import Head, Options, RoleKind, Task
from wall_e_core.presets.token_classification import TokenClassification
from wall_e_core.presets.unpaired_preference import UnpairedPreference

__all__ = ["PRESETS", "AllOptions", "Head", "Preset", "RoleKind", "Task"]

_REGISTRY: tuple[type[Preset], ...] = (
    Classification,
    Regression,
    MultiLabel,
    TokenClassification,
    QuestionAnswering,
    MultipleChoice,
    Seq2Seq,
    CausalLM,
    MaskedLM,
    Sft,
    Preference,
    UnpairedPreference,
    PromptOnly,
    Embedding,
    Pretokenized,
)
PRESETS = {preset.task.name: preset for preset in _REGISTRY}


def _all_options() -> type[Options]:
    """Every preset's options in one model, as a recipe is validated before `auto` has chosen its preset."""
    fields: dict[str, Any] = {}
    for preset in PRESETS.values():
        for name, field in preset.task.options.model_fields.items():
            fields.setdefault(name, (field.annotation, field))
    return pydantic.create_model("AllOptions", __base__=Options, **fields)


AllOptions = _all_options()
