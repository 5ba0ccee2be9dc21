"""How a preset would read some data, and how sure that reading is."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from wall_e_core.profiling import ColumnProfile

# For each role, a column's name or several.
Columns = dict[str, Any]


class Evidence(IntEnum):
    """From the weakest to the strongest."""

    NONE = 0
    """The columns are only the plain reading, for a user who names this preset."""
    ONLY_TEXT = auto()
    HINT = auto()
    """The values could be this task's."""
    NAMES = auto()
    """The columns are called as this task's usually are."""
    STRUCTURE = auto()
    """The columns fit together as in no other task."""
    TOKEN_IDS = auto()


@dataclass(frozen=True)
class Guess:
    columns: Columns
    evidence: Evidence = Evidence.NONE
    why: str = ""
    explained: Iterable[ColumnProfile] = ()
    """Columns without a role that are usual in this task, such as the explanation of a quiz's answer."""
