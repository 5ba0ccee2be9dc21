"""Which rows go to which split."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import content
from wall_e_core.pipeline.notices import split_notices
from wall_e_core.pipeline.stage import Stage, WholeSplits, picked, stored
from wall_e_core.progress import Progress
from wall_e_core.storage import cache, sql
from wall_e_core.storage.tables import ROW, Array, counting
from wall_e_core.storage.values import class_names, column

SPLIT_SETTINGS = {"split_ratios", "split_by", "shuffle", "seed", "stratify", "group", "keep_together", "type"}
NAMES = {2: (TRAIN, "test"), 3: (TRAIN, "valid", "test")}
# Steps of this size fill the unit interval evenly, so the shares hold on any stretch of a stream.
GOLDEN_RATIO = 0.6180339887498949


def split_stage(before: Stage, config: DatasetConfig, progress: Progress) -> Stage:
    """The rows in the splits that the ratios ask for, unless they have splits already."""
    if not config.split_ratios:
        return Stage(before.key, before.splits)
    if len(before.splits) > 1:
        notice = f"The source already has the splits {', '.join(before.splits)}, so the ratios were not applied."
        return Stage(before.key, before.splits, notes=(notice,))

    def make() -> WholeSplits:
        split = split_stream if config.streaming else split_table
        parts = split(before.table, config)
        tables = {name: picked(before.table, at, "Splitting", progress) for name, at in parts.items()}
        return WholeSplits(tables)

    stage = stored(cache.fingerprint(before.key, config.model_dump(include=SPLIT_SETTINGS)), make)
    return dataclasses.replace(stage, notes=split_notices(stage.sizes, config))


def split_table(table: pa.Table, config: DatasetConfig) -> dict[str, Array]:
    """The positions of each split's rows. A split that too few rows leave empty is left out.

    >>> config = DatasetConfig(path="rows.csv", split_ratios=(0.75, 0.25), shuffle=False)
    >>> split_table(pa.table({"letter": list("abcd")}), config)
    {'train': array([0, 1, 2]), 'test': array([3])}
    """
    ratios = config.split_ratios or ()
    if config.split_by == "content" and table.num_rows:
        parts = _by_content(table, config, ratios)
    else:
        parts = _by_position(table, config, ratios)
    return {name: part for name, part in zip(NAMES[len(ratios)], parts, strict=True) if len(part) or name == TRAIN}


def split_stream(table: pa.Table, config: DatasetConfig) -> dict[str, Array]:
    """A stream's length is unknown, so each row's split follows from the seed and that row alone."""
    ratios = config.split_ratios or ()
    if config.stratify or (config.group and config.keep_together):
        raise WallEError("A stream cannot be stratified, or grouped in two ways at once.", "Load it as a Map dataset.")
    if config.split_by == "content":
        places = content.places(_content_keys(table, config))
    elif config.group or config.keep_together:
        raise WallEError("A stream cannot be grouped by position.", "Split it by content, or load it as a Map dataset.")
    else:
        start = np.random.default_rng(config.seed).random()
        places = (start + np.asarray(table[ROW]) * GOLDEN_RATIO) % 1
    sides = np.searchsorted(np.cumsum(ratios)[:-1], places, side="right")
    return {name: np.flatnonzero(sides == side) for side, name in enumerate(NAMES[len(ratios)])}


def require_same_classes(schemas: Sequence[pa.Schema], names: Sequence[str]) -> None:
    """One list of class names stands for every split, so under it another split's numbers would change meaning."""
    for name in (name for name in names if name in schemas[0].names):
        if len({tuple(class_names(schema.field(name)) or ()) for schema in schemas}) > 1:
            raise WallEError(
                f"The splits number the classes of {name} differently.", "Add a cast step that turns it into text."
            )


def sizes(rows: int, ratios: Sequence[float]) -> list[int]:
    """Whole sizes nearest to the shares, none empty while there are rows enough.

    >>> sizes(10, (0.75, 0.25)), sizes(3, (0.98, 0.01, 0.01))
    ([8, 2], [1, 1, 1])
    """
    exact = np.round(np.array(ratios) / sum(ratios) * rows, 6)
    whole = np.floor(exact).astype(int)
    most_rounded_down = np.argsort(whole - exact, kind="stable")
    whole[most_rounded_down[: rows - whole.sum()]] += 1
    # An empty split takes a row from the largest: train first, then test, then valid. Only train may take its last.
    for side in (0, *range(len(whole) - 1, 0, -1)):
        to_spare = whole.max() if side == 0 else whole.max() - 1
        if not whole[side] and to_spare > 0:
            whole[whole.argmax()] -= 1
            whole[side] = 1
    return [int(size) for size in whole]


