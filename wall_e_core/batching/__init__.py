"""From tokenized rows to forward(): the sampler, the collator and each column's fate."""

from wall_e_core.batching.batch import Batch
from wall_e_core.batching.loader import Loader
from wall_e_core.observing.fate import Fate
from wall_e_core.observing.signature import Forward

__all__ = ["Batch", "Fate", "Forward", "Loader"]
