"""Printing. Results go to standard output; progress, notices and errors to standard error."""

import contextlib
import functools
import json
import math
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import typer

from wall_e_core.errors import NoSafePreset, WallEError, WallEWarning, first_line
from wall_e_core.progress import Progress, silent

ARGUMENTS = ContextVar[list[str]]("the command line")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def literal(text: object) -> str:
    r"""Control characters spelled out, so that data cannot drive the terminal.

    >>> print(literal("\x1b[2Jtext"))
    \x1b[2Jtext
    """
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(text: object = "", *, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(literal(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Note: {notice}", error=True)


def format_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, line: str | None = None
) -> str:
    """Our own warnings, such as that of a large download, read like any other note."""
    if issubclass(category, WallEWarning):
        return f"Note: {literal(message)}\n"
    return f"{filename}:{lineno}: {category.__name__}: {message}\n"


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_plain(result), default=str))


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, and no tensors."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(Text(literal(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(literal(cell)) for cell in row))
    Console().print(table)


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    # A user's function, or a library, may print; standard output is for the result alone.
    with contextlib.redirect_stdout(sys.stderr):
        if sys.stderr.isatty():
            yield from _drawn_bar()
        else:
            yield silent


def _drawn_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda label, share: bar.update(task, description=literal(label), completed=share or 0)


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """End in one message and status 2, never a traceback, unless WALL_E_DEBUG is set."""

    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        try:
            command(**options)
        except (typer.Exit, typer.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("WALL_E_DEBUG"):
                raise
            known = _explained(error)
            say(f"Error: {known}", error=True)
            if options.get("as_json"):
                print_json({"error": known.problem, "next_step": known.next_step})
            raise typer.Exit(2) from None

    return guarded


def command_for_a_preset(name: str | None = None) -> str:
    """The command that is running, or `name` with the same options, ready for another `--preset`."""
    own, *words = ARGUMENTS.get(["check", "SOURCE"])
    if "--preset" in words:
        at = words.index("--preset")
        del words[at : at + 2]
    words = [word for word in words if not word.startswith("--preset=")]
    return shlex.join(["wall-e", name or own, *words])


def _explained(error: Exception) -> WallEError:
    if isinstance(error, NoSafePreset):
        return WallEError(error.problem, error.advice(command_for_a_preset()))
    if isinstance(error, WallEError):
        return error
    return WallEError(f"Unexpected {type(error).__name__}: {first_line(error)}", "Set WALL_E_DEBUG=1 to see where.")
