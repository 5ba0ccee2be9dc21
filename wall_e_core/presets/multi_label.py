"""Any number of classes for a text."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.layouts.literals import separated
from wall_e_core.presets.base import column_names
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.labels import Classes, as_lists
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, LabelKind, Role, RoleKind, Task
from wall_e_core.presets.text_label import (
    TEXT_ROLES,
    TextWithLabel,
    class_lists,
    has_text,
    text_columns,
    usual_beside_label,
)
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.profiling.column import FLAG_VALUES
from wall_e_core.profiling.kinds import has_bookkeeping_name
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import Ragged

MAX_CLASS_BYTES = 40
# Longer lists with no telling name are likelier to be words or tags.
MAX_USUAL_CLASSES = 8
# Two flags with no telling names may be anything.
MIN_UNNAMED_FLAGS = 3


class MultiLabel(TextWithLabel):
    task = Task(
        name="multi-label",
        about="Any number of classes for a text, as a float multi-hot vector.",
        roles={
            **TEXT_ROLES,
            "label": Role("A list of classes, or one 0/1 column for each class", RoleKind.LABEL, many=True),
        },
        sample="topics",
        head=Head.SEQUENCE_CLASSIFICATION,
        label_kind=LabelKind.SEVERAL_CLASSES,
        hub_category="text-classification",
        ids_identify_input=True,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        label, evidence = _label_lists(profile)
        guess = _guess_lists(profile, label, evidence) if label else _guess_flags(profile)
        return guess if has_text(profile, guess.columns) else Guess(guess.columns)

    @property
    def _label_columns(self) -> list[str]:
        return column_names(self.columns["label"])

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        if len(self._label_columns) > 1:
            self.label_names = self._label_columns
            return
        name = self._label_columns[0]
        widths: set[int] = set()

        def noting_widths() -> Iterable[tuple[str, pa.Table]]:
            # A stream can be read only once.
            for split, table in tables:
                column = values.column(table, name)
                if values.is_list(column.type):
                    widths.update(pc.unique(pc.list_value_length(column).drop_null()).to_pylist())
                yield split, table

        self.classes = Classes.learn(noting_widths(), name, lists=as_lists)
        only_flags = not self.classes.declared and set(self.classes.names) <= {"0", "1", "true", "false"}
        self.is_multi_hot = only_flags and len(widths) == 1 and min(widths) > 1
        self.classes = self.classes.pinned(self.config.label_names)
        self.label_names = self.classes.names
        if self.is_multi_hot:
            self.label_names = [str(place) for place in range(min(widths))]

    def labels(self, shard: Shard) -> pa.Array:
        columns = [values.column(shard.table, name).combine_chunks() for name in self._label_columns]
        vectors = np.zeros((len(shard), len(self.label_names or ())), np.float32)
        if len(columns) > 1:
            vectors[:] = np.column_stack([flags_in(column) for column in columns])
        elif self.is_multi_hot:
            self._copy_vectors(shard, columns[0], into=vectors)
        else:
            self._set_classes(shard, as_lists(columns[0]), into=vectors)
        shard.drop(np.isnan(vectors.sum(axis=1)), "missing-label", "A label is neither 0 nor 1")
        return Ragged(vectors.ravel(), np.full(len(shard), vectors.shape[1])).to_arrow()

    def _copy_vectors(self, shard: Shard, lists: pa.Array, *, into: Array) -> None:
        present = np.asarray(lists.is_valid())
        shard.drop(~present, "missing-label", f"{self._label_columns[0]} is empty")
        into[present] = flags_in(lists.flatten()).reshape(-1, into.shape[1])

    def _set_classes(self, shard: Shard, lists: pa.Array, *, into: Array) -> None:
        # An absent list means that no class applies, as an empty one does.
        absent = np.asarray(lists.is_null())
        shard.flag(absent, "missing-label", f"{self._label_columns[0]} is absent, so no class is set")
        counts = values.list_lengths(lists)
        ids = Ragged(self.classes.ids(lists.flatten()), counts)
        unknown = ids.count(ids.values < 0) > 0
        shard.drop(unknown, "label-out-of-range", "A label is empty or not one of the classes")
        into[ids.owners(), np.maximum(ids.values, 0)] = 1


def flags_in(column: pa.Array) -> Array:
    """0 or 1, and NaN for anything else.

    >>> flags_in(pa.array(["True", "0", "2"])).tolist()
    [1.0, 0.0, nan]
    """
    no_then_yes = pa.array(["0", "1", "false", "true", "0.0", "1.0"])
    places = pc.index_in(pc.utf8_lower(as_text(column)), no_then_yes)
    return np.asarray(np.asarray(places.cast(pa.float32())) % 2)


def _guess_lists(profile: Profile, label: ColumnProfile, evidence: Evidence) -> Guess:
    columns = text_columns(profile, label) | names(label=label)
    has_telling_name = label.is_called(vocabulary.TOPIC, vocabulary.UNNAMED)
    if _holds_votes(label):
        return Guess(columns)
    if evidence is Evidence.HINT and not (has_telling_name or profile.holds_only(*columns.values())):
        return Guess(columns)
    return Guess(columns, evidence, f"{label.name} holds lists of classes", usual_beside_label(profile, label))


def _holds_votes(label: ColumnProfile) -> bool:
    """Whether its lists name a class more than once, as those of several raters do, and are no 0/1 vectors."""
    if {spelling.lower() for spelling in label.spellings} <= FLAG_VALUES:
        return False
    lists = [list(map(str, cell)) for cell in label.present if isinstance(cell, list)]
    return sum(len(set(classes)) < len(classes) for classes in lists) > len(label.present) / 2


def _guess_flags(profile: Profile) -> Guess:
    columns, flags = text_columns(profile), _flag_columns(profile)
    if len(flags) < 2:
        return Guess(columns | names(label=profile.named("labels", "label", "tags") or next(iter(flags), None)))
    columns["label"] = tuple(flag.name for flag in flags)
    why = f"{len(flags)} columns hold only 0 and 1"
    named = sum(flag.has_label_name for flag in flags)
    if named < 2 and len(flags) < MIN_UNNAMED_FLAGS:
        return Guess(columns)
    # Beside a column that is called the label, other flags only describe the row.
    if not named or any(flag.is_called(vocabulary.THE_LABEL) for flag in flags):
        return Guess(columns, Evidence.HINT, why)
    return Guess(columns, Evidence.STRUCTURE, why)


def _label_lists(profile: Profile) -> tuple[ColumnProfile | None, Evidence]:
    """The likeliest column with several classes in a row."""
    for lists in class_lists(profile):
        has_several = any(len(classes) > 1 for classes in lists.present)
        return lists, Evidence.STRUCTURE if has_several else Evidence.NONE
    candidates = [column.parsed for column in profile.leaves if not column.is_identifier]
    found = [column for column in candidates if _is_class_list(column) or _is_joined_classes(column)]
    for column in found:
        if column.has_label_name or values.class_names(column.field):
            # As text, the same column would also pass for one class a row.
            return column, Evidence.STRUCTURE if column.mostly(str) else Evidence.NAMES
    for column in found:
        if column.mostly(str):
            is_telling = column.is_called(vocabulary.TOPIC, vocabulary.UNNAMED)
            return column, Evidence.NAMES if is_telling else Evidence.NONE
        if profile.kind(column) is not Kind.BOOKKEEPING:
            return column, Evidence.HINT
    return None, Evidence.NONE


def _is_class_list(column: ColumnProfile) -> bool:
    if not column.items or not all(isinstance(item, str | int | float) for item in column.items):
        return False
    if column.length > MAX_CLASS_BYTES or any(isinstance(item, float) and 0 < item < 1 for item in column.items):
        return False
    if column.has_label_name or values.class_names(column.field):
        return True
    is_short = len(column.items) < MAX_USUAL_CLASSES * len(column.present)
    if column.is_called(vocabulary.TOPIC):
        return is_short and column.repeats
    return is_short and column.distinct <= len(column.items) / 2


def _is_joined_classes(column: ColumnProfile) -> bool:
    """Such as "4,27". A comma within one class's name is told apart by parts that never occur in other company."""
    if not column.mostly(str) or column.is_called(vocabulary.SCORE):
        return False
    rows = [tuple(separated(str(value))) for value in column.present]
    rows_with = Counter(part for row in rows for part in row)
    if not rows_with or max(len(part.encode()) for part in rows_with) > MAX_CLASS_BYTES:
        return False
    if sum(count > 1 for count in rows_with.values()) < len(rows_with) / 2:
        return False
    combinations_with = Counter(part for row in set(rows) for part in row)
    joined = [row for row in set(rows) if len(row) > 1]
    return sum(any(combinations_with[part] > 1 for part in row) for row in joined) > len(joined) / 2


def _flag_columns(profile: Profile) -> list[ColumnProfile]:
    """A rare class may be 0 in every sampled row, so one that never varies counts too."""
    flags = [column for column in profile.leaves if column.is_flag and not column.is_identifier]
    flags = [flag for flag in flags if not has_bookkeeping_name(flag) and not flag.is_called(vocabulary.PREFERENCE)]
    # Among classes written as 0 and 1, a lone true or false is a remark on the row.
    numeric = [flag for flag in flags if not flag.spellings <= {"True", "False", "true", "false"}]
    if len(numeric) >= MIN_UNNAMED_FLAGS and len(numeric) == len(flags) - 1:
        flags = numeric
    return flags if any(not flag.is_constant for flag in flags) else []
