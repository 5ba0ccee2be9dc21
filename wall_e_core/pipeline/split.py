"""Which rows go to which split."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wall_e_core.config.source import DatasetConfig
from wall_e_core.errors import WallEError
from wall_e_core.storage import sql
from wall_e_core.storage.tables import ROW, Array, counting
from wall_e_core.storage.values import class_names, column

NAMES = {2: ("train", "test"), 3: ("train", "valid", "test")}


def split_table(table: pa.Table, config: DatasetConfig) -> dict[str, Array]:
    """The positions of each split's rows. A split that too few rows leave empty is left out."""
    ratios = config.split_ratios or ()
    order = counting(table.num_rows)
    if config.shuffle:
        np.random.default_rng(config.seed).shuffle(order)
    ends = np.cumsum(sizes(table.num_rows, ratios))
    if table.num_rows and (config.stratify or config.group or config.keep_together):
        side = _sides(table, config, order, ends)[order]
        parts = [order[side == i] for i in range(len(ratios))]
    else:
        parts = np.split(order, ends[:-1])
    return {name: part for name, part in zip(NAMES[len(ratios)], parts, strict=True) if len(part) or name == "train"}


def split_stream(table: pa.Table, config: DatasetConfig) -> dict[str, Array]:
    """A stream's length is unknown, so each row's split follows from the seed and its position alone."""
    if config.stratify or config.group or config.keep_together:
        raise WallEError("A stream cannot be stratified or grouped.", "Load it as a Map dataset.")
    ratios = config.split_ratios or ()
    # Steps of the golden ratio fill the unit interval evenly, so the shares hold on any stretch of the stream.
    start = np.random.default_rng(config.seed).random()
    place = (start + np.asarray(table[ROW]) * 0.6180339887498949) % 1
    side = np.searchsorted(np.cumsum(ratios)[:-1], place, side="right")
    return {name: np.flatnonzero(side == i) for i, name in enumerate(NAMES[len(ratios)])}


def require_same_classes(schemas: Sequence[pa.Schema], names: Sequence[str]) -> None:
    """One list of class names stands for every split, so under it another split's numbers would change meaning."""
    for name in (name for name in names if name in schemas[0].names):
        if len({tuple(class_names(schema.field(name)) or ()) for schema in schemas}) > 1:
            raise WallEError(
                f"The splits number the classes of {name} differently.", "Add a cast step that turns it into text."
            )


def sizes(rows: int, ratios: Sequence[float]) -> list[int]:
    """Whole sizes nearest to the shares, none empty while there are rows enough."""
    exact = np.round(np.array(ratios) / sum(ratios) * rows, 6)
    whole = np.floor(exact).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: rows - whole.sum()]] += 1
    for i in (0, *range(len(whole) - 1, 0, -1)):
        if not whole[i] and whole.max() > (1 if i else 0):
            whole[whole.argmax()] -= 1
            whole[i] = 1
    return [int(size) for size in whole]


def _sides(table: pa.Table, config: DatasetConfig, order: Array, ends: Array) -> Array:
    """Each row's split, moving whole groups and dealing each class evenly along the line that is then cut."""
    leader = _leaders(table, config)
    groups = order[leader[order] == order]
    if config.stratify:
        classes = sql.first_equal(table, [config.stratify])[groups]
        by_class = np.argsort(classes, kind="stable")
        _, starts, counts = np.unique(classes[by_class], return_index=True, return_counts=True)
        place = np.empty(len(groups))
        place[by_class] = (np.arange(len(groups)) - np.repeat(starts, counts) + 0.5) / np.repeat(counts, counts)
        groups = groups[np.argsort(place, kind="stable")]
    weights = np.bincount(leader, minlength=len(leader))[groups]
    cuts = np.searchsorted(np.cumsum(weights) - weights / 2, ends[:-1])
    for i in range(len(cuts)):
        # Leave a group for this split and for each later one.
        cuts[i] = max(min(cuts[i], len(groups) - (len(cuts) - i)), cuts[i - 1] + 1 if i else 1)
    side = np.zeros(len(leader), np.int8)
    side[groups] = np.searchsorted(cuts, np.arange(len(groups)), side="right")
    return side[leader]


def _leaders(table: pa.Table, config: DatasetConfig) -> Array:
    """For each row, the first of the rows that must stay with it."""
    own = np.arange(table.num_rows)
    links = []
    if config.group:
        # Rows without a group have nothing in common.
        links.append(np.where(column(table, config.group).is_null(), own, sql.first_equal(table, [config.group])))
    if config.keep_together:
        links.append(sql.first_equal(table, config.keep_together, loose=True))
    leader = own.copy()
    while True:
        before = leader.copy()
        for link in links:
            np.minimum.at(leader, link, leader.copy())
            leader = leader[leader[link]]
        if np.array_equal(before, leader):
            return leader
