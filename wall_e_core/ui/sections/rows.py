"""Rows as a table, and one row as a case."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core import suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.explore.summary import type_name
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import show
from wall_e_core.ui import cases, page, snapshots, state
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.text import Html, clip, draw, table, tag

MAX_COLUMNS = 40


def rows_table(
    rows: pa.Table,
    view: View = cases.PLAIN,
    *,
    opened: int | None = None,
    selected: Collection[int] | None = None,
    lead: Callable[[int], Html] | None = None,
    one_line: bool = False,
) -> Html:
    """With `selected`, rows can be ticked and opened. `lead` draws the first cell from the source position."""
    names = values.column_names(rows)[:MAX_COLUMNS]
    header = [tag("span", name, tag("small", type_name(rows.field(name)))) for name in names]
    numbers = rows[ROW].to_pylist() if ROW in rows.column_names else range(len(rows))
    limit = 140 if len(names) < 4 else 80
    lines = []
    for number, row in zip(numbers, values.to_rows(rows.select(names)), strict=True):
        cells = [cases.cell(row[name], rows.field(name), view, limit) for name in names]
        if one_line:
            # How long each list is decides the padding, and would be out of sight.
            sizes = [f"{len(row[name])}: " if isinstance(row[name], list) else "" for name in names]
            drawn = [tag("td", tag("b", size), cell, kind="line") for size, cell in zip(sizes, cells, strict=True)]
        else:
            drawn = [tag("td", cell, kind="wide" * (len(cell) > 40)) for cell in cells]
        first: list[object] = [lead(number) if lead else number]
        if selected is not None:
            tick = tag(
                "input",
                type="checkbox",
                data_pick=f"tick:{number}",
                checked="" if number in selected else None,
                aria_label=f"Select row {number}",
            )
            first = [tick, " ", tag("button", number, kind="we-link")]
        pick = None if selected is None else f"open:{number}"
        lines.append(
            tag("tr", tag("td", *first, kind="narrow"), *drawn, kind="open" * (number == opened), data_pick=pick)
        )
    more = [f"… {rows.num_columns - len(names)} more columns"] * (len(values.column_names(rows)) > len(names))
    return table(["Row", *header, *more], lines)


def task(run: Run) -> tuple[str | None, dict[str, Any]]:
    """The chosen or suggested preset and its columns. No tokenizer is needed."""
    try:
        settled = suggestion.settle(run.recipe.preset or PresetConfig(), run.profile)
    except WallEError:
        return None, {}
    return settled.name, settled.columns


def draw_case(run: Run, row: pa.Table, view: View = cases.PLAIN, faulty: Iterable[str] = ()) -> None:
    draw(cases.case(row, *task(run), view, faulty))
    with st.expander("Raw JSON", type="compact"):
        st.code(clip(show(values.to_rows(row)[0], indent=2), 200_000), language="json", wrap_lines=True)


def current_view() -> View:
    return _saved_view(state.link().view_id)


@remembered
def _saved_view(name: str | None) -> View:
    return View.parse(snapshots.read(name).get("view", {}))


def set_view(view: View) -> None:
    name = None if view == View() else snapshots.save({"view": view.model_dump(mode="json")})
    state.move(view_id=name, page=None, row=None)


def show_rows(rows: Iterable[int]) -> None:
    """For a callback: open Explore on just these source rows."""
    set_view(View(rows=tuple(map(int, rows))))
    page.go("explore")


def follow(pick: str) -> None:
    """For a click on a link of the form page:row."""
    name, _, row = pick.partition(":")
    if name in page.PAGES and row.isdecimal():
        page.go(name, row=int(row), view_id=None, page=None)
