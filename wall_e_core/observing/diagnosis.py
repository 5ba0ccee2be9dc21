"""Why a collator failed, found by running it on parts of the batch."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from wall_e_core.errors import first_line
from wall_e_core.observing.collation import Collation, Rows, leaves

LABEL_COLUMNS = ("label", "labels", "label_ids")


class Cause(Enum):
    """Each has the code of the finding that reports it. The second value only keeps the members apart."""

    NO_PAD_TOKEN = "no-pad-token", 0
    UNPADDED_COLUMN = "ragged-batch", 0
    LABEL_IS_NO_NUMBER = "label-type", 0
    COLUMN_IS_NO_NUMBER = "forward-mismatch", 0
    DROPPED_BY_TRAINER = "forward-mismatch", 1
    UNSUITED_COLLATOR = "forward-mismatch", 2
    UNEXPECTED_KEY = "forward-mismatch", 3
    MISSING_ARGUMENT = "forward-mismatch", 4
    RENAMED_COLUMN = "forward-mismatch", 5
    NO_LABELS = "no-labels", 0
    NO_EVAL_METRICS = "no-eval-metrics", 0
    LABEL_AND_LABELS = "label-and-labels", 0
    LABELS_OVERWRITTEN = "labels-overwritten", 0

    @property
    def code(self) -> str:
        return self.value[0]


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    message: str
    advice: str
    column: str | None = None
    error: str | None = None
    """The exception that training ends with, if it does."""


def root_cause(error: BaseException) -> str:
    """ "Unable to create tensor" hides its reason in the exception that it was raised from."""
    while isinstance(error.__cause__, Exception):
        error = error.__cause__
    return f"{type(error).__name__}: {first_line(error)}"


def diagnose(collation: Collation, raised: str, *, rows: Rows, fetched: Rows, lacks_pad_token: bool) -> Diagnosis:
    """`rows` are what the collator got, and `fetched` what they were before Trainer dropped columns."""
    if lacks_pad_token:
        advice = "Set tokenizer.pad_token = tokenizer.eos_token."
        return Diagnosis(Cause.NO_PAD_TOKEN, "The tokenizer has no pad token.", advice, error=raised)
    for name in (name for name in fetched[0] if name not in rows[0]):
        if collation.works([row | {name: whole.get(name)} for row, whole in zip(rows, fetched, strict=True)]):
            return dropped_by_trainer("The collator", name, raised)
    for name in rows[0]:
        if diagnosis := _no_number(name, rows, raised) or _unpadded(collation, name, rows, raised):
            return diagnosis
    message = f"{collation.name} does not suit these columns."
    return Diagnosis(Cause.UNSUITED_COLLATOR, message, "Choose another collator.", error=raised)


def dropped_by_trainer(needed_by: str, column: str, raised: str) -> Diagnosis:
    return Diagnosis(
        Cause.DROPPED_BY_TRAINER,
        f"{needed_by} needs {column}, but Trainer dropped it first, as forward() does not name it.",
        f"Add {column} to forward(), or set remove_unused_columns=False.",
        column=column,
        error=raised,
    )


def _no_number(name: str, rows: Rows, raised: str) -> Diagnosis | None:
    if not any(_cannot_be_a_tensor(row.get(name)) for row in rows):
        return None
    message = f"{name} holds text or nulls, which cannot become a tensor."
    if name in LABEL_COLUMNS:
        advice = "Turn the labels into numbers, as the classification preset does, and drop rows without one."
        return Diagnosis(Cause.LABEL_IS_NO_NUMBER, message, advice, column=name, error=raised)
    advice = "Remove the column before collating."
    return Diagnosis(Cause.COLUMN_IS_NO_NUMBER, message, advice, column=name, error=raised)


def _cannot_be_a_tensor(cell: Any) -> bool:
    if cell is None or isinstance(cell, dict):
        return True
    return not hasattr(cell, "shape") and any(isinstance(leaf, str) for leaf in leaves(cell))


def _unpadded(collation: Collation, name: str, rows: Rows, raised: str) -> Diagnosis | None:
    sizes = sorted({size for row in rows if (size := _size(row.get(name))) is not None})
    if len(sizes) < 2:
        return None
    # A column is the culprit only if this collator cannot pad it.
    alone = [{key: row[key] for key in ("input_ids", name) if key in row} for row in rows]
    if collation.works(alone) or not collation.works(rows[:1]):
        return None
    fewest = "1 value" if sizes[0] == 1 else f"{sizes[0]} values"
    return Diagnosis(
        Cause.UNPADDED_COLUMN,
        f"{name} has {fewest} in one row and {sizes[-1]} in another, and "
        f"{collation.name} does not pad it. A batch of one row works, which hides the fault.",
        "Use a collator that pads this column. padding=True inside map pads only within each map batch.",
        column=name,
        error=raised,
    )


def _size(cell: Any) -> int | None:
    if isinstance(cell, list | tuple):
        return len(cell)
    return len(leaves(cell)) if getattr(cell, "ndim", 0) else None
