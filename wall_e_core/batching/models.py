"""The model class that suits a preset and checkpoint, and a shrunken random instance of it."""

import copy
from typing import Any

from wall_e_core.errors import WallEError, first_line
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
# The names under which architectures keep their sizes. Vocabulary and positions stay, so that their errors do too.
SMALL = {
    32: "hidden_size d_model n_embd dim embedding_size word_embed_proj_dim pooler_hidden_size",
    64: "intermediate_size d_ff n_inner hidden_dim ffn_dim encoder_ffn_dim decoder_ffn_dim moe_intermediate_size",
    16: "head_dim d_kv",
    2: "num_attention_heads num_key_value_heads num_heads n_head n_heads "
    "encoder_attention_heads decoder_attention_heads",
    1: "num_hidden_layers num_layers num_decoder_layers n_layer n_layers encoder_layers decoder_layers",
}
MAX_PARAMETERS = 100_000_000


def checkpoint_config(preset: Preset) -> Any:
    """The checkpoint's config, if it has one with a head for this task."""
    config = model_config(preset.loaded) if preset.loaded else None
    return config if config is not None and type(config) in _mapping(preset) else None


def model_class(preset: Preset) -> Any:
    return _mapping(preset)[type(checkpoint_config(preset) or _stand_in(preset))]


def _mapping(preset: Preset) -> Any:
    import transformers

    return getattr(transformers, MAPPINGS[preset.head])


def _stand_in(preset: Preset) -> Any:
    from transformers import AutoConfig

    sizes = {"vocab_size": len(preset.loaded.hf) if preset.loaded else 1 << 18, "decoder_start_token_id": 0}
    positions = max(preset.max_length, 512)
    return AutoConfig.for_model(STAND_INS.get(preset.head, "bert"), max_position_embeddings=positions, **sizes)


def shrunken(preset: Preset, num_labels: int | None) -> Any:
    """Randomly initialised from the config alone: no weights are downloaded, and no remote code runs."""
    import torch

    config = copy.deepcopy(checkpoint_config(preset) or _stand_in(preset))
    for size, names in SMALL.items():
        for name in names.split():
            if isinstance(vars(config).get(name), int):
                setattr(config, name, size)
    if isinstance(vars(config).get("layer_types"), list):
        config.layer_types = config.layer_types[:1]
    config.dtype = torch.float32
    if num_labels:
        config.num_labels, config.problem_type = num_labels, None
    if preset.loaded and getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = preset.padding_tokenizer().pad_token_id
    build = model_class(preset)
    try:
        with torch.device("meta"):
            parameters = sum(parameter.numel() for parameter in build(config).parameters())
        if parameters > MAX_PARAMETERS:
            raise ValueError(f"it still has {parameters:,} parameters")
        return build(config)
    except Exception as error:
        raise WallEError(
            f"{build.__name__} could not be shrunk: {first_line(error)}.", "This says nothing about your batch."
        ) from error