def _by_position(table: pa.Table, config: DatasetConfig, ratios: Sequence[float]) -> list[Array]:
    """Put the rows in an order, and cut it."""
    order = counting(table.num_rows)
    if config.shuffle:
        np.random.default_rng(config.seed).shuffle(order)
    ends = np.cumsum(sizes(table.num_rows, ratios))[:-1]
    if not (table.num_rows and (config.stratify or config.group or config.keep_together)):
        return np.split(order, ends)
    leaders = _leaders(table, config)
    groups = order[leaders[order] == order]
    if config.stratify:
        # Spread each class evenly through the order before cutting it.
        classes = sql.first_equal(table, [config.stratify])[groups]
        before, total = _within_classes(classes, weights=np.ones(len(groups)))
        groups = groups[np.argsort((before + 0.5) / total, kind="stable")]
    weights = np.bincount(leaders, minlength=len(leaders))[groups]
    middles = np.cumsum(weights) - weights / 2
    sides = np.zeros(len(leaders), np.int8)
    sides[groups] = _cut(len(groups), np.searchsorted(middles, ends))
    return [order[sides[leaders[order]] == side] for side in range(len(ratios))]


def _by_content(table: pa.Table, config: DatasetConfig, ratios: Sequence[float]) -> list[Array]:
    """Give each group of equal rows a place from 0 to 1, and cut at the ratios."""
    keys = _content_keys(table, config)
    if config.group and config.keep_together:
        leaders = _leaders(table, config)
        np.minimum.at(keys, leaders, keys.copy())
        keys = keys[leaders]
    group_keys, first_rows, group_of_row, weights = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    places = content.places(group_keys)
    if config.stratify:
        classes = content.hashes(table, [config.stratify], config.seed)[first_rows]
        before, total = _within_classes(classes, weights)
        # Each class rounds in its own way, so that many small ones add up to the ratios. Its first group trains.
        places = np.where(before == 0, 0, (before + content.places(classes) * weights) / total)
    by_place = np.argsort(places, kind="stable")
    sides = np.empty(len(places), np.int8)
    sides[by_place] = _cut(len(places), np.searchsorted(places[by_place], np.cumsum(ratios)[:-1]))
    order = np.argsort(keys, kind="stable") if config.shuffle else counting(table.num_rows)
    return [order[sides[group_of_row[order]] == side] for side in range(len(ratios))]


def _content_keys(table: pa.Table, config: DatasetConfig) -> Array:
    """A hash of each row's group; for a row without one, of its content."""
    names = config.keep_together or content.names_in(table, mixed=bool(config.mix))
    if not config.group:
        return content.hashes(table, names, config.seed)
    keys = content.hashes(table, [config.group], config.seed)
    ungrouped = keys == content.BLANK
    keys[ungrouped] = content.hashes(table, names, config.seed, where=ungrouped)
    return keys


def _within_classes(classes: Array, weights: Array) -> tuple[Array, Array]:
    """For each item, the weight of the earlier ones of its class, and that of the whole class.

    >>> _within_classes(np.array([7, 3, 7]), weights=np.array([2, 1, 1]))
    (array([0., 0., 2.]), array([3., 1., 3.]))
    """
    _, class_of_item = np.unique(classes, return_inverse=True)
    totals = np.bincount(class_of_item, weights)
    by_class = np.argsort(class_of_item, kind="stable")
    before = np.empty(len(classes))
    before[by_class] = np.cumsum(weights[by_class]) - weights[by_class]
    in_earlier_classes = np.cumsum(totals) - totals
    return before - in_earlier_classes[class_of_item], totals[class_of_item]


def _cut(count: int, wanted: Array) -> Array:
    """The split of each of `count` groups in a row, cut as near to `wanted` as leaves every split a group.

    >>> _cut(5, wanted=np.array([5, 5])).tolist()
    [0, 0, 0, 1, 2]
    """
    cuts = [0]
    for index, cut in enumerate(wanted):
        later_splits = len(wanted) - index
        cuts.append(max(min(cut, count - later_splits), cuts[-1] + 1))
    return np.searchsorted(cuts[1:], np.arange(count), side="right")


def _leaders(table: pa.Table, config: DatasetConfig) -> Array:
    """For each row, the first of the rows that must stay with it."""
    own = np.arange(table.num_rows)
    links = []
    if config.group:
        # Rows without a group have nothing in common.
        links.append(np.where(column(table, config.group).is_null(), own, sql.first_equal(table, [config.group])))
    if config.keep_together:
        links.append(sql.first_equal(table, config.keep_together, loose=True))
    # Groups and copies can chain, so the earliest row spreads along the links until nothing changes.
    leaders = own.copy()
    while True:
        before = leaders.copy()
        for link in links:
            np.minimum.at(leaders, link, leaders.copy())
            leaders = leaders[leaders[link]]
        if np.array_equal(before, leaders):
            return leaders
