"""A trace's batches, offered as a recipe's are."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from wall_e_core.batching import Batch, Forward, Loader, steps
from wall_e_core.batching.batch import TensorSummary
from wall_e_core.batching.problems import Problem
from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.recorder.facts import RecordedValue
from wall_e_core.sources import traces
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.trace import folder
from wall_e_core.trace.folder import DATASET_INDEX, Trace
from wall_e_core.trace.problems import BatchProblem

ROWS = pydantic.TypeAdapter(list[dict[str, Any]])
TENSORS = pydantic.TypeAdapter(dict[str, RecordedValue])
PROBLEMS = pydantic.TypeAdapter(list[BatchProblem])
# Their order depends on how many batches make a step.
REGROUPING_SAMPLERS = ("LengthGroupedSampler", "BatchRebalanceSampler")


def batches_of(run: Run, split: str | None = None) -> "Batches":
    """The recorded batches of a trace, or else those that the recipe would give."""
    trace = folder.named_by(run.recipe)
    return TracedBatches(trace, run, split) if trace else Loader(run, split)


class TracedBatches:
    def __init__(self, trace: Trace, run: Run, split: str | None = None) -> None:
        if run.recipe.dataset.streaming:
            raise WallEError("A trace is not read as a stream.", "Do not read it as a stream (--stream).")
        starts = folder.first_rows(run)
        self.split = split or next(iter(starts))
        if self.split not in starts:
            raise unknown("split", split, starts)
        self.trace, self.run = trace, run
        self.facts = trace.split(self.split)
        self.table = trace.batches(self.split)
        self.count = self.table.num_rows
        self._first_row = starts[self.split]

    @property
    def preset(self) -> Preset:
        """Only for batches that hold tokens."""
        return self.run.preset

    @property
    def sampler(self) -> str:
        return self.facts.sampler or "the stream's own order"

    @property
    def indexed(self) -> str:
        """What an index counts in."""
        return "the script's dataset" if self.facts.sampler else "the stream, as its rows arrive"

    @property
    def forward(self) -> Forward | None:
        """None for a plain loop, which calls its model in its own way."""
        manifest = self.trace.manifest
        return manifest.model.forward if manifest.model and manifest.trainer else None

    def batch(self, index: int = 0, epoch: int = 0) -> Batch:
        if epoch:
            raise WallEError("A trace holds the batches of the first epoch.", "For later rows, look up a step.")
        if not 0 <= index < self.count:
            raise WallEError(f"The trace has no batch {index}.", f"Choose one from 0 to {self.count - 1}.")
        tensors = self._read(TENSORS, "tensors", index)
        return Batch(
            indices=self.table["indices"][index].as_py(),
            source_rows=self._source_rows(index).tolist(),
            rows=self._read(ROWS, "rows", index),
            tensors={name: _as_tensor(value) for name, value in tensors.items()},
            collator=self.facts.collator,
            fates=[fate for fate in self.facts.fates if tensors or fate.by == "Trainer"],
            problems=[stored.problem for stored in self._read(PROBLEMS, "problems", index)],
            _tokenizer=self.run.preset.tokenizer_or_none if self.run.recipe.preset else None,
        )

    def problems(self) -> Iterator[tuple[Problem, Array]]:
        """Those of every recorded batch, each with the source rows at fault."""
        for index in np.flatnonzero(pc.not_equal(self.table["problems"], "[]")).tolist():
            rows = self._source_rows(index)
            # Where the collator's sequences could not be matched with its rows, all are named.
            is_matched = len(rows) == len(self.table["indices"][index])
            for stored in self._read(PROBLEMS, "problems", index):
                yield stored.problem, rows[stored.culprits] if is_matched else rows

    def batches_holding(self, row: int, epoch: int = 0) -> list[int]:
        """Among the recorded ones, which are all of the first epoch."""
        if epoch:
            return []
        positions = Ragged.from_arrow(self.table["positions"])
        return list(np.unique(positions.owners()[positions.values == row - self._first_row]).tolist())

    def step(self, number: int, *, accumulation: int | None = None, devices: int | None = None) -> steps.OptimizerStep:
        """By default with the accumulation and the devices of the traced run."""
        manifest = self.trace.manifest
        if self.facts is not manifest.splits[0]:
            raise WallEError(f"No step trains on {self.split}.", "Choose the training split.")
        plan = steps.Plan(
            accumulation=manifest.accumulation if accumulation is None else accumulation,
            devices=manifest.devices if devices is None else devices,
            batch_size=self.facts.batch_size,
            drop_last=self.facts.drop_last,
            splits_batches=manifest.sharding == "split batches",
        )
        if plan.devices > 1 and manifest.sharding == "unknown":
            raise WallEError(
                "The script shares its rows among devices in its own way, so only one device's are known.",
                "Ask for one device.",
            )
        if plan.accumulation != manifest.accumulation and self.facts.sampler in REGROUPING_SAMPLERS:
            raise WallEError(
                f"{self.facts.sampler} gives another order with another accumulation.",
                "Trace the command with the accumulation that you trained with.",
            )
        is_whole = bool(self.facts.whole_orders) or self.facts.is_whole
        return steps.find(number, plan, self._order, self._recorded_rows, is_whole=is_whole)

    def _order(self, epoch: int) -> Ragged:
        orders = self.trace.order(self.split)
        if epoch >= max(self.facts.whole_orders, 1):
            raise WallEError(
                f"That step is in epoch {epoch}, counted from 0, whose order the trace does not hold.",
                "Check the step, the accumulation and the number of devices.",
            )
        return Ragged.from_arrow(orders["indices"].filter(pc.equal(orders["epoch"], epoch)))

    def _recorded_rows(self, indices: Array) -> Array:
        """The source rows of those of the dataset's rows that were recorded."""
        positions = pc.index_in(pa.array(indices), self._dataset_indices).drop_null()
        return self._first_row + np.asarray(positions, np.int64)

    @cached_property
    def _dataset_indices(self) -> pa.Array:
        return self.run.source.splits[self.split][DATASET_INDEX].combine_chunks().cast(pa.int64())

    def _source_rows(self, index: int) -> Array:
        return self._first_row + np.array(self.table["positions"][index].as_py(), np.int64)

    def _read(self, adapter: pydantic.TypeAdapter[Any], column: str, index: int) -> Any:
        try:
            return adapter.validate_json(self.table[column][index].as_py())
        except pydantic.ValidationError as error:
            raise traces.damaged(self.trace.folder / f"Batch {index}", first_line(error)) from None


Batches = Loader | TracedBatches


def _as_tensor(value: RecordedValue) -> Any:
    import torch

    if value.dtype is None:
        return value.values
    if value.values is None:
        return TensorSummary(tuple(value.shape), value.dtype, value.low, value.high)
    dtype = getattr(torch, value.dtype, None)
    return torch.tensor(value.values, dtype=dtype if isinstance(dtype, torch.dtype) else None).reshape(value.shape)
