"""Filling in what a recipe leaves open: the preset, its columns and its tokenizer."""

from wall_e_core.suggestion.accounting import unused_targets
from wall_e_core.suggestion.choosing import build, load_tokenizer, settle
from wall_e_core.suggestion.judging import Choice, Verdict, judge, suggest

__all__ = ["Choice", "Verdict", "build", "judge", "load_tokenizer", "settle", "suggest", "unused_targets"]
