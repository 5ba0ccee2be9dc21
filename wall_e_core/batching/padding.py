"""What each way of padding costs over a whole epoch."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.loader import Loader
from wall_e_core.batching.sampler import batch_count, epoch_order
from wall_e_core.storage.tables import Array, shards
from wall_e_core.storage.values import is_list
from wall_e_core.tokens.ragged import Ragged


@dataclass(frozen=True)
class Strategy:
    name: str
    padding_share: float
    steps: int
    largest_batch: int
    """In positions: sequences times padded length."""


def strategies(loader: Loader, epoch: int = 0) -> list[Strategy]:
    """For the inputs alone, in the order that each sampler really gives."""
    lengths, config, seed = _real_lengths(loader), loader.config, loader.recipe.dataset.seed
    preset = loader.run.preset
    if not loader.count:
        return []
    width = int(lengths.max()) if preset.passes_through else preset.max_length
    used = min(len(lengths), loader.count * config.batch_size)
    starts = np.arange(0, used, config.batch_size)
    sizes = np.diff(starts, append=used) * lengths.shape[1]
    multiple = config.pad_to_multiple_of or 1

    def padded(name: str, sampler: str, fixed: int = 0) -> Strategy:
        ordered = lengths[epoch_order(lengths.max(axis=1), config.replace(sampler=sampler), seed, epoch)[:used]]
        longest = np.maximum(np.maximum.reduceat(ordered.max(axis=1), starts), fixed)
        cells = sizes * (-(-longest // multiple) * multiple)
        return Strategy(name, 1 - float(ordered.sum() / max(cells.sum(), 1)), len(starts), int(cells.max()))

    plain = "random" if config.sampler == "length-grouped" else config.sampler
    total = int(lengths.sum())
    blocks = -(-total // max(width, 1))
    packed = Strategy(
        "packed",
        1 - total / max(blocks * width, 1),
        batch_count(blocks, config),
        min(blocks, config.batch_size) * width,
    )
    return [padded("fixed", plain, width), padded("dynamic", plain), padded("length-grouped", "length-grouped"), packed]


def _real_lengths(loader: Loader) -> Array:
    """Rows by sequences in a row, not counting padding that is already stored."""
    table, columns = loader.table, []
    for name in [name for name in table.column_names if name.endswith("input_ids")] or [
        loader.run.preset.columns["input_ids"]
    ]:
        mask = name.replace("input_ids", "attention_mask")
        masked = mask != name and mask in table.column_names and is_list(table.field(mask).type)
        parts = []
        for shard in shards(table):
            lists = shard[mask if masked else name]
            rows = Ragged.from_arrow(pc.list_flatten(lists) if is_list(lists.type.value_type) else lists)
            parts.append(rows.count(rows.values != 0) if masked else rows.lengths)
        flat = np.concatenate(parts)
        even = len(table) and len(flat) % len(table) == 0
        columns.append(flat.reshape(len(table), -1) if even else loader.lengths[:, None])
    return np.hstack(columns)
