"""Text to token ids: the Hugging Face tokenizer, and faster engines that give the same ids."""

from typing import Literal

from tokenizers import Tokenizer

from wall_e_core.tokens.engines import giga, words
from wall_e_core.tokens.engines.base import Encoder, EngineMismatch
from wall_e_core.tokens.engines.checked import Checked
from wall_e_core.tokens.engines.reference import Reference

__all__ = ["Encoder", "EngineMismatch", "choose"]

# Quickest first.
_BUILDERS = (giga.build, words.build)


def choose(backend: Tokenizer, engine: Literal["auto", "reference"] = "auto") -> Encoder:
    """The quickest encoder known to give this tokenizer's ids."""
    if engine == "reference":
        return Reference(backend)
    return Checked(Reference(backend), _BUILDERS)
