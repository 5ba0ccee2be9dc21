"""Any batch of any epoch of a recipe, as Trainer would yield it."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching import prediction, steps
from wall_e_core.batching.batch import Batch
from wall_e_core.batching.collators import collation_for
from wall_e_core.batching.fixes import Fixer
from wall_e_core.batching.forward import forward_for
from wall_e_core.batching.sampler import batch_count, epoch_order, sampling
from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.splits import is_named_for_training
from wall_e_core.errors import WallEError
from wall_e_core.observing.collation import Collation, Collator, Rows
from wall_e_core.observing.diagnosis import Diagnosis, diagnose, root_cause
from wall_e_core.observing.fate import Fate, fates, renamings
from wall_e_core.observing.signature import Forward
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.tokenizing import require_room_for_copies
from wall_e_core.presets import row_sizes
from wall_e_core.presets.task import OtherTrainer
from wall_e_core.storage.excerpts import shown_rows
from wall_e_core.storage.tables import PACKED_ROWS, ROW, ROW_POSITION, Array, gather
from wall_e_core.storage.text import counted
from wall_e_core.storage.values import column_names, list_lengths, naming_heavy_row, to_rows
from wall_e_core.tokens.ragged import Ragged

# Masks follow from every batch before. Past this many, replaying them would keep the user waiting.
MAX_REPLAY = 2000
REPLAYS_PER_REPORT = 50
LATER_EPOCH_NOTE = "After the first epoch this trainer shuffles in its own way, so this order is one possible draw."
PACKED_NOTE = (
    "Flash attention keeps these examples apart by their position_ids. So do sdpa, eager and flex attention, in models "
    "such as Llama and Qwen, while use_cache is off. Otherwise they attend to one another."
)
# A collator takes some 200 bytes for each token of a padded batch. Only a huge row, not the batch size, is refused.
MAX_BATCH_TOKENS, HUGE_ROW_TOKENS = 6_000_000, 250_000
# Of one row's source columns, which are fetched again for each of its examples, as Python objects.
MAX_FETCHED_BYTES = 128 << 20


class Loader:
    """Hands a run's rows, collator and signature to the functions that judge a batch.

    `recipe` may differ from the run's in its batching alone.
    """

    def __init__(self, run: Run, split: str | None = None, recipe: Recipe | None = None) -> None:
        self.run = run
        self.recipe = recipe or run.recipe
        self.split = run.split_named(split)
        self.table = run.tokens.splits[self.split]
        self.preset = run.preset
        self.evaluating = self.split != run.training_split and not is_named_for_training(self.split)
        self.config = sampling(self.recipe, evaluating=self.evaluating)
        self.count = batch_count(self.table.num_rows, self.config)
        self._latest_order: tuple[int, Array] | None = None
        self._collators_by_step: dict[int, Any] = {}

    @property
    def collator_name(self) -> str:
        """Its name in `COLLATORS`."""
        return collator_name(self.recipe, self.preset.collator)

    @property
    def sampler(self) -> str:
        return self.config.sampler

    @property
    def _other_trainer(self) -> OtherTrainer | None:
        """The task's own trainer, unless another collator was chosen."""
        return self.preset.task.trainer if self.collator_name == self.preset.task.collator else None

    @cached_property
    def collation(self) -> Collation:
        return collation_for(self.recipe, self.preset)

    @cached_property
    def forward(self) -> Forward:
        return forward_for(self.preset, pasted=self.config.forward)

    @cached_property
    def lengths(self) -> Array:
        """What the length-grouped sampler sorts by."""
        names = [name for name in self.table.column_names if name.endswith("input_ids")]
        name = names[0] if names else self.preset.columns["input_ids"]
        return list_lengths(self.table[name])

    @property
    def shuffles_once(self) -> bool:
        return self._other_trainer is not None and self._other_trainer.shuffles_once

    def order(self, epoch: int) -> Array:
        latest = self._latest_order
        if latest is None or latest[0] != epoch:
            seed = self.recipe.dataset.seed
            order = epoch_order(
                self.lengths, self.config, seed=seed, epoch=epoch, evaluating=self.evaluating, once=self.shuffles_once
            )
            latest = self._latest_order = epoch, order
        return latest[1]

    def indices(self, index: int, epoch: int = 0) -> Array:
        if not self.table.num_rows:
            raise WallEError(
                f"There are no rows to make a batch of. {self.run.why_empty(self.split)}",
                "Change the preset's columns or settings, or the steps.",
            )
        if not self.count:
            raise WallEError(
                f"{counted(self.table.num_rows)} cannot fill a batch of {self.config.batch_size}.",
                "Lower the batch size, or switch `batching.drop_last` off.",
            )
        if not 0 <= index < self.count or epoch < 0:
            raise WallEError(f"There is no batch {index} in epoch {epoch}.", f"Choose one from 0 to {self.count - 1}.")
        return self.order(epoch)[index * self.config.batch_size : (index + 1) * self.config.batch_size]

    def holds(self, row: int) -> Array:
        """For each example of the split, whether it holds some of this source row."""
        holds = np.asarray(self.table[ROW]) == row
        if PACKED_ROWS in self.table.column_names:
            sources = self.table[PACKED_ROWS]
            holds[np.asarray(pc.list_parent_indices(sources))[np.asarray(pc.list_flatten(sources)) == row]] = True
        return np.asarray(holds)

    def batches_holding(self, row: int, epoch: int = 0) -> list[int]:
        """Empty if the source row is not in this split, or `drop_last` leaves it out."""
        batches = np.unique(np.flatnonzero(self.holds(row)[self.order(epoch)]) // self.config.batch_size)
        return [int(index) for index in batches if index < self.count]

    def step(self, number: int, *, accumulation: int | None = None, devices: int | None = None) -> steps.OptimizerStep:
        """The rows of an optimizer step. By default with no accumulation, on one device."""
        if self.evaluating:
            raise WallEError(f"No step trains on {self.split}.", "Choose the training split.")
        trainer = self._other_trainer
        if trainer and trainer.repeats_rows:
            raise WallEError(
                f"{trainer.name} repeats each row as its own settings say, so a recipe does not tell its steps.",
                "Trace the training command, and look the step up there.",
            )
        size, dataset = self.config.batch_size, self.recipe.dataset
        plan = steps.Plan(
            accumulation=1 if accumulation is None else accumulation,
            devices=1 if devices is None else devices,
            batch_size=size,
            drop_last=self.config.drop_last,
        )
        is_whole = not dataset.streaming or self.run.after(0).size < dataset.preview_rows

        def batches(epoch: int) -> Ragged:
            is_grouped = self.config.sampler == "length-grouped"
            if epoch and is_grouped:
                raise WallEError(
                    "After the first epoch, the length-grouped order depends on the random numbers that dropout used.",
                    "Only steps of the first epoch can be looked up.",
                )
            if epoch and trainer and trainer.reshuffles:
                raise WallEError(
                    f"After the first epoch, {trainer.name} shuffles in its own way.",
                    "Trace the training command, and look the step up there.",
                )
            order = epoch_order(
                self.lengths,
                self.config,
                seed=dataset.seed,
                epoch=epoch,
                accumulation=plan.accumulation,
                once=self.shuffles_once,
            )
            order = order[: (self.count if is_whole else len(order) // size) * size]
            return Ragged(order, np.diff(np.arange(0, len(order), size), append=len(order)))

        return steps.find(number, plan, batches, self._source_rows, is_whole=is_whole)

    def _source_rows(self, positions: Array) -> Array:
        if PACKED_ROWS in self.table.column_names:
            return np.asarray(pc.list_flatten(gather(self.table.select([PACKED_ROWS]), positions)[PACKED_ROWS]))
        return np.asarray(gather(self.table.select([ROW]), positions)[ROW])

    def examples(self, positions: Array) -> pa.Table:
        self._require_room(positions)
        return self.run.examples(self.split, positions, source_columns=self.recipe.export.source_columns)

    def _require_room(self, positions: Array) -> None:
        lengths = self.lengths[positions]
        longest = int(lengths.max(initial=0))
        if longest > HUGE_ROW_TOKENS and longest * len(positions) > MAX_BATCH_TOKENS:
            problem = f"With its {longest:,} tokens, a padded batch passes the limit of {MAX_BATCH_TOKENS:,}."
            position = int(positions[lengths.argmax()])
            raise row_sizes.refusal(self.table, position, problem, "Shorten it.")
        if self.recipe.export.source_columns and ROW_POSITION in self.table.column_names:
            examples = gather(self.table.select([ROW_POSITION]), positions)
            require_room_for_copies(self.preset, examples, self.run.rows.splits[self.split], MAX_FETCHED_BYTES)

    def keeps(self, column: str) -> bool:
        return not self.config.remove_unused_columns or self.forward.keeps(column)

    def kept(self, rows: Rows) -> Rows:
        """The rows after Trainer's column removal."""
        return [{name: value for name, value in row.items() if self.keeps(name)} for row in rows]

    def batch(self, index: int = 0, epoch: int = 0) -> Batch:
        collator, notes = self.collator_at(index, epoch)
        if epoch and self._other_trainer and self._other_trainer.reshuffles:
            notes.append(LATER_EPOCH_NOTE)
        return self.collate(self.indices(index, epoch), collator, notes)

    def collate(self, positions: Array, collator: Collator | None = None, notes: Sequence[str] = ()) -> Batch:
        """The batch of any rows."""
        examples = self.examples(positions)
        rows = self._kept_rows(examples)
        fetched = self._with_dropped_columns(rows, examples)
        result = self.collation.attempt(rows, collator)
        known = fates(self.collation, list(fetched[0]), rows)
        if isinstance(result, dict):
            tensors, diagnoses = result, self._predict(result, rows, known)
        else:
            tensors, diagnoses = {}, [self._diagnose(result, rows, fetched)]
            known = [fate for fate in known if fate.by == "Trainer"]
        fixer = Fixer(self.recipe, self.preset, self.forward, rows, renamings(known))
        if trainer := self._other_trainer:
            # It works from the text columns, so what becomes of ours would say nothing about a real run.
            known, notes = [], [*notes, trainer.note]
        if self.collator_name == "packed":
            notes = [*notes, PACKED_NOTE]
        return Batch(
            indices=positions.tolist(),
            source_rows=gather(self.table.select([ROW]), positions)[ROW].to_pylist(),
            rows=fetched,
            tensors=tensors,
            collator=COLLATORS[self.collator_name].title,
            fates=known,
            problems=[fixer.problem(diagnosis) for diagnosis in diagnoses],
            notes=list(notes),
            _tokenizer=self.preset.tokenizer_or_none,
            packed_rows=self._packed_rows(positions),
        )

    def _packed_rows(self, positions: Array) -> list[list[int]]:
        if PACKED_ROWS not in self.table.column_names:
            return []
        return list(gather(self.table.select([PACKED_ROWS]), positions)[PACKED_ROWS].to_pylist())

    def _diagnose(self, error: Exception, rows: Rows, fetched: Rows) -> Diagnosis:
        lacks_pad_token = COLLATORS[self.collator_name].pads and self.preset.padding_tokenizer().pad_token is None
        return diagnose(self.collation, root_cause(error), rows=rows, fetched=fetched, lacks_pad_token=lacks_pad_token)

    def _predict(self, tensors: dict[str, Any], rows: Rows, known: list[Fate]) -> list[Diagnosis]:
        """What `forward(**tensors)`, and then an evaluation, would run into."""
        if self._other_trainer:
            return []
        forward, preset = self.forward, self.preset
        mismatch = prediction.mismatch(forward, list(tensors), renamings(known))
        diagnoses = [mismatch]
        labels = prediction.labels_in(tensors, [*forward.label_names, preset.label_column])
        if not labels:
            diagnoses.append(prediction.no_labels(tensors, preset.config.label_name, usual_name=preset.task.target))
        elif not mismatch:
            diagnoses.append(prediction.no_eval_metrics(tensors, forward.label_names, label_key=labels[0]))
        diagnoses.append(prediction.lost_labels(rows, known))
        return [diagnosis for diagnosis in diagnoses if diagnosis]

    def collator_at(self, index: int, epoch: int) -> tuple[Collator | None, list[str]]:
        """A masking collator in the state that all earlier batches left it in, with notes; None for any other."""
        self.indices(index, epoch)  # It refuses a batch that does not exist.
        if not COLLATORS[self.collator_name].masks or not self.collation.works(self._kept_at(index, epoch)):
            return None, []
        if self.evaluating:
            note = "These masks are one possible draw: in an evaluation they depend on the steps before it."
            return self.collation.build(), [note]
        step = epoch * self.count + index
        self._collators_by_step.setdefault(0, self.collation.build())
        start = max(known for known in self._collators_by_step if known <= step)
        if step - start > MAX_REPLAY:
            note = f"These masks are one possible draw: the {step:,} batches before were not replayed."
            return self.collation.build(), [note]
        collator = _snapshot(self._collators_by_step[start])
        for replayed, past in enumerate(range(start, step), 1):
            if replayed % REPLAYS_PER_REPORT == 0:
                self.run.progress("Replaying earlier masks", replayed / (step - start))
            past_epoch, past_index = divmod(past, self.count)
            self.collation.attempt(self._kept_at(past_index, past_epoch), collator)
        self._collators_by_step[step] = _snapshot(collator)
        return collator, []

    def _kept_at(self, index: int, epoch: int) -> Rows:
        return self._kept_rows(self.examples(self.indices(index, epoch)))

    def _kept_rows(self, examples: pa.Table) -> Rows:
        with naming_heavy_row(self.table, self.run.rows.splits[self.split]):
            return to_rows(examples.select([name for name in examples.column_names if self.keeps(name)]))

    def _with_dropped_columns(self, rows: Rows, examples: pa.Table) -> Rows:
        """No collator sees those, so a heavy cell of theirs is left out."""
        names = column_names(examples)
        dropped = shown_rows(examples.select([name for name in names if not self.keeps(name)]))
        joined = (kept | others for kept, others in zip(rows, dropped, strict=True))
        return [{name: row[name] for name in names} for row in joined]


def _snapshot(collator: Any) -> Any:
    """A copy that goes on drawing from where this one is, and shares its tokenizer."""
    return copy.deepcopy(collator, memo={id(collator.tokenizer): collator.tokenizer})
