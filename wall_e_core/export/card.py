"""The dataset card: the user's metadata, then what the export holds and how it was made."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.formats import CARD_KEYS, FORMAT_VERSION
from wall_e_core.config.recipe import Recipe
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.sources.model import Reading
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import WHOLE, shards
from wall_e_core.storage.values import is_list
from wall_e_core.tokens.ragged import IGNORE, Ragged
from wall_e_core.version import __version__

LIBRARIES = ("datasets", "transformers", "tokenizers", "pyarrow")
SHOWN_APART = {"name", "tokenizer", "revision", "columns", "max_length", "engine"}
NO_CHECK = "no check was run"
Findings = list[dict[str, Any]] | None


def basic_card(sizes: dict[str, int] | None, metadata: dict[str, Any]) -> dict[str, Any]:
    """The card without its provenance. `sizes` is None for a stream."""
    card = {key: value for key, value in metadata.items() if key not in CARD_KEYS}
    if sizes is None:
        return card | {"streaming": True}
    whole = list(sizes) == [WHOLE]
    return card | {
        "splits": "no split" if whole else list(sizes),
        "size": sizes[WHOLE] if whole else sizes,
        "streaming": False,
    }


def full_card(sizes: dict[str, int] | None, metadata: dict[str, Any], provenance: dict[str, Any]) -> dict[str, Any]:
    card = basic_card(sizes, metadata)
    libraries = {"wall-e": __version__} | {name: version(name) for name in LIBRARIES}
    unknown = {"splits": card.get("splits", "no split"), "size": card.get("size")}
    return card | unknown | {"provenance": provenance | {"libraries": libraries}, "format_version": FORMAT_VERSION}


def source_provenance(recipe: Recipe | None, reading: Reading | None, findings: Findings = None) -> dict[str, Any]:
    provenance: dict[str, Any] = {}
    if reading:
        provenance["source"] = {
            "name": reading.name,
            "digest": reading.digest,
            "lines_set_aside": reading.rejected_count,
        }
    if recipe:
        provenance["steps"] = [
            step.model_dump(mode="json", exclude={"enabled", "records"}) for step in recipe.steps if step.enabled
        ]
        provenance |= recipe.dataset.model_dump(mode="json", include={"seed", "split_ratios"})
    return provenance | {"findings": NO_CHECK if findings is None else findings}


def run_provenance(run: Run, recipe: Recipe, tokenized: bool, findings: Findings) -> dict[str, Any]:
    provenance = source_provenance(recipe, run.source.reading, findings)
    dropped = ledger.tally(run.dropped(tokenized=tokenized))
    provenance["rows"] = row_account(run.after(0).size, dropped)
    if tokenized:
        statistics = TokenStatistics(run.preset)
        for shard in shards(run.tokens.table):
            statistics.add(shard)
        statistics.add_lengths(run.tokens.lengths)
        provenance |= preset_provenance(run.recipe, run.preset, list(run.tokens.engines), statistics)
    return provenance


def row_account(read: int, dropped: list[tuple[str, str, int]]) -> dict[str, Any]:
    return {
        "read": read,
        "kept": read - sum(count for *_, count in dropped),
        "dropped": [{"code": code, "reason": reason, "count": count} for code, reason, count in dropped],
    }


def preset_provenance(recipe: Recipe, preset: Preset, used: list[str], statistics: "TokenStatistics") -> dict[str, Any]:
    tokenizer = None
    if preset.tokenizer_or_none:
        name = preset.tokenizer_or_none.name
        tokenizer = {
            "name": Path(name).name if Path(name).is_absolute() else name,
            "revision": preset.tokenizer_or_none.revision,
        }
        tokenizer["fingerprint"] = preset.tokenizer_or_none.fingerprint[:16]
    return {
        "preset": preset.task.name,
        "columns": preset.columns,
        "max_length": None if preset.task.passes_through else preset.length.max_length,
        "preset_settings": preset.config.model_dump(mode="json", exclude_defaults=True, exclude=SHOWN_APART),
        "label_names": preset.label_names,
        "tokenizer": tokenizer,
        "engine": ", ".join(used),
        "collator": COLLATORS[collator_name(recipe, preset.task.collator)].title,
        "tokens": statistics.summary(),
    }


class TokenStatistics:
    """Sums, so that shards can be added in any number."""

    def __init__(self, preset: Preset) -> None:
        self.preset = preset
        self.sums = dict.fromkeys(("sequences", "total", "longest", "sequences_over_length"), 0)

    def add(self, examples: pa.Table) -> None:
        """Count what is stored, without padding."""
        for name in examples.column_names:
            column = examples[name]
            if name.endswith("input_ids") and is_list(column.type):
                mask = name.replace("input_ids", "attention_mask")
                self._add_sequences(
                    examples[mask] if self.preset.length.fixed_padding and mask in examples.column_names else column
                )
            elif name in (self.preset.label_column, "rejected_labels") and is_list(column.type):
                labels = pc.list_flatten(column)
                if pa.types.is_integer(labels.type):
                    # Only where tokens have labels: elsewhere a 0 would say that nothing is trained.
                    trained = pc.sum(pc.not_equal(labels, IGNORE)).as_py() or 0
                    self.sums["trained"] = self.sums.get("trained", 0) + trained

    def _add_sequences(self, column: pa.ChunkedArray) -> None:
        rows = Ragged.from_arrow(pc.list_flatten(column) if is_list(column.type.value_type) else column)
        lengths = rows.count(rows.values != 0) if self.preset.length.fixed_padding else rows.lengths
        self.sums["sequences"] += len(lengths)
        self.sums["total"] += int(lengths.sum())
        self.sums["longest"] = max(self.sums["longest"], int(lengths.max(initial=0)))

    def add_lengths(self, lengths: pa.Table) -> None:
        if self.preset.task.passes_through or self.preset.length.packs:
            return
        for shard in shards(lengths):
            is_target = np.asarray(pc.equal(shard["part"].cast(pa.string()), "target"))
            limits = np.where(is_target, self.preset.length.target_limit, self.preset.length.max_length)
            self.sums["sequences_over_length"] += int((np.asarray(shard["length"]) > limits).sum())

    def summary(self) -> dict[str, Any]:
        return self.sums | {"mean": round(self.sums["total"] / max(self.sums["sequences"], 1), 1)}
