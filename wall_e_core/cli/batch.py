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

    if forward and "(" not in forward and Path(forward).is_file():
        forward = Path(forward).read_text(encoding="utf-8", errors="replace")
    settings = {
        "batch_size": batch_size,
        "collator": collator,
        "forward": forward,
        "sampler": "sequential" if no_shuffle else None,
    }
    recipe = edited(common.recipe().edit("preset"), "batching", **settings)
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        loader = Loader(run, of_split)
        found = loader.batch(index, epoch)
        step = trial.try_step(loader, index, epoch) if try_step else None
    notify([*run.notices(), *run.tokens.notes, *found.notes])
    if common.as_json:
        return print_json(_as_json(found) | ({"step": dataclasses.asdict(step)} if step else {}))
    say(f"Batch {index} of {loader.count:,} in epoch {epoch}, from {run.coverage}")
    _print(found, loader)
    if step:
        say(f"One step of a shrunken {step.model}: {step.error or f'loss {step.loss:.4f}'}. {step.explanation}")


def _as_json(found: "Batch") -> dict[str, Any]:
    return {
        "indices": found.indices,
        "source_rows": found.source_rows,
        "collator": found.collator,
        "tensors": found.tensors,
        "renamed": found.renamed,
        "dropped": found.dropped,
        "fates": [dataclasses.asdict(fate) for fate in found.fates],
        "problems": [{k: v for k, v in vars(problem).items() if k != "fix"} for problem in found.problems],
    }


def _print(found: "Batch", loader: "Loader") -> None:
    say(f"1. Sampler ({loader.config.sampler}): {found.indices}")
    say(f"2. Fetched source rows {found.source_rows}, with {', '.join(found.rows[0])}")
    say(f"3. Collated by {found.collator}")
    for name, tensor in found.tensors.items():
        say(
            f"\n{name}  "
            + (f"{tuple(tensor.shape)}  {tensor.dtype}" if hasattr(tensor, "shape") else type(tensor).__name__)
        )
        rows = tensor.reshape(-1, tensor.shape[-1]).tolist() if getattr(tensor, "ndim", 0) else [[str(tensor)[:400]]]
        width = max((len(str(value)) for row in rows for value in row[:SHOWN_VALUES]), default=0)
        for row in rows:
            more = f" … {len(row) - SHOWN_VALUES} more" * (len(row) > SHOWN_VALUES)
            say("  " + " ".join(str(value).rjust(width) for value in row[:SHOWN_VALUES]) + more)
    if found.fates:
        say(f"\nColumns, on their way to {loader.forward.owner}:")
        fates = ([f.column, f.outcome + (f" by {f.by}" if f.by else ""), f.becomes or ""] for f in found.fates)
        print_table(["Column", "Fate", "Reaches forward() as"], fates)
    for problem in found.problems:
        say(f"{problem.code}: {problem.message}")
        for line in filter(None, (problem.error, problem.advice, problem.fix and f"Fix: {problem.fix.title}.")):
            say(f"  {line}")
