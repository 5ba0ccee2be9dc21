"""Any number of classes for a text."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.presets.base import Guess, column_names
from wall_e_core.presets.labels import Classes, as_lists
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, LabelKind, Role, RoleKind, Task
from wall_e_core.presets.text_label import TEXT_ROLES, TextWithLabel, text_columns
from wall_e_core.profiling import LABEL_NAME, ColumnProfile, Profile
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import Ragged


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
        top = [seen for seen in profile.columns.values() if seen.name in profile.sample.column_names]
        lists = sorted(filter(_is_label_list, top), key=lambda seen: not LABEL_NAME.search(seen.key))
        flags = [seen for seen in top if seen.numbers and set(seen.numbers) <= {0, 1} and not seen.is_identifier]
        columns = text_columns(profile, *lists[:1])
        fits = "text" in columns
        if lists:
            score = 64 if LABEL_NAME.search(lists[0].key) else 45
            return Guess({**columns, "label": lists[0].name}, score * fits, f"{lists[0].name} holds lists of classes")
        if len(flags) >= 2:
            why = f"{len(flags)} columns hold only 0 and 1"
            return Guess({**columns, "label": tuple(seen.name for seen in flags)}, 50 * fits, why)
        label = profile.label()
        return Guess({**columns, "label": label.name} if label else columns)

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
        counts = np.asarray(pc.list_value_length(lists).fill_null(0))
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


def _is_label_list(seen: ColumnProfile) -> bool:
    if not seen.items or not all(isinstance(item, str | int | float) for item in seen.items) or seen.length > 40:
        return False
    if LABEL_NAME.search(seen.key) or values.class_names(seen.field):
        return True
    return seen.distinct <= len(seen.items) / 2 and len(seen.items) < 8 * len(seen.present)
