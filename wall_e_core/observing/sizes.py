"""Making a model's config small. Vocabulary and positions stay, so that their errors do too."""

from typing import Any

# The names under which architectures keep their sizes.
WIDTHS = (
    "hidden_size",
    "d_model",
    "n_embd",
    "dim",
    "embedding_size",
    "word_embed_proj_dim",
    "pooler_hidden_size",
    "embed_dim",
    "hidden_size_per_layer_input",
)
INNER_WIDTHS = (
    "intermediate_size",
    "d_ff",
    "n_inner",
    "hidden_dim",
    "ffn_dim",
    "encoder_ffn_dim",
    "decoder_ffn_dim",
    "moe_intermediate_size",
    "intermediate_size_mlp",
    "shared_expert_intermediate_size",
    "ffn_hidden_size",
)
HEAD_COUNTS = (
    "num_attention_heads",
    "num_key_value_heads",
    "num_heads",
    "n_head",
    "n_heads",
    "encoder_attention_heads",
    "decoder_attention_heads",
)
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
SMALL = dict.fromkeys(WIDTHS, 32) | dict.fromkeys(INNER_WIDTHS, 64) | dict.fromkeys(HEAD_COUNTS, 2)


def shrink(config: Any, head_size: int | None) -> None:
    """Change `config` in place, to one narrow layer of each kind. Without `head_size` the heads keep their size."""
    layers = 1
    if isinstance(vars(config).get("layer_types"), list):
        config.layer_types = list(dict.fromkeys(config.layer_types))
        layers = len(config.layer_types)
    sizes = SMALL | dict.fromkeys(LAYER_COUNTS, layers)
    if head_size:
        sizes |= {"head_dim": head_size, "d_kv": head_size}
    for name, size in sizes.items():
        if isinstance(vars(config).get(name), int):
            setattr(config, name, size)
    config.dtype = "float32"
    for name in config.sub_configs:
        if (part := getattr(config, name, None)) is not None:
            shrink(part, head_size)
