"""What a batch would run into, going by its keys, its columns' fates and forward()'s signature."""

from collections.abc import Mapping, Sequence
from typing import Any

from wall_e_core.observing.collation import Rows
from wall_e_core.observing.diagnosis import Cause, Diagnosis
from wall_e_core.observing.fate import Fate
from wall_e_core.observing.signature import Forward

LABEL_KEYS = ("labels", "label", "label_ids", "start_positions", "completion_mask")
SPAN_KEYS = ("start_positions", "end_positions")


def mismatch(forward: Forward, keys: Sequence[str], renamed: Mapping[str, str]) -> Diagnosis | None:
    """The first thing that goes wrong when `forward` is called with these keys.

    >>> mine = Forward("my model", ("input_ids", "label"))
    >>> mismatch(mine, ["input_ids", "labels"], {"label": "labels"}).message
    'The dataset and forward() both say label, but the collator renamed it to labels on the way.'
    """
    for key in keys:
        if not forward.accepts(key):
            return _unexpected(forward, key, renamed)
    if missing := [name for name in forward.required if name not in keys]:
        return Diagnosis(
            Cause.MISSING_ARGUMENT,
            f"forward() needs {missing[0]}, which the batch lacks.",
            "Give it a default, or store a column under that name.",
            column=missing[0],
            error=f"TypeError: forward() missing {len(missing)} required argument(s): {', '.join(map(repr, missing))}",
        )
    for old, new in renamed.items():
        if old in forward.parameters and new not in forward.parameters and old not in keys:
            message = f"The collator renamed {old} to {new}, so it lands in **kwargs and forward() gets {old}=None."
            return Diagnosis(Cause.RENAMED_COLUMN, message, _renaming_advice(new), column=old)
    return None


def _unexpected(forward: Forward, key: str, renamed: Mapping[str, str]) -> Diagnosis:
    error = f"TypeError: forward() got an unexpected keyword argument '{key}'"
    for old, new in renamed.items():
        if new == key and old in forward.parameters:
            message = f"The dataset and forward() both say {old}, but the collator renamed it to {key} on the way."
            return Diagnosis(Cause.RENAMED_COLUMN, message, _renaming_advice(key), column=old, error=error)
    message = f"The batch holds {key}, which forward() does not take."
    advice = f"Add {key}=None to forward(), or choose another collator."
    return Diagnosis(Cause.UNEXPECTED_KEY, message, advice, column=key, error=error)


def _renaming_advice(name: str) -> str:
    return f"Call the parameter {name} in your model. Setting label_names does not help."


def labels_in(tensors: Mapping[str, Any], other_names: Sequence[str]) -> list[str]:
    """The keys that hold labels, under a usual name or one of `other_names`."""
    return [key for key in (*LABEL_KEYS, *other_names) if tensors.get(key) is not None]


def no_labels(tensors: Mapping[str, Any], stray_column: str | None = None, usual_name: str = "labels") -> Diagnosis:
    """For a batch without labels. `stray_column` holds them under a name that Trainer drops."""
    lack = "The collator added labels=None" if "labels" in tensors else "No labels reach forward()"
    error = "ValueError: The model did not return a loss from the inputs"
    if stray_column:
        message = f"{lack}: {stray_column} is not a name that Trainer keeps."
        return Diagnosis(Cause.NO_LABELS, message, f"Call the column {usual_name}.", column=stray_column, error=error)
    advice = "Call the label column label or labels, and use a collator that passes it on."
    return Diagnosis(Cause.NO_LABELS, f"{lack}, so there is no loss.", advice, error=error)


def no_eval_metrics(tensors: Mapping[str, Any], label_names: Sequence[str], label_key: str) -> Diagnosis | None:
    """`label_names` are what Trainer takes for the labels, and `label_key` is where they really are."""
    if absent := [name for name in label_names if tensors.get(name) is None]:
        why = f"also takes {absent[0]} for a label, and the batch lacks it"
    elif not label_names:
        why = "finds no label among its arguments"
    else:
        return None
    names = [name for name in SPAN_KEYS if name in tensors] or [label_key]
    message = f"Trainer reads forward()'s signature and {why}, so evaluation gives no loss and no metrics."
    return Diagnosis(Cause.NO_EVAL_METRICS, message, f"Pass label_names={names!r} to TrainingArguments.")


def lost_labels(rows: Rows, fates: Sequence[Fate]) -> Diagnosis | None:
    """Stored labels that the collator passes over. `rows` are what it was given."""
    columns = rows[0]
    if "labels" not in columns:
        return None
    if "label" in columns:
        used = next((fate.column for fate in fates if fate.becomes == "labels"), "neither")
        message = f"The rows hold both label and labels. With this collator, the model trains on {used}."
        return Diagnosis(Cause.LABEL_AND_LABELS, message, "Remove the one that you do not mean.", column="label")
    is_overwritten = any(fate.column == "labels" and fate.outcome == "overwritten" for fate in fates)
    is_copy_of_ids = all(row["labels"] == row.get("input_ids") for row in rows)
    if not is_overwritten or is_copy_of_ids or "label_ids" in columns:
        return None
    message = "The collator replaces the stored labels with its own, so their masking is lost."
    return Diagnosis(Cause.LABELS_OVERWRITTEN, message, "Use a collator that pads the stored labels.", column="labels")
