"""Calling a user's function on rows, as `Dataset.map` and `Dataset.filter` do."""
