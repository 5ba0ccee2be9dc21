"""The step that holds a review of labels."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.steps.base import ColumnName, put, require
from wall_e_core.steps.records import Edit, RecordStep
from wall_e_core.storage.tables import ROW

Decision = Literal["keep", "relabel", "drop"]


class Relabel(RecordStep):
    """Give some rows another label, drop some, and mark some as right."""

    kind = "relabel"
    needs_every_row = False
    column: ColumnName
    labels: dict[int, str] = Field(default_factory=dict)
    """The new label for each source position. A class goes by its name."""
    drop: tuple[int, ...] = ()
    """The source positions of rows to drop."""
    keep: tuple[int, ...] = ()
    """Rows whose label is right. No row of this step is listed by likely-wrong-label again."""

    @property
    def positions(self) -> tuple[int, ...]:
        return (*self.labels, *self.drop, *self.keep)

    def at(self, places: Mapping[int, int], spans: Mapping[str, range]) -> Self:
        moved = {
            "labels": {places[row]: label for row, label in self.labels.items() if row in places},
            "drop": tuple(places[row] for row in self.drop if row in places),
            "keep": tuple(places[row] for row in self.keep if row in places),
        }
        return self.model_copy(update={**moved, "records": {}})

    def deciding(self, row: int, action: Decision, label: str = "") -> Self:
        """With this decision in place of any earlier one on the row.

        >>> Relabel(column="label", drop=(1, 2)).deciding(2, "relabel", "b").describe()
        'Review of label: 1 relabelled, 1 dropped, 0 kept'
        """
        labels = {other: name for other, name in self.labels.items() if other != row}
        listed = {"drop": set(self.drop) - {row}, "keep": set(self.keep) - {row}}
        if action == "relabel":
            labels[row] = label
        else:
            listed[action].add(row)
        return self.replace(labels=labels, drop=sorted(listed["drop"]), keep=sorted(listed["keep"]))

    def describe(self) -> str:
        counts = f"{len(self.labels)} relabelled, {len(self.drop)} dropped, {len(self.keep)} kept"
        return f"Review of {self.column}: {counts}"

    def drop_reason(self) -> str:
        return f"Dropped in a review of {self.column}"

    def apply(self, table: pa.Table) -> pa.Table:
        """The shard with the review's decisions carried out.

        >>> table = pa.table({"label": ["a", "a", "b"], ROW: [0, 1, 2]})
        >>> Relabel(column="label", labels={1: "b"}, drop=(2,)).apply(table)["label"].to_pylist()
        ['a', 'b']
        """
        if not self.labels:
            return table.filter(~np.isin(table[ROW], self.drop))
        require(table, self.column)
        field, rows = table.field(self.column), np.asarray(table[ROW])
        is_category = pa.types.is_dictionary(field.type)
        plain = field.with_type(field.type.value_type) if is_category else field
        changed = np.flatnonzero(np.isin(rows, list(self.labels)))
        cells = [Edit(row=0, column=self.column, value=self.labels[row]).cell(plain) for row in rows[changed].tolist()]
        picks = np.arange(len(rows))
        picks[changed] = len(rows) + np.arange(len(changed))
        column = pa.concat_arrays([table[self.column].combine_chunks().cast(plain.type), *cells]).take(picks)
        if is_category:
            column = column.dictionary_encode().cast(field.type)
        return put(table, field, column).filter(~np.isin(rows, self.drop))
