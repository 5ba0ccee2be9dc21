"""Plotly figures. Plotly reads labels as HTML, so they are escaped."""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from wall_e_core.explore.summary import Bar, Summary, bin_edges
from wall_e_core.storage.tables import WHOLE, Array
from wall_e_core.ui.text import clip

PATTERNS = ("", "/", ".", "x", "\\", "+")
COLOURS = ("#2a8c9c", "#d98c2b", "#8a6fc9", "#6b7785", "#5a9e4b", "#c9587a")
HEIGHT = 240


def _label(text: str) -> str:
    return html.escape(clip(text, 28), quote=False)


def _marker(index: int, shape: Any = None) -> dict[str, Any]:
    """Each series has a pattern as well as a colour."""
    pattern = {"shape": shape or PATTERNS[index % len(PATTERNS)], "fillmode": "overlay", "size": 5, "fgcolor": "white"}
    return {"color": COLOURS[index % len(COLOURS)], "pattern": pattern}


def _draw(figure: Any, key: str, height: int, alt: str, **options: Any) -> None:
    legend = {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0}
    figure.update_layout(
        height=height, margin={"l": 0, "r": 10, "t": 25, "b": 0}, legend=legend, dragmode=False, bargap=0.12
    )
    figure.update_xaxes(fixedrange=True).update_yaxes(fixedrange=True)
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, alt=alt, **options)


def column_chart(summary: Summary, key: str, as_share: bool, on_click: Callable[[Bar], object]) -> None:
    """Classes lie down, so that their names can be read, and scroll if there are many."""
    bars, figure = summary.bars, go.Figure()
    lying = summary.shows == "classes"
    places, labels = list(range(len(bars))), [_label(bar.label) for bar in bars]
    for index, split in enumerate(bars[0].counts):
        counts = np.array([bar.counts[split] for bar in bars])
        sizes = (counts / max(counts.sum(), 1) if as_share else counts).tolist()
        hover = [f"{label}: {count:,} rows" for label, count in zip(labels, counts, strict=True)]
        where = {"x": sizes, "y": places, "orientation": "h"} if lying else {"x": places, "y": sizes}
        marker = _marker(index)
        figure.add_bar(
            name=_label(split), hovertext=hover, hoverinfo="text", marker=marker, showlegend=split != WHOLE, **where
        )
    step = 1 if lying else -(-len(bars) // 6)
    ticks: dict[str, Any] = {"tickvals": places[::step], "ticktext": labels[::step]}
    ticks |= {"range": [max(len(bars), 4) - 0.5, -0.5]} if lying else {}
    amounts = {"tickformat": ".0%" if as_share else None}
    figure.update_layout(yaxis=ticks if lying else amounts, xaxis=amounts if lying else ticks)

    def clicked() -> None:
        for point in st.session_state[key]["selection"]["points"][:1]:
            on_click(bars[point["point_index"]])

    height = max(HEIGHT - 10, 60 + len(bars) * (12 + 6 * len(bars[0].counts))) if lying else HEIGHT - 10
    with st.container(height=HEIGHT, border=False):
        _draw(figure, key, height, f"Rows by {summary.shows}", on_select=clicked, selection_mode="points")


def length_histogram(
    series: dict[str, Array], key: str, *, limit: int | None = None, marks: dict[int, int] | None = None
) -> None:
    every, figure = np.concatenate(list(series.values())), go.Figure()
    # One huge row would squeeze all the others into a bar or two, so the last bar takes the outliers.
    top = min(int(every.max()), 2 * int(np.percentile(every, 99)))
    edges, open_ended = bin_edges(np.minimum(every, top), whole=True, bins=60), top < every.max()
    starts, width = edges[:-1], edges[1] - edges[0]
    for index, (name, lengths) in enumerate(series.items()):
        counts = np.histogram(np.minimum(lengths, top), edges)[0]
        over = starts > (limit or np.inf)
        marker = _marker(index, np.where(over, "/", PATTERNS[index]).tolist())
        hover = [
            f"{a:.0f}" + f"–{a + width - 1:.0f}" * bool(width > 1) + f" tokens: {n:,}"
            for a, n in zip(starts, counts, strict=True)
        ]
        hover[-1] = f"{starts[-1]:.0f} tokens or more: {counts[-1]:,}" if open_ended else hover[-1]
        figure.add_bar(
            x=starts + (width - 1) / 2, y=counts, name=_label(name), marker=marker, hovertext=hover, hoverinfo="text"
        )
    for length, mark in {length: mark for mark, length in (marks or {}).items() if mark in (50, 95, 99)}.items():
        figure.add_vline(
            length,
            line={"dash": "dot", "width": 1, "color": "gray"},
            annotation_text=f"p{mark}",
            annotation_position="top",
        )
    if limit and limit < top:
        figure.add_vline(limit + 0.5, line={"color": "#d9534f", "width": 2}, annotation_text="cut here")
    title = "tokens, before cutting" + f" (the last bar runs on to {every.max():,})" * bool(open_ended)
    figure.update_layout(xaxis_title=title, yaxis_title="sequences", showlegend=len(series) > 1)
    _draw(figure, key, 240, "Histogram of token lengths")


def share_bars(shares: dict[str, float], key: str) -> None:
    figure = go.Figure(
        go.Bar(
            y=list(shares),
            x=list(shares.values()),
            orientation="h",
            marker=_marker(0),
            texttemplate="%{x:.0%}",
            hoverinfo="skip",
        )
    )
    figure.update_layout(xaxis={"tickformat": ".0%", "range": [0, 1], "title": "share of positions that are padding"})
    _draw(figure.update_yaxes(autorange="reversed"), key, 210, "Share of padding by strategy")
