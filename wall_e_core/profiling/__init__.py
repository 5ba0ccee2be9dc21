"""What each column holds, judged on rows from all over the dataset."""

from wall_e_core.profiling.column import ColumnProfile
from wall_e_core.profiling.kinds import Kind
from wall_e_core.profiling.profile import Profile, names

__all__ = ["ColumnProfile", "Kind", "Profile", "names"]
