"""One numbering of the classes for every split."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import WallEError
from wall_e_core.layouts.literals import separated
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, shards
from wall_e_core.storage.text import as_text, is_blank

MAX_CLASSES = 100_000
LEARNT_ROWS_AT_ONCE = 1 << 18
# What `Classes.ids` gives in place of an id. Test splits whose answers are withheld use -1.
HIDDEN, MISSING, OUT_OF_RANGE = -1, -2, -3
INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)


@dataclass(frozen=True)
class Classes:
    names: list[str]
    declared: bool = False
    """Whether the column is a ClassLabel already, whose values are ids."""
    declared_order: list[str] | None = None
    """The names by the column's own ids, if those differ from ours."""

    @staticmethod
    def learn(
        tables: Iterable[tuple[str, pa.Table]], column: str, *, lists: Callable[[pa.Array], pa.Array] | None = None
    ) -> "Classes":
        """Sorted names; whole numbers by value. A -1 that never occurs in training marks a hidden label.

        `lists` turns a column with several labels in a row into lists.

        >>> Classes.learn([("train", pa.table({"y": [10, 9]})), ("test", pa.table({"y": [-1]}))], "y").names
        ['9', '10']
        """
        by_split: dict[str, set[str]] = {}
        for split, table in tables:
            field = values.fields(table.schema).get(column)
            if field is not None and (declared := values.class_names(field)):
                return Classes(declared, declared=True)
            for shard in shards(table, LEARNT_ROWS_AT_ONCE):
                labels = values.column(shard, column).combine_chunks()
                if lists:
                    labels = lists(labels).flatten()
                texts = pc.unique(_names(labels))
                by_split.setdefault(split, set()).update(texts.filter(~is_blank(texts)).to_pylist())
                if len(by_split[split]) > MAX_CLASSES:
                    raise WallEError(f"{column} has over {MAX_CLASSES:,} distinct values.", "Choose the label column.")
        names = set().union(*by_split.values()) - {"-100"}
        if "-1" not in by_split.get(TRAIN, names):
            names.discard("-1")
        if not names:
            raise WallEError(f"{column} holds no labels.", "Choose another column.")
        return Classes(in_class_order(names))

    def pinned(self, first: Sequence[str]) -> "Classes":
        """With the ids that an earlier export gave. Names of which none occurs were pinned for another column.

        >>> Classes(["a", "b", "c"]).pinned(["c", "gone", "b"]).names
        ['c', 'gone', 'b', 'a']
        """
        if set(first).isdisjoint(self.names):
            return self
        names = list(dict.fromkeys([*first, *self.names]))
        return Classes(names, self.declared, declared_order=self.names if self.declared else None)

    def ids(self, labels: pa.Array) -> Array:
        """Each label's id, or MISSING, OUT_OF_RANGE or HIDDEN.

        >>> Classes(["no", "yes"]).ids(pa.array(["yes", "-1", None, "maybe"])).tolist()
        [1, -1, -2, -3]
        """
        texts = _names(labels)
        known = self.names
        if self.declared:
            numbers = {name: str(number) for number, name in enumerate(self.declared_order or self.names)}
            # A pinned class that the column does not declare has no number there, and so matches no label.
            known = [numbers.get(name, f"no id for {name}") for name in self.names]
        ids = np.array(pc.index_in(texts, pa.array(known, pa.string())).fill_null(OUT_OF_RANGE), np.int64)
        unknown = ids == OUT_OF_RANGE
        ids[unknown & np.asarray(pc.is_in(texts, pa.array(["-1", "-100"])))] = HIDDEN
        ids[unknown & is_blank(texts)] = MISSING
        return ids


def in_class_order(names: set[str]) -> list[str]:
    """Whole numbers by value; other names alphabetically, after the tag O.

    >>> in_class_order({"I-LOC", "O", "B-LOC"})
    ['O', 'B-LOC', 'I-LOC']
    """
    if all(INTEGER.fullmatch(name) for name in names):
        return sorted(names, key=lambda name: (int(name), name))
    return sorted(names, key=lambda name: (name != "O", name))


def _names(labels: pa.Array) -> pa.Array:
    """A float's NaN is a missing label; the text "nan" is a class, such as a language code."""
    if pa.types.is_floating(labels.type):
        labels = pc.if_else(pc.is_nan(labels), None, labels)
    return as_text(labels)


def as_lists(column: pa.Array) -> pa.Array:
    """A list column as it is. Text is split at commas, semicolons or bars, or read as the list that it spells.

    >>> as_lists(pa.array(["a; b", "['c']", None])).to_pylist()
    [['a', 'b'], ['c'], None]
    """
    if values.is_list(column.type):
        return column
    lists = [_as_list(value) for value in values.to_values(column)]
    return pa.array(lists, pa.list_(pa.string()))


def _as_list(value: object) -> list[str] | None:
    if value is None:
        return None
    if isinstance(value, list):
        return [str(item) for item in value]
    return separated(str(value))
