"""A tiny random model of a checkpoint's architecture. No weights are downloaded, and no remote code runs."""

import copy
import warnings
from typing import Any

from wall_e_core.errors import WallEError, first_line

# The names under which architectures keep their sizes. Vocabulary and positions stay, so that their errors do too.
SMALL = {
    32: "hidden_size d_model n_embd dim embedding_size word_embed_proj_dim pooler_hidden_size embed_dim "
    "hidden_size_per_layer_input",
    64: "intermediate_size d_ff n_inner hidden_dim ffn_dim encoder_ffn_dim decoder_ffn_dim moe_intermediate_size "
    "intermediate_size_mlp shared_expert_intermediate_size ffn_hidden_size",
    2: "num_attention_heads num_key_value_heads num_heads n_head n_heads "
    "encoder_attention_heads decoder_attention_heads",
}
LAYER_COUNTS = (
    "num_hidden_layers",
    "num_layers",
    "num_decoder_layers",
    "n_layer",
    "n_layers",
    "encoder_layers",
    "decoder_layers",
    "depth",
)
# Some architectures need a head to be the width divided by the heads. Others tie its size to further settings.
HEAD_SIZES = (16, None)
MAX_PARAMETERS = 100_000_000


def shrunken(model_class: Any, config: Any, head: str, settings: dict[str, Any]) -> Any:
    """A model that has been seen to train on a control batch, so that it can't be to blame for a failure."""
    failures = []
    for head_size in HEAD_SIZES:
        try:
            with warnings.catch_warnings(action="ignore"):
                model = _built(model_class, _small_config(model_class, config, head_size, settings))
                _train_on_control_batch(model, head)
        except Exception as error:
            failures.append(error)
        else:
            return model
    raise WallEError(
        f"{model_class.__name__} could not be shrunk to a model that trains: {first_line(failures[0])}.",
        "This says nothing about your batch.",
    ) from failures[0]


def _small_config(model_class: Any, config: Any, head_size: int | None, settings: dict[str, Any]) -> Any:
    config = copy.deepcopy(config)
    if not isinstance(config, model_class.config_class):
        # As AutoModel does: the class is only the text part of a model that also sees images.
        config = config.get_text_config()
    _shrink(config, head_size)
    for part in {id(each): each for each in (config, config.get_text_config())}.values():
        for name, value in settings.items():
            if name != "pad_token_id" or getattr(part, name, None) is None:
                setattr(part, name, value)
    return config


def _shrink(config: Any, head_size: int | None) -> None:
    import torch

    sizes = {name: size for size, names in SMALL.items() for name in names.split()}
    sizes |= dict.fromkeys(LAYER_COUNTS, 1)
    if head_size:
        sizes |= {"head_dim": head_size, "d_kv": head_size}
    if isinstance(vars(config).get("layer_types"), list):
        config.layer_types = list(dict.fromkeys(config.layer_types))
        sizes |= dict.fromkeys(LAYER_COUNTS, len(config.layer_types))
    for name, size in sizes.items():
        if isinstance(vars(config).get(name), int):
            setattr(config, name, size)
    config.dtype, config.use_cache = torch.float32, False
    for name in config.sub_configs:
        if (part := getattr(config, name, None)) is not None:
            _shrink(part, head_size)


def _built(model_class: Any, config: Any) -> Any:
    import torch

    with torch.device("meta"):
        parameters = sum(parameter.numel() for parameter in model_class(config).parameters())
    if parameters > MAX_PARAMETERS:
        raise ValueError(f"it still has {parameters:,} parameters")
    return model_class(config)


def _train_on_control_batch(model: Any, head: str) -> None:
    import torch

    ids = torch.arange(4, 20).reshape(2, 8)
    # BART and its kin classify from the last end token.
    end = getattr(model.config, "eos_token_id", None)
    if isinstance(end, int) and end < getattr(model.config, "vocab_size", 0):
        ids[:, -1] = end
    zeros = torch.zeros(2, dtype=torch.int64)
    targets = {
        "SequenceClassification": {"labels": zeros.float() if model.config.num_labels == 1 else zeros},
        "TokenClassification": {"labels": torch.zeros_like(ids)},
        "QuestionAnswering": {"start_positions": zeros, "end_positions": zeros},
        "MultipleChoice": {"labels": zeros[:1]},
    }.get(head, {"labels": ids})
    inputs = ids[None] if head == "MultipleChoice" else ids
    loss = model(input_ids=inputs, attention_mask=torch.ones_like(inputs), **targets).loss
    if not torch.isfinite(loss):
        raise ValueError(f"its loss on a sound batch is {loss.item()}")
    loss.backward()
    model.zero_grad()
    # The first labels that a model sees settle this for good.
    model.config.problem_type = None
