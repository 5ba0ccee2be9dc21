"""Which rows an optimizer step trains on, given gradient accumulation and the number of devices."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wall_e_core.errors import WallEError
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.ragged import Ragged

MOST_BATCHES_IN_A_STEP = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a run makes steps of its batches."""

    accumulation: int = 1
    devices: int = 1
    batch_size: int | None = None
    """None if the batches differ in size by design."""
    drop_last: bool = False
    splits_batches: bool = False
    """accelerate's `split_batches`: each device gets a part of every batch, rather than every n-th batch."""


@dataclass(frozen=True)
class MicroBatch:
    """What one device gets in one forward pass."""

    device: int
    indices: list[int]


@dataclass(frozen=True)
class OptimizerStep:
    number: int
    """From 1, as Trainer logs it."""
    epoch: int
    accumulation: int
    devices: int
    batches: list[MicroBatch]
    source_rows: list[int]
    """Of a trace, only those that it recorded."""

    @property
    def indices(self) -> list[int]:
        """The sampler's: positions in the tokenized split, or in a traced script's own dataset."""
        return [index for batch in self.batches for index in batch.indices]


def find(
    number: int,
    plan: Plan,
    order_of: Callable[[int], Ragged],
    source_rows: Callable[[Array], Array],
    *,
    is_whole: bool = True,
) -> OptimizerStep:
    """`order_of` gives an epoch's batches for one device. Unless `is_whole`, it knows only the first of them.

    >>> order = Ragged.from_lists([[0, 1], [2, 3], [4]])
    >>> find(2, Plan(devices=2, batch_size=2), lambda epoch: order, lambda indices: indices).batches
    [MicroBatch(device=0, indices=[4, 0]), MicroBatch(device=1, indices=[1, 2])]
    """
    if min(number, plan.accumulation, plan.devices) < 1:
        raise WallEError("Steps, accumulation and devices count from 1.", "Give the step as Trainer logs it.")
    if plan.accumulation * plan.devices > MOST_BATCHES_IN_A_STEP:
        raise WallEError(f"No step has {plan.accumulation * plan.devices:,} batches.", "Check both numbers.")
    rounds = _round_count(len(order_of(0)), plan, is_whole=is_whole)
    # The last step of an epoch takes the batches that are left.
    steps = math.ceil(rounds / plan.accumulation) if is_whole else rounds // plan.accumulation
    if not is_whole and number > steps:
        raise WallEError(f"The rows are known only up to step {steps:,}.", "Choose one of those.")
    if not steps:
        raise WallEError(
            "There are too few rows for a step.", "Lower the batch size, or switch `batching.drop_last` off."
        )
    epoch, place = divmod(number - 1, steps)
    order, first = order_of(epoch), place * plan.accumulation
    batches = [
        MicroBatch(device, _share(order, plan, round_, device).tolist())
        for round_ in range(first, min(first + plan.accumulation, rounds))
        for device in range(plan.devices)
    ]
    indices = np.array([index for batch in batches for index in batch.indices], np.int64)
    return OptimizerStep(
        number=number,
        epoch=epoch,
        accumulation=plan.accumulation,
        devices=plan.devices,
        batches=batches,
        source_rows=source_rows(indices).tolist(),
    )


def _round_count(batches: int, plan: Plan, *, is_whole: bool) -> int:
    """In a round, every device gets one batch."""
    if plan.splits_batches:
        return batches
    if plan.drop_last or not is_whole:
        return batches // plan.devices
    return math.ceil(batches / plan.devices)


def _share(order: Ragged, plan: Plan, round_: int, device: int) -> Array:
    """accelerate fills the last round up with rows from the start of the epoch, so that all devices finish together."""
    if plan.devices == 1 or plan.batch_size is None:
        return np.array(order.row((round_ * plan.devices + device) % len(order)))
    size = plan.batch_size // plan.devices if plan.splits_batches else plan.batch_size
    start = (round_ * plan.devices + device) * size
    return order.values.take(range(start, start + size), mode="wrap")
