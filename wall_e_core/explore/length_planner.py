"""What any max_length would cost, from lengths measured once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.presets.base import Preset
from wall_e_core.presets.question_answering import question_kept
from wall_e_core.presets.shard import Shard
from wall_e_core.profiling import Profile
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens import limits
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class Plan:
    rows_cut: Array
    """Those that are over the length: cut, dropped or spread over several windows."""
    rows_dropped: Array
    """For their length, or because the cut leaves nothing to learn from."""
    tokens_lost: int
    """With all those of the dropped rows."""
    trained_lost: int


class Planner:
    """Over every usable row, including those that the current length drops. Its arrays have a value per sequence."""

    def __init__(self, lengths: pa.Table, preset: Preset, part: str | None = None) -> None:
        parts = lengths["part"].cast(pa.string())
        if part:
            lengths, parts = lengths.filter(pc.equal(parts, part)), parts.filter(pc.equal(parts, part))
        self.preset = preset
        self.is_target = np.asarray(pc.equal(parts, "target"))
        self.rows = np.asarray(lengths[ROW])
        self.lengths = np.asarray(lengths["length"], np.int64)
        self.head = np.asarray(lengths["head"], np.int64)
        self.tail = np.asarray(lengths["tail"], np.int64)
        self.first = np.asarray(lengths["first"], np.int64)
        self.specials = np.asarray(lengths["specials"], np.int64)
        self.shortest = np.asarray(lengths["shortest"])
        self.labelled = np.asarray(lengths["labelled"])
        # The runs of trained tokens, each with the sequence that it is in.
        starts, ends = Ragged.from_arrow(lengths["trained_starts"]), Ragged.from_arrow(lengths["trained_ends"])
        self.owner = starts.owners()
        self.starts, self.ends = starts.values.astype(np.int64), ends.values.astype(np.int64)
        if preset.task.head.shifts_labels:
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
        wanted = max(8, -(-self.percentiles()[99] // 8) * 8)
        tokenizer = self.preset.tokenizer_or_none
        if tokenizer is None:
            return wanted
        return min(wanted, tokenizer.max_length or wanted, limits.positions(tokenizer) or wanted)

    def plan(self, max_length: int, max_target_length: int | None = None) -> Plan:
        """What the preset would do with these settings."""
        limit = np.where(self.is_target, max_target_length or max_length, max_length)
        over = np.maximum(self.lengths - limit, 0)
        if self.preset.length.packs:
            return Plan(np.unique(self.rows[over > 0]), self.rows[:0], 0, 0)
        spoiled = self.shortest > limit
        if self.preset.length.windows:
            return self._plan_windows(limit - self.specials, spoiled)
        lost = self._trained_lost(over)
        spoiled |= self.labelled & (lost >= self.trained)
        if self.preset.length.overlong == "drop":
            spoiled |= over > 0
        gone = np.isin(self.rows, self.rows[spoiled])
        return Plan(
            rows_cut=np.unique(self.rows[over > 0]),
            rows_dropped=np.unique(self.rows[gone]),
            tokens_lost=int(np.where(gone, self.lengths, over).sum()),
            trained_lost=int(np.where(gone, self.trained, lost).sum()),
        )

    def _plan_windows(self, room: Array, gone: Array) -> Plan:
        context = self.lengths - self.specials - self.first
        question = question_kept(self.first, context, room)
        several = (question + context > room) & ~gone
        lost = np.where(gone, self.lengths, self.first - question)
        return Plan(self.rows[several], self.rows[gone], int(lost.sum()), 0)

    def _trained_lost(self, over: Array) -> Array:
        """For each sequence, the trained tokens among the `over` that are cut."""
        if self.preset.length.side == "left":
            first = self.head
            # With nothing before it, the first token that remains is no longer predicted.
            last = first + over + ((over > 0) & (self.head == 0) & self.preset.task.head.shifts_labels)
        else:
            last = self.lengths - self.tail
            first = last - over
        overlap = np.minimum(self.ends, last[self.owner]) - np.maximum(self.starts, first[self.owner])
        return np.bincount(self.owner, np.maximum(overlap, 0), len(over))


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
    examples = preset.build(shard)
    texts = [
        text.filter(shard.usable).to_pylist() for each in examples.whole or examples.sequences for text in each.texts
    ]
    return [t if isinstance(t, str) else " ".join(w.strip() for w in t) for column in texts for t in column if t]


def measure_fit(tokenizer: Tokenizer, texts: list[str]) -> Fit:
    lengths = tokenizer.encode(pa.array(texts, pa.string()), "reference").lengths
    return Fit(lengths, sum(map(len, texts)), sum(tokenizer.lost_characters(texts)))
