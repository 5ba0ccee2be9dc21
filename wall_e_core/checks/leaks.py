"""Finding the training rows that other splits hold too, and the change after which there are none."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import identity, similarity
from wall_e_core.checks.rule import counted
from wall_e_core.checks.subject import Subject
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import TRAIN
from wall_e_core.pipeline.split import split_table
from wall_e_core.storage.tables import Array

# Under stratifying, dropping rows moves a few others, which may leak in turn. It settles within a round or two.
MAX_ROUNDS = 12


@dataclass(frozen=True)
class Leaks:
    partner: Array
    """For each position, a held-out one with the same input or nearly; -1 if it does not leak."""
    exact: Array


def index(subject: Subject) -> similarity.MinHashIndex:
    return similarity.MinHashIndex.of(subject.shared(identity.input_texts), subject.advance)


def find(subject: Subject, *, train: Array, held_out: Array) -> Leaks:
    """Both arguments are masks."""
    train = train & subject.shared(identity.filled)
    partner = identity.partners(subject.shared(identity.same_input), train, held_out)
    exact = partner >= 0
    if not subject.pretokenized:
        partner = np.maximum(partner, subject.shared(index).match(train & ~exact, held_out, subject.advance))
    return Leaks(partner, exact)


def cure(subject: Subject, *, also_drop: Array) -> Fix | None:
    """For splits that the recipe's ratios make. Dropping rows from a split by position would draw it afresh, with new
    leaks, so the fix splits by content, and drops the training rows that leak even then.
    """
    config = subject.recipe.dataset
    settings: dict[str, Any] = {}
    if config.split_by != "content":
        settings = {"split_by": "content", "keep_together": config.keep_together or subject.input_columns}
    dropped = _to_drop(subject, config.replace(**settings), also_drop)
    if dropped is None:
        return None
    rows = np.sort(subject.rows[dropped]).tolist()
    if not rows:
        return Fix.setting("Split by content, with copies together", subject.recipe, "dataset", **settings)
    step = subject.new_step("rows", rows=rows, why="split-leakage")
    if not settings:
        return Fix.step(f"Drop {counted(rows)}", subject.recipe, step)
    change = partial(_split_anew, settings, step)
    return Fix(f"Split by content, and drop {counted(rows)}", change(subject.recipe), change)


def _to_drop(subject: Subject, config: DatasetConfig, also_drop: Array) -> Array | None:
    """A mask of the rows without which nothing leaks. None if no split to train on and one to test on are left."""
    dropped = np.isin(subject.rows, also_drop)
    for _ in range(MAX_ROUNDS):
        left = np.flatnonzero(~dropped)
        parts = split_table(subject.table.filter(~dropped) if dropped.any() else subject.table, config)
        if len(parts) == 1:
            return None
        train = np.zeros(len(dropped), bool)
        train[left[parts[TRAIN]]] = True
        leaked = find(subject, train=train, held_out=~train & ~dropped).partner >= 0
        if not leaked.any():
            return dropped
        dropped |= leaked
    return None


def _split_anew(settings: dict[str, Any], step: StepConfig, recipe: Recipe) -> Recipe:
    return Fix.step("", recipe.edit("dataset", **settings), step).recipe
