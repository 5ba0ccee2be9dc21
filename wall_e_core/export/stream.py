"""Exporting every row of a stream."""

import dataclasses
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from wall_e_core import sources
from wall_e_core.export import card, folder
from wall_e_core.export.contents import Contents, fill, nothing_left, rejected_entries
from wall_e_core.export.digest import ContentHash
from wall_e_core.export.shards import Shards
from wall_e_core.pipeline import Run, following, streaming, tokenizing
from wall_e_core.pipeline.notices import has_changed, reading_notices
from wall_e_core.pipeline.streaming import Flow, pieces
from wall_e_core.sources.model import Stream
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE
from wall_e_core.tokens.engines import EngineMismatch


def export_stream(
    run: Run, target: Path, tokenized: bool, findings: card.Findings, overwrite: bool, notify: Callable[[str], None]
) -> None:
    """Columns and tokenizer are suggested from the run's first rows, as in the preview; all else covers every row."""
    recipe, stream = run.recipe, sources.stream(run.recipe.dataset)
    preset = run.unfitted_preset() if tokenized else None
    prepared = streaming.prepare(recipe, stream, preset=preset, progress=run.progress)
    recipe, flow = prepared.recipe, prepared.flow
    for note in prepared.notes:
        notify(note)
    flow.fit(streaming.watched(stream, "Looking for every label", run.progress))
    settings = recipe.edit("dataset", metadata={}).model_dump(mode="json", include={"dataset", "steps", "export"})
    key = cache.fingerprint(stream.key, settings, preset and preset.ingredients())
    with folder.staged(target, stream.reading.paths, overwrite, resume=key) as place:
        shards = Shards(place, place / folder.WORK, recipe.export.source_columns, recipe.export.dropped_rows)
        shards.resume()
        if shards.done.parts:
            notify(f"Resuming after the {shards.done.read:,} source rows that an earlier run finished.")
        try:
            digest = _write(run, stream, flow, shards)
        except EngineMismatch:
            shards.restart(reference=True)
            digest = _write(run, stream, flow, shards)
        done, reading = shards.done, dataclasses.replace(stream.reading, digest=digest)
        if has_changed(reading, recipe.dataset.digest):
            # A large stream's digest is known only now.
            following.require_keys_throughout(run.recipe)
        for notice in reading_notices(reading, recipe.dataset.digest) + [tokenizing.REDONE] * done.reference:
            notify(notice)
        if not any(done.sizes.values()):
            # Nothing here is worth resuming.
            shards.restart(done.reference)
            raise nothing_left(done.dropped)
        shards.widen(run.progress)
        provenance = card.source_provenance(recipe, reading, findings)
        provenance["rows"] = card.row_account(done.read, done.dropped)
        if findings is not None:
            provenance["findings_cover"] = run.coverage
        if preset:
            statistics = card.TokenStatistics(preset)
            statistics.sums = done.tokens
            provenance |= card.preset_provenance(recipe, preset, done.engines, statistics)
        contents = Contents(
            done.sizes,
            shards.tables,
            {**reading.metadata, **recipe.dataset.metadata},
            provenance,
            recipe.export,
            recipe,
            reading,
            preset,
            done.inputs,
            dropped=lambda: chain(rejected_entries(reading), shards.dropped()),
            streamed=True,
        )
        shards.store_as(contents.stored)
        for notice in contents.caveats():
            notify(notice)
        fill(contents, place, target, run.progress)


def _write(run: Run, stream: Stream, flow: Flow, shards: Shards) -> str:
    """Returns the source's digest. One too large to have been hashed beforehand is known by its rows."""
    content = ContentHash()

    def hashed() -> Iterator[pa.Table]:
        for table in stream.tables():
            if not stream.reading.digest:
                content.update(WHOLE, table)
            yield table

    shards.write(pieces(hashed()), flow.on_reference() if shards.done.reference else flow, run.executor, run.progress)
    return stream.reading.digest or content.hexdigest()
