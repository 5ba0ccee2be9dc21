"""`wall-e batch`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from wall_e_core.cli.options import Common, edited, refuse_for_a_trace, with_common
from wall_e_core.cli.terminal import notify, print_json, print_table, progress_bar, say
from wall_e_core.errors import WallEError

if TYPE_CHECKING:
    from wall_e_core.batching import Batch, Loader
    from wall_e_core.batching.steps import OptimizerStep
    from wall_e_core.trace.batches import TracedBatches

SHOWN_VALUES = 24
SHOWN_CHARACTERS = 400


@with_common
def batch(
    common: Common,
    batch_size: Annotated[int | None, Option(help="Rows in a batch.")] = None,
    index: Annotated[int, Option(help="Which batch, counted from 0.")] = 0,
    epoch: Annotated[int, Option(help="Which epoch, counted from 0.")] = 0,
    no_shuffle: Annotated[bool, Option("--no-shuffle", help="Draw the rows in order.")] = False,
    of_split: Annotated[str | None, Option(help="The split to draw from, if not train.")] = None,
    collator: Annotated[str | None, Option(metavar="NAME", help="A collator other than the preset's.")] = None,
    forward: Annotated[
        str | None, Option(metavar="TEXT_OR_FILE", help="A def forward(...), parsed and never run.")
    ] = None,
    try_step: Annotated[bool, Option("--try-step", help="Train a shrunken random model on the batch.")] = False,
    step: Annotated[
        int | None, Option(help="Instead, list the rows of this optimizer step, counted from 1 as Trainer logs it.")
    ] = None,
    accumulation: Annotated[int | None, Option(help="With --step: the gradient accumulation steps.")] = None,
    devices: Annotated[int | None, Option(help="With --step: the number of devices.")] = None,
) -> None:
    """Show one batch, from the sampler's indices to forward()."""
    from wall_e_core.api import for_batches
    from wall_e_core.batching import Loader, trial
    from wall_e_core.pipeline import Run
    from wall_e_core.presets.account import ChatAccount
    from wall_e_core.trace.batches import batches_of

    if step is None and (accumulation, devices) != (None, None):
        raise WallEError("--accumulation and --devices say how steps are made.", "Name a step too: --step 1234.")
    if forward and "(" not in forward and Path(forward).is_file():
        forward = Path(forward).read_text(encoding="utf-8", errors="replace")
    recipe = for_batches(common.recipe())
    settings = {"batch_size": batch_size, "collator": collator, "forward": forward}
    refuse_for_a_trace(recipe, **settings, no_shuffle=no_shuffle, try_step=try_step)
    recipe = edited(recipe, "batching", **settings, sampler="sequential" if no_shuffle else None)
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        loader = batches_of(run, of_split)
        notices = [*run.notices(), *(run.tokens.notes if recipe.preset else ())]
        if step is None:
            drawn = loader.batch(index, epoch)
            tried = trial.try_step(loader, index, epoch) if try_step and isinstance(loader, Loader) else None
        else:
            rows = loader.step(step, accumulation=accumulation, devices=devices)
    notify(notices)
    if step is not None:
        _print_step(rows, as_json=common.as_json)
        return
    notify(drawn.notes)
    if common.as_json:
        result = _as_json(drawn)
        if tried:
            result["step"] = dataclasses.asdict(tried)
        print_json(result)
        return
    say(f"Batch {index} of {loader.count:,} in epoch {epoch}, from {run.coverage}")
    _print(drawn, loader)
    if recipe.preset and run.tokens.account is not None:
        say(f"Trained, over {run.coverage}: {', '.join(ChatAccount.from_table(run.tokens.account).lines())}.")
    if tried:
        outcome = tried.error or f"loss {tried.loss:.4f}"
        say(f"One step of a shrunken {tried.model}: {outcome}. {tried.explanation}")


def _print_step(step: "OptimizerStep", *, as_json: bool) -> None:
    if as_json:
        print_json(dataclasses.asdict(step) | {"indices": step.indices})
        return
    say(f"Step {step.number:,} is in epoch {step.epoch}. Accumulation: {step.accumulation}. Devices: {step.devices}.")
    print_table(["Device", "The sampler's indices"], [[batch.device, batch.indices] for batch in step.batches])
    say(f"Source rows: {step.source_rows}")
    if len(step.source_rows) < len(step.indices):
        say("The others are beyond the recorded batches. Look them up in the script's dataset, by these indices.")
    say("A logged loss is the mean over the steps since the log before, so look at those steps too.")


def _as_json(drawn: "Batch") -> dict[str, Any]:
    from wall_e_core.batching.batch import TensorSummary

    return {
        "indices": drawn.indices,
        "source_rows": drawn.source_rows,
        "collator": drawn.collator,
        "tensors": {
            name: dataclasses.asdict(value) if isinstance(value, TensorSummary) else value
            for name, value in drawn.tensors.items()
        },
        "renamed": drawn.renamed,
        "dropped": drawn.dropped,
        "fates": [dataclasses.asdict(fate) for fate in drawn.fates],
        "problems": [
            {name: value for name, value in vars(problem).items() if name != "fix"} for problem in drawn.problems
        ],
    }


def _print(drawn: "Batch", loader: "Loader | TracedBatches") -> None:
    say(f"1. Sampler ({loader.sampler}): {drawn.indices}")
    say(f"2. Fetched source rows {drawn.source_rows}, with {', '.join(drawn.rows[0])}")
    say(f"3. Collated by {drawn.collator}")
    for name, tensor in drawn.tensors.items():
        _print_tensor(name, tensor)
    if drawn.fates:
        say(f"\nColumns, on their way to {loader.forward.owner if loader.forward else 'the loop'}:")
        _print_fates(drawn)
    for problem in drawn.problems:
        say(f"{problem.code}: {problem.message}")
        if problem.error:
            say(f"  {problem.error}")
        if problem.advice:
            say(f"  {problem.advice}")
        if problem.fix:
            say(f"  Fix: {problem.fix.title}.")


def _print_tensor(name: str, tensor: Any) -> None:
    """A collator may also give a scalar, or something that is no tensor."""
    if hasattr(tensor, "shape"):
        say(f"\n{name}  {tuple(tensor.shape)}  {tensor.dtype}")
    else:
        say(f"\n{name}  {type(tensor).__name__}")
    if not getattr(tensor, "ndim", 0):
        say(f"  {str(tensor)[:SHOWN_CHARACTERS]}")
        return
    rows = tensor.reshape(-1, tensor.shape[-1]).tolist()
    width = max((len(str(value)) for row in rows for value in row[:SHOWN_VALUES]), default=0)
    for row in rows:
        line = " ".join(str(value).rjust(width) for value in row[:SHOWN_VALUES])
        if len(row) > SHOWN_VALUES:
            line += f" … {len(row) - SHOWN_VALUES} more"
        say(f"  {line}")


def _print_fates(drawn: "Batch") -> None:
    rows = []
    for fate in drawn.fates:
        outcome = f"{fate.outcome} by {fate.by}" if fate.by else fate.outcome
        rows.append([fate.column, outcome, fate.becomes or ""])
    print_table(["Column", "Fate", "Reaches forward() as"], rows)
