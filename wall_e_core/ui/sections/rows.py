"""Rows as a table, and one row as a case."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from wall_e_core import suggestion
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.errors import WallEError
from wall_e_core.explore.summary import charted
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run, Stage
from wall_e_core.steps import renaming
from wall_e_core.storage import excerpts, values
from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.text import counted, show
from wall_e_core.storage.values import type_name
from wall_e_core.ui import cases, cells, page, snapshots, state, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.text import Html, tag

MAX_COLUMNS = 40
CELL_CHARACTERS = 140
# A cell with more markup than this is given room, as its column would otherwise be squeezed.
WIDE_CELL = 40
RAW_CHARACTERS = 200_000


def shown_columns(schema: pa.Schema) -> list[str]:
    return charted(schema)[:MAX_COLUMNS]


def rows_table(
    rows: pa.Table,
    view: View = cells.PLAIN,
    *,
    opened: int | None = None,
    ticked: Collection[int] | None = None,
    charts: Mapping[str, Html] | None = None,
    lead: Callable[[int], Html] | None = None,
    with_sizes: bool = False,
    kind: str = "we-scroll",
) -> Html:
    """A click on a row picks open:ROW, unless `lead` draws the first cell. With `ticked`, rows can be ticked too.

    `with_sizes` keeps each cell on one line, and starts a list with its length.
    """
    fields, names = values.fields(rows.schema), shown_columns(rows.schema)
    header: list[str] = ["Row"]
    for name in names:
        header.append(tag("div", name, tag("small", type_name(fields[name])), (charts or {}).get(name, "")))
    if more := len(charted(rows.schema)) - len(names):
        header.append(f"… {counted(more, 'more column')}")
    sharing = excerpts.nested_columns(rows)
    columns = {name: excerpts.shown_values(values.column(rows, name), sharing) for name in names}
    draw_cell = _sized_cell if with_sizes else _cell
    lines = []
    for index, number in enumerate(rows[ROW].to_pylist()):
        first = lead(number) if lead else _number_cell(number, ticked)
        drawn = [draw_cell(columns[name][index], fields[name], view) for name in names]
        is_open = number == opened
        line = tag(
            "tr",
            tag("td", first, kind="narrow"),
            *drawn,
            kind=text.kinds(open=is_open),
            data_pick=None if lead else f"open:{number}",
            data_first="" if is_open else None,
        )
        lines.append(line)
    return text.table(header, lines, kind)


def _number_cell(number: int, ticked: Collection[int] | None) -> Html:
    opener = text.link(number, f"open:{number}")
    if ticked is None:
        return opener
    checked = "" if number in ticked else None
    box = tag("input", type="checkbox", data_pick=f"tick:{number}", checked=checked, aria_label=f"Select row {number}")
    return text.join([box, " ", opener])


def _cell(value: Any, field: pa.Field, view: View) -> Html:
    content = cells.brief(value, field, view, CELL_CHARACTERS)
    return tag("td", tag("div", content, kind="we-clamp"), kind=text.kinds(wide=len(content) > WIDE_CELL))


def _sized_cell(value: Any, field: pa.Field, view: View) -> Html:
    size = tag("b", f"{len(value)}: ") if isinstance(value, list) else ""
    return tag("td", size, cells.brief(value, field, view, CELL_CHARACTERS), kind="line")


def task(run: Run) -> tuple[str | None, dict[str, Any]]:
    """The chosen or suggested preset and its columns. No tokenizer is needed."""
    try:
        settled = suggestion.settle(run.asked_preset, run.profile)
    except WallEError:
        return None, {}
    return settled.name, settled.columns


def one_row(stage: Stage, number: int) -> pa.Table | None:
    """By its number in the source; None if the stage does not hold it."""
    if place := stage.find(number):
        split, position = place
        return gather(stage.splits[split], [position])
    return None


def held_row(stage: Stage, number: int) -> pa.Table:
    """As `one_row`, for a row that is known to be there."""
    row = one_row(stage, number)
    assert row is not None
    return row


def case(run: Run, row: pa.Table, view: View = cells.PLAIN) -> Html:
    return cases.case(row, *task(run), view)


def raw_json(row: pa.Table) -> Html:
    written = text.clip(show(hide_secrets(excerpts.shown_rows(row)[0]), indent=2), RAW_CHARACTERS)
    return tag("details", tag("summary", text.muted("Raw JSON")), tag("div", written, kind="we-mono we-text"))


def current_view() -> View:
    return _saved_view(state.link().view_id, _renames())


@remembered
def _saved_view(name: str | None, renames: renaming.Renames) -> View:
    """It follows the renames that were made, or undone, since it was saved."""
    saved = snapshots.read(name)
    earlier = [(old, new) for old, new in saved.get("renames", renames)]
    return View.parse(saved.get("view", {})).renamed(partial(renaming.name_after, before=earlier, after=renames))


def _renames() -> renaming.Renames:
    return renaming.renames_of(state.run().recipe.steps)


def set_view(view: View) -> None:
    name = None if view == View() else snapshots.save({"view": view.model_dump(mode="json"), "renames": _renames()})
    state.move(view_id=name, page=None, row=None)


def show_rows(rows: Iterable[int]) -> None:
    """For a callback: open Explore on just these source rows."""
    set_view(View(rows=tuple(map(int, rows))))
    state.choose(explore_view="Table", charted_column=None)
    page.go("explore")


def open_row(name: str, row: int) -> None:
    """For a callback: open a row on another page, in whichever split it is."""
    run = state.run()
    place = run.rows.find(row)
    split = place[0] if place and len(run.rows.splits) > 1 else None
    state.choose(explore_view="Table", charted_column=None)
    page.go(name, row=row, split=split, view_id=None, page=None)


def follow(pick: str) -> None:
    """For a click on a link of the form PAGE:ROW."""
    name, _, row = pick.partition(":")
    if name in page.PAGES and row.isdecimal():
        open_row(name, int(row))
