"""What the README says of the rows themselves, counted as they are written."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.pipeline.token_counts import unpadded_lengths
from wall_e_core.presets import Preset
from wall_e_core.storage import values
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import IGNORE


@dataclass
class Survey:
    preset: Preset | None
    label: str | None
    """The column of classes, if there is one."""
    classes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each split, how often each class occurs."""
    lengths: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """For each split, how many sequences have each length."""

    def add(self, split: str, table: pa.Table) -> None:
        if self.label in table.column_names:
            self.classes[split].update(self._class_counts(table.field(self.label), table[self.label]))
        if self.preset is None:
            return
        for name in _own_sequences(table, self.preset):
            lengths, counts = np.unique(unpadded_lengths(table, name, self.preset), return_counts=True)
            self.lengths[split].update(dict(zip(lengths.tolist(), counts.tolist(), strict=True)))

    def _class_counts(self, column: pa.Field, labels: pa.ChunkedArray) -> dict[str, int]:
        names = (self.preset and self.preset.label_names) or values.class_names(column)
        if values.is_list(labels.type):
            labels = pc.list_flatten(labels)
        if names and pa.types.is_floating(labels.type):
            # Several classes in a row, as a 0 or a 1 for each.
            sums = np.asarray(labels).reshape(-1, len(names)).sum(axis=0)
            return dict(zip(names, sums.astype(int).tolist(), strict=True))
        counted = pc.value_counts(as_text(labels).drop_null())
        by_id = {str(number): name for number, name in enumerate(names or ())}
        pairs = zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True)
        return {by_id.get(value, value): count for value, count in pairs if value != str(IGNORE)}


def _own_sequences(table: pa.Table, preset: Preset) -> list[str]:
    """The preset's columns of ids. A source column of that kind has a prefix by now."""
    own = {"input_ids", *(f"{side}_input_ids" for side in preset.task.sides)}
    return [each.name for each in table.schema if each.name in own and values.is_list(each.type)]


def quantile(counts: Counter[int], share: float) -> int:
    """The least value that `share` of the counted ones do not exceed.

    >>> quantile(Counter({3: 5, 8: 4, 20: 1}), 0.5), quantile(Counter({3: 5, 8: 4, 20: 1}), 0.95)
    (3, 20)
    """
    ordered = sorted(counts)
    at_most = np.cumsum([counts[value] for value in ordered])
    return ordered[int(np.searchsorted(at_most, share * at_most[-1]))]
