"""The model class that suits a preset and checkpoint, and a shrunken random instance of it."""

from typing import Any

from wall_e_core.batching import shrinking
from wall_e_core.presets import Head, Preset

MAPPINGS = {
    Head.SEQUENCE_CLASSIFICATION: "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING",
    Head.TOKEN_CLASSIFICATION: "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING",
    Head.QUESTION_ANSWERING: "MODEL_FOR_QUESTION_ANSWERING_MAPPING",
    Head.MULTIPLE_CHOICE: "MODEL_FOR_MULTIPLE_CHOICE_MAPPING",
    Head.SEQ2SEQ_LM: "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    Head.CAUSAL_LM: "MODEL_FOR_CAUSAL_LM_MAPPING",
    Head.MASKED_LM: "MODEL_FOR_MASKED_LM_MAPPING",
    Head.TEXT_ENCODING: "MODEL_FOR_TEXT_ENCODING_MAPPING",
}
STAND_INS = {Head.CAUSAL_LM: "llama", Head.SEQ2SEQ_LM: "t5"}
# With no tokenizer to ask, a stand-in has room for any usual one's ids.
ANY_VOCABULARY = 1 << 18
LEAST_POSITIONS = 512


def head_of(class_names: list[str], *, is_encoder_decoder: bool) -> Head | None:
    """What a model predicts, by the names of its class and of those that it inherits from.

    >>> head_of(["MyModel", "GPT2LMHeadModel"], is_encoder_decoder=False).name
    'CAUSAL_LM'
    """
    for name in class_names:
        for head in Head:
            if name.endswith(f"For{head}"):
                return head
        if name.endswith(("ForConditionalGeneration", "LMHeadModel", "MTModel", "EncoderDecoderModel")):
            return Head.SEQ2SEQ_LM if is_encoder_decoder else Head.CAUSAL_LM
    return None


def checkpoint_config(preset: Preset) -> Any:
    """The checkpoint's config, if it has one with a head for this task."""
    if preset.tokenizer_or_none is None:
        return None
    config = preset.tokenizer.model_config
    return config if type(config) in _mapping(preset) else None


def model_class(preset: Preset) -> Any:
    return _mapping(preset)[type(checkpoint_config(preset) or _stand_in(preset))]


def _mapping(preset: Preset) -> Any:
    import transformers

    return getattr(transformers, MAPPINGS[preset.task.head])


def _stand_in(preset: Preset) -> Any:
    from transformers import AutoConfig

    return AutoConfig.for_model(
        STAND_INS.get(preset.task.head, "bert"),
        vocab_size=preset.tokenizer.traits.size if preset.tokenizer_or_none else ANY_VOCABULARY,
        max_position_embeddings=max(preset.length.max_length, LEAST_POSITIONS),
        decoder_start_token_id=0,
    )


def shrunken(preset: Preset, num_labels: int | None) -> Any:
    settings: dict[str, Any] = {}
    if num_labels:
        settings |= {"num_labels": num_labels, "problem_type": None}
    if preset.tokenizer_or_none:
        settings["pad_token_id"] = preset.padding_tokenizer().pad_token_id
    config = checkpoint_config(preset) or _stand_in(preset)
    return shrinking.shrunken(model_class(preset), config, preset.task.head, settings)
