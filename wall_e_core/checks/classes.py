"""The classes in a label column, read once for the rules about labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks.rule import Skip, any_value
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.labels import INTEGER, as_lists
from wall_e_core.presets.task import Head, LabelKind
from wall_e_core.presets.token_classification import word_lists
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text, is_blank

BLANK = ("", "nan")
IGNORED = "-100"
# Of the rarest other class. A rarer -1 is taken for "no label".
LEAST_SHARE_OF_A_CLASS = 0.25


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

    def marks(self, names: Iterable[str]) -> str | None:
        """A pattern for these labels, as a case shows them."""
        return any_value(map(self.shown, names)) or None

    @cached_property
    def numbers(self) -> list[int] | None:
        """The classes in order, if all are whole numbers."""
        names = [name for name in self.names if self.is_class(name)]
        return sorted(map(int, names)) if all(INTEGER.fullmatch(name) for name in names) else None

    def shown(self, name: str) -> str:
        """A class by its declared name, if it has one."""
        if self.declared and name.isdecimal() and int(name) < len(self.declared):
            return self.declared[int(name)]
        return name


def read(subject: Subject) -> Labels | None:
    """None if the data has no single column of classes."""
    names = subject.columns("label", "tags")
    if len(names) != 1 or subject.head is None or not subject.head.predicts_classes:
        return None
    if subject.label_kind is LabelKind.SCORE:
        return None
    (name,) = names
    field = values.fields(subject.table.schema).get(name)
    several = subject.label_kind is LabelKind.SEVERAL_CLASSES
    single = subject.head is Head.SEQUENCE_CLASSIFICATION and not several
    if subject.pretokenized and field and not _holds_class_ids(field.type, single=single):
        return None
    texts, owners, start = [], [], 0
    for shard in subject.pieces(subject.table):
        column = values.column(shard, name).combine_chunks()
        positions = np.arange(start, start + len(shard))
        if not single:
            lists = as_lists(column) if several else word_lists(column)
            column = lists.flatten()
            positions = np.repeat(positions, values.list_lengths(lists))
        texts.append(as_text(column).fill_null(""))
        owners.append(positions)
        start += len(shard)
    every = pa.chunked_array(texts)
    distinct = pc.unique(every)
    return Labels(
        column=name,
        names=distinct.to_pylist(),
        codes=np.asarray(pc.index_in(every, distinct)),
        owners=np.concatenate(owners),
        single=single,
        declared=values.class_names(field) if field else None,
    )


def _holds_class_ids(kind: pa.DataType, *, single: bool) -> bool:
    """Floats are scores, and a list for a whole text is a multi-hot vector."""
    if single:
        return not (pa.types.is_floating(kind) or values.is_list(kind))
    return values.is_list(kind)


def required(subject: Subject) -> Labels:
    if (labels := subject.shared(read)) is None:
        raise Skip("The data has no column of classes.")
    return labels


def placeholders(subject: Subject) -> Array:
    """The rows whose -1 stands for no label."""
    labels = subject.shared(read)
    if labels is None or "-1" not in labels.names or _minus_one_is_a_class(subject, labels):
        return np.zeros(len(subject.rows), bool)
    return labels.holding(["-1"], len(subject.rows))


def _minus_one_is_a_class(subject: Subject, labels: Labels) -> bool:
    """It is in -1/1, and in a -1/0/1 where it is not rare."""
    numbers = labels.numbers
    if labels.declared or subject.pretokenized or numbers is None or numbers[0] != -numbers[-1]:
        return False
    others = {name: count for name, count in labels.counts(subject.in_train).items() if count}
    own = others.pop("-1", 0)
    if not (own and others):
        return False
    return "0" not in others or own >= min(others.values()) * LEAST_SHARE_OF_A_CLASS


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
    if (labels := subject.shared(read)) and subject.head is Head.TOKEN_CLASSIFICATION:
        missing |= labels.holding([name for name in labels.names if not name.strip()], len(missing))
    return missing
