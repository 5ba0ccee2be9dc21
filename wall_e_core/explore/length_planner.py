"""What any max_length would cost, from lengths measured once."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.presets.base import Preset
from wall_e_core.presets.question_answering import question_kept
from wall_e_core.presets.shard import Shard
from wall_e_core.profiling import Profile
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

PERCENTILES = (50, 90, 95, 99, 100)
# The suggested length holds this percentile whole, and is a multiple that GPUs work on fastest.
SUGGESTED_PERCENTILE = 99
LENGTH_MULTIPLE = 8


@dataclass(frozen=True)
class LengthCost:
    """What one max_length would do to the data."""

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
        if part:
            lengths = lengths.filter(_is_part(lengths, part))
        self.preset = preset
        self.rows = np.asarray(lengths[ROW])
        self.lengths = np.asarray(lengths["length"], np.int64)
        self.labelled = np.asarray(lengths["labelled"])
        self._is_target = _is_part(lengths, "target")
        self._specials = np.asarray(lengths["specials"], np.int64)
        self._specials_before = np.asarray(lengths["head"], np.int64)
        self._specials_after = np.asarray(lengths["tail"], np.int64)
        self._first_text_lengths = np.asarray(lengths["first"], np.int64)
        self._least_useful_lengths = np.asarray(lengths["shortest"])

        # These three have a value for each run of trained tokens. Its owner is the sequence that it is in.
        starts = Ragged.from_arrow(lengths["trained_starts"])
        self._run_owners = starts.owners()
        self._run_starts = starts.values.astype(np.int64)
        self._run_ends = Ragged.from_arrow(lengths["trained_ends"]).values.astype(np.int64)
        if preset.task.head.shifts_labels:
            # Nothing predicts a sequence's first token.
            self._run_starts = np.maximum(self._run_starts, 1)
        self._trained = self._sum_by_sequence(self._run_ends - self._run_starts)

    @property
    def tokens(self) -> int:
        return int(self.lengths.sum(dtype=np.int64))

    def percentiles(self) -> dict[int, int]:
        if not len(self.lengths):
            return dict.fromkeys(PERCENTILES, 0)
        lengths = np.percentile(self.lengths, PERCENTILES, method="higher")
        return {percentile: int(length) for percentile, length in zip(PERCENTILES, lengths, strict=True)}

    def suggested(self) -> int:
        """A length that holds nearly all the sequences whole, within the model's limit."""
        needed = max(self.percentiles()[SUGGESTED_PERCENTILE], 1)
        wanted = math.ceil(needed / LENGTH_MULTIPLE) * LENGTH_MULTIPLE
        tokenizer = self.preset.tokenizer_or_none
        if tokenizer is None:
            return wanted
        return min(wanted, tokenizer.max_length or wanted, tokenizer.limits.positions or wanted)

    def cost(self, max_length: int, max_target_length: int | None = None) -> LengthCost:
        """What the preset would do with these settings."""
        limit = np.where(self._is_target, max_target_length or max_length, max_length)
        excess = np.maximum(self.lengths - limit, 0)
        rows_cut = np.unique(self.rows[excess > 0])
        if self.preset.length.packs:
            return LengthCost(rows_cut=rows_cut, rows_dropped=self.rows[:0], tokens_lost=0, trained_lost=0)
        is_useless = self._least_useful_lengths > limit
        if self.preset.length.windows:
            return self._cost_of_windows(room=limit - self._specials, is_dropped=is_useless)

        trained_cut = self._trained_cut(excess)
        is_cut_away = self.labelled & (trained_cut >= self._trained)
        if self.preset.task.sides:
            is_useless |= is_cut_away
        else:
            # A row that gives several examples stays as long as one of them does.
            is_useless |= is_cut_away & ~np.isin(self.rows, self.rows[self.labelled & ~is_cut_away])
        if self.preset.length.overlong == "drop":
            is_useless |= excess > 0
        # One useless sequence takes its row's others with it.
        is_dropped = np.isin(self.rows, self.rows[is_useless])
        return LengthCost(
            rows_cut=rows_cut,
            rows_dropped=np.unique(self.rows[is_dropped]),
            tokens_lost=int(np.where(is_dropped | is_cut_away, self.lengths, excess).sum()),
            trained_lost=int(np.where(is_dropped, self._trained, trained_cut).sum()),
        )

    def _cost_of_windows(self, *, room: Array, is_dropped: Array) -> LengthCost:
        """Windows cover the whole context, so only a long question loses tokens."""
        question = self._first_text_lengths
        context = self.lengths - self._specials - question
        kept = question_kept(question, context, room)
        needs_windows = (kept + context > room) & ~is_dropped
        return LengthCost(
            rows_cut=self.rows[needs_windows],
            rows_dropped=self.rows[is_dropped],
            tokens_lost=int(np.where(is_dropped, self.lengths, question - kept).sum()),
            trained_lost=0,
        )

    def _trained_cut(self, excess: Array) -> Array:
        """For each sequence, how many of its `excess` tokens are trained ones."""
        if self.preset.length.side == "left":
            cut_start = self._specials_before
            cut_end = cut_start + excess
            if self.preset.task.head.shifts_labels:
                # With nothing before it, the first token that remains is no longer predicted.
                cut_end[(excess > 0) & (self._specials_before == 0)] += 1
        else:
            cut_end = self.lengths - self._specials_after
            cut_start = cut_end - excess
        overlap_start = np.maximum(self._run_starts, cut_start[self._run_owners])
        overlap_end = np.minimum(self._run_ends, cut_end[self._run_owners])
        return self._sum_by_sequence(np.maximum(overlap_end - overlap_start, 0))

    def _sum_by_sequence(self, per_run: Array) -> Array:
        return np.bincount(self._run_owners, weights=per_run, minlength=len(self.lengths))


def _is_part(lengths: pa.Table, part: str) -> Array:
    return np.asarray(pc.equal(lengths["part"].cast(pa.string()), part))


@dataclass(frozen=True)
class TokenizerFit:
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
    examples = preset.built(shard)
    usable = shard.usable if examples.whole else examples.kept(shard)
    cells = []
    for sequences in examples.whole or examples.sequences:
        for column in sequences.texts:
            cells += column.filter(usable).to_pylist()
    return [_as_sentence(cell) for cell in cells if cell]


def _as_sentence(cell: str | list[str]) -> str:
    if isinstance(cell, str):
        return cell
    return " ".join(word.strip() for word in cell)


def measure_fit(tokenizer: Tokenizer, texts: list[str]) -> TokenizerFit:
    return TokenizerFit(
        lengths=tokenizer.encode(pa.array(texts, pa.string()), used=0).lengths,
        characters=sum(map(len, texts)),
        lost_characters=sum(len(part) for text in texts for part in tokenizer.unknown_parts(text)),
    )
