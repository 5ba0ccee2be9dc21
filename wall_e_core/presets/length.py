"""How long a sequence may be, and what happens to one that is longer or shorter."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["right", "left"]


@dataclass(frozen=True, kw_only=True)
class LengthPolicy:
    max_length: int
    max_target_length: int | None = None
    overlong: Literal["truncate", "drop", "windows", "blocks", "keep"] = "truncate"
    """Windows overlap within one row. Blocks are cut from all the rows joined together."""
    side: Side = "right"
    """The end that is cut."""
    fixed_padding: bool = False
    best_fit: bool = False
    """Whether whole examples, once cut, share sequences."""

    @property
    def target_limit(self) -> int:
        """The most tokens in a target that is a sequence of its own.

        >>> LengthPolicy(max_length=512).target_limit
        512
        >>> LengthPolicy(max_length=512, max_target_length=64).target_limit
        64
        """
        return self.max_target_length or self.max_length

    @property
    def cuts(self) -> bool:
        """Whether what lies past the limit is lost."""
        return self.overlong in ("truncate", "drop")

    @property
    def used_tokens(self) -> int | None:
        """At most how many tokens, from the start of a text, are stored. None if later ones may be."""
        if self.cuts and self.side == "right":
            return max(self.max_length, self.target_limit)
        return None

    @property
    def packs(self) -> bool:
        return self.overlong == "blocks"

    @property
    def joins_rows(self) -> bool:
        """Whether a stored sequence may hold several rows, in either way of packing."""
        return self.packs or self.best_fit

    @property
    def windows(self) -> bool:
        return self.overlong == "windows"
