"""One number for a text or a pair of texts."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets.guess import Columns, Evidence, Guess
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, LabelKind, Role, RoleKind, Task
from wall_e_core.presets.text_label import (
    MAX_SCORE_CLASSES,
    TEXT_ROLES,
    TextWithLabel,
    has_text,
    holds_an_answer,
    is_one_text,
    text_columns,
    usual_beside_label,
)
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text, is_blank
from wall_e_core.storage.values import is_number, to_values

# Columns that come with pages from the web, whose score is their votes or a filter's verdict.
WEB_PAGE = ("url", "dump", "subreddit", "permalink")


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
        numeric = [column for column in profile.leaves if column.numbers and not column.is_identifier]
        numeric = [column for column in numeric if not column.mostly(bool)]
        label = max(numeric, key=lambda column: _likeness_to_a_target(profile, column), default=None)
        columns = text_columns(profile, label) | names(label=label)
        if not (label and has_text(profile, columns)) or profile.kind(label) is Kind.BOOKKEEPING:
            return Guess(columns)
        if _may_rate_an_example(profile, columns) and label.key not in ("label", "reward"):
            return Guess(columns)
        why = f"{columns['text']} is free text, and {label.name} is a number on a scale"
        if label.is_called(vocabulary.SCORE):
            is_scale = label.has_fractions or label.distinct > MAX_SCORE_CLASSES or not label.is_label
            is_from_the_web = is_one_text(profile, columns) and profile.named(*WEB_PAGE)
            if is_scale and not is_from_the_web:
                return Guess(columns, Evidence.NAMES, why, usual_beside_label(profile, label))
        elif label.has_fractions and label.has_label_name:
            return Guess(columns, Evidence.NAMES, why, usual_beside_label(profile, label))
        elif label.has_fractions and profile.holds_only(*columns.values()):
            return Guess(columns, Evidence.HINT, why)
        return Guess(columns)

    def labels(self, shard: Shard) -> pa.Array:
        column = shard.column("label")
        numbers = numbers_in(column)
        shard.drop(is_blank(as_text(column)), "missing-label", f"{self.columns['label']} is empty")
        shard.drop(~np.isfinite(numbers), "label-type", f"{self.columns['label']} is not a finite number")
        return pa.array(numbers)


def _may_rate_an_example(profile: Profile, columns: Columns) -> bool:
    """Whether the texts are something to imitate, such as a translation. Then a score may only be to filter by."""
    if holds_an_answer(profile, columns):
        return True
    if "text_pair" not in columns:
        return False
    pair = [profile.column(columns[role]) for role in TEXT_ROLES]
    if all(vocabulary.LANGUAGE.fullmatch(text.key) for text in pair):
        return True
    return any(text.is_called(vocabulary.ANSWER, vocabulary.WRITTEN) for text in pair)


def _likeness_to_a_target(profile: Profile, column: ColumnProfile) -> tuple[bool, ...]:
    """Sorts the likeliest target last."""
    kind = profile.kind(column)
    return kind is Kind.TARGET, kind is Kind.DETAIL, column.has_fractions, column.is_called(vocabulary.THE_LABEL)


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
