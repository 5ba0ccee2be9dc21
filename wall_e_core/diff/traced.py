"""Beside a trace, both versions are brought to what the model gets: one unpadded sequence to a row.

A trainer may pad, pack and name its columns in its own way, and still train on the same tokens.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.splits import TRAIN
from wall_e_core.diff.cells import integer_lists
from wall_e_core.diff.versions import Version
from wall_e_core.pipeline.stage import WholeSplits, stored
from wall_e_core.presets import Head
from wall_e_core.presets.preference import SIDES
from wall_e_core.storage import cache, values
from wall_e_core.storage.tables import Array, shards
from wall_e_core.tokens.ragged import IGNORE, Ragged
from wall_e_core.trace import folder as traces
from wall_e_core.trace.folder import Manifest

HELD_OUT = "held out"
SIDE = "side"
PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "position_ids", "labels")
COMPARED = (SIDE, "input_ids", "attention_mask", "token_type_ids", "labels", "start_positions", "end_positions")
BY_SEQUENCE = "Each packed text, side or choice counts as a row. Which texts are packed together is not compared."
UNMASKED = "The tokens that the collator hid at random are compared as they were before."


def aligned(old: Version, new: Version, notes: list[str]) -> tuple[Version, Version]:
    """Versions without a trace of tokens among them stay as they are."""
    manifests = [_manifest(version) for version in (old, new)]
    recorded = [manifest for manifest in manifests if manifest]
    if not recorded or not (old.has_tokens and new.has_tokens):
        return old, new
    head = recorded[0].head
    results = []
    for version, manifest in zip((old, new), manifests, strict=True):
        unfolding = _Unfolding(head, has_pairs=bool(manifest and manifest.has_pairs))
        key = cache.fingerprint(cache.code_version("diff"), version.stage.key, version.run.training_split, unfolding)
        stage = stored(key, partial(unfolding.splits, version))
        result = dataclasses.replace(version, stage=stage, only=COMPARED)
        if manifest:
            whole = _whole_splits(manifest, beside_a_trace=all(manifests))
            result = dataclasses.replace(result, is_partial=True, whole_splits=whole)
        results.append(result)
    if results[0].stage.size != old.stage.size or results[1].stage.size != new.stage.size:
        notes.append(BY_SEQUENCE)
    if head is Head.MASKED_LM:
        notes.append(UNMASKED)
    return results[0], results[1]


def _manifest(version: Version) -> Manifest | None:
    trace = traces.named_by(version.run.recipe)
    return trace.manifest if trace else None


def _whole_splits(manifest: Manifest, *, beside_a_trace: bool) -> tuple[str, ...]:
    """A script need not evaluate on every split that a recipe holds out."""
    is_whole = [split.is_whole and not split.drop_last for split in manifest.splits]
    whole = []
    if is_whole[0]:
        whole.append(TRAIN)
    if beside_a_trace and all(is_whole[1:]):
        whole.append(HELD_OUT)
    return tuple(whole)


@dataclass(frozen=True)
class _Unfolding:
    head: Head | None
    has_pairs: bool
    """Whether a row's two sequences are its sides."""

    def splits(self, version: Version) -> WholeSplits:
        training = version.run.split_named(None)
        trained = version.stage.splits[training]
        others = [table for name, table in version.stage.splits.items() if name != training]
        return WholeSplits({TRAIN: self._tables([trained]), HELD_OUT: self._tables(others or [trained.slice(0, 0)])})

    def _tables(self, tables: list[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            yield from map(self._sequences, shards(table))

    def _sequences(self, table: pa.Table) -> pa.Table:
        if f"{SIDES[0]}_input_ids" in table.column_names:
            table = _side_by_side(table)
        if "input_ids" not in table.column_names:
            return table
        table = _with_plain_labels(table)
        if values.is_list(table.field("input_ids").type.value_type):
            table = _unnested(table, has_pairs=self.has_pairs)
        tokens = self._per_token(table)
        if "position_ids" in tokens:
            table, tokens = _unpacked(table, tokens)
        for name, rows in self._as_trained(_unpadded(tokens)).items():
            table = _with_column(table, name, rows.to_arrow())
        if self.head is Head.SEQ2SEQ_LM and "labels" in table.column_names:
            target = integer_lists(table["labels"])
            table = _with_column(table, "labels", _kept(target, target.values != IGNORE).to_arrow())
        if self.head is Head.MASKED_LM and "labels" in table.column_names:
            table = table.drop_columns(["labels"])
        return table

    def _per_token(self, table: pa.Table) -> dict[str, Ragged]:
        """The columns that have a value for each id."""
        names = [name for name in PER_TOKEN if name in table.column_names and values.is_list(table.field(name).type)]
        if self.head and not self.head.labels_each_token:
            names = [name for name in names if name != "labels"]
        columns = {name: integer_lists(table[name]) for name in names}
        lengths = columns["input_ids"].lengths
        return {name: rows for name, rows in columns.items() if np.array_equal(rows.lengths, lengths)}

    def _as_trained(self, tokens: dict[str, Ragged]) -> dict[str, Ragged]:
        ids, labels = tokens["input_ids"], tokens.get("labels")
        if labels is not None and self.head is Head.MASKED_LM:
            return tokens | {"input_ids": ids.with_values(np.where(labels.values == IGNORE, ids.values, labels.values))}
        if labels is not None and self.head and self.head.shifts_labels:
            # No loss reads the first label, which some collators overwrite.
            read = labels.values.copy()
            read[labels.offsets[:-1][labels.lengths > 0]] = IGNORE
            return tokens | {"labels": labels.with_values(read)}
        return tokens


def _with_column(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, column)
    return table.append_column(name, column)


def _side_by_side(pairs: pa.Table) -> pa.Table:
    """Each pair's chosen row, and then its rejected one."""
    sides = []
    for side in SIDES:
        table = _with_column(pairs, SIDE, pa.repeat(side, pairs.num_rows))
        for name in PER_TOKEN:
            if f"{side}_{name}" in pairs.column_names:
                table = _with_column(table, name, pairs[f"{side}_{name}"])
        sides.append(table)
    own = [name for side in SIDES for name in (f"{side}_{each}" for each in PER_TOKEN) if name in pairs.column_names]
    order = np.arange(len(SIDES) * pairs.num_rows).reshape(len(SIDES), -1).T.ravel()
    return pa.concat_tables(sides).drop_columns(own).take(order)


def _with_plain_labels(table: pa.Table) -> pa.Table:
    """Under the name and in the precision that collators give them, and without class names."""
    name = "labels" if "labels" in table.column_names else "label"
    if name not in table.column_names:
        return table
    labels = table[name]
    if pa.types.is_floating(labels.type):
        labels = labels.cast(pa.float32())
    return table.drop_columns([name]).append_column("labels", labels)


def _unnested(table: pa.Table, *, has_pairs: bool) -> pa.Table:
    sequences = Ragged.filled(0, values.list_lengths(table["input_ids"]))
    result = table.take(sequences.owners())
    for name in PER_TOKEN:
        kind = table.field(name).type if name in table.column_names else pa.null()
        if values.is_list(kind) and values.is_list(kind.value_type):
            flat = pc.list_flatten(table[name])
            result = _with_column(result, name, flat) if len(flat) == len(result) else result.drop_columns([name])
    if has_pairs:
        places = np.arange(len(result)) - sequences.offsets[sequences.owners()]
        result = _with_column(result, SIDE, pa.array(SIDES).take(places % len(SIDES)))
    return result


def _unpacked(table: pa.Table, tokens: dict[str, Ragged]) -> tuple[pa.Table, dict[str, Ragged]]:
    """A text starts wherever the positions do."""
    positions = tokens["position_ids"]
    restarts = positions.values == 0
    if "attention_mask" in tokens:
        restarts &= tokens["attention_mask"].values != 0
    starts = np.union1d(np.flatnonzero(restarts), positions.offsets[:-1][positions.lengths > 0])
    lengths = np.diff(starts, append=len(positions.values))
    texts = {name: Ragged(rows.values, lengths) for name, rows in tokens.items()}
    return table.take(positions.owners()[starts]), texts


def _unpadded(tokens: dict[str, Ragged]) -> dict[str, Ragged]:
    """Padding that is trained on stays, to be seen."""
    mask = tokens.get("attention_mask")
    if mask is None:
        return tokens
    # Some packers number the texts in the mask.
    attended = mask.values != 0
    tokens = tokens | {"attention_mask": mask.with_values(attended.astype(np.int64))}
    if "labels" in tokens:
        attended = attended | (tokens["labels"].values != IGNORE)
    return {name: _kept(rows, attended) for name, rows in tokens.items()}


def _kept(rows: Ragged, kept: Array) -> Ragged:
    return Ragged(rows.values[kept], rows.count(kept))
