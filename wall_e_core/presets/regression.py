"""One number for a text or a pair of texts."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets.base import Guess
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, LabelKind, Role, RoleKind, Task
from wall_e_core.presets.text_label import TEXT_ROLES, TextWithLabel, text_columns
from wall_e_core.profiling import Profile, names
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text, is_blank
from wall_e_core.storage.values import is_number, to_values

TARGET_NAME = re.compile(r"score|label|similar|rating|target|relatedness|value|^y$")


class Regression(TextWithLabel):
    task = Task(
        name="regression",
        about="One number for a text or a pair of texts.",
        roles={**TEXT_ROLES, "label": Role("The number", RoleKind.LABEL)},
        sample="similarity",
        head=Head.SEQUENCE_CLASSIFICATION,
        label_kind=LabelKind.SCORE,
        hub_category="text-classification",
        ids_identify_input=True,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        numeric = [seen for seen in profile.columns.values() if seen.numbers and not seen.is_identifier]
        continuous = [seen for seen in numeric if not all(number.is_integer() for number in seen.numbers or ())]
        label = min(continuous or numeric, key=lambda seen: not TARGET_NAME.search(seen.key), default=None)
        columns = {**text_columns(profile, label), **names(label=label)}
        if not label or "text" not in columns:
            return Guess(columns)
        named = bool(TARGET_NAME.search(label.key))
        score = ((61 if label.key == "score" else 58) if named else 35) if continuous else 30 * named
        return Guess(columns, score, f"{columns['text']} is free text, and {label.name} is a number on a scale")

    def labels(self, shard: Shard) -> pa.Array:
        column = shard.column("label")
        numbers = numbers_in(column)
        shard.drop(is_blank(as_text(column)), "missing-label", f"{self.columns['label']} is empty")
        shard.drop(~np.isfinite(numbers), "label-type", f"{self.columns['label']} is not a finite number")
        return pa.array(numbers)


def numbers_in(column: pa.Array) -> Array:
    """Each value as a float; NaN where it is not one.

    >>> numbers_in(pa.array(["1.5", "high"])).tolist()
    [1.5, nan]
    """
    if is_number(column.type):
        return np.asarray(column.cast(pa.float64(), safe=False))
    return np.array([_number(value) for value in to_values(column)], np.float64)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
