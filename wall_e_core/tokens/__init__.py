"""Tokenizers, encoding engines and chat templates."""
