"""One class for a text or a pair of texts."""

from collections.abc import Iterable

import pyarrow as pa

from wall_e_core.layouts import Form
from wall_e_core.presets.guess import Columns, Evidence, Guess
from wall_e_core.presets.labels import HIDDEN, MISSING, OUT_OF_RANGE, Classes
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.presets.text_label import (
    MAX_SCORE_CLASSES,
    TEXT_ROLES,
    TextWithLabel,
    class_lists,
    has_text,
    holds_an_answer,
    is_one_text,
    text_columns,
    usual_beside_label,
)
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.storage import values

# Values that are classes whatever their column is called.
CLASS_WORDS = frozenset({"positive", "negative", "pos", "neg", "spam", "ham", "entailment", "contradiction"})
# Beside a question, these name its choices and are no classes.
CHOICE_LETTERS = frozenset("ABCDEabcde")
ASKING = ("question", "prompt", "input", "query", "problem")
YES_OR_NO = frozenset({"true", "false", "yes", "no", "maybe"})


class Classification(TextWithLabel):
    task = Task(
        name="classification",
        about="One class for a text or a pair of texts.",
        roles={**TEXT_ROLES, "label": Role("The class", RoleKind.LABEL)},
        sample="intents",
        head=Head.SEQUENCE_CLASSIFICATION,
        hub_category="text-classification",
        ids_identify_input=True,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        label, evidence = _label(profile)
        columns = text_columns(profile, label) | names(label=label)
        if not (label and has_text(profile, columns)):
            return Guess(columns)
        if label.spellings == {str(HIDDEN)} or _doubts_the_pair(profile, columns, label):
            return Guess(columns)
        if label.spellings <= CHOICE_LETTERS and profile.column(columns["text"]).key in ASKING:
            return Guess(columns)
        if evidence is Evidence.HINT and not _hint_suffices(profile, columns, label):
            return Guess(columns)
        why = f"{columns['text']} is free text, and {label.name} has {label.distinct} values that repeat"
        return Guess(columns, evidence, why, usual_beside_label(profile, label))

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        self.classes = Classes.learn(tables, self.columns["label"]).pinned(self.config.label_names)
        self.label_names = self.classes.names

    def labels(self, shard: Shard) -> pa.Array:
        ids = self.classes.ids(shard.column("label"))
        shard.drop(ids == MISSING, "missing-label", f"{self.columns['label']} is empty")
        shard.drop(ids == OUT_OF_RANGE, "label-out-of-range", f"{self.columns['label']} is not one of the classes")
        return pa.array(ids)


def _label(profile: Profile) -> tuple[ColumnProfile | None, Evidence]:
    """The likeliest column of classes."""
    for lists in class_lists(profile):
        if all(len(classes) <= 1 for classes in lists.present):
            return lists.adapted(Form.CLASS), Evidence.STRUCTURE
    labels = [column for column in profile.leaves if column.is_label and column.key != "text"]
    if profile.named("stance", among=labels):
        # Then the target is what the stance is taken on.
        labels = [column for column in labels if column.key != "target"]
    if label := next((column for column in labels if column.is_called(vocabulary.THE_LABEL)), None):
        return profile.named("label", "labels", "gold_label", among=labels) or label, Evidence.NAMES
    varied = [column for column in labels if profile.kind(column) is not Kind.BOOKKEEPING]
    for test in (_is_named_as_classes, _is_rating):
        if found := [column for column in varied if test(column)]:
            # Of a fine and a coarse label, the first implies the second.
            return max(found, key=lambda column: (column.distinct, column.mostly(str))), Evidence.NAMES
    if varied:
        return min(varied, key=lambda column: (not column.is_called(vocabulary.TOPIC), column.is_wordy)), Evidence.HINT
    return profile.named("label", "labels", "target", "class") or next(iter(labels), None), Evidence.NONE


def _is_named_as_classes(column: ColumnProfile) -> bool:
    spellings = {spelling.lower() for spelling in column.spellings}
    if column.is_called(vocabulary.ANSWER):
        return spellings <= YES_OR_NO
    return column.has_label_name or len(spellings & CLASS_WORDS) >= 2


def _is_rating(column: ColumnProfile) -> bool:
    return column.is_called(vocabulary.SCORE) and column.distinct <= MAX_SCORE_CLASSES


def _doubts_the_pair(profile: Profile, columns: Columns, label: ColumnProfile) -> bool:
    """Whether the second text may be an answer to learn, or give the label away."""
    if holds_an_answer(profile, columns) and (label.distinct <= 2 or _is_rating(label)):
        # There a 1 may mean good, or harmful.
        return True
    return label.is_called(vocabulary.OF_ONE_TEXT) and not is_one_text(profile, columns)


def _hint_suffices(profile: Profile, columns: Columns, label: ColumnProfile) -> bool:
    """A column that is not named as a label is one only if nothing else could be the point of the data."""
    if label.is_called(vocabulary.DOUBTFUL, vocabulary.ANSWER, vocabulary.PREFERENCE):
        return False
    if label.is_called(vocabulary.TOPIC) or values.class_names(label.field):
        return is_one_text(profile, columns)
    if label.is_called(vocabulary.UNNAMED):
        return profile.of_kind(Kind.DETAIL) == [label]
    return is_one_text(profile, columns) and profile.holds_only(*columns.values())
