"""The `wall-e` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from wall_e_core.cli import batch, cache, check, export, inspect, serve
from wall_e_core.cli.terminal import reporting

COMMANDS: dict[str, Callable[..., None]] = {
    "app": serve.serve,
    "inspect": inspect.inspect,
    "batch": batch.batch,
    "check": check.check,
    "export": export.export,
    "cache": cache.cache,
}

app = typer.Typer(
    help="See what your model will see. With no command, `wall-e [SOURCE]` opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in COMMANDS.items():
    app.command(_name, cls=export.ExportCommand if _name == "export" else None)(reporting(_command))


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help"):
        arguments = ["app", *arguments]
    # The libraries make millions of objects that never die. Searching them for garbage, while importing and again at
    # exit, adds about a second to a command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(arguments, prog_name="wall-e")
