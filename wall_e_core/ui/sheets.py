"""A batch's tensors, grouped so that those that line up position by position can be drawn together."""

import re
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from wall_e_core.batching import Batch
from wall_e_core.presets import Preset
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.ragged import IGNORE

# Such as image_grid_thw and image_sizes, whose numbers are no positions of a sequence.
ABOUT_MEDIA = re.compile(r"_(thw|sizes|shapes)$")
# What a position is to training.
KINDS = ("read", "masked", "pad", "trained")
READ, MASKED, PAD, TRAINED = range(len(KINDS))


@dataclass(frozen=True)
class Sheet:
    """Every array has a row for each sequence and a column for each position."""

    tensors: dict[str, Array]
    """Ids first, then labels."""
    kinds: Array
    """Indices into `KINDS`."""
    starts: Array
    """Where another source row starts within a sequence."""
    owners: list[int | None]
    """For each sequence, its example's place in the batch; None if it joins several."""
    sides: list[str]
    """For each sequence, what tells it from its example's others."""
    held: list[list[int]]
    """For each sequence, its source rows in their order."""

    @property
    def name(self) -> str:
        return next(iter(self.tensors))

    @property
    def width(self) -> int:
        return int(self.kinds.shape[1])

    @property
    def holds_tokens(self) -> bool:
        return bool(np.issubdtype(self.tensors[self.name].dtype, np.integer))

    def stretches_of(self, row: int | None, sequence: int) -> list[range]:
        """Where a source row is in a sequence. That is all of it, unless each of its rows has a start of its own."""
        held = self.held[sequence]
        if row not in held:
            return []
        edges = [0, *np.flatnonzero(self.starts[sequence]).tolist(), self.width]
        if len(edges) - 1 != len(held):
            return [range(self.width)]
        return [range(*ends) for ends, owner in zip(pairwise(edges), held, strict=True) if owner == row]


def sheets(batch: Batch, preset: Preset) -> list[Sheet]:
    """The inputs' sheet comes first."""
    groups: dict[object, dict[str, Any]] = {}
    for name in sorted(batch.tensors, key=_ids_then_labels):
        tensor = batch.tensors[name]
        if getattr(tensor, "ndim", 0) > 1 and tensor.numel() and not ABOUT_MEDIA.search(name):
            # A text-to-text target, or a multi-hot vector, can have the inputs' shape by chance.
            is_apart = name.startswith("decoder_") or ("label" in name and not preset.task.head.labels_each_token)
            groups.setdefault((is_apart, _side(name, batch), tuple(tensor.shape)), {})[name] = tensor
    return [_sheet(tensors, batch, preset) for tensors in groups.values()]


def _ids_then_labels(name: str) -> tuple[bool, ...]:
    return name.startswith("decoder_"), not name.endswith("input_ids"), "label" not in name


def _side(name: str, batch: Batch) -> str:
    """A batch of several texts has inputs for each, as in anchor_input_ids. Gives what such a name starts with."""
    sides = [key.removesuffix("input_ids") for key in batch.tensors if key.endswith("input_ids")]
    return max((side for side in sides if name.startswith(side) and side != "decoder_"), key=len, default="")


def _sheet(tensors: dict[str, Any], batch: Batch, preset: Preset) -> Sheet:
    shape = next(iter(tensors.values())).shape
    flat = {name: _as_array(tensor).reshape(-1, shape[-1]) for name, tensor in tensors.items()}
    plain = {name.removeprefix(_side(name, batch)): values for name, values in flat.items()}
    kinds = _kinds(plain, batch, preset)
    examples, sequences = len(batch.source_rows), range(len(kinds))
    owners: list[int | None] = [None] * len(kinds)
    sides = [""] * len(kinds)
    if len(shape) > 2 and shape[0] == examples:
        each = len(kinds) // examples
        owners, sides = [at // each for at in sequences], [f"choice {at % each}" for at in sequences]
    elif len(kinds) % examples == 0:
        owners = [at % examples for at in sequences]
        if "completion_mask" in flat and len(kinds) > examples:
            sides = ["chosen" if at < examples else "rejected" for at in sequences]
    by_example = rows_by_example(batch)
    held = [list(chain(*by_example)) if owner is None else by_example[owner] for owner in owners]
    starts = _starts(plain, preset) & (kinds != PAD)
    return Sheet(flat, kinds=kinds, starts=starts, owners=owners, sides=sides, held=held)


def rows_by_example(batch: Batch) -> list[list[int]]:
    return batch.packed_rows or [[row] for row in batch.source_rows]


def _as_array(tensor: Any) -> Array:
    """NumPy has no bfloat16."""
    return np.asarray(tensor.double() if tensor.is_floating_point() else tensor)


def _kinds(tensors: dict[str, Array], batch: Batch, preset: Preset) -> Array:
    kinds = np.full(next(iter(tensors.values())).shape, READ)
    trained = None
    if "completion_mask" in tensors:
        trained = tensors["completion_mask"] != 0
    elif labels := [name for name in tensors if "label" in name]:
        trained = tensors[labels[0]] != IGNORE
        if preset.task.head.shifts_labels:
            # Nothing predicts a sequence's first token.
            trained[:, 0] = False
    if trained is not None:
        kinds[:] = MASKED
    elif "input_ids" in tensors:
        trained = _answer_spans(kinds.shape, batch)
    if "attention_mask" in tensors:
        kinds[tensors["attention_mask"] == 0] = PAD
    # This comes last, so that padding which is trained on shows as the fault that it is.
    if trained is not None:
        kinds[trained] = TRAINED
    return kinds


def _answer_spans(shape: tuple[int, ...], batch: Batch) -> Array | None:
    ends = [batch.tensors.get(name) for name in ("start_positions", "end_positions")]
    if not all(getattr(each, "shape", None) == shape[:1] for each in ends):
        return None
    first, last = (np.asarray(each)[:, None] for each in ends)
    return np.asarray((first <= np.arange(shape[1])) & (np.arange(shape[1]) <= last))


def _starts(tensors: dict[str, Array], preset: Preset) -> Array:
    starts = np.zeros(next(iter(tensors.values())).shape, bool)
    if "position_ids" in tensors:
        starts[:, 1:] = tensors["position_ids"][:, 1:] == 0
    elif preset.length.packs and "input_ids" in tensors:
        starts[:, 1:] = tensors["input_ids"][:, :-1] == preset.tokenizer.traits.eos_token_id
    return starts
