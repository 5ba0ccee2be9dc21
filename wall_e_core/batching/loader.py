"""Any batch of any epoch, as Trainer would yield it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching.collate import Collation, Rows
from wall_e_core.batching.fate import Fate, fates
from wall_e_core.batching.forward import Forward, forward_for, predict
from wall_e_core.batching.problems import Fix, Problem
from wall_e_core.batching.sampler import batch_count, epoch_order, sampling
from wall_e_core.config.collators import COLLATORS
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.splits import is_named_for_training
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.tables import PACKED_ROWS, ROW, Array, gather
from wall_e_core.storage.values import is_list, to_rows

# Masks follow from every batch before. Past this many, replaying them would keep the user waiting.
MAX_REPLAY = 2000
TRL_NOTE = (
    "TRL's DPOTrainer tokenizes prompt, chosen and rejected itself. Given the same max_length, it builds these "
    "tensors: "
    "every chosen sequence, then every rejected one."
)


@dataclass(frozen=True)
class Batch:
    """One batch at each of its three steps, and what forward() would make of it."""

    indices: list[int]
    """The sampler's positions in the tokenized split."""
    source_rows: list[int]
    rows: Rows
    """As fetched, with every column."""
    tensors: dict[str, Any]
    """Empty if the collator failed."""
    collator: str
    fates: list[Fate]
    problems: list[Problem]
    notes: list[str] = field(default_factory=list)

    @property
    def renamed(self) -> dict[str, str]:
        return _renamed(self.fates)

    @property
    def dropped(self) -> list[str]:
        return [fate.column for fate in self.fates if fate.outcome == "dropped"]


