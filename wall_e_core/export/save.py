"""Exports of a run, and of ready tables."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.errors import WallEWarning
from wall_e_core.export import card, folder, hub_values, script
from wall_e_core.export.contents import Contents, dropped_entries, nothing_left, rejected_entries, write
from wall_e_core.export.stream import export_stream
from wall_e_core.pipeline import Run, stepping
from wall_e_core.progress import silent
from wall_e_core.sources.model import Reading
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import shard_rows, shards
from wall_e_core.storage.values import column_names, to_rows

ONLY_THE_CARD = (
    "Only the stream's card and first case are saved. To get its rows, export as parquet (--format parquet)."
)


def is_tokenized(recipe: Recipe) -> bool:
    return recipe.preset is not None and recipe.export.tokenized


def run_contents(run: Run, findings: card.Findings = None) -> Contents:
    """What an export of `run` would hold. Of a stream, that is its card and its first case."""
    recipe, reading = run.keyed_recipe(), run.source.reading
    tokenized = is_tokenized(recipe)
    stage = run.tokens if tokenized else run.rows
    if not stage.size:
        raise nothing_left(ledger.tally(run.dropped(tokenized=tokenized)))

    def tables(split: str) -> Iterator[pa.Table]:
        table = stage.splits[split]
        for shard in shards(table, min(shard_rows(table), shard_rows(run.rows.splits[split]))):
            yield run.with_source(split, shard, recipe.export.source_columns) if tokenized else _visible(shard)

    metadata = {**reading.metadata, **recipe.dataset.metadata}
    provenance = card.run_provenance(run, recipe, tokenized, findings)
    if recipe.dataset.streaming:
        case = to_rows(next(t for split in stage.splits for t in tables(split) if len(t)).slice(0, 1))[0]
        return Contents(
            None, tables, metadata, provenance | {"covers": run.coverage}, recipe.export, recipe, reading, case=case
        )
    return Contents(
        stage.sizes,
        tables,
        metadata,
        provenance,
        recipe.export,
        recipe,
        reading,
        run.preset if tokenized else None,
        script.collated_columns(stage.table),
        dropped=lambda: chain(
            rejected_entries(reading), dropped_entries(run.dropped(tokenized=tokenized), run.after(0).table)
        ),
    )


def streams_whole(recipe: Recipe) -> bool:
    """Whether the export reads a stream to its end. In any other format, a stream saves its card and a case."""
    return recipe.dataset.streaming and recipe.export.format == "parquet"


def export_run(
    run: Run,
    out: str | Path,
    *,
    findings: card.Findings | Callable[[Run], card.Findings] = None,
    overwrite: bool = False,
    ray: str | None = None,
    notify: Callable[[str], None] = lambda notice: None,
) -> Path:
    """Write the export folder.

    `ray` is `local`, `auto` or a cluster's address. `findings` may be a function, so that any steps that it needs run
    there too. `notify` gets each thing that the user should know: the run's notices, what the format cannot hold, and
    what was not saved.
    """
    recipe, target, tokenized = run.recipe, folder.target(out), is_tokenized(run.recipe)
    # Refuse before the long work, not after it.
    if streams_whole(recipe) or ray:
        stepping.row_steps(recipe, stepping.IN_A_STREAM if streams_whole(recipe) else stepping.ON_RAY)
    folder.check_target(target, [], overwrite=True)
    with _running_on(run, ray) as run:
        folder.check_target(target, run.source.reading.paths, overwrite)
        for notice in hub_values.of(run.source.reading.metadata | recipe.dataset.metadata).notices:
            notify(notice)
        found = findings(run) if callable(findings) else findings
        if streams_whole(recipe):
            export_stream(run, target, tokenized, found, overwrite, notify)
            return target
        contents = run_contents(run, found)
    notices = [*run.notices(), *(run.tokens.notes if tokenized else ())]
    for notice in notices + ([ONLY_THE_CARD] if recipe.dataset.streaming else contents.caveats()):
        notify(notice)
    return write(contents, target, overwrite=overwrite, progress=run.progress)


@contextlib.contextmanager
def _running_on(run: Run, ray: str | None) -> Iterator[Run]:
    if not ray:
        yield run
        return
    from wall_e_core.pipeline import cluster

    run.progress("Starting Ray", None)
    with cluster.connected(ray) as executor:
        yield run.on(executor)


def save_tables(
    out: str | Path,
    splits: dict[str, pa.Table] | None,
    *,
    case: dict[str, Any] | None = None,
    metadata: dict[str, Any],
    recipe: Recipe | None,
    reading: Reading | None,
    format: str = "arrow",
    overwrite: bool = False,
) -> Path:
    """Export ready tables, or with no `splits` a stream's card and case."""
    for notice in hub_values.of(metadata).notices:
        warnings.warn(notice, WallEWarning, stacklevel=3)
    contents = Contents(
        splits and {name: table.num_rows for name, table in splits.items()},
        lambda split: shards(_visible((splits or {})[split])),
        metadata,
        card.source_provenance(recipe, reading),
        ExportConfig.parse({"format": format}),
        recipe,
        reading,
        case=case,
    )
    return write(contents, out, overwrite=overwrite, progress=silent)


def _visible(table: pa.Table) -> pa.Table:
    return table.select(column_names(table))
