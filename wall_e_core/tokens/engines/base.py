"""What every engine offers."""

from typing import Any, Protocol

import pyarrow as pa

# A tokenizer, or a part of one, as `Tokenizer.to_str` describes it.
Spec = dict[str, Any]


class Engine(Protocol):
    """Turns texts into token ids. Safe to share between threads."""

    @property
    def name(self) -> str:
        """As the card gives it."""

    @property
    def longest_text(self) -> int:
        """In bytes. To save memory, a longer text is given to it in parts, if it can be cut safely."""

    def encode(self, texts: pa.Array) -> pa.ListArray:
        """The int32 ids of each text, without special tokens, truncation or padding. No text may be null."""


class Encoder(Protocol):
    """Picks an engine for each batch."""

    @property
    def name(self) -> str:
        """The engine that large batches get."""

    def encode(self, texts: pa.Array, used: int | None = None) -> pa.ListArray:
        """As an engine does. With `used`, the ids after so many of each text are only counted."""

    def engine_for(self, texts: pa.Array) -> str:
        """The name of the engine that `encode` uses for these texts."""


class EngineMismatch(Exception):
    """A fast engine crashed or disagreed with the reference, so none of its output can be trusted."""


def parts(component: Spec | None) -> list[Spec]:
    """A normalizer or pre-tokenizer as a flat list of its steps."""
    if component is None:
        return []
    if component["type"] != "Sequence":
        return [component]
    inner = component.get("normalizers") or component.get("pretokenizers") or []
    return [step for child in inner for step in parts(child)]


def is_failure(error: BaseException) -> bool:
    """Whether this is an error or a crash in Rust code, and not an interrupt or an exit."""
    # A crash is no `Exception`, and its class can't be imported.
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"
