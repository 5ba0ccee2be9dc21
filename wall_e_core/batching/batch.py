"""One batch, as the pages and the Python functions give it."""

from dataclasses import dataclass, field
from typing import Any

from wall_e_core.batching import notebook
from wall_e_core.batching.problems import Problem
from wall_e_core.observing.collation import Rows
from wall_e_core.observing.fate import Fate, renamings
from wall_e_core.storage.text import counted
from wall_e_core.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class TensorSummary:
    """What a trace keeps of pixels or sound."""

    shape: tuple[int, ...]
    dtype: str
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return f"values from {self.low or 0:.4g} to {self.high or 0:.4g}"


@dataclass(frozen=True, repr=False)
class Batch:
    """One batch at each of its three steps, and what forward() would make of it."""

    indices: list[int]
    """The sampler's positions in the tokenized split, or in a traced script's own dataset."""
    source_rows: list[int]
    rows: Rows
    """As fetched, with every column. In one that Trainer drops, a note stands for a cell of millions of values."""
    tensors: dict[str, Any]
    """Empty if the collator failed."""
    collator: str
    fates: list[Fate]
    problems: list[Problem]
    notes: list[str] = field(default_factory=list)
    _tokenizer: Tokenizer | None = field(default=None, compare=False)
    packed_rows: list[list[int]] = field(default_factory=list)
    """For each packed example, its source rows in their order. `source_rows` has only the first."""

    def __repr__(self) -> str:
        parts = [counted(self.indices), self.collator]
        for name, value in self.tensors.items():
            parts.append(f"{name} {tuple(value.shape)}" if hasattr(value, "shape") else name)
        if self.problems:
            parts.append(f"problems: {' '.join(problem.code for problem in self.problems)}")
        return f"<Batch of {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        return notebook.render(self, self._tokenizer)

    @property
    def renamed(self) -> dict[str, str]:
        return renamings(self.fates)

    @property
    def dropped(self) -> list[str]:
        return [fate.column for fate in self.fates if fate.outcome == "dropped"]
