"""Tracing a Trainer or a DataLoader of this process."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.observing import randomness
from wall_e_core.recorder import objects
from wall_e_core.recorder import tokenizer as tokenizers
from wall_e_core.recorder.facts import Facts
from wall_e_core.recorder.recording import Target, record
from wall_e_core.recorder.spool import Spool
from wall_e_core.trace import writing
from wall_e_core.trace.secrets import Secrets


@contextlib.contextmanager
def traced(trainer_or_loader: Any, tokenizer: Any = None) -> Iterator[Path]:
    """A trace folder that lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="wall-e-audit-") as scratch, randomness.preserved():
        target = _target(trainer_or_loader)
        if tokenizer is not None:
            target.tokenizer = tokenizers.nearest([tokenizer])
            if target.tokenizer is None:
                raise WallEError(
                    f"tokenizer= takes a transformers tokenizer or processor, not a {type(tokenizer).__name__}.",
                    "Load it with AutoTokenizer.from_pretrained.",
                )
        spool = Spool(Path(scratch, "spool"))
        spool.folder.mkdir()
        record(target, spool, Facts(), detached=True)
        # A report calls its source by the folder's name.
        folder = Path(scratch, type(trainer_or_loader).__name__)
        writing.write(spool, folder, program=None, secrets=Secrets.of(os.environ, ()))
        yield folder


def _target(trainer_or_loader: Any) -> Target:
    if objects.is_trainer(trainer_or_loader):
        return Target.of_trainer(trainer_or_loader)
    if objects.is_loader(trainer_or_loader):
        return Target.of_loaders({"train": trainer_or_loader})
    raise WallEError(
        f"audit takes a Trainer or a DataLoader, not a {type(trainer_or_loader).__name__}.",
        "For a dataset, a file or a trace, use check_dataset.",
    )
