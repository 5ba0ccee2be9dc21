"""Exports of a run, and of ready tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.errors import WallEError
from wall_e_core.export import card, folder, script
from wall_e_core.export.contents import Contents, write
from wall_e_core.pipeline import Run
from wall_e_core.progress import silent
from wall_e_core.sources.model import Reading
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW, shard_rows, shards
from wall_e_core.storage.values import column_names, to_rows


def is_tokenized(recipe: Recipe) -> bool:
    return recipe.preset is not None and recipe.export.tokenized


def run_contents(run: Run, findings: card.Findings = None) -> Contents:
    """What an export of `run` would hold. Of a stream, that is its card and its first case."""
    recipe, reading = run.recipe, run.source.reading
    tokenized = is_tokenized(recipe)
    stage = run.tokens if tokenized else run.rows
    if not stage.size:
        reasons = ledger.tally(run.dropped(tokenized=tokenized))
        why = f" Most were dropped because: {reasons[0][1]}." if reasons else ""
        raise WallEError(f"No row is left to export.{why}", "Change the steps or the preset's settings.")

    def tables(split: str) -> Iterator[pa.Table]:
        table = stage.splits[split]
        for shard in shards(table, min(shard_rows(table), shard_rows(run.rows.splits[split]))):
            yield run.with_source(split, shard, recipe.export.source_columns) if tokenized else _visible(shard)

    metadata = {**reading.metadata, **recipe.dataset.metadata}
    provenance = card.run_provenance(run, tokenized, findings)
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
        dropped=lambda: _dropped(run, tokenized),
    )


def export_run(run: Run, out: str | Path, *, findings: card.Findings = None, overwrite: bool = False) -> Path:
    # Refuse before the long work, not after it.
    folder.check_target(folder.target(out), run.source.reading.paths, overwrite)
    return write(run_contents(run, findings), out, overwrite=overwrite, progress=run.progress)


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


def _dropped(run: Run, tokenized: bool) -> Iterator[dict[str, Any]]:
    for line in run.source.reading.rejected:
        yield {"file": line.file, "line": line.line, "code": "unreadable", "reason": line.reason, "data": line.text}
    for entries in shards(run.dropped(tokenized=tokenized), 1000):
        rows = to_rows(run.source_rows(np.asarray(entries[ROW])))
        for entry, row in zip(entries.to_pylist(), rows, strict=True):
            yield {"row": entry[ROW], "code": entry["code"], "reason": entry["reason"], "data": row}
