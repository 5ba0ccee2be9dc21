"""A run's rows as vectors of what they say: those of a seeded sample, or of every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from wall_e_core import suggestion
from wall_e_core.contents.ngrams import READ_CHARACTERS, Ngrams, texts_of
from wall_e_core.contents.sentence_model import SentenceModel
from wall_e_core.contents.topics import Vectors
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, Stage
from wall_e_core.presets import PRESETS, RoleKind
from wall_e_core.presets.base import column_names
from wall_e_core.progress import Progress
from wall_e_core.storage import cache, values
from wall_e_core.storage.tables import ROW, Array, gather_shards, sample_positions

# As many as a browser draws smoothly without WebGL.
SAMPLE_ROWS = 5000
SEED = 0
MOST_NGRAMS = 30_000
# Progress is reported, and work can be cancelled, after each block.
NGRAM_BLOCK, MODEL_BLOCK = 5000, 256
# About three seconds of n-grams. Up to here, every row is read without asking.
QUICK_CHARACTERS = 10_000_000
SIMILAR_ROWS = 20
FILE = "arrays.npz"


def text_columns(run: Run) -> tuple[str, ...]:
    """What the model reads or learns to write; without a task, the columns of free text."""
    try:
        settled = suggestion.settle(run.asked_preset, run.profile)
    except WallEError:
        names = []
    else:
        task = PRESETS[settled.name].task
        roles = [] if task.passes_through else task.roles_of(RoleKind.INPUT, RoleKind.ANSWER)
        names = [name for role in roles for name in column_names(settled.columns.get(role, ""))]
    names = names or [column.name for column in run.profile.texts()]
    names = names or [column.name for column in run.profile.leaves if column.is_wordy]
    if not names:
        raise WallEError("These rows have no text to compare.", "Choose the text's column on the Tokenize page.")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Corpus:
    """Positions are those in `stage.table`."""

    stage: Stage
    columns: tuple[str, ...]
    model: SentenceModel | None
    """None for character n-grams."""
    progress: Progress

    @staticmethod
    def of(run: Run, model: str | None = None) -> "Corpus":
        found = SentenceModel.find(model, only_local=run.recipe.dataset.only_local) if model else None
        return Corpus(run.rows, text_columns(run), found, run.progress)

    @cached_property
    def key(self) -> str:
        model = [self.model.name, self.model.version] if self.model else None
        return cache.fingerprint(cache.code_version("explore"), self.stage.key, self.columns, model, SAMPLE_ROWS)

    @property
    def method(self) -> str:
        return self.model.name if self.model else "character n-grams"

    @cached_property
    def sample(self) -> Array:
        return sample_positions(self.stage.size, SAMPLE_ROWS, SEED)

    @property
    def is_sampled(self) -> bool:
        return len(self.sample) < self.stage.size

    @property
    def is_quick(self) -> bool:
        """Whether reading every row costs little more than reading the sample."""
        if not self.is_sampled:
            return True
        characters = min(self.stage.table.nbytes, self.stage.size * READ_CHARACTERS)
        return self.model is None and characters <= QUICK_CHARACTERS

    def positions(self, *, every_row: bool) -> Array:
        return np.arange(self.stage.size) if every_row else self.sample

    def rows(self, positions: Array) -> Array:
        """Their numbers in the source."""
        return np.asarray(self.stage.table[ROW])[positions]

    def texts(self, positions: Array, *, for_show: bool = False) -> list[str]:
        shards = gather_shards(self.stage.table, positions)
        return [text for shard in shards for text in texts_of(shard, self.columns, for_show=for_show)]

    def vectors(self, *, every_row: bool) -> Iterator[Vectors]:
        """Those of `positions`, a block at a time."""
        positions = self.positions(every_row=every_row)
        embedded = self._embedded(self.model, positions) if self.model else None
        for start in range(0, len(positions), NGRAM_BLOCK):
            self.progress("Reading the rows", start / len(positions))
            block = slice(start, start + NGRAM_BLOCK)
            if embedded is None:
                yield self._ngrams.vectors(self.texts(positions[block]))
            else:
                yield embedded[block].astype(np.float32)

    @cached_property
    def _ngrams(self) -> Ngrams:
        def build(folder: Path) -> None:
            fitted = Ngrams.fit(self.texts(self.sample), most=MOST_NGRAMS)
            np.savez(folder / FILE, buckets=fitted.buckets, weights=fitted.weights)

        with np.load(cache.entry(cache.fingerprint("ngrams", self.key), build) / FILE) as arrays:
            ngrams = Ngrams(**arrays)
        if not len(ngrams.buckets):
            raise WallEError("No two rows have any text in common.", "Check the columns on the Tokenize page.")
        return ngrams

    def _embedded(self, model: SentenceModel, positions: Array) -> Array:
        """In a mapped file, as a model is too slow to run twice."""

        def build(folder: Path) -> None:
            self.progress("Loading the model", None)
            with (folder / "vectors").open("wb") as file:
                for start in range(0, len(positions), MODEL_BLOCK):
                    block = model.vectors(self.texts(positions[start : start + MODEL_BLOCK]))
                    file.write(block.astype(np.float16).tobytes())
                    self.progress("Embedding the rows", (start + len(block)) / len(positions))

        folder = cache.entry(cache.fingerprint("embedded", self.key, len(positions)), build)
        return np.memmap(folder / "vectors", np.float16, mode="r").reshape(len(positions), -1)

    def similar(self, row: int, *, every_row: bool, dropped: pa.Table | None = None) -> list[int]:
        """A source row, then those that are most like it, the closest first.

        A row that a step has dropped is given as `dropped`, and is not listed.
        """
        own = np.flatnonzero(np.asarray(self.stage.table[ROW]) == row)
        if dropped is None and not len(own):
            raise WallEError(f"Row {row} is no longer among the rows.", "Choose another.")
        texts = self.texts(own) if dropped is None else self._dropped_text(dropped)
        if self.model:
            (wanted,) = self.model.vectors(texts)
        else:
            (wanted,) = self._ngrams.vectors(texts).toarray()
        likeness = np.concatenate([block @ wanted for block in self.vectors(every_row=every_row)])
        positions = self.positions(every_row=every_row)
        likeness[np.isin(positions, own)] = 0
        best = np.argsort(-likeness, kind="stable")[:SIMILAR_ROWS]
        return [*self.rows(own).tolist(), *self.rows(positions[best[likeness[best] > 0]]).tolist()]

    def _dropped_text(self, row: pa.Table) -> list[str]:
        """A later step may have made or renamed the columns. Then all that the row says is read."""
        names = values.column_names(row)
        has_columns = all(any(values.is_within(wanted, name) for name in names) for wanted in self.columns)
        return texts_of(row, self.columns if has_columns else names)
