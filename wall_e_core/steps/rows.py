"""Steps that pick and reorder the rows of a whole split."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.steps.base import ColumnNames, SelectStep
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import Array, counting, sample_positions
from wall_e_core.storage.text import counted


class Deduplicate(SelectStep):
    """Keep the first of each set of equal rows, within each split."""

    kind = "deduplicate"
    columns: ColumnNames = ()
    """The columns to compare. None chosen: all of them."""
    loose: bool = False
    """Ignore case and spacing."""

    def describe(self) -> str:
        if self.columns:
            return f"Remove duplicates of {', '.join(self.columns)}"
        return "Remove duplicates"

    def drop_reason(self) -> str:
        return "Repeats an earlier row"

    def originals(self, table: pa.Table) -> Array:
        """For each row, the position of the first that equals it.

        >>> Deduplicate().originals(pa.table({"word": ["oak", "elm", "oak"]})).tolist()
        [0, 1, 0]
        """
        return sql.first_equal(table, self.columns or values.column_names(table), loose=self.loose)

    def select(self, table: pa.Table) -> Array:
        first = self.originals(table)
        return np.flatnonzero(first == np.arange(len(first)))


class Shuffle(SelectStep):
    """Put the rows in a seeded random order."""

    kind = "shuffle"
    seed: int = Field(default=42, ge=0)

    def describe(self) -> str:
        return f"Shuffle with seed {self.seed}"

    def select(self, table: pa.Table) -> Array:
        order = counting(table.num_rows)
        np.random.default_rng(self.seed).shuffle(order)
        return order


class RandomSample(SelectStep):
    """Keep a seeded random sample of each split, in order."""

    kind = "sample"
    size: int = Field(default=1000, ge=1)
    seed: int = Field(default=42, ge=0)

    def describe(self) -> str:
        return f"Sample {counted(self.size)} with seed {self.seed}"

    def drop_reason(self) -> str:
        return "Not in the sample"

    def select(self, table: pa.Table) -> Array:
        return sample_positions(table.num_rows, self.size, seed=self.seed)
