"""What the tokenizer's model can take."""

from wall_e_core.tokens.loading import model_config
from wall_e_core.tokens.tokenizer import Tokenizer

# These number positions from after the pad id, so the first two are never usable.
AFTER_PADDING = ("roberta", "camembert", "longformer", "mpnet", "data2vec-text", "ibert", "luke", "xmod")


def _config(tokenizer: Tokenizer) -> object:
    """The text model's config, which a multimodal one holds inside its own."""
    config = model_config(tokenizer)
    return getattr(config, "text_config", None) or config


def positions(tokenizer: Tokenizer) -> int | None:
    """The longest sequence that the model has positions for; None if its config sets no limit, as T5's does not."""
    config = _config(tokenizer)
    if config is None:
        return tokenizer.max_length
    count = getattr(config, "max_position_embeddings", None)
    if not isinstance(count, int) or count <= 0:
        return None
    model_type = getattr(config, "model_type", "")
    if any(family in model_type for family in AFTER_PADDING):
        first_position = getattr(config, "pad_token_id", 1) + 1
        return count - first_position
    return count


def is_hard_limit(tokenizer: Tokenizer) -> bool:
    """Whether too long a sequence raises. Rotary positions do not; without a config, only BERT's kin are known to."""
    config = _config(tokenizer)
    if config is None:
        return bool(tokenizer.hf.cls_token)
    return not getattr(config, "rope_parameters", None)


def embeddings(tokenizer: Tokenizer) -> int:
    """The rows of the model's embedding matrix, or failing that the tokenizer's size."""
    return int(getattr(_config(tokenizer), "vocab_size", None) or len(tokenizer.hf))
