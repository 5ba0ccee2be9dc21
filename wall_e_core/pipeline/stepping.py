"""Applying one step to a stage, and accounting for the rows that it drops."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from wall_e_core import steps
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.pipeline.stage import Executor, Stage, WholeSplits, picked, sharded, stored
from wall_e_core.progress import Progress
from wall_e_core.steps.base import RowStep, SelectStep, Step, TableStep
from wall_e_core.storage import ledger
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW, shards


@dataclass(frozen=True)
class ShardsOnly:
    """A way of running in which no step sees the whole dataset."""

    where: str
    way_out: str


IN_A_STREAM = ShardsOnly(where="on a stream", way_out="load the source as a Map dataset")
ON_RAY = ShardsOnly(where="on Ray", way_out="export without Ray")


def about(index: int, kind: str, message: str) -> str:
    """A message, with the step that it is about.

    >>> about(0, "filter", "Every row is dropped.")
    'Step 1 (filter): Every row is dropped.'
    """
    return f"Step {index + 1} ({kind}): {message}"


@contextlib.contextmanager
def named(index: int, kind: str) -> Iterator[None]:
    """Say which step an error comes from."""
    try:
        yield
    except WallEError as error:
        raise WallEError(about(index, kind, error.problem), error.next_step) from error


def row_steps(recipe: Recipe, running: ShardsOnly) -> dict[int, RowStep]:
    """The enabled steps by their place in the recipe. Refuses any that cannot work on one shard alone."""
    for number, source in enumerate(recipe.dataset.mix, 1):
        try:
            row_steps(Recipe(dataset=source.as_dataset(recipe.dataset), steps=source.steps), running)
        except WallEError as error:
            raise WallEError(f"Source {number} of the mixture: {error.problem}", error.next_step) from error
    found = {}
    for index, config in enumerate(recipe.steps):
        if not config.enabled:
            continue
        with named(index, config.kind):
            step = steps.parse(config)
            if not isinstance(step, RowStep):
                raise WallEError(
                    f"This step needs the whole dataset, so it cannot run {running.where}.",
                    f"Switch it off, or {running.way_out}.",
                )
        found[index] = step
    return found


def apply(key: str, step: Step, before: Stage, *, progress: Progress, executor: Executor) -> Stage:
    if isinstance(step, RowStep):
        work = partial(on_shard, step)
        return sharded(key, before, work, label=step.describe(), progress=progress, executor=executor)
    if isinstance(step, SelectStep):
        return stored(key, partial(_selected, step, before, progress))
    assert isinstance(step, TableStep)
    progress(step.describe(), None)
    return stored(key, partial(_changed, step, before, progress))


def on_shard(step: RowStep, shard: pa.Table, start: int = 0) -> ShardResult:
    result = step.apply(shard)
    if result.num_rows == shard.num_rows:
        return ShardResult(result)
    lost = np.setdiff1d(shard[ROW], result[ROW], assume_unique=True)
    return ShardResult(result, ledger.entries(lost, step.kind, step.drop_reason()))


def _selected(step: SelectStep, before: Stage, progress: Progress) -> WholeSplits:
    tables, entries = {}, []
    for name, table in before.splits.items():
        progress(step.describe(), None)
        positions = step.select(table)
        tables[name] = picked(table, positions, step.describe(), progress)
        lost = np.delete(np.asarray(table[ROW]), positions)
        entries.append(ledger.entries(lost, step.kind, step.drop_reason()))
    return WholeSplits(tables, ledger.concatenated(entries))


def _changed(step: TableStep, before: Stage, progress: Progress) -> WholeSplits:
    return WholeSplits({name: shards(table) for name, table in step.apply(before.splits, progress).items()})
