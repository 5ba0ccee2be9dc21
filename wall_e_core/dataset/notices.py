"""Warnings that point at the user's line, however deep they arise."""

import sys
import warnings
from types import FrameType

from wall_e_core.errors import WallEWarning


def notify(text: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("wall_e_core."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, WallEWarning, stacklevel=level)
