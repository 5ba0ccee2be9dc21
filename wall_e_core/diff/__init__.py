"""Comparing two sources, recipes, exports or traces."""

from wall_e_core.diff.comparison import Diff, compare

__all__ = ["Diff", "compare"]
