"""What the data is, as Wall-E understood it."""

from collections.abc import Iterable

from wall_e_core.pipeline import Run
from wall_e_core.presets.base import column_names
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, WHOLE
from wall_e_core.storage.values import type_name
from wall_e_core.ui import page, text, words
from wall_e_core.ui.sections import rows, similar, task_choice

FIRST_ROWS = 5


def figures(run: Run) -> None:
    """Of the source, and of whatever else is computed by now."""
    source, reading = run.after(0), run.source.reading
    shown: dict[str, object] = {"Source": reading.name}
    shown["Rows previewed" if run.recipe.dataset.streaming else "Rows"] = source.size
    if reading.rejected_count:
        shown["Lines set aside"] = reading.rejected_count
    if run.has_rows:
        if run.rows.size != source.size:
            shown["After the steps"] = run.rows.size
        sizes = ", ".join(f"{name} {size:,}" for name, size in run.rows.sizes.items())
        shown["Splits"] = "none" if list(run.rows.splits) == [WHOLE] else sizes
        task = rows.task(run)[0]
        shown["Task"] = words.task(task) if task else "not known"
    text.figures(shown)


def columns(run: Run) -> None:
    """Each with the part that it plays in the task."""
    task, chosen = rows.task(run)
    roles = {name: role for role, names in chosen.items() for name in column_names(names)}
    fields, lines = values.fields(run.rows.table.schema), []
    for name, field in fields.items():
        if name in [_line_of(used, fields) for used in roles] or name in values.column_names(run.rows.table):
            # A layout's reading, or a field inside a list, has no line of its own.
            own = [role for used, role in roles.items() if _line_of(used, fields) == name]
            is_used_in_part = any(used.startswith(f"{name}.") for used in roles)
            unused = text.muted("" if is_used_in_part or not task else "not used")
            role = text.tag("b", ", ".join(map(words.role, own))) if own else unused
            lines.append([name, text.muted(type_name(field)), role])
    text.draw(text.table(["Column", "Type", "Used as"], lines, kind="we-scroll short"))
    suggested = run.verdict.suggested
    if suggested and suggested.preset == task:
        text.caption(f"{words.task(suggested.preset)} is suggested because {suggested.guess.why}.")
    elif not suggested:
        task_choice.ask(run)


def _line_of(name: str, fields: Iterable[str]) -> str:
    """The innermost field that holds what the name picks."""
    return max((field for field in fields if values.is_within(name, field)), key=len, default=name)


def first_case(run: Run) -> None:
    row = run.rows.splits[run.training_split or next(iter(run.rows.splits))].slice(0, 1)
    if not len(row):
        row = run.rows.table.slice(0, 1)
    number = row[ROW][0].as_py()
    with page.toolbar("first-case"):
        text.draw(text.tag("b", f"Row {number}"))
        similar.button(number)
    text.draw(text.pane(rows.case(run, row), above=19, kind="we-case"))


def first_rows(run: Run) -> None:
    table = rows.rows_table(run.after(0).table.slice(0, FIRST_ROWS), lead=lambda number: text.join([number]))
    text.draw(text.tag("b", "The first rows, as they were read"), table)
