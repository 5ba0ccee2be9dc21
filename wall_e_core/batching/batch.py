"""One batch, as the pages and the Python functions give it."""

from dataclasses import dataclass, field
from typing import Any

from wall_e_core.batching.problems import Problem
from wall_e_core.observing.collation import Rows
from wall_e_core.observing.fate import Fate, renamings


@dataclass(frozen=True)
class Batch:
    """One batch at each of its three steps, and what forward() would make of it."""

    indices: list[int]
    """The sampler's positions in the tokenized split."""
    source_rows: list[int]
    rows: Rows
    """As fetched, with every column."""
    tensors: dict[str, Any]
    """Empty if the collator failed."""
    collator: str
    fates: list[Fate]
    problems: list[Problem]
    notes: list[str] = field(default_factory=list)

    @property
    def renamed(self) -> dict[str, str]:
        return renamings(self.fates)

    @property
    def dropped(self) -> list[str]:
        return [fate.column for fate in self.fates if fate.outcome == "dropped"]
