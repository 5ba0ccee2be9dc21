"""Tokenizers that were used before, ready without importing `transformers`, which takes seconds."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wall_e_core.errors import WallEError
from wall_e_core.storage import cache
from wall_e_core.tokens.frame import Frame
from wall_e_core.tokens.limits import Limits
from wall_e_core.tokens.tokenizer import Tokenizer
from wall_e_core.tokens.traits import Traits, traits_of

# What transformers builds from the same files depends on these.
LIBRARIES = ("transformers", "tokenizers", "sentencepiece")
FILE = "tokenizer.json"
SAVED = "saved"


@dataclass(frozen=True)
class Answers:
    """All that tokenizing and exporting ask of `transformers`."""

    traits: Traits
    limits: Limits
    frames: list[tuple[int, bool, Frame | None]]
    """By the number of texts, and whether they are a target."""


class KeptTokenizer(Tokenizer):
    """It opens the `transformers` tokenizer only for what was not kept, such as a collator."""

    def __init__(
        self, answers: Answers, open_hf: Callable[[], Any], name: str, revision: str | None, *, only_local: bool
    ) -> None:
        self._start(name, revision, only_local=only_local)
        self._open_hf = open_hf
        self.traits, self.limits = answers.traits, answers.limits
        self._frames = {(texts, target): frame for texts, target, frame in answers.frames}

    @cached_property
    def hf(self) -> Any:
        hf = self._open_hf()
        if traits_of(hf).fingerprint != self.fingerprint:
            raise WallEError(f"The tokenizer {self.name} has changed since it was read.", "Load the data again.")
        return hf


def recall(files: object) -> Answers | None:
    """`files` tells the tokenizer's files apart from any others, and from themselves after an edit."""
    saved = cache.read(_key(files), FILE)
    return None if saved is None else TypeAdapter(Answers).validate_json(saved)


def keep(files: object, tokenizer: Tokenizer) -> None:
    if tokenizer.pipeline is None:
        # Only transformers can run a tokenizer that is written in Python.
        return
    kinds = [(1, False), (2, False)]
    if not tokenizer.traits.needs_target_language:
        kinds.append((1, True))

    def write(folder: Path) -> None:
        frames = [(texts, target, tokenizer.probed_frame(texts, target=target)) for texts, target in kinds]
        answers = Answers(tokenizer.traits, tokenizer.limits, frames)
        (folder / FILE).write_bytes(TypeAdapter(Answers).dump_json(answers))

    cache.entry(_key(files), write)


def saved_copy(files: object, save: Callable[[Path], None]) -> Path:
    """The folder that `save` filled for these files, now or earlier."""
    entry = cache.entry(_key((files, SAVED)), lambda folder: save(folder / SAVED))
    return entry / SAVED


def _key(files: object) -> str:
    return cache.fingerprint("tokenizer", files, [importlib.metadata.version(name) for name in LIBRARIES])
