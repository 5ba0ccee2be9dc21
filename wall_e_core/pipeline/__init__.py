"""Running a recipe."""

from wall_e_core.pipeline.run import Run
from wall_e_core.pipeline.stage import Stage

__all__ = ["Run", "Stage"]
