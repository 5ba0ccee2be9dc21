"""One process of a traced command."""

import contextlib
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from wall_e_core.errors import WallEError, first_line
from wall_e_core.recorder.facts import Facts, SetAside
from wall_e_core.recorder.spool import Spool

WAIT_SECONDS = 0.2


@dataclass
class Session:
    spool: Spool
    loads_weights: bool
    facts: Facts = field(default_factory=Facts)
    has_trainer: bool = False
    is_recording: bool = False
    latest_loader: Any = None
    new_folders: list[Path] = field(default_factory=list)
    """Those that Trainer made for checkpoints."""

    @property
    def on_cpu(self) -> bool:
        """A stand-in always runs there."""
        import torch

        return not (self.loads_weights and torch.cuda.is_available())

    def set_aside(self, setting: str, value: object, effect: str) -> None:
        if all(entry.setting != setting for entry in self.facts.set_aside):
            self.facts.set_aside.append(SetAside(setting, str(value), effect))

    def end(self, record: Callable[[], None]) -> NoReturn:
        """Record, if this is the first of the command's processes, and never return to the script."""
        self.is_recording = True
        if os.environ.get("RANK", "0") == "0":
            script = getattr(sys.modules["__main__"], "__file__", None)
            self.facts.script = Path(script).name if script else None
            self._report(record)
        # Wall-E ends the whole command. If this process just left, a launcher or a shell would go on to its next one.
        while self.spool.folder.exists() and _is_alive(int(self.spool.owner.read_text())):
            time.sleep(WAIT_SECONDS)
        os._exit(1)

    def _report(self, record: Callable[[], None]) -> None:
        why_not = ""
        try:
            record()
        except WallEError as error:
            why_not = str(error)
        except Exception as error:
            traceback.print_exc()
            why_not = f"Reading the training data ended in {type(error).__name__}: {first_line(error)}"
        for folder in self.new_folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
        sys.stdout.flush()
        sys.stderr.flush()
        unfinished = self.spool.ended.with_suffix(".partial")
        unfinished.write_text(why_not, encoding="utf-8")
        unfinished.replace(self.spool.ended)


def _is_alive(pid: int) -> bool:
    if os.name != "posix":
        # There, this signal would end the process.
        return True
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
