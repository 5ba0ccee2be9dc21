"""A filtered, sorted or sampled view of a table, as row positions."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from wall_e_core.config.base import Settings
from wall_e_core.steps.filtering import Condition, lengths
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import ROW, Array, counting, shards

# Noncharacters, which text is not meant to hold, mark where a match starts and ends.
OPEN, CLOSE = "\ufdd0", "\ufdd1"


class View(Settings):
    """Small enough to live in a link."""

    search: str = ""
    regex: bool = False
    filters: tuple[Condition, ...] = ()
    rows: tuple[int, ...] | None = None
    """Only these source rows."""
    sort: str | None = None
    descending: bool = False
    sample: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        searched = Condition(test="regex" if self.regex else "contains", value=self.search)
        return (*[searched] * bool(self.search), *self.filters)

    def positions(self, table: pa.Table) -> Array:
        found = self._matching(table) if self.conditions or self.rows is not None else counting(table.num_rows)
        if self.sample and self.sample < len(found):
            found = np.sort(np.random.default_rng(self.seed).choice(found, self.sample, replace=False))
        if not self.sort:
            return found
        keys = values.column(table, self.sort)
        keys = lengths(keys) if values.is_list(keys.type) else keys
        order = np.asarray(sql.query(f"SELECT pos FROM t ORDER BY c0 {'DESC' * self.descending}, pos", [keys])["pos"])
        return order if len(found) == len(order) else order[np.isin(order, found, kind="table")]

    def _matching(self, table: pa.Table) -> Array:
        def mask(shard: pa.Table) -> Array:
            listed = np.ones(len(shard), bool) if self.rows is None else np.isin(shard[ROW], self.rows)
            return np.logical_and.reduce([listed, *(condition.mask(shard) for condition in self.conditions)])  # type: ignore[no-any-return]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.flatnonzero(np.concatenate(list(pool.map(mask, shards(table)))))

    def marked(self, text: str) -> list[tuple[str, bool]]:
        """`text` in pieces, each with whether the search matched it. The same engine as the search decides."""
        if not self.search or OPEN in text or CLOSE in text:
            return [(text, False)]
        marked = pc.replace_substring_regex(pa.array([text]), self.conditions[0].pattern, rf"{OPEN}\0{CLOSE}")[
            0
        ].as_py()
        return [(piece, bool(i % 2)) for i, piece in enumerate(marked.replace(CLOSE, OPEN).split(OPEN)) if piece]
