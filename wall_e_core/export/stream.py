"""Exporting every row of a stream."""

import dataclasses
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from wall_e_core import sources
from wall_e_core.config.recipe import Recipe
from wall_e_core.export import folder
from wall_e_core.export.contents import Contents, fill, nothing_left, rejected_entries
from wall_e_core.export.digest import ContentHash
from wall_e_core.export.provenance import Findings, PresetRecord, Provenance, RowAccount, SourceRecord
from wall_e_core.export.shards import Shards
from wall_e_core.pipeline import Run, following, streaming, tokenizing
from wall_e_core.pipeline.notices import has_changed, reading_notices
from wall_e_core.pipeline.streaming import Flow, PreparedStream
from wall_e_core.presets import Preset
from wall_e_core.sources.model import Reading, Stream
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE
from wall_e_core.tokens.engines import EngineMismatch


def export_stream(
    run: Run, target: Path, findings: Findings, *, tokenized: bool, overwrite: bool, notify: Callable[[str], None]
) -> None:
    """Columns and tokenizer are suggested from the run's first rows, as in the preview; all else covers every row."""
    stream = sources.stream(run.recipe.dataset)
    preset = run.unfitted_preset() if tokenized else None
    prepared = streaming.prepare(run.recipe, stream, preset=preset, progress=run.progress)
    for note in prepared.notes:
        notify(note)
    prepared.flow.fit(streaming.watched(stream, "Looking for every label", run.progress))
    key = _resume_key(prepared.recipe, stream, preset)
    with folder.staged(target, stream.reading.paths, overwrite, resume=key) as place:
        shards = Shards(place, place / folder.WORK, run.recipe.export)
        shards.resume()
        if shards.done.parts:
            notify(f"Resuming after the {shards.done.read:,} source rows that an earlier run finished.")
        reading = _write_shards(run, stream, prepared.flow, shards)
        if has_changed(reading, run.recipe.dataset.digest):
            # A large stream's digest is known only now.
            following.require_keys_throughout(run.recipe)
        for notice in reading_notices(reading, run.recipe.dataset.digest):
            notify(notice)
        if shards.done.reference:
            notify(tokenizing.REDONE)
        if not any(shards.done.sizes.values()):
            error = nothing_left(shards.done.dropped)
            # Nothing here is worth resuming.
            shards.restart(reference=shards.done.reference)
            raise error
        shards.widen(run.progress)
        contents = _contents(prepared, reading, shards, findings, findings_cover=run.coverage)
        shards.store_as(contents.stored)
        for notice in contents.caveats():
            notify(notice)
        fill(contents, place, target, run.progress)


def _resume_key(recipe: Recipe, stream: Stream, preset: Preset | None) -> str:
    """Everything that the shards depend on."""
    settings = recipe.edit("dataset", metadata={}).model_dump(mode="json", include={"dataset", "steps", "export"})
    return cache.fingerprint(stream.key, settings, preset and preset.ingredients())


def _write_shards(run: Run, stream: Stream, flow: Flow, shards: Shards) -> Reading:
    """Returns the stream's reading, with its digest."""
    try:
        digest = _write_once(run, stream, flow, shards)
    except EngineMismatch:
        shards.restart(reference=True)
        digest = _write_once(run, stream, flow, shards)
    return dataclasses.replace(stream.reading, digest=digest)


def _write_once(run: Run, stream: Stream, flow: Flow, shards: Shards) -> str:
    """Returns the source's digest. One too large to have been hashed beforehand is known by its rows."""
    content = ContentHash()

    def hashed() -> Iterator[pa.Table]:
        for table in stream.tables():
            if not stream.reading.digest:
                content.update(WHOLE, table)
            yield table

    if shards.done.reference:
        flow = flow.on_reference()
    shards.write(streaming.pieces(hashed()), flow, run.executor, run.progress)
    return stream.reading.digest or content.hexdigest()


def _contents(
    prepared: PreparedStream, reading: Reading, shards: Shards, findings: Findings, *, findings_cover: str
) -> Contents:
    recipe, preset, done = prepared.recipe, prepared.flow.preset, shards.done
    provenance = Provenance(
        source=SourceRecord.of(reading),
        recipe=recipe,
        findings=findings,
        findings_cover=None if findings is None else findings_cover,
        was_split=bool(recipe.dataset.split_ratios),
        rows=RowAccount.of(done.read, done.dropped),
        preset=PresetRecord.of(recipe, preset, done.engines, done.tokens) if preset else None,
    )
    return Contents(
        sizes=done.sizes,
        tables=shards.tables,
        metadata=reading.metadata | recipe.dataset.metadata,
        provenance=provenance,
        config=recipe.export,
        recipe=recipe,
        reading=reading,
        preset=preset,
        inputs=done.inputs,
        dropped=lambda: chain(rejected_entries(reading), shards.dropped()),
        streamed=True,
    )
