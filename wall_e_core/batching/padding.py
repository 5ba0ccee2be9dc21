"""What each way of padding costs over a whole epoch."""

from dataclasses import dataclass

import numpy as np

from wall_e_core.batching.loader import Loader
from wall_e_core.batching.sampler import batch_count, epoch_order, sampling
from wall_e_core.config.recipe import Recipe
from wall_e_core.pipeline.token_counts import sequence_lengths, sequences_in
from wall_e_core.presets import Head
from wall_e_core.presets.best_fit import packed_lengths
from wall_e_core.presets.packing import block_lengths
from wall_e_core.storage.tables import ROW, Array, shards
from wall_e_core.storage.values import is_list
from wall_e_core.tokens.ragged import Ragged


@dataclass(frozen=True)
class Strategy:
    name: str
    recipe: Recipe
    """The recipe that pads in this way."""
    padding_share: float
    steps: int
    largest_batch: int
    """In positions: sequences times padded length."""


@dataclass(frozen=True)
class Lengths:
    """Each has a row for each example, and the first two a column for each of its sequences."""

    tokens: Array
    stored: Array
    """With the padding that is stored."""
    sort_key: Array
    """What the length-grouped sampler sees."""


def strategies(loader: Loader, epoch: int = 0) -> list[Strategy]:
    """For the inputs alone, in the order that each sampler really gives. Only ways that a recipe can ask for."""
    if not loader.count:
        return []
    return [_strategy(name, recipe, loader, epoch) for name, recipe in _choices(loader).items()]


def _choices(loader: Loader) -> dict[str, Recipe]:
    preset, recipe = loader.preset, loader.recipe
    if recipe.batching.sampler == "length-grouped":
        recipe = recipe.edit("batching", sampler="random")
    dynamic = recipe.edit("preset", padding="dynamic", pack=False)
    choices = {}
    if not preset.task.passes_through:
        choices["fixed"] = dynamic.edit("preset", padding="fixed")
    choices["dynamic"] = dynamic
    if not recipe.dataset.streaming:
        choices["length-grouped"] = dynamic.edit("batching", sampler="length-grouped")
    if "pack" in preset.task.options.model_fields:
        choices["packed"] = dynamic.edit("preset", pack=True)
    return choices


def _strategy(name: str, recipe: Recipe, loader: Loader, epoch: int) -> Strategy:
    lengths = _lengths_under(recipe, loader)
    config = sampling(recipe, evaluating=loader.evaluating)
    steps = batch_count(len(lengths.tokens), config)
    if not steps:
        return Strategy(name, recipe, padding_share=0.0, steps=0, largest_batch=0)
    order = epoch_order(
        lengths.sort_key,
        config,
        seed=recipe.dataset.seed,
        epoch=epoch,
        evaluating=loader.evaluating,
        once=loader.shuffles_once,
    )
    order = order[: steps * config.batch_size]
    starts = np.arange(0, len(order), config.batch_size)
    if name == "packed" and loader.preset.task.conversational:
        # Its collator joins a batch into one row.
        largest = int(np.add.reduceat(lengths.tokens[order, 0], starts).max())
        return Strategy(name, recipe, padding_share=0.0, steps=steps, largest_batch=largest)
    longest = np.maximum.reduceat(lengths.stored[order], starts)
    # An embedding model reads each column in a pass of its own. Any other batch has one length.
    if loader.preset.task.head is not Head.TEXT_ENCODING:
        longest[:] = longest.max(axis=1, keepdims=True)
    multiple = config.pad_to_multiple_of or 1
    padded = np.ceil(longest / multiple).astype(np.int64) * multiple
    positions = np.diff(starts, append=len(order)) * padded.sum(axis=1)
    share = 1 - float(lengths.tokens[order].sum() / max(positions.sum(), 1))
    return Strategy(name, recipe, padding_share=share, steps=steps, largest_batch=int(positions.max()))


def _lengths_under(recipe: Recipe, loader: Loader) -> Lengths:
    preset, config = loader.preset, recipe.preset
    assert config is not None
    if preset.task.passes_through:
        return Lengths(_measured(loader, with_padding=False), _measured(loader, with_padding=True), loader.lengths)
    if config.pack and preset.task.conversational:
        tokens = packed_lengths(_measured(loader, with_padding=False)[:, 0], preset.length.max_length)[:, None]
    elif config.pack:
        tokens = block_lengths(int(_uncut(loader).sum()), preset.length.max_length)[:, None]
    elif preset.length.packs:
        uncut = _uncut(loader)
        if config.overlong == "drop":
            uncut = uncut[uncut <= preset.length.max_length]
        tokens = np.minimum(uncut, preset.length.max_length)[:, None]
    else:
        tokens = _measured(loader, with_padding=False)
    stored = np.full_like(tokens, preset.length.max_length) if config.padding == "fixed" else tokens
    # Where input_ids is a list of sequences, the sampler sorts by how many there are.
    return Lengths(tokens, stored, loader.lengths if preset.task.head is Head.MULTIPLE_CHOICE else stored[:, 0])


def _uncut(loader: Loader) -> Array:
    """The full length of each of the split's usable rows, including any that max_length now drops."""
    measured = loader.run.tokens.lengths
    in_split = np.isin(measured[ROW], loader.run.rows.splits[loader.split][ROW])
    return np.asarray(measured["length"], np.int64)[in_split]


def _measured(loader: Loader, *, with_padding: bool) -> Array:
    table, columns = loader.table, []
    if unpacked := loader.run.tokens.unpacked:
        table = unpacked[loader.split]
    names = [name for name in table.column_names if name.endswith("input_ids")]
    for name in names or [loader.preset.columns["input_ids"]]:
        mask = name.replace("input_ids", "attention_mask")
        has_mask = mask != name and mask in table.column_names and is_list(table.field(mask).type)
        if has_mask and not with_padding:
            flat = np.concatenate([_unmasked(sequences_in(shard[mask])) for shard in shards(table)])
        else:
            flat = np.concatenate([sequence_lengths(shard[name]) for shard in shards(table)])
        is_even = len(flat) % len(table) == 0
        columns.append(flat.reshape(len(table), -1) if is_even else loader.lengths[:, None])
    return np.hstack(columns).astype(np.int64)


def _unmasked(masks: Ragged) -> Array:
    return masks.count(masks.values != 0)
