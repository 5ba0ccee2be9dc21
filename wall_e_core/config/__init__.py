"""The recipe and its file format."""
