"""From tokenized rows to forward(): the sampler, the collator and each column's fate."""

from wall_e_core.batching.loader import Batch, Loader

__all__ = ["Batch", "Loader"]
