"""The rows that stand for each of the two things that are compared."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from wall_e_core.config.formats import CARD_FILE
from wall_e_core.errors import WallEError
from wall_e_core.export.save import examples_of
from wall_e_core.export.stored_recipe import is_tokenized
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.stage import Stage, WholeSplits, stored
from wall_e_core.storage import cache, values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens import loading
from wall_e_core.tokens.tokenizer import Tokenizer
from wall_e_core.trace import folder as traces


@dataclass(frozen=True, eq=False)
class Version:
    """The old or the new. A row is known by its position in `table`."""

    run: Run
    stage: Stage
    is_partial: bool = False
    """Whether there are more rows than these, so that a row that is absent may not be gone."""
    whole_splits: tuple[str, ...] = ()
    """Those of a partial version that lack nothing."""
    only: tuple[str, ...] | None = None
    """The columns that count, if not all do."""

    @property
    def name(self) -> str:
        return self.run.source.reading.name

    @cached_property
    def table(self) -> pa.Table:
        return self.stage.table

    @property
    def columns(self) -> list[str]:
        return [name for name in values.column_names(self.table) if self.only is None or name in self.only]

    @property
    def has_tokens(self) -> bool:
        return any(map(is_token_ids, self.table.schema))

    def surely_lacks(self, other: "Version", unpaired: Array) -> Array:
        """Those of the other's positions whose rows cannot be in a part of this version that is not at hand."""
        if not self.is_partial:
            return unpaired
        sizes = other.stage.sizes
        is_whole = np.repeat([name in self.whole_splits for name in sizes], list(sizes.values()))
        return np.asarray(unpaired[is_whole[unpaired]])

    def numbers(self, positions: Array) -> list[int]:
        """The rows' numbers in their source, as the other commands give them."""
        return [self.table[ROW][position].as_py() for position in positions.tolist()]

    @cached_property
    def labels_are_tokens(self) -> bool:
        """Whether the labels are known to be ids in the vocabulary, and not classes."""
        if not self.tokenizer:
            return False
        run = self.run if self.run.recipe.preset else self.run.for_recipe(self.run.recipe.edit("preset"))
        with contextlib.suppress(WallEError):
            return run.preset.task.head.predicts_tokens
        return False

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        """The one that made the ids, if it is known and at hand."""
        with contextlib.suppress(WallEError, OSError, ValueError, LookupError, TypeError):
            if self.run.recipe.preset:
                return self.run.preset.tokenizer_or_none
            (export,) = self.run.source.reading.paths
            named = json.loads((export / CARD_FILE).read_bytes())["provenance"]["tokenizer"]
            if (export / "tokenizer").is_dir():
                return loading.load(str(export / "tokenizer"))
            return loading.load(named["name"], named["revision"], only_local=self.run.recipe.dataset.only_local)
        return None


def is_token_ids(field: pa.Field) -> bool:
    return field.name.endswith("input_ids") and values.is_list(field.type)


def versions_of(old: Run, new: Run) -> tuple[Version, Version]:
    """A recipe stands for what it would export. Beside something without tokens, it stands for its cleaned rows."""
    with_tokens = all(is_tokenized(run.recipe) or any(map(is_token_ids, run.rows.table.schema)) for run in (old, new))
    return _version(old, with_tokens=with_tokens), _version(new, with_tokens=with_tokens)


def _version(run: Run, *, with_tokens: bool) -> Version:
    stage = run.repeated_rows
    if with_tokens and is_tokenized(run.recipe) and not run.preset.task.passes_through:
        key = cache.fingerprint("compared", run.tokens.key, run.recipe.export.source_columns)
        stage = stored(key, lambda: WholeSplits({split: _examples(run, split) for split in run.tokens.splits}))
    config = run.recipe.dataset
    is_cut_short = config.streaming and run.after(0).size >= config.preview_rows
    trace = traces.named_by(run.recipe)
    is_recorded_in_part = bool(trace and not all(split.is_whole for split in trace.manifest.splits))
    return Version(run, stage, is_partial=is_cut_short or is_recorded_in_part)


def _examples(run: Run, split: str) -> Iterator[pa.Table]:
    numbers, start = run.tokens.splits[split][ROW], 0
    for table in examples_of(run, split):
        yield table.append_column(ROW, numbers.slice(start, table.num_rows))
        start += table.num_rows
