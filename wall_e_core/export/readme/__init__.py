"""The card as the Hub shows it. It states only what is known, and marks what its author has yet to fill in."""

from wall_e_core.export.readme.facts import ReadmeFacts
from wall_e_core.export.readme.page import is_unedited, readme

__all__ = ["ReadmeFacts", "is_unedited", "readme"]
