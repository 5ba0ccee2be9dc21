"""Exports of a run, and of ready tables."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.errors import WallEError, WallEWarning
from wall_e_core.export import folder, hub_values, provenance, script, trainers
from wall_e_core.export.contents import Contents, dropped_entries, nothing_left, rejected_entries, write
from wall_e_core.export.provenance import Findings, Provenance, SourceRecord
from wall_e_core.export.stored_recipe import is_tokenized, settled_recipe
from wall_e_core.export.stream import export_stream
from wall_e_core.pipeline import Run, stepping
from wall_e_core.pipeline.tokenizing import require_room_for_copies
from wall_e_core.progress import silent
from wall_e_core.sources.model import Reading
from wall_e_core.storage.excerpts import shown_rows
from wall_e_core.storage.tables import shard_rows, shards
from wall_e_core.storage.values import column_names

ONLY_THE_CARD = (
    "Only the stream's card and first case are saved. To get its rows, export as parquet (--format parquet)."
)


def streams_whole(recipe: Recipe) -> bool:
    """Whether the export reads a stream to its end. In any other format, a stream saves its card and a case."""
    return recipe.dataset.streaming and recipe.export.format == "parquet"


def run_contents(run: Run, findings: Findings = None) -> Contents:
    """What an export of `run` would hold. Of a stream, that is its card and its first case."""
    recipe, reading = settled_recipe(run), run.source.reading
    tokenized = is_tokenized(recipe)
    _require_whole_data_for_a_trainer(recipe)
    handover = trainers.handover(run)
    stage = run.tokens if tokenized else run.repeated_rows
    if not stage.size:
        raise nothing_left(provenance.drop_tally(run, tokenized=tokenized))
    tables = partial(examples_of if tokenized else _rows, run)
    described = partial(
        Contents,
        tables=tables,
        metadata=reading.metadata | recipe.dataset.metadata,
        provenance=provenance.of_run(run, recipe, findings, tokenized=tokenized),
        config=recipe.export,
        recipe=recipe,
        reading=reading,
    )
    if recipe.dataset.streaming:
        filled = (table for split in stage.splits for table in tables(split) if table.num_rows)
        return described(sizes=None, case=shown_rows(next(filled).slice(0, 1))[0])
    suggested = None if tokenized else run.verdict.suggested
    return described(
        sizes=stage.sizes,
        preset=run.preset if tokenized else None,
        bare_tables=lambda split: shards(stage.splits[split]),
        label=suggested.class_column if suggested else None,
        handover=handover,
        inputs=script.collated_columns(stage.table),
        dropped=partial(_dropped, run, tokenized=tokenized),
    )


def _require_whole_data_for_a_trainer(recipe: Recipe) -> None:
    if recipe.export.trainer and recipe.dataset.streaming:
        raise WallEError("A stream cannot be exported for a trainer.", "Load it as a Map dataset.")


def _rows(run: Run, split: str) -> Iterator[pa.Table]:
    return map(_visible, shards(run.repeated_rows.splits[split]))


def examples_of(run: Run, split: str) -> Iterator[pa.Table]:
    """A split's examples as they are exported."""
    tokens = run.tokens.splits[split]
    if run.recipe.export.source_columns:
        require_room_for_copies(run.preset, tokens, run.rows.splits[split])
    # The source's columns may be far larger than the tokens, as images are.
    rows = min(shard_rows(tokens), shard_rows(run.rows.splits[split]))
    for shard in shards(tokens, rows):
        yield run.with_source(split, shard, run.recipe.export.source_columns)


def _dropped(run: Run, *, tokenized: bool) -> Iterator[dict[str, Any]]:
    yield from rejected_entries(run.source.reading)
    entries = dropped_entries(run.dropped(tokenized=tokenized), run.after(0).table)
    if not run.mixture:
        yield from entries
        return
    for origin in run.mixture.origins:
        for entry in dropped_entries(origin.dropped, origin.run.after(0).table):
            yield {"origin": origin.name, **entry}
    for entry in entries:
        name, row = run.mixture.locate(entry["row"])
        yield {"origin": name, **entry, "row": row}


def export_run(
    run: Run,
    out: str | Path,
    *,
    findings: Findings | Callable[[Run], Findings] = None,
    overwrite: bool = False,
    ray: str | None = None,
    notify: Callable[[str], None] = lambda notice: None,
) -> Path:
    """Write the export folder.

    `ray` is `local`, `auto` or a cluster's address. `findings` may be a function, so that any steps that it needs run
    there too. `notify` gets each thing that the user should know: the run's notices, what the format cannot hold, and
    what was not saved.
    """
    recipe, target = run.recipe, folder.target(out)
    tokenized = is_tokenized(recipe)
    # Refuse before the long work, not after it.
    _require_whole_data_for_a_trainer(recipe)
    if streams_whole(recipe):
        stepping.row_steps(recipe, stepping.IN_A_STREAM)
    elif ray:
        stepping.row_steps(recipe, stepping.ON_RAY)
    folder.check_target(target, [], overwrite=True)
    with _running_on(run, ray) as run:
        folder.check_target(target, run.source.reading.paths, overwrite)
        for notice in hub_values.of(run.source.reading.metadata | recipe.dataset.metadata).notices:
            notify(notice)
        if callable(findings):
            findings = findings(run)
        if streams_whole(recipe):
            export_stream(run, target, findings, tokenized=tokenized, overwrite=overwrite, notify=notify)
            return target
        contents = run_contents(run, findings)
    notices = run.notices()
    if tokenized:
        notices += run.tokens.notes
    if recipe.dataset.streaming:
        notices.append(ONLY_THE_CARD)
    for notice in notices + contents.caveats():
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
    tables = splits or {}
    contents = Contents(
        sizes=None if splits is None else {name: table.num_rows for name, table in tables.items()},
        tables=lambda split: shards(_visible(tables[split])),
        metadata=metadata,
        provenance=Provenance(source=SourceRecord.of(reading) if reading else None, recipe=recipe),
        config=ExportConfig.parse({"format": format}),
        recipe=recipe,
        reading=reading,
        case=case,
    )
    return write(contents, out, overwrite=overwrite, progress=silent)


def _visible(table: pa.Table) -> pa.Table:
    return table.select(column_names(table))
