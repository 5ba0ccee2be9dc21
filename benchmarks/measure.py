"""Measuring in a new process with empty caches, so that no figure gains from an earlier one."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
COMMAND = str(shutil.which("wall-e", path=Path(sys.executable).parent))
QUIET = {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Measured:
    seconds: float
    memory: int
    """Peak RssAnon in bytes; 0 where the system does not report it."""
    output: str

    @property
    def result(self) -> Any:
        """What the function of `call` returned."""
        return json.loads(self.output.splitlines()[-1])


@contextmanager
def cold(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """A working folder, and an environment whose caches are inside it."""
    with tempfile.TemporaryDirectory(dir=folder) as work:
        homes = {"WALL_E_HOME": f"{work}/home", "HF_DATASETS_CACHE": f"{work}/datasets", "PYTHONPATH": str(REPOSITORY)}
        yield work, {**os.environ, **homes, **QUIET}


def process(folder: Path, *command: object, after: Sequence[object] = ()) -> Measured:
    """Run a command in a working folder of its own, which is removed afterwards. `after` runs there first, untimed."""
    with cold(folder) as (work, environment), tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        if after:
            subprocess.run(list(map(str, after)), cwd=work, env=environment, capture_output=True, check=True)
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(list(map(str, command)), cwd=work, env=environment, stdout=out, stderr=err) as child:
            while child.poll() is None:
                peak = max(peak, anonymous_memory(child.pid))
                time.sleep(0.01)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise RuntimeError(f"A measured process failed:\n{err.read()[-2000:]}")
        return Measured(seconds, peak, out.read())


def call(folder: Path, function: Callable[..., Any], *arguments: object) -> Measured:
    """Run a module's function in a new process. Arguments and result travel as JSON."""
    code = f"import json, sys; from {function.__module__} import {function.__name__} as f"
    code += "\nif __name__ == '__main__': print(json.dumps(f(*json.loads(sys.argv[1]))))"
    return process(folder, sys.executable, "-c", code, json.dumps(arguments, default=str))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def faster(ours: float, theirs: float, whose: str, target: float | None = None) -> str:
    verdict = f"; target {target:g}x: {'met' if theirs / ours >= target else 'MISSED'}" if target else ""
    return f"{ours:.2f} s against {theirs:.2f} s for {whose}, {theirs / ours:.1f}x{verdict}"


def under(value: float, target: float, unit: str = " s") -> str:
    return f"{value:.3g}{unit}; target under {target:g}{unit}: {'met' if value < target else 'MISSED'}"


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def anonymous_memory(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon")), 0)
