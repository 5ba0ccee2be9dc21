"""`wall-e trace`."""

import signal
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from wall_e_core.cli.check import LINE_WIDTH, fails, print_report
from wall_e_core.cli.terminal import notify, print_json, progress_bar, say

if TYPE_CHECKING:
    from wall_e_core.checks import Report
    from wall_e_core.pipeline import Run
    from wall_e_core.trace.folder import Manifest

DEFAULT_FOLDER = "wall-e-trace"
LABEL_WIDTH = 12


def trace(
    context: Context,
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="Your training command, unchanged.")],
    out: Annotated[str, Option(metavar="DIR", help="The trace folder. An earlier trace is replaced.")] = DEFAULT_FOLDER,
    weights: Annotated[bool, Option("--weights", help="Load the real weights instead of a shrunken model.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run a training command until it would train, and check what it would train on."""
    from wall_e_core.api import as_recipe
    from wall_e_core.checks import run_checks
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.paths import confined
    from wall_e_core.trace import launch, writing
    from wall_e_core.trace.folder import Trace
    from wall_e_core.trace.secrets import Secrets

    folder, environment = confined(out).resolve(), context.obj
    writing.check_target(folder)
    # A job's scheduler, or a closed terminal, must end the command as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with progress_bar() as progress:
        with launch.recording(command, environment=environment, weights=weights, progress=progress) as spool:
            progress("Writing the trace", None)
            writing.write(spool, folder, program=Path(command[0]).name, secrets=Secrets.of(environment, command))
        run = Run(as_recipe(folder), progress=progress)
        report = run_checks(run)
    notify(run.notices())
    if as_json:
        print_json(report.to_dict() | {"trace": str(folder)})
    else:
        manifest = Trace(folder).manifest
        print_summary(manifest)
        _print_row(run, report, manifest)
        print_report(report)
        say(f"The trace is in {out}. To see its batches: wall-e {out}")
    if fails(report, "error"):
        raise Exit(1)


def print_summary(manifest: "Manifest") -> None:
    from wall_e_core.trace.summary import described

    for label, text in described(manifest).items():
        _print_labelled(label, text)
    by_effect = defaultdict(list)
    for entry in manifest.set_aside:
        by_effect[entry.effect].append(f"{entry.setting}={entry.value}")
    for effect, settings in by_effect.items():
        _print_labelled("Set aside", f"{', '.join(settings)}. {effect}")
    say()


def _print_labelled(label: str, text: str) -> None:
    indent = label.ljust(LABEL_WIDTH)
    say(textwrap.fill(text, LINE_WIDTH, initial_indent=indent, subsequent_indent=" " * LABEL_WIDTH))


def _print_row(run: "Run", report: "Report", manifest: "Manifest") -> None:
    """A row of the worst finding about tokens, or else the first."""
    from wall_e_core.trace.summary import CLOSE, OPEN, about_sequences, marked_row

    if run.recipe.preset is None:
        return
    at_fault = [finding for finding in report.findings if finding.stage == "tokens" and len(finding.rows)]
    row = int(at_fault[0].rows[0]) if at_fault else 0
    lines = marked_row(run, row)
    legend = f", with what is trained {OPEN}in brackets{CLOSE}" if any(OPEN in line for line in lines) else ""
    say(f"Row {row} as the model gets it{legend}:")
    for line in lines:
        say(textwrap.indent(line, "  "))
    if joined := about_sequences(manifest):
        say(joined)
    say()
