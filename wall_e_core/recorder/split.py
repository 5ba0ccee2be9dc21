"""Recording one loader: its batches, its order, and each column's fate."""

import json
import operator
import time
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from wall_e_core.observing import randomness
from wall_e_core.observing.collation import Collation, Rows
from wall_e_core.observing.diagnosis import Cause, Diagnosis, diagnose, dropped_by_trainer
from wall_e_core.observing.fate import Fate, fates
from wall_e_core.recorder import objects, values
from wall_e_core.recorder.drawing import Drawn, Order, Parts, twin
from wall_e_core.recorder.facts import Failure, RecordedBatch, SplitFacts

# For the order alone, which costs little. It lets a step be looked up far beyond the recorded batches.
MOST_INDICES = 5_000_000


@dataclass(frozen=True)
class Budget:
    """Recording stops after the batch that uses up any of these."""

    rows: int
    characters: int
    seconds: float


class SplitRecorder:
    def __init__(self, name: str, parts: Parts, *, whole_dataset: Any = None, tokenizer: Any = None) -> None:
        """`whole_dataset` is the loader's dataset before Trainer removed columns from it."""
        self.parts, self.whole_dataset, self.tokenizer = parts, whole_dataset, tokenizer
        self.order = Order(parts)
        self.collator, self.kept_columns = parts.collate, None
        if objects.is_a(self.collator, "transformers.trainer_utils", "RemoveColumnsCollator"):
            self.collator, self.kept_columns = self.collator.data_collator, self.collator.signature_columns
        self.facts = SplitFacts(
            name=name,
            collator=objects.name_of(self.collator),
            sampler=None if parts.sampler is None else type(parts.row_sampler).__name__,
            batch_size=parts.batch_size,
            drop_last=parts.drop_last,
            workers=parts.loader.num_workers,
            dataset_rows=len(parts.dataset) if isinstance(parts.dataset, Sized) else None,
        )
        self.collator_is_random = False

    def batches(self, file: Path, budget: Budget) -> Iterator[dict[str, Any]]:
        """Write the first epoch's batches, as far as the budget goes, and yield each that was made."""
        deadline, characters = time.monotonic() + budget.seconds, 0
        self.facts.is_whole = True
        with file.open("w", encoding="utf-8") as lines:
            for drawn in twin(self.parts, self.order):
                is_spent = self.facts.recorded_rows >= budget.rows or characters >= budget.characters
                if self.facts.recorded_batches and (is_spent or time.monotonic() > deadline):
                    self.facts.is_whole = False
                    break
                batch = self._recorded(drawn)
                characters += lines.write(json.dumps(batch, default=vars) + "\n")
                self.facts.recorded_batches += 1
                self.facts.recorded_rows += len(batch.indices)
                if drawn.batch is not None:
                    yield drawn.batch

    def write_order(self, file: Path, epochs: int) -> None:
        """The order of the first epoch, and of later ones as long as the seed alone decides it."""
        if self.parts.sampler is None:
            return
        room = MOST_INDICES
        with file.open("w", encoding="utf-8") as lines:
            for epoch in range(epochs):
                before = randomness.state()
                if epoch:
                    self.parts.set_epoch(epoch)
                    iter(self.order)
                is_whole = self.order.read_on(room)
                if epoch and randomness.state() != before:
                    # It draws from a generator that dropout also uses.
                    return
                lines.write(json.dumps([_numbers(indices) for indices in self.order.given]) + "\n")
                if not is_whole:
                    return
                room -= sum(map(len, self.order.given))
                self.facts.whole_orders += 1

    def _recorded(self, drawn: Drawn) -> RecordedBatch:
        if drawn.indices is None:
            start = self.facts.recorded_rows
            indices = list(range(start, start + len(drawn.items)))
        else:
            indices = _numbers(drawn.indices)
        rows = [values.as_dict(item) for item in drawn.items] or [{} for _ in indices]
        fetched = [removed | row for removed, row in zip(self._removed(indices), rows, strict=False)] or rows
        plain_rows = [values.plain(row) for row in fetched]
        if not drawn.items:
            return RecordedBatch(indices, plain_rows, {}, failure=self._dataset_failure(drawn))
        if self.kept_columns is not None:
            rows = [{name: value for name, value in row.items() if name in self.kept_columns} for row in rows]
        collation = Collation(self.facts.collator, partial(self._fresh_collator, drawn.items[0]))
        if drawn.batch is None:
            return self._failed(indices, plain_rows, collation, rows=rows, fetched=fetched, raised=str(drawn.raised))
        if all(fate.by == "Trainer" for fate in self.facts.fates):
            self.facts.fates = fates(collation, list(fetched[0]), rows)
            self.collator_is_random = self._draws_random_numbers(drawn)
        return RecordedBatch(indices, plain_rows, values.recorded(drawn.batch))

    def _failed(
        self, indices: list[int], plain_rows: Rows, collation: Collation, *, rows: Rows, fetched: Rows, raised: str
    ) -> RecordedBatch:
        alone = [collation.attempt([row]) for row in rows]
        unfit = [place for place, result in enumerate(alone) if not isinstance(result, dict)]
        lacks_pad_token = self.tokenizer is not None and self.tokenizer.pad_token is None and "pad" in raised.lower()
        diagnosis = diagnose(collation, raised, rows=rows, fetched=fetched, lacks_pad_token=lacks_pad_token)
        if diagnosis.cause is Cause.UNSUITED_COLLATOR:
            advice = "Call the collator on these rows in your script to see where it fails."
            diagnosis = Diagnosis(diagnosis.cause, f"{collation.name} fails on these rows.", advice, error=raised)
        if not self.facts.fates:
            self.facts.fates = [Fate(name, "dropped", by="Trainer") for name in fetched[0] if name not in rows[0]]
        return RecordedBatch(
            indices,
            plain_rows,
            tensors={},
            failure=_failure(diagnosis, culprits=unfit or list(range(len(rows)))),
            alone=[values.recorded(result) if isinstance(result, dict) else {} for result in alone],
        )

    def _dataset_failure(self, drawn: Drawn) -> Failure:
        assert drawn.indices is not None and drawn.raised is not None
        if drawn.missing_key is not None and drawn.missing_key in self._removed_columns:
            diagnosis = dropped_by_trainer("The dataset's transform", drawn.missing_key, drawn.raised)
        else:
            message = "The dataset fails when these rows are fetched."
            advice = "Fetch these rows in your script to see where it fails."
            diagnosis = Diagnosis(Cause.UNSUITED_COLLATOR, message, advice, error=drawn.raised)
        return _failure(diagnosis, culprits=list(range(len(drawn.indices))))

    def _fresh_collator(self, example: Any) -> Any:
        """The collator for trials. It takes and gives dicts, and each trial draws the same random numbers."""
        try:
            collator = objects.copied(self.collator)
        except TypeError:
            # It holds something that cannot be copied, such as an open file.
            collator = self.collator

        def collate(rows: Rows) -> dict[str, Any]:
            items = [values.shaped_like(row, example) for row in rows]
            with randomness.preserved():
                return values.batch_as_dict(collator(items if self.parts.is_batched else items[0]))

        return collate

    def _draws_random_numbers(self, drawn: Drawn) -> bool:
        """Whether the collator uses the process's generators, as the masked-LM collator does without a seed."""
        with randomness.preserved():
            before = randomness.state()
            unseeded = Collation(self.facts.collator, partial(objects.copied, self.parts.collate))
            unseeded.attempt([values.as_dict(item) for item in drawn.items])
            return randomness.state() != before

    @cached_property
    def _removed_columns(self) -> list[str]:
        """Trainer takes them out of a `datasets.Dataset` before the loader is built."""
        datasets = (self.whole_dataset, self.parts.dataset)
        if not all(objects.is_a(dataset, "datasets", "Dataset") for dataset in datasets):
            return []
        if len(self.whole_dataset) != len(self.parts.dataset):
            return []
        return [name for name in self.whole_dataset.column_names if name not in self.parts.dataset.column_names]

    @cached_property
    def _removed_dataset(self) -> Any:
        return self.whole_dataset.with_format(None).select_columns(self._removed_columns)

    def _removed(self, indices: list[int]) -> Rows:
        if not self._removed_columns:
            return []
        return [self._removed_dataset[index] for index in indices]


def _failure(diagnosis: Diagnosis, *, culprits: list[int]) -> Failure:
    return Failure(
        code=diagnosis.cause.code,
        message=diagnosis.message,
        advice=diagnosis.advice,
        column=diagnosis.column,
        error=diagnosis.error,
        culprits=culprits,
    )


def _numbers(indices: list[Any]) -> list[int]:
    """A sampler may give NumPy's or torch's integers. Any other key, such as a file's name, becomes -1."""
    return [operator.index(index) if hasattr(index, "__index__") else -1 for index in indices]
