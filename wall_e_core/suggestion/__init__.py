"""Filling in what a recipe leaves open: the preset, its columns and its tokenizer."""

from wall_e_core.suggestion.choosing import build, load_tokenizer, settle, suggest

__all__ = ["build", "load_tokenizer", "settle", "suggest"]
