"""Applying a preset to a stage."""

import contextlib
import dataclasses
from collections.abc import Callable, Container

import numpy as np
import pyarrow as pa

from wall_e_core.pipeline.stage import Executor, Stage, WholeSplits, sharded, stored
from wall_e_core.presets import Preset, row_sizes
from wall_e_core.presets.best_fit import packed_examples
from wall_e_core.presets.packing import packed
from wall_e_core.progress import Progress
from wall_e_core.storage import cache
from wall_e_core.storage.tables import ROW_POSITION, Array, shards
from wall_e_core.storage.text import byte_size
from wall_e_core.storage.values import column_names
from wall_e_core.tokens.engines import EngineMismatch

REDONE = "The fast engine differed from the Hugging Face tokenizer on a sample, so the latter did all the work."
# Trainer or a collator would take a source column with one of these names for the model's input.
RESERVED = frozenset(
    {"label", "labels", "label_ids", "input_ids", "attention_mask", "token_type_ids", "position_ids", "length"}
)
# The most that the copies of one row may take. A few of any row that can be read are within it.
MAX_COPIED_BYTES, FEW_COPIES = 2 << 30, 4
# The reference is done with this much data before most fast engines have started.
SMALL_DATA_BYTES = 1 << 20


def apply(key: str, preset: Preset, rows: Stage, *, progress: Progress, executor: Executor) -> Stage:
    stage = _encoded(key, preset, rows, progress=progress, executor=executor)
    return dataclasses.replace(stage, notes=(*stage.notes, *preset.notices(rows.table.schema)))


def pack(preset: Preset, stage: Stage) -> Stage:
    if preset.length.best_fit:
        blocks = {name: packed_examples(table, preset) for name, table in stage.splits.items()}
    elif preset.length.packs:
        blocks = {name: packed(shards(table), preset) for name, table in stage.splits.items()}
    else:
        return stage
    result = stored(cache.fingerprint(stage.key, "packed"), lambda: WholeSplits(blocks, stage.ledger))
    return dataclasses.replace(stage, key=result.key, splits=result.splits, unpacked=stage.splits)


def _encoded(key: str, preset: Preset, rows: Stage, *, progress: Progress, executor: Executor) -> Stage:
    # A chat template can make a row many times longer, so the size of conversations says too little.
    if rows.table.nbytes < SMALL_DATA_BYTES and not preset.task.conversational:
        preset = preset.on_reference()
    retry_key = cache.fingerprint(key, "reference")
    if not cache.has(retry_key):
        with contextlib.suppress(EngineMismatch):
            return sharded(key, rows, preset.encode, label="Tokenizing", progress=progress, executor=executor)
    work = preset.on_reference().encode
    stage = sharded(retry_key, rows, work, label="Tokenizing again", progress=progress, executor=executor)
    return dataclasses.replace(stage, notes=(REDONE,))


def require_room_for_copies(preset: Preset, tokens: pa.Table, rows: pa.Table, limit: int | None = None) -> None:
    """Each example of a row repeats its source columns, so a long passage's windows take the square of its size."""
    if preset.length.joins_rows or not (preset.length.windows or preset.task.conversational):
        return
    limit = limit or MAX_COPIED_BYTES
    positions, counts = np.unique(np.asarray(tokens[ROW_POSITION]), return_counts=True)
    is_repeated = counts > FEW_COPIES
    for position, count in zip(positions[is_repeated].tolist(), counts[is_repeated].tolist(), strict=True):
        size = row_sizes.row_bytes(rows.slice(position, 1))
        if size * count > limit:
            problem = (
                f"{count:,} of its examples would each repeat its {byte_size(size)} of source columns, "
                f"and the limit for them all is {limit >> 20:,} MB."
            )
            raise row_sizes.refusal(rows, position, problem, "Switch `export.source_columns` off, or split the row.")


def with_source_columns(
    preset: Preset, tokens: pa.Table, fetch: Callable[[Array], pa.Table], source_columns: bool
) -> pa.Table:
    """The preset's columns after those of the rows that `fetch` gives by position."""
    own = column_names(tokens)
    if not source_columns or preset.length.joins_rows or preset.task.passes_through:
        return tokens.select(own)
    source = fetch(np.asarray(tokens[ROW_POSITION]))
    clashing = {*preset.task.reserved, *own}
    if not (preset.task.trainer and preset.task.trainer.passes_columns_on):
        clashing |= RESERVED
    taken = {*clashing, *source.column_names}
    fields, columns = [], []
    for name in column_names(source):
        shown = prefixed(name, taken) if name in clashing else name
        fields.append(source.field(name).with_name(shown))
        columns.append(source[name])
    made = tokens.select(own)
    return pa.table([*columns, *made.columns], schema=pa.schema([*fields, *made.schema], made.schema.metadata))


def prefixed(name: str, taken: Container[str]) -> str:
    """Another name for a source column whose own is needed.

    >>> prefixed("label", taken={"label", "source_label"})
    'source_source_label'
    """
    name = f"source_{name}"
    while name in taken:
        name = f"source_{name}"
    return name
