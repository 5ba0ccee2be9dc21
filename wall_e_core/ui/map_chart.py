"""The map's picture. Plotly reads labels as HTML, so they are escaped."""

import html
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from wall_e_core.explore.atlas import Atlas
from wall_e_core.storage.tables import Array
from wall_e_core.ui.text import clip

# These read on both themes. Each group has a shape as well as a colour, and the two lists share no divisor.
COLOURS = (
    "#2a8c9c", "#d98c2b", "#8a6fc9", "#4f9d55", "#d9534f", "#4a7fd6",
    "#c25fa8", "#9a9a2e", "#a5714f", "#45b8a0", "#e07f8f",
)  # fmt: skip
SHAPES = {
    "circle": "●", "square": "■", "diamond": "◆", "triangle-up": "▲", "cross": "✚", "triangle-down": "▼", "x": "✖",
}  # fmt: skip
MOST_GROUPS = len(COLOURS) * len(SHAPES)
GREY = "#99a3ab"
HEIGHT = 520
LINE_CHARACTERS, NAME_CHARACTERS = 48, 28
# With more points than this, they are drawn small.
CROWDED = 1000
# Of the map's width and height: names that are closer would cover each other.
NAME_WIDTH, NAME_HEIGHT = 0.16, 0.04
# Of a topic, as each is compared with every other to find the densest.
MOST_COMPARED_POINTS = 200


@dataclass(frozen=True)
class PointGroup:
    name: str
    members: Array
    """Indexes into the atlas's arrays."""
    is_rest: bool = False


def swatch(index: int) -> tuple[str, str]:
    """A group's colour, and its shape as a character."""
    return COLOURS[index % len(COLOURS)], list(SHAPES.values())[index % len(SHAPES)]


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _hover(atlas: Atlas, index: int, group: PointGroup) -> str:
    lines = textwrap.wrap(atlas.excerpts[index], LINE_CHARACTERS)
    heading = f"<b>Row {atlas.rows[index]}</b> · {_escaped(clip(group.name, LINE_CHARACTERS))}"
    return "<br>".join([heading, *map(_escaped, lines)])


def figure(atlas: Atlas, groups: list[PointGroup], lit: Array | None, *, with_legend: bool) -> Any:
    """`lit` says which points are in view, unless all are."""
    drawn = go.Figure()
    size = 5 if len(atlas.rows) > CROWDED else 8
    # The rest are drawn first, so that they cover nothing.
    for index, group in sorted(enumerate(groups), key=lambda each: not each[1].is_rest):
        marker = {"color": swatch(index)[0], "symbol": list(SHAPES)[index % len(SHAPES)], "size": size}
        if group.is_rest:
            marker |= {"color": GREY, "symbol": "circle-open", "size": size - 2}
        # Not Scattergl, which draws nothing where there is no WebGL.
        drawn.add_scatter(
            x=atlas.places[group.members, 0].round(4).tolist(),
            y=atlas.places[group.members, 1].round(4).tolist(),
            mode="markers",
            name=_escaped(clip(group.name, NAME_CHARACTERS)),
            marker={**marker, "opacity": 0.8},
            legendrank=index,
            customdata=atlas.rows[group.members].tolist(),
            hovertext=[_hover(atlas, member, group) for member in group.members],
            hoverinfo="text",
            selectedpoints=None if lit is None else np.flatnonzero(lit[group.members]).tolist(),
            selected={"marker": {"opacity": 1, "size": size + 2}},
            unselected={"marker": {"opacity": 0.15}},
        )
    drawn.update_layout(
        height=HEIGHT,
        margin={"l": 0, "r": 0, "t": 24, "b": 0},
        showlegend=with_legend,
        legend={"font": {"size": 11}, "itemsizing": "constant"},
        hoverlabel={"align": "left", "bgcolor": "#1e262c", "font": {"color": "white"}},
        annotations=_topic_names(atlas),
        dragmode="lasso",
        xaxis={"visible": False, "range": [-0.05, 1.05]},
        yaxis={"visible": False, "range": [-0.03, 1.03]},
    )
    return drawn


def _topic_names(atlas: Atlas) -> list[dict[str, Any]]:
    """Each at its topic's densest point, if a larger topic's name leaves room."""
    names: list[dict[str, Any]] = []
    for index, topic in enumerate(atlas.topics):
        places = atlas.places[atlas.topic_of == index]
        some = places[:: len(places) // MOST_COMPARED_POINTS + 1]
        crowds = (abs(some[:, None] - some) < NAME_HEIGHT).all(axis=2).sum(axis=1)
        x, y = some[crowds.argmax()].tolist()
        if any(abs(x - other["x"]) < NAME_WIDTH and abs(y - other["y"]) < NAME_HEIGHT for other in names):
            continue
        label = _escaped(" ".join([f"{topic.number}.", *topic.words[:1]]))
        font = {"size": 12, "color": "white"}
        names.append({"x": x, "y": y, "text": label, "showarrow": False, "font": font, "bgcolor": "rgba(30,38,44,.62)"})
    return names


def draw(drawn: Any, key: str, on_choice: Callable[[list[int]], None]) -> None:
    """`on_choice` gets the source rows of a lasso, a box or a click."""

    def chosen() -> None:
        points = st.session_state[key]["selection"]["points"]
        on_choice(sorted(int(point["customdata"]) for point in points))

    config = {"displaylogo": False, "displayModeBar": True, "modeBarButtonsToRemove": ["toImage", "autoScale2d"]}
    st.plotly_chart(drawn, key=key, on_select=chosen, config=config, alt="Map of the rows, with similar ones close")
