"""The order in which Trainer draws rows."""

import math

import numpy as np

from wall_e_core.config.recipe import BatchConfig, Recipe
from wall_e_core.storage.tables import Array


def sampling(recipe: Recipe, *, evaluating: bool) -> BatchConfig:
    """The recipe's batching with the sampler that Trainer really uses. It shuffles no stream and no evaluation."""
    if recipe.dataset.streaming or (evaluating and recipe.batching.sampler == "random"):
        return recipe.batching.replace(sampler="sequential")
    return recipe.batching


def epoch_order(
    lengths: Array,
    config: BatchConfig,
    *,
    seed: int,
    epoch: int,
    evaluating: bool = False,
    accumulation: int = 1,
    once: bool = False,
) -> Array:
    """The positions of one epoch. Only the length-grouped sampler looks at the values of `lengths`.

    With `once`, a random order is that of `Dataset.shuffle`, in every epoch.
    """
    if config.sampler == "sequential" or not len(lengths):
        return np.arange(len(lengths))
    if config.sampler == "random" and once:
        return np.random.default_rng(seed).permutation(len(lengths))
    import torch

    if config.sampler == "random":
        return torch.randperm(len(lengths), generator=torch.Generator().manual_seed(seed + epoch)).numpy()
    from transformers.trainer_pt_utils import get_length_grouped_indices

    # In training it draws from torch's global generator, after the DataLoader has drawn its own seed from it.
    # Each evaluation starts from the seed.
    generator = torch.Generator().manual_seed(seed)
    if not evaluating:
        loaders_seed = torch.empty((), dtype=torch.int64)
        loaders_seed.random_(generator=generator)
        for _ in range(epoch):
            torch.randperm(len(lengths), generator=generator)
            loaders_seed.random_(generator=generator)
    step_size = config.batch_size * accumulation
    return np.array(get_length_grouped_indices(lengths.tolist(), step_size, generator=generator))


def batch_count(rows: int, config: BatchConfig) -> int:
    """
    >>> batch_count(20, BatchConfig(batch_size=8)), batch_count(20, BatchConfig(batch_size=8, drop_last=True))
    (3, 2)
    """
    if config.drop_last:
        return rows // config.batch_size
    return math.ceil(rows / config.batch_size)
