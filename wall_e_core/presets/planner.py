"""What any max_length would cost, from lengths measured once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wall_e_core.presets.base import Preset
from wall_e_core.presets.profile import Profile
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class Plan:
    rows_cut: Array
    tokens_lost: int
    trained_lost: int
    rows_untrained: Array
    """Rows left with nothing to train on."""


class Planner:
    """Over every usable row, including those that the current length drops."""

    def __init__(self, lengths: pa.Table, preset: Preset, part: str | None = None) -> None:
        if part:
            lengths = lengths.filter(np.asarray(lengths["part"].cast(pa.string())) == part)
        self.preset = preset
        self.rows, self.lengths, self.head, self.tail = (
            np.asarray(lengths[c]) for c in (ROW, "length", "head", "tail")
        )
        starts, ends = Ragged.from_arrow(lengths["trained_starts"]), Ragged.from_arrow(lengths["trained_ends"])
        self.owner, self.starts, self.ends = (
            starts.owners(),
            starts.values.astype(np.int64),
            ends.values.astype(np.int64),
        )
        if preset.next_token:
            self.starts = np.maximum(self.starts, 1)
        self.trained = np.bincount(self.owner, self.ends - self.starts, len(self.lengths))

    @property
    def tokens(self) -> int:
        return int(self.lengths.sum(dtype=np.int64))

    def percentiles(self) -> dict[int, int]:
        marks = (50, 90, 95, 99, 100)
        found = np.percentile(self.lengths, marks, method="higher") if len(self.lengths) else np.zeros(len(marks))
        return {mark: int(length) for mark, length in zip(marks, found, strict=True)}

    def suggested(self) -> int:
        """The next multiple of 8 that holds 99% of the sequences whole, within the model's limit."""
        limit = (self.preset.loaded and self.preset.loaded.max_length) or 1 << 24
        return int(min(limit, max(8, -(-self.percentiles()[99] // 8) * 8)))

    def plan(self, max_length: int) -> Plan:
        over = np.maximum(self.lengths.astype(np.int64) - max_length, 0)
        rows_cut = np.unique(self.rows[over > 0])
        if self.preset.windowed or self.preset.packs:
            return Plan(rows_cut, 0, 0, rows_cut[:0])
        if self.preset.config.overlong == "drop":
            return Plan(
                rows_cut,
                int(self.lengths[(gone := np.isin(self.rows, rows_cut))].sum()),
                int(self.trained[gone].sum()),
                rows_cut[:0],
            )
        left = self.preset.config.truncation_side == "left"
        first = self.head.astype(np.int64) if left else self.lengths - self.tail - over
        # With nothing before it, the first token that remains is no longer predicted.
        last = first + over + ((over > 0) & (self.head == 0) & left & self.preset.next_token)
        overlap = np.minimum(self.ends, last[self.owner]) - np.maximum(self.starts, first[self.owner])
        lost = np.bincount(self.owner, np.maximum(overlap, 0), len(over))
        untrained = np.unique(self.rows[(self.trained > 0) & (lost >= self.trained)])
        return Plan(rows_cut, int(over.sum()), int(lost.sum()), untrained)


@dataclass(frozen=True)
class Fit:
    """How one tokenizer does on a sample."""

    lengths: Array
    characters: int
    lost_characters: int

    @property
    def tokens_per_character(self) -> float:
        return float(self.lengths.sum()) / max(self.characters, 1)


def sample_texts(preset: Preset, profile: Profile) -> list[str]:
    """The texts that the preset encodes for the profile's rows."""
    shard = Shard(profile.sample, preset.columns)
    built = preset.build(shard)
    texts = [text.filter(shard.usable).to_pylist() for each in built.measured or built.sequences for text in each.texts]
    return [t if isinstance(t, str) else " ".join(w.strip() for w in t) for column in texts for t in column if t]


def measure_fit(tokenizer: Tokenizer, texts: list[str]) -> Fit:
    lengths = tokenizer.encode(pa.array(texts, pa.string()), "reference").lengths
    return Fit(lengths, sum(map(len, texts)), sum(tokenizer.lost_characters(texts)))
