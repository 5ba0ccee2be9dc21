"""How often each training row is used."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wall_e_core.pipeline import content
from wall_e_core.pipeline.mixing.mixture import Mixture
from wall_e_core.pipeline.stage import Stage, WholeSplits, picked, stored
from wall_e_core.progress import Progress
from wall_e_core.storage import cache, ledger
from wall_e_core.storage.tables import ROW, Array, shards


@dataclass(frozen=True)
class Uses:
    key: str
    split: str
    """The training split. Weights leave the others alone."""
    counts: Array
    """By the row's number."""
    left_out: pa.Table
    """The ledger of the rows that are not used at all."""

    def without_unused(self, rows: Stage, progress: Progress) -> Stage:
        if not self.left_out.num_rows:
            return rows
        used = np.flatnonzero(self._counts_in(rows))
        key = cache.fingerprint(rows.key, self.left_out[ROW].to_pylist())
        return dataclasses.replace(self._picked(key, rows, used, progress), ledger=self.left_out)

    def with_repeats(self, stage: Stage, progress: Progress) -> Stage:
        """Rows or examples. Each round of repeats follows the last, so that packing never puts copies side by side."""
        counts = self._counts_in(stage)
        rounds = int(counts.max(initial=0))
        if rounds <= 1:
            return stage
        positions = np.concatenate([np.flatnonzero(counts > done) for done in range(rounds)])
        return self._picked(cache.fingerprint(stage.key, self.key), stage, positions, progress)

    def _counts_in(self, stage: Stage) -> Array:
        return np.asarray(self.counts[np.asarray(stage.splits[self.split][ROW])])

    def _picked(self, key: str, stage: Stage, positions: Array, progress: Progress) -> Stage:
        tables = {name: shards(table) for name, table in stage.splits.items()}
        tables[self.split] = picked(stage.splits[self.split], positions, "Weighting", progress)
        return dataclasses.replace(stage, key=key, splits=stored(key, lambda: WholeSplits(tables)).splits)


def uses_of(mixture: Mixture, weights: Sequence[float], rows: Stage, *, split: str, seed: int) -> Uses:
    """A weight of 2.5 uses every row twice, and half of them a third time."""
    train = rows.splits[split]
    numbers = np.asarray(train[ROW])
    origins = mixture.origin_of(numbers)
    counts = np.zeros(numbers.max(initial=0) + 1, np.int32)
    left_out = []
    for index, weight in enumerate(weights):
        own = origins == index
        whole, fraction = divmod(weight, 1)
        counts[numbers[own]] = whole
        if fraction:
            # By content, so that a later delivery gives nearly the same choice. The split has used `seed` itself.
            drawn = content.hashes(train, content.names_in(train, mixed=True), seed + 1, where=own)
            chosen = np.argsort(drawn, kind="stable")[: round(fraction * len(drawn))]
            counts[numbers[own][chosen]] += 1
        unused = numbers[own & (counts[numbers] == 0)]
        left_out.append(ledger.entries(unused, "weight", f"Left out by a weight of {weight:g}"))
    return Uses(cache.fingerprint(rows.key, weights, seed), split, counts, ledger.concatenated(left_out))
