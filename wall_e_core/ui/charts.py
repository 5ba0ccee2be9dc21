"""The histogram of token lengths. It is HTML, as starting a chart library would hold up the rest of the page."""

import math

import numpy as np

from wall_e_core.explore.summary import bin_edges
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import counted
from wall_e_core.ui.text import Html, clip, join, key, kinds, muted, tag

BINS = 50
MOST_TICKS = 6
NAME_CHARACTERS = 40


def useful_top(lengths: Array) -> int:
    """Where an axis should end. One huge row would squeeze all the others into a bar or two."""
    return min(int(lengths.max()), 2 * int(np.percentile(lengths, 99)))


def length_histogram(series: dict[str, Array], *, limit: int | None = None, height: int) -> Html:
    """The series stand side by side in each bin. Bins that are wholly over `limit` are drawn as cut."""
    every = np.concatenate(list(series.values()))
    top, longest = useful_top(every), int(every.max())
    edges = bin_edges(np.minimum(every, top), whole=True, bins=BINS)
    counts = np.array([np.histogram(np.minimum(lengths, top), edges)[0] for lengths in series.values()])
    tallest = int(counts.max())
    drawn = []
    for covered, low, sizes in zip(_ranges(edges, open_ended=top < longest), edges, counts.T.tolist(), strict=False):
        bars = [
            tag("i", kind=f"series-{index}", style=f"height:{bar_length(size, tallest)}")
            for index, size in enumerate(sizes)
        ]
        about = f"{covered}: {' and '.join(f'{size:,}' for size in sizes)}"
        drawn.append(tag("span", *bars, kind=kinds("we-bar", cut=limit is not None and low > limit), title=about))
    if limit and edges[0] <= limit < top:
        drawn.append(tag("b", "cut here", style=_at(limit + 1, edges)))
    picture = tag("div", tag("small", f"{tallest:,}"), *drawn, kind="we-histogram", style=f"height:{height}px")
    axis = tag("div", *(tag("span", f"{tick:,}", style=_at(tick + 0.5, edges)) for tick in _ticks(edges)), kind="axis")
    title = "tokens, before cutting"
    if top < longest:
        title += f" (the last bar runs on to {longest:,})"
    chart = tag("div", picture, axis, muted(title), kind="we-lengths", role="img", aria_label="Histogram of lengths")
    return join([_legend(list(series)), chart])


def bar_length(size: float, largest: float) -> str:
    """In CSS. One row among millions must still be visible."""
    return f"max(2px, {size / largest:.1%})" if size else "0"


def _legend(names: list[str]) -> Html:
    if len(names) == 1:
        return Html()
    keys = [key(clip(name, NAME_CHARACTERS), f"series-{index}") for index, name in enumerate(names)]
    return tag("div", *keys, kind="we-legend")


def _at(length: float, edges: Array) -> str:
    return f"left:{(length - edges[0]) / (edges[-1] - edges[0]):.2%}"


def _ticks(edges: Array) -> list[int]:
    """Round lengths within the bins.

    >>> _ticks(np.array([13, 83])), _ticks(np.array([7, 8]))
    ([20, 40, 60, 80], [7])
    """
    low, end = int(edges[0]), int(edges[-1])
    least = max((end - low) / MOST_TICKS, 1)
    unit = 10 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return list(range(math.ceil(low / step) * step, end, step))


def _ranges(edges: Array, *, open_ended: bool) -> list[str]:
    ranges = []
    for low, high in zip(edges[:-1], edges[1:] - 1, strict=True):
        ranges.append(f"{low:,.0f}–{high:,.0f} tokens" if high > low else counted(int(low), "token"))
    if open_ended:
        ranges[-1] = f"{edges[-2]:,.0f} tokens or more"
    return ranges
