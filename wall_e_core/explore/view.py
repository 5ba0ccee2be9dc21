"""A filtered, sorted or sampled view of a table, as row positions."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from wall_e_core.config.base import Settings
from wall_e_core.steps.filtering import Condition, lengths
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import ROW, Array, counting, sample_positions, shards

# Noncharacters, which text is not meant to hold, mark where a match starts and ends.
OPEN, CLOSE = "\ufdd0", "\ufdd1"


class Likeness(Settings):
    """How the rows that are like one row were found."""

    row: int
    method: str
    among: int
    """How many rows were compared."""
    rows_key: str
    """Stands for the data as it was then."""


class View(Settings):
    """Small enough to live in a link."""

    search: str = ""
    regex: bool = False
    filters: tuple[Condition, ...] = ()
    rows: tuple[int, ...] | None = None
    """Only these source rows."""
    like: Likeness | None = None
    """With this, `rows` are listed in their own order, which is that of their likeness."""
    sort: str | None = None
    descending: bool = False
    sample: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The search, if there is one, and the filters."""
        if not self.search:
            return self.filters
        return (self._search_condition, *self.filters)

    @property
    def _search_condition(self) -> Condition:
        return Condition(test="regex" if self.regex else "contains", value=self.search)

    @property
    def alternatives(self) -> list[Condition]:
        """Every filter, taken apart."""
        return [each for condition in self.filters for each in condition.each_alternative()]

    def toggled(self, condition: Condition) -> "View":
        """Without the condition if it is there, or else with it. Two of one column and test mean either.

        >>> oak, elm = (Condition(test="equals", column="word", value=word) for word in ("oak", "elm"))
        >>> print(*View().toggled(oak).toggled(elm).filters)
        (word equals 'oak' or word equals 'elm')
        >>> print(*View().toggled(oak).toggled(elm).toggled(oak).filters)
        word equals 'elm'
        """
        if condition in self.alternatives:
            return self.without(condition)
        filters = list(self.filters)
        for index, old in enumerate(filters):
            if (old.column, old.test) == (condition.column, condition.test):
                filters[index] = old.replace(alternatives=(*old.alternatives, condition))
                return self.replace(filters=filters)
        return self.replace(filters=[*filters, condition])

    def without(self, unwanted: Condition) -> "View":
        filters = []
        for condition in self.filters:
            if kept := [each for each in condition.each_alternative() if each != unwanted]:
                filters.append(kept[0].replace(alternatives=kept[1:]))
        return self.replace(filters=filters)

    def renamed(self, new_name: Callable[[str], str]) -> "View":
        """With each column that it names under its new name."""

        def followed(condition: Condition) -> Condition:
            column = condition.column and new_name(condition.column)
            return condition.replace(column=column, alternatives=list(map(followed, condition.alternatives)))

        return self.replace(filters=list(map(followed, self.filters)), sort=self.sort and new_name(self.sort))

    def positions(self, table: pa.Table) -> Array:
        """The positions of the rows in view, in the order in which they are shown.

        >>> View(search="a", sort="word").positions(pa.table({"word": ["oak", "elm", "ash"]})).tolist()
        [2, 0]
        """
        positions = self._matching(table)
        if self.sample and self.sample < len(positions):
            positions = positions[sample_positions(len(positions), self.sample, seed=self.seed)]
        if self.like and self.rows and not self.sort:
            rank = {row: index for index, row in enumerate(self.rows)}
            numbers = np.asarray(table[ROW])[positions].tolist()
            return positions[np.argsort([rank[row] for row in numbers])]
        if not self.sort:
            return positions
        order = _sorted_positions(values.column(table, self.sort), descending=self.descending)
        if len(positions) == len(order):
            return order
        return order[np.isin(order, positions, kind="table")]

    def _matching(self, table: pa.Table) -> Array:
        if not self.conditions and self.rows is None:
            return counting(table.num_rows)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            masks = list(pool.map(self._mask, shards(table)))
        return np.flatnonzero(np.concatenate(masks))

    def _mask(self, shard: pa.Table) -> Array:
        mask = np.ones(shard.num_rows, bool)
        if self.rows is not None:
            mask &= np.isin(shard[ROW], self.rows)
        for condition in self.conditions:
            mask &= condition.mask(shard)
        return mask

    def marked(self, text: str) -> list[tuple[str, bool]]:
        """`text` in pieces, each with whether the search matched it. The same engine as the search decides.

        >>> View(search="oak").marked("An Oak tree")
        [('An ', False), ('Oak', True), (' tree', False)]
        """
        if not self.search or OPEN in text or CLOSE in text:
            return [(text, False)]
        pattern = self._search_condition.pattern
        [marked] = pc.replace_substring_regex(pa.array([text]), pattern, rf"{OPEN}\0{CLOSE}").to_pylist()
        # Every second piece lies between two marks.
        pieces = marked.replace(CLOSE, OPEN).split(OPEN)
        return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


def _sorted_positions(keys: pa.ChunkedArray, *, descending: bool) -> Array:
    """Lists are sorted by their length. Equal keys keep their order."""
    if values.is_list(keys.type):
        keys = lengths(keys)
    direction = "DESC" if descending else "ASC"
    return np.asarray(sql.query(f"SELECT pos FROM t ORDER BY c0 {direction}, pos", [keys])["pos"])
