"""Rules about texts that an embedding model learns to tell apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa

from wall_e_core.checks import identity, sequences
from wall_e_core.checks.rule import MARKED_VALUES, Fault, Skip, any_value, counted, paired, require_training_split, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.embedding import Embedding, texts_of
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import ROW, Array, gather

ANCHOR, POSITIVE, FIRST_NEGATIVE = 0, 1, 2
# Below this share of the rows, the harm is too small for a warning.
NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class NumberedTexts:
    numbers: Array
    """A row for each position and a column for each side. Equal texts have equal numbers."""
    usable: Array


def read(subject: Subject) -> NumberedTexts:
    preset = subject.preset
    if not isinstance(preset, Embedding):
        raise Skip("The data holds no anchors and positives.")
    shards = [Shard(piece, subject.roles) for piece in subject.pieces(subject.table)]
    by_shard = [preset.texts(shard) for shard in shards]
    stacked = pa.chunked_array([texts[side] for side in preset.task.sides for texts in by_shard], pa.string())
    numbers = identity.same_rows(subject, pa.table({"text": stacked}))
    return NumberedTexts(
        numbers.reshape(len(preset.task.sides), -1).T, np.concatenate([shard.usable for shard in shards])
    )


def contradictions(subject: Subject) -> Iterator[Fault]:
    """Rows with a negative that another row gives as the positive of the same anchor."""
    texts = subject.shared(read)
    anchors, size = texts.numbers[:, [ANCHOR]], texts.numbers.size
    positive_pairs = anchors[:, 0] * size + texts.numbers[:, POSITIVE]
    negative_pairs = anchors * size + texts.numbers[:, FIRST_NEGATIVE:]
    contradicted = np.isin(negative_pairs, positive_pairs[texts.usable])
    at = np.flatnonzero(contradicted.any(axis=1) & texts.usable)
    rows = subject.rows[at]
    yield Fault(
        "error",
        rows,
        f"A negative is the positive of the same anchor in another row, in {counted(rows)}.",
        subject.used_columns,
        "drop",
        marks=any_value(_negatives(subject, at[:MARKED_VALUES], contradicted)) or None,
        effect="The model is pulled both ways on the same two texts.",
        advice="Take each anchor's positives out of its negatives, or drop these rows.",
    )


def _negatives(subject: Subject, positions: Array, wanted: Array) -> Iterator[str]:
    """The texts of those negatives of some rows that `wanted` marks."""
    negatives = texts_of(gather(subject.table, positions), subject.columns("negative"))
    for texts, flags in zip(negatives, wanted[positions], strict=True):
        yield from compress(texts, flags)


@rule(
    "repeats-in-batch",
    "batches",
    "warning",
    "note",
    effect="An in-batch loss takes the other rows' texts for negatives, so it punishes a right match.",
    advice="Train with batch_sampler=BatchSamplers.NO_DUPLICATES, or merge the rows that share a text.",
)
def repeats_in_batch(subject: Subject) -> Iterator[Fault]:
    """A row's anchor or positive also occurs in another row of its batch, in the first epoch.
    A note if that is so in under 1% of the rows."""
    texts = subject.shared(read)
    loader = sequences.tokens_of(subject).loader(require_training_split(subject))
    size = loader.config.batch_size
    rows = np.asarray(loader.table[ROW])[loader.order(0)[: loader.count * size]]
    # One number for each text within each batch.
    keys = texts.numbers[subject.positions(rows)] + (np.arange(len(rows)) // size * texts.numbers.size)[:, None]
    distinct, groups = np.unique(keys, return_inverse=True)
    groups, places = groups.reshape(keys.shape), np.broadcast_to(np.arange(len(rows))[:, None], keys.shape)
    first, last = np.full(len(distinct), len(rows)), np.full(len(distinct), -1)
    np.minimum.at(first, groups, places)
    np.maximum.at(last, groups, places)
    own = groups[:, :FIRST_NEGATIVE]
    is_shared = first[own] != last[own]
    at = np.flatnonzero(is_shared.any(axis=1))
    group = own[at, is_shared[at].argmax(axis=1)]
    others = np.where(first[group] == at, last[group], first[group])
    summary = f"At batch size {size}, the anchor or positive of {counted(at)} recurs in another row of the same batch."
    is_notable = len(at) >= NOTABLE_SHARE * len(rows)
    partners = paired(rows[at], rows[others])
    yield Fault("warning" if is_notable else "note", rows[at], summary, subject.used_columns, partners=partners)
