"""The `wall-e` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable

import typer

from wall_e_core.cli import batch, cache, check, diff, export, inspect, serve, trace
from wall_e_core.cli.terminal import ARGUMENTS, format_warning, reporting

ALLOCATIONS_PER_COLLECTION = 200_000
HELP_OPTIONS = ["-h", "--help"]
COMMANDS: dict[str, Callable[..., None]] = {
    "app": serve.serve,
    "inspect": inspect.inspect,
    "batch": batch.batch,
    "check": check.check,
    "diff": diff.diff,
    "export": export.export,
    "trace": trace.trace,
    "cache": cache.cache,
}
OWN_PARSERS = {"export": export.ExportCommand}
# From the command's first word on, every option is the command's own.
OWN_SETTINGS = {"trace": {"allow_interspersed_args": False}}

app = typer.Typer(
    help="See what your model will see. With no command, `wall-e [SOURCE]` opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": HELP_OPTIONS},
)
for _name, _command in COMMANDS.items():
    app.command(_name, cls=OWN_PARSERS.get(_name), context_settings=OWN_SETTINGS.get(_name))(reporting(_command))


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
    if not arguments or arguments[0] not in (*COMMANDS, *HELP_OPTIONS):
        arguments = ["app", *arguments]
    # A traced command gets the user's environment, without the settings made below.
    environment = dict(os.environ)
    _configure_process()
    ARGUMENTS.set(arguments)
    app(arguments, prog_name="wall-e", obj=environment)


def _configure_process() -> None:
    """Settings that the library must not make. The app's server runs in this process, so it gets them too."""
    # Its warnings, such as that a sequence is too long, repeat what Wall-E reports itself.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # `datasets` would report each dataset that it loads to a counter outside the Hub, even from a mirror.
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    warnings.formatwarning = format_warning
    # The libraries make millions of objects that never die. Searching them for garbage, while importing and again at
    # exit, adds about a second to a command.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
