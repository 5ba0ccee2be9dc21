"""`wall-e batch`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from wall_e_core.cli.options import Common, edited, with_common
from wall_e_core.cli.terminal import notify, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from wall_e_core.batching import Batch, Loader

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
) -> None:
    """Show one batch, from the sampler's indices to forward()."""
    from wall_e_core.batching import Loader, trial
    from wall_e_core.pipeline import Run
    from wall_e_core.presets.account import ChatAccount

    if forward and "(" not in forward and Path(forward).is_file():
        forward = Path(forward).read_text(encoding="utf-8", errors="replace")
    recipe = edited(
        common.recipe().edit("preset"),  # With no preset in the recipe, one is suggested.
        "batching",
        batch_size=batch_size,
        collator=collator,
        forward=forward,
        sampler="sequential" if no_shuffle else None,
    )
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        loader = Loader(run, of_split)
        drawn = loader.batch(index, epoch)
        step = trial.try_step(loader, index, epoch) if try_step else None
    notify([*run.notices(), *run.tokens.notes, *drawn.notes])
    if common.as_json:
        result = _as_json(drawn)
        if step:
            result["step"] = dataclasses.asdict(step)
        print_json(result)
        return
    say(f"Batch {index} of {loader.count:,} in epoch {epoch}, from {run.coverage}")
    _print(drawn, loader)
    if run.tokens.account is not None:
        say(f"Trained, over {run.coverage}: {', '.join(ChatAccount.from_table(run.tokens.account).lines())}.")
    if step:
        outcome = step.error or f"loss {step.loss:.4f}"
        say(f"One step of a shrunken {step.model}: {outcome}. {step.explanation}")


def _as_json(drawn: "Batch") -> dict[str, Any]:
    return {
        "indices": drawn.indices,
        "source_rows": drawn.source_rows,
        "collator": drawn.collator,
        "tensors": drawn.tensors,
        "renamed": drawn.renamed,
        "dropped": drawn.dropped,
        "fates": [dataclasses.asdict(fate) for fate in drawn.fates],
        "problems": [
            {name: value for name, value in vars(problem).items() if name != "fix"} for problem in drawn.problems
        ],
    }


def _print(drawn: "Batch", loader: "Loader") -> None:
    say(f"1. Sampler ({loader.config.sampler}): {drawn.indices}")
    say(f"2. Fetched source rows {drawn.source_rows}, with {', '.join(drawn.rows[0])}")
    say(f"3. Collated by {drawn.collator}")
    for name, tensor in drawn.tensors.items():
        _print_tensor(name, tensor)
    if drawn.fates:
        say(f"\nColumns, on their way to {loader.forward.owner}:")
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
