"""The model class that suits a preset and checkpoint, and a shrunken random instance of it."""

from typing import Any

from wall_e_core.batching import shrinking
from wall_e_core.presets import Preset
from wall_e_core.tokens.loading import model_config

MAPPINGS = {
    "SequenceClassification": "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING",
    "TokenClassification": "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING",
    "QuestionAnswering": "MODEL_FOR_QUESTION_ANSWERING_MAPPING",
    "MultipleChoice": "MODEL_FOR_MULTIPLE_CHOICE_MAPPING",
    "Seq2SeqLM": "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    "CausalLM": "MODEL_FOR_CAUSAL_LM_MAPPING",
    "MaskedLM": "MODEL_FOR_MASKED_LM_MAPPING",
}
STAND_INS = {"CausalLM": "llama", "Seq2SeqLM": "t5"}


def checkpoint_config(preset: Preset) -> Any:
    """The checkpoint's config, if it has one with a head for this task."""
    config = model_config(preset.tokenizer_or_none) if preset.tokenizer_or_none else None
    return config if config is not None and type(config) in _mapping(preset) else None


def model_class(preset: Preset) -> Any:
    return _mapping(preset)[type(checkpoint_config(preset) or _stand_in(preset))]


def _mapping(preset: Preset) -> Any:
    import transformers

    return getattr(transformers, MAPPINGS[preset.task.head])


def _stand_in(preset: Preset) -> Any:
    from transformers import AutoConfig

    sizes = {
        "vocab_size": len(preset.tokenizer_or_none.hf) if preset.tokenizer_or_none else 1 << 18,
        "decoder_start_token_id": 0,
    }
    positions = max(preset.length.max_length, 512)
    return AutoConfig.for_model(STAND_INS.get(preset.task.head, "bert"), max_position_embeddings=positions, **sizes)


def shrunken(preset: Preset, num_labels: int | None) -> Any:
    settings: dict[str, Any] = {}
    if num_labels:
        settings |= {"num_labels": num_labels, "problem_type": None}
    if preset.tokenizer_or_none:
        settings["pad_token_id"] = preset.padding_tokenizer().pad_token_id
    config = checkpoint_config(preset) or _stand_in(preset)
    return shrinking.shrunken(model_class(preset), config, preset.task.head, settings)
