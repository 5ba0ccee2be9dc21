"""What the tokenizer's model can take."""

from dataclasses import dataclass
from typing import Any

from wall_e_core.tokens.traits import Traits

# These number positions from after the pad id, so the first two are never usable.
AFTER_PADDING = ("roberta", "camembert", "longformer", "mpnet", "data2vec-text", "ibert", "luke", "xmod")


@dataclass(frozen=True, kw_only=True)
class Limits:
    model_type: str | None = None
    """None if the tokenizer comes without a model."""
    positions: int | None
    """The longest sequence that the model has positions for; None if its config sets no limit, as T5's does not."""
    is_hard: bool
    """Whether too long a sequence raises. Rotary positions do not; without a config, only BERT's kin are known to."""
    embeddings: int
    """The rows of the model's embedding matrix, or failing that the tokenizer's size."""


def limits_of(config: Any, traits: Traits) -> Limits:
    """`config` is the model's, or None."""
    if config is None:
        return Limits(positions=traits.max_length, is_hard=bool(traits.cls_token), embeddings=traits.size)
    model_type = config.model_type
    # A multimodal config holds the text model's inside its own.
    config = getattr(config, "text_config", None) or config
    return Limits(
        model_type=model_type,
        positions=_positions(config),
        is_hard=not getattr(config, "rope_parameters", None),
        embeddings=int(getattr(config, "vocab_size", None) or traits.size),
    )


def _positions(config: Any) -> int | None:
    count = getattr(config, "max_position_embeddings", None)
    if not isinstance(count, int) or count <= 0:
        return None
    model_type = getattr(config, "model_type", "")
    if any(family in model_type for family in AFTER_PADDING):
        first_position = getattr(config, "pad_token_id", 1) + 1
        return count - first_position
    return count
