"""`wall-e diff`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wall_e_core.cli.options import AllowCode
from wall_e_core.cli.terminal import notify, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from wall_e_core.diff import Diff
    from wall_e_core.diff.rows import RowPair

SHOWN_CHANGES = 12
SHOWN_CHARACTERS = 300


def diff(
    old: Annotated[str, Argument(metavar="OLD", help="A source, recipe, export or trace.")],
    new: Annotated[str, Argument(metavar="NEW", help="Another, of any of those kinds.")],
    key: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that tells which row is which. Unset: the content.")
    ] = None,
    show: Annotated[int, Option(min=0, help="How many changed, added and removed rows are printed.")] = 2,
    allow_code: AllowCode = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the rows, columns, classes, lengths and findings that differ between OLD and NEW."""
    from wall_e_core.api import as_recipe
    from wall_e_core.diff import compare
    from wall_e_core.pipeline import Run

    with progress_bar() as progress:
        old_run, new_run = (Run(as_recipe(name), progress=progress, allow_code=allow_code) for name in (old, new))
        for title, run in (("OLD", old_run), ("NEW", new_run)):
            notify(f"{title}: {notice}" for notice in run.notices())
        found = compare(old_run, new_run, key=key)
    notify(found.notes)
    if as_json:
        print_json(found.to_dict())
    else:
        _print(found, show)


def _print(found: "Diff", show: int) -> None:
    from wall_e_core.diff.comparison import KINDS
    from wall_e_core.diff.figures import in_words

    for sentence in found.summary():
        say(sentence)
    for title, changes in found.figures.items():
        if changes:
            shown = [[change.what, in_words(change.old), in_words(change.new)] for change in changes[:SHOWN_CHANGES]]
            print_table([title.title(), "Old", "New"], shown)
        if len(changes) > SHOWN_CHANGES:
            say(f"And {len(changes) - SHOWN_CHANGES:,} more, which --json lists.")
    for kind in KINDS:
        for index in range(min(found.count(kind), show)):
            _print_row(found.open(kind, index))


def _print_row(pair: "RowPair") -> None:
    say(f"\n{pair.title}")
    for difference in pair.first_differences:
        say(difference)
    old, new = pair.old or {}, pair.new or {}
    explained = {difference.column for difference in pair.first_differences}
    # The rest of a changed row shows which row it is.
    names = [name for name in old | new if name not in explained and not (explained and _is_ids(old.get(name)))]
    if names:
        rows = [[f"{name} *" if name in pair.differing else name, _cell(old, name), _cell(new, name)] for name in names]
        print_table(["Column", "Old", "New"], rows)


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int) for item in value)


def _cell(row: dict[str, Any], name: str) -> str:
    from wall_e_core.contents.sensitive import hide_secrets
    from wall_e_core.storage.text import shortened, show

    return shortened(hide_secrets(show(row[name])), SHOWN_CHARACTERS) if name in row else ""
