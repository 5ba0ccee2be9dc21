"""What every engine offers."""

from typing import Protocol

import pyarrow as pa


class Encoder(Protocol):
    """Turns texts into token ids. Safe to share between threads."""

    @property
    def name(self) -> str:
        """The engine meant for large batches. `engine_for` names the one a given batch gets."""

    def encode(self, texts: pa.Array) -> pa.ListArray:
        """The int32 ids of each text, without special tokens, truncation or padding. No text may be null."""

    def engine_for(self, texts: pa.Array) -> str:
        """The name of the engine that `encode` uses for these texts."""


class EngineMismatch(Exception):
    """A fast engine crashed or disagreed with the reference, so none of its output can be trusted."""