class Loader:
    """`recipe` may differ from the run's in its batching alone."""

    def __init__(self, run: Run, split: str | None = None, recipe: Recipe | None = None) -> None:
        self.run = run
        self.recipe = recipe or run.recipe
        self.split = run.split_named(split)
        self.table = run.tokens.splits[self.split]
        self.collation = Collation(self.recipe, run.preset)
        self.evaluating = self.split != run.training_split and not is_named_for_training(self.split)
        self.config = sampling(self.recipe, evaluating=self.evaluating)
        self.count = batch_count(self.table.num_rows, self.config)
        self._orders: dict[int, Array] = {}
        self._generators: dict[int, Any] = {}

    @cached_property
    def forward(self) -> Forward:
        return forward_for(self.recipe, self.run.preset)

    @cached_property
    def lengths(self) -> Array:
        """What the length-grouped sampler sorts by."""
        name = next((name for name in self.table.column_names if name.endswith("input_ids")), None)
        name = name or self.run.preset.columns["input_ids"]
        return np.asarray(pc.list_value_length(self.table[name]).fill_null(0))

    def order(self, epoch: int) -> Array:
        if epoch not in self._orders:
            self._orders = {
                epoch: epoch_order(
                    self.lengths, self.config, self.recipe.dataset.seed, epoch, evaluating=self.evaluating
                )
            }
        return self._orders[epoch]

    def indices(self, index: int, epoch: int = 0) -> Array:
        if not self.table.num_rows:
            raise WallEError(
                f"There are no rows to make a batch of. {self.run.why_empty(self.split)}",
                "Change the preset's columns or settings, or the steps.",
            )
        if not self.count:
            raise WallEError(
                f"{self.table.num_rows:,} rows do not fill a batch of {self.config.batch_size}.",
                "Lower the batch size, or switch drop_last off.",
            )
        if not 0 <= index < self.count or epoch < 0:
            raise WallEError(f"There is no batch {index} in epoch {epoch}.", f"Choose one from 0 to {self.count - 1}.")
        return self.order(epoch)[index * self.config.batch_size : (index + 1) * self.config.batch_size]

    def holding(self, row: int, epoch: int = 0) -> int | None:
        """The first batch that holds a source row; None if it is not in this split, or `drop_last` leaves it out."""
        holds = np.asarray(self.table[ROW]) == row
        if PACKED_ROWS in self.table.column_names:
            sources = self.table[PACKED_ROWS]
            holds[np.asarray(pc.list_parent_indices(sources))[np.asarray(pc.list_flatten(sources)) == row]] = True
        found = np.flatnonzero(holds[self.order(epoch)]) // self.config.batch_size
        return int(found[0]) if len(found) and found[0] < self.count else None

    def examples(self, positions: Array) -> pa.Table:
        return self.run.examples(self.split, positions, source_columns=self.recipe.export.source_columns)

    def keeps(self, column: str) -> bool:
        return not self.config.remove_unused_columns or self.forward.keeps(column)

    def kept(self, rows: Rows) -> Rows:
        """The rows after Trainer's column removal."""
        return [{name: value for name, value in row.items() if self.keeps(name)} for row in rows]

    def batch(self, index: int = 0, epoch: int = 0) -> Batch:
        collator, notes = self.collator_at(index, epoch)
        return self.collate(self.indices(index, epoch), collator, notes)

    def collate(
        self, positions: Array, collator: Callable[[Rows], Any] | None = None, notes: list[str] | None = None
    ) -> Batch:
        """The batch of any rows."""
        fetched = to_rows(self.examples(positions))
        rows = self.kept(fetched)
        result = self.collation.attempt(rows, collator)
        tensors = result if isinstance(result, dict) else {}
        found = [f for f in fates(self.collation, list(fetched[0]), rows) if tensors or f.by == "Trainer"]
        if isinstance(result, dict):
            problems = predict(self.forward, result, _renamed(found), self.recipe, self.run.preset)
            problems += self._label_problems(found, rows)
        else:
            problems = [self.collation.diagnose(rows, fetched, result)]
        if self.collation.name == "preference":
            # TRL works from the text columns, so what becomes of ours would say nothing about a real run.
            found, notes = [], [*(notes or ()), TRL_NOTE]
        source_rows = gather(self.table.select([ROW]), positions)[ROW].to_pylist()
        title = COLLATORS[self.collation.name].title
        return Batch(positions.tolist(), source_rows, fetched, tensors, title, found, problems, notes or [])

    def collator_at(self, index: int, epoch: int) -> tuple[Callable[[Rows], Any] | None, list[str]]:
        """A masking collator in the state that all earlier batches left it in; None for any other."""
        self.indices(index, epoch)
        if not COLLATORS[self.collation.name].masks or not self.collation.works(self._kept_at(index, epoch)):
            return None, []
        step, collator = epoch * self.count + index, self.collation.build()
        if self.evaluating:
            return collator, ["These masks are one possible draw: in an evaluation they depend on the steps before it."]
        start = max((known for known in self._generators if known <= step), default=0)
        if step - start > MAX_REPLAY:
            return collator, [f"These masks are one possible draw: the {step:,} batches before were not replayed."]
        vars(collator)["generator"] = copy.deepcopy(self._generators.get(start))
        for past in range(start, step):
            if past % 50 == 49:
                self.run.progress("Replaying earlier masks", (past - start) / (step - start))
            self.collation.attempt(self._kept_at(past % self.count, past // self.count), collator)
        self._generators[step] = copy.deepcopy(vars(collator)["generator"])
        return collator, []

    def _kept_at(self, index: int, epoch: int) -> Rows:
        return self.kept(to_rows(self.examples(self.indices(index, epoch))))

    def _label_problems(self, found: list[Fate], rows: Rows) -> list[Problem]:
        by_column = {fate.column: fate for fate in found}
        if "label" in rows[0] and "labels" in rows[0]:
            used = next((fate.column for fate in found if fate.becomes == "labels"), "neither")
            message = f"The rows hold both label and labels. With this collator, the model trains on {used}."
            return [Problem("label-and-labels", message, "Remove the one that you do not mean.", "label")]
        if "labels" not in rows[0] or by_column["labels"].outcome != "overwritten" or "label_ids" in rows[0]:
            return []
        listed = is_list(self.table.field("labels").type)
        if listed and all(row["labels"] == row.get("input_ids") for row in rows):
            return []  # They are replaced by a copy of themselves.
        message = "The collator replaces the stored labels with its own, so their masking is lost."
        fix = Fix.setting("Use DataCollatorForSeq2Seq", self.recipe, "batching", collator="seq2seq") if listed else None
        return [
            Problem("labels-overwritten", message, "Use a collator that pads the stored labels.", "labels", fix=fix)
        ]


def _renamed(found: list[Fate]) -> dict[str, str]:
    return {fate.column: fate.becomes for fate in found if fate.outcome == "renamed" and fate.becomes}
