"""The classes in a label column, read once for the rules about labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks.rule import Skip
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.labels import INTEGER, as_lists
from wall_e_core.presets.token_classification import word_lists
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text, is_blank

BLANK = ("", "nan")
IGNORED = "-100"


@dataclass(frozen=True)
class Labels:
    column: str
    names: list[str]
    """Every value that occurs, as text. A null is the empty name."""
    codes: Array
    """Each label, as an index into `names`."""
    owners: Array
    """The position of each label's row."""
    single: bool
    """Whether a row has one label, not a list."""
    declared: list[str] | None
    """A ClassLabel's names."""

    def counts(self, where: Array | None = None) -> dict[str, int]:
        """How often each class occurs in the rows that `where` marks."""
        counts = np.bincount(self.codes if where is None else self.codes[where[self.owners]], minlength=len(self.names))
        return {name: int(count) for name, count in zip(self.names, counts, strict=True) if self.is_class(name)}

    def is_class(self, name: str) -> bool:
        return bool(name.strip()) and name not in (*BLANK, IGNORED)

    def holding(self, names: list[str], size: int) -> Array:
        """Which of `size` positions have one of these labels."""
        wanted, found = set(names), np.zeros(size, bool)
        if wanted:
            found[self.owners[np.array([name in wanted for name in self.names], bool)[self.codes]]] = True
        return found

    @cached_property
    def numbers(self) -> list[int] | None:
        """The classes in order, if all are whole numbers."""
        names = [name for name in self.names if self.is_class(name)]
        return sorted(map(int, names)) if all(INTEGER.fullmatch(name) for name in names) else None

    def shown(self, name: str) -> str:
        known = self.declared and name.isdecimal() and int(name) < len(self.declared)
        return self.declared[int(name)] if self.declared and known else name


def read(subject: Subject) -> Labels | None:
    names = subject.columns("label", "tags")
    if len(names) != 1 or subject.task == "regression" or not (subject.head or "").endswith("Classification"):
        return None
    field = values.fields(subject.table.schema).get(names[0])
    single = subject.head == "SequenceClassification" and subject.task != "multi-label"
    if subject.foreign and field and (pa.types.is_floating(field.type) or values.is_list(field.type) == single):
        return None
    texts, owners, start = [], [], 0
    for shard in subject.pieces(subject.table):
        column, at = values.column(shard, names[0]).combine_chunks(), np.arange(start, start + len(shard))
        if not single:
            lists = as_lists(column) if subject.task == "multi-label" else word_lists(column)
            column, at = lists.flatten(), np.repeat(at, pc.list_value_length(lists).fill_null(0))
        texts.append(as_text(column).fill_null(""))
        owners.append(at)
        start += len(shard)
    every = pa.chunked_array(texts)
    distinct = pc.unique(every)
    codes = np.asarray(pc.index_in(every, distinct))
    return Labels(
        names[0], distinct.to_pylist(), codes, np.concatenate(owners), single, field and values.class_names(field)
    )


def required(subject: Subject) -> Labels:
    if (labels := subject.shared(read)) is None:
        raise Skip("The data has no column of classes.")
    return labels


def placeholders(subject: Subject) -> Array:
    """The rows whose -1 stands for no label. It is a class in -1/1 and in a well-filled -1/0/1."""
    labels = subject.shared(read)
    if labels is None or "-1" not in labels.names:
        return np.zeros(len(subject.rows), bool)
    counts = {name: count for name, count in labels.counts(subject.in_train).items() if count}
    own, numbers = counts.pop("-1", 0), labels.numbers
    scale = numbers is not None and numbers[0] == -numbers[-1] and not (labels.declared or subject.foreign)
    is_class = scale and own and counts and ("0" not in counts or own * 4 >= min(counts.values()))
    return labels.holding([] if is_class else ["-1"], len(subject.rows))


def _absent(column: pa.Array) -> Array:
    if values.is_number(column.type) or values.is_list(column.type):
        return np.asarray(pc.is_null(column, nan_is_null=True))
    texts = as_text(column)
    return is_blank(texts) | np.asarray(pc.is_in(texts, pa.array(["nan"])))  # type: ignore[no-any-return]


def unlabelled(subject: Subject) -> Array:
    """Where a label is null, blank or NaN."""
    missing = np.zeros(len(subject.rows), bool)
    for name in subject.columns("label", "tags"):
        missing |= subject.scan_column(name, _absent)
    if (labels := subject.shared(read)) and subject.head == "TokenClassification":
        missing |= labels.holding([n for n in labels.names if not n.strip()], len(missing))
    return missing
