"""The histogram of token lengths. Plotly reads labels as HTML, so they are escaped."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from wall_e_core.explore.summary import bin_edges
from wall_e_core.storage.tables import Array
from wall_e_core.ui.text import clip

# Each series has a pattern as well as a colour.
SERIES = (("#2a8c9c", ""), ("#d98c2b", "."))
CUT_COLOUR, CUT_PATTERN = "#d9534f", "/"
BINS = 50
NAME_CHARACTERS = 40


def useful_top(lengths: Array) -> int:
    """Where an axis should end. One huge row would squeeze all the others into a bar or two."""
    return min(int(lengths.max()), 2 * int(np.percentile(lengths, 99)))


def length_histogram(series: dict[str, Array], key: str, *, limit: int | None = None, height: int = 170) -> None:
    every = np.concatenate(list(series.values()))
    top, longest = useful_top(every), int(every.max())
    edges = bin_edges(np.minimum(every, top), whole=True, bins=BINS)
    figure = go.Figure()
    for (name, lengths), (colour, pattern) in zip(series.items(), SERIES, strict=False):
        counts = np.histogram(np.minimum(lengths, top), edges)[0]
        patterns = np.where(edges[:-1] > (limit or np.inf), CUT_PATTERN, pattern).tolist()
        figure.add_bar(
            x=(edges[:-1] + edges[1:] - 1) / 2,
            y=counts,
            name=html.escape(clip(name, NAME_CHARACTERS), quote=False),
            marker={"color": colour, "pattern": {"shape": patterns, "fillmode": "overlay", "size": 5}},
            hovertext=_hover_texts(edges, counts, open_ended=top < longest),
            hoverinfo="text",
        )
    if limit and limit < top:
        figure.add_vline(limit + 0.5, line={"color": CUT_COLOUR, "width": 2}, annotation_text="cut here")
    title = "tokens, before cutting"
    if top < longest:
        title += f" (the last bar runs on to {longest:,})"
    _draw(figure, key, height=height, title=title, with_legend=len(series) > 1)


def _hover_texts(edges: Array, counts: Array, *, open_ended: bool) -> list[str]:
    ranges = []
    for low, high in zip(edges[:-1], edges[1:] - 1, strict=True):
        ranges.append(f"{low:.0f}–{high:.0f} tokens" if high > low else f"{low:.0f} tokens")
    if open_ended:
        ranges[-1] = f"{edges[-2]:.0f} tokens or more"
    return [f"{covered}: {count:,}" for covered, count in zip(ranges, counts, strict=True)]


def _draw(figure: Any, key: str, *, height: int, title: str, with_legend: bool) -> None:
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 10, "t": 5, "b": 0},
        showlegend=with_legend,
        legend={"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0},
        dragmode=False,
        bargap=0.12,
        xaxis={"title": {"text": title, "standoff": 4, "font": {"size": 12}}, "fixedrange": True},
        yaxis={"fixedrange": True},
    )
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, alt="Histogram of token lengths")
