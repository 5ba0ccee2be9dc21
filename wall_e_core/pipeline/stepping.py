"""Applying one step to a stage, and accounting for the rows that it drops."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.pipeline.stage import Executor, Stage, picked, sharded, stored
from wall_e_core.progress import Progress
from wall_e_core.steps.base import RowStep, SelectStep, Step, TableStep
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW, shards


def apply(key: str, step: Step, before: Stage, progress: Progress, executor: Executor) -> Stage:
    if isinstance(step, RowStep):
        return sharded(key, before, partial(on_shard, step), step.describe(), progress, executor)
    if isinstance(step, SelectStep):
        return stored(key, partial(_selected, step, before, progress))
    assert isinstance(step, TableStep)
    progress(step.describe(), None)
    return stored(key, lambda: ({n: shards(t) for n, t in step.apply(before.splits).items()}, ledger.joined([])))


def on_shard(step: RowStep, shard: pa.Table, start: int = 0) -> dict[str, pa.Table]:
    result = step.apply(shard)
    lost = np.setdiff1d(shard[ROW], result[ROW], assume_unique=True) if len(result) < len(shard) else []
    return {"data": result, "ledger": ledger.entries(lost, step.kind, step.drop_reason())}


def _selected(step: SelectStep, before: Stage, progress: Progress) -> tuple[dict[str, Any], pa.Table]:
    splits, entries = {}, []
    for name, table in before.splits.items():
        progress(step.describe(), None)
        positions = step.select(table)
        splits[name] = picked(table, positions, step.describe(), progress)
        entries.append(ledger.entries(np.delete(np.asarray(table[ROW]), positions), step.kind, step.drop_reason()))
    return splits, ledger.joined(entries)
