"""Traces: running someone's training command, and keeping what it would have trained on as a folder."""
