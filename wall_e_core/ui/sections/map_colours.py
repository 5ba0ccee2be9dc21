"""What the map's colours can stand for."""

import numpy as np
import pyarrow as pa

from wall_e_core.config.source import ORIGIN
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.explore.atlas import Atlas, split_of
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, gather
from wall_e_core.storage.text import as_text
from wall_e_core.ui import words
from wall_e_core.ui.map_chart import MOST_GROUPS, PointGroup
from wall_e_core.ui.sections import checking, rows

# Scores with more distinct values than this are put into as many ranges.
SCORE_RANGES = 6


def _label_column(run: Run) -> str | None:
    label = rows.task(run)[1].get("label")
    if isinstance(label, str) and label.partition(".")[0] in run.rows.table.column_names:
        return label
    return next((column.name for column in run.profile.leaves if column.is_label), None)


def offered(run: Run) -> list[str]:
    applies = {
        "topic": True,
        "label": _label_column(run) is not None,
        "split": len(run.rows.splits) > 1,
        "origin": ORIGIN in run.rows.table.column_names,
        "finding": True,
    }
    return [name for name in applies if applies[name]]


def groups(run: Run, atlas: Atlas, colour: str) -> list[PointGroup]:
    if colour == "topic":
        return [PointGroup(topic.name, np.flatnonzero(atlas.topic_of == at)) for at, topic in enumerate(atlas.topics)]
    if colour == "split":
        splits = split_of(run.rows, atlas.positions)
        return [PointGroup(name, np.flatnonzero(splits == at)) for at, name in enumerate(run.rows.splits)]
    if colour == "finding":
        return _by_finding(run, atlas)
    name = ORIGIN if colour == "origin" else _label_column(run)
    assert name is not None
    table = gather(run.rows.table, atlas.positions)
    column = values.column(table, name)
    if pa.types.is_floating(column.type) and len(column.unique()) > SCORE_RANGES:
        return _by_range(column.to_numpy())
    return _by_value(as_text(column, values.fields(table.schema).get(name)).fill_null("").to_pylist())


def _by_value(cells: list[str]) -> list[PointGroup]:
    names, codes, counts = np.unique(np.array(cells, object), return_inverse=True, return_counts=True)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_GROUPS])
    found = [PointGroup(hide_secrets(names[code]) or "none", np.flatnonzero(codes == code)) for code in commonest]
    return _with_rest(found, len(cells), "rarer values")


def _by_range(scores: Array) -> list[PointGroup]:
    """
    >>> [(group.name, len(group.members)) for group in _by_range(np.array([0, 0.5, 6, np.nan]))]
    [('0 to 1', 2), ('5 to 6', 1), ('none', 1)]
    """
    is_known = np.isfinite(scores)
    edges = np.histogram_bin_edges(scores[is_known], SCORE_RANGES)
    codes = np.digitize(scores, edges[1:-1])
    found = [
        PointGroup(f"{edges[code]:.3g} to {edges[code + 1]:.3g}", np.flatnonzero(is_known & (codes == code)))
        for code in np.unique(codes[is_known])
    ]
    return _with_rest(found, len(scores), "none")


def _by_finding(run: Run, atlas: Atlas) -> list[PointGroup]:
    """A row with several findings shows the rarest, which a common one would otherwise cover."""
    found, is_free = [], np.ones(len(atlas.rows), bool)
    for finding in sorted(checking.report_for(run).findings, key=lambda finding: finding.count):
        members = np.flatnonzero(is_free & np.isin(atlas.rows, finding.rows))
        is_free[members] = False
        if len(members):
            found.append(PointGroup(f"{finding.severity.title()}: {words.finding(finding.code)}", members))
    return _with_rest(found, len(atlas.rows), "No finding")


def _with_rest(found: list[PointGroup], size: int, name: str) -> list[PointGroup]:
    is_left = np.ones(size, bool)
    for group in found:
        is_left[group.members] = False
    if is_left.any():
        return [*found, PointGroup(name, np.flatnonzero(is_left), is_rest=True)]
    return found
