"""Running a training command until the recorder inside it has finished."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from wall_e_core import recorder
from wall_e_core.errors import WallEError
from wall_e_core.progress import Progress, silent
from wall_e_core.recorder.spool import FOLDER_VARIABLE, WEIGHTS_VARIABLE, Spool

STARTUP = Path(recorder.__file__).parent / "startup"
POLL_SECONDS = 0.1
# For a launcher to end its workers in its own way.
GRACE_SECONDS = 2
# A Python that has worked this long has certainly been through its start-up.
STARTUP_CPU_SECONDS = 1.0
SHOWN_LINES = 30
TAIL_BYTES = 32_000
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@contextlib.contextmanager
def recording(
    command: Sequence[str], *, environment: Mapping[str, str], weights: bool = False, progress: Progress = silent
) -> Iterator[Spool]:
    """The spool that the command left. By then the command has ended, with all that it started."""
    with tempfile.TemporaryDirectory(prefix="wall-e-trace-") as folder:
        spool = Spool(Path(folder))
        spool.owner.write_text(str(os.getpid()))
        log = spool.folder / "output"
        with log.open("wb") as output:
            try:
                process = psutil.Popen(
                    command,
                    env=_with_recorder(environment, spool, weights=weights),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise WallEError(
                    f"{command[0]} could not be started: {error.strerror}.",
                    "Write the command as you would run it: wall-e trace -- python train.py",
                ) from None
        family = {process.pid: process}
        try:
            _wait(process, family, spool, log, progress)
        finally:
            _end(process, family)
        _require_recording(spool, process.returncode, log)
        yield spool


def _with_recorder(environment: Mapping[str, str], spool: Spool, *, weights: bool) -> dict[str, str]:
    path = os.pathsep.join(filter(None, [str(STARTUP), environment.get("PYTHONPATH")]))
    # Unbuffered, so that the last output is really the last.
    added = {"PYTHONPATH": path, FOLDER_VARIABLE: str(spool.folder), "PYTHONUNBUFFERED": "1"}
    if weights:
        added[WEIGHTS_VARIABLE] = "1"
    return {**environment, **added}


def _wait(
    process: psutil.Popen, family: dict[int, psutil.Process], spool: Spool, log: Path, progress: Progress
) -> None:
    """`family` gains every descendant that is seen, as an orphan can no longer be found from its parent."""
    while not spool.ended.exists() and process.poll() is None:
        _add_descendants(family)
        if any(_is_unwatched(member, spool) for member in family.values()):
            raise WallEError(
                "The command started a Python that the trace cannot reach, so it was stopped before it could train.",
                "It needs Python 3.10 or later, no -I, -E or -S, and PYTHONPATH added to rather than replaced.",
            )
        last = _last_output(log)[-1:]
        progress(last[0].strip() if last else "Running the command", None)
        time.sleep(POLL_SECONDS)


def _add_descendants(family: dict[int, psutil.Process]) -> None:
    for pid, member in list(family.items()):
        if not member.is_running():
            del family[pid]
    for member in list(family.values()):
        with contextlib.suppress(psutil.Error):
            if member.ppid() not in family:
                family.update({child.pid: child for child in member.children(recursive=True)})


def _is_unwatched(process: psutil.Process, spool: Spool) -> bool:
    """Whether it is a Python without the recorder's hooks, which would really train."""
    try:
        if process.cpu_times().user < STARTUP_CPU_SECONDS or spool.watched(process.pid).exists():
            return False
        return Path(process.exe()).name.lower().startswith("python")
    except psutil.Error:
        return False


def _end(process: psutil.Popen, family: dict[int, psutil.Process]) -> None:
    """Parents first, so that a shell does not go on to its next command when its child ends."""
    _add_descendants(family)
    members = [member for member in family.values() if member is not process]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in (process, *members):
            with contextlib.suppress(psutil.Error):
                end(member)
        with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            process.wait(GRACE_SECONDS)
    if hasattr(os, "killpg"):
        # Whatever was started since the last look is still in the command's process group.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _require_recording(spool: Spool, status: int | None, log: Path) -> None:
    if spool.ended.exists():
        problem = spool.ended.read_text("utf-8")
        if not problem:
            return
        next_step = ""
    elif status:
        problem = f"The command failed with status {status} before it started to train."
        next_step = "Mend that, and trace it again."
        if spool.stand_in.exists():
            next_step = "If it needs its model's real weights or layers, add --weights. Otherwise mend it."
    else:
        problem = "The command ended without training."
        next_step = "A trace needs it to call Trainer.train(), or to loop over a training DataLoader."
    output = "\n".join(f"  | {line}" for line in _last_output(log)[-SHOWN_LINES:])
    raise CommandFailed(problem, next_step, output)


class CommandFailed(WallEError):
    def __init__(self, problem: str, next_step: str, output: str) -> None:
        super().__init__(f"{problem} Its last output:\n{output}\n" if output else problem, next_step)

    def __str__(self) -> str:
        between = "" if self.problem.endswith("\n") else " "
        return f"{self.problem}{between}{self.next_step}".strip()


def _last_output(log: Path) -> list[str]:
    """Of a progress bar, only its last state."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - TAIL_BYTES, 0))
        text = COLOURS.sub("", file.read().decode("utf-8", "replace"))
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    return [line for line in lines if line.strip()]
