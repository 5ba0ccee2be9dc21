"""`wall-e inspect`."""

from wall_e_core.cli.options import Common, with_common
from wall_e_core.cli.terminal import notify, print_json, print_table, progress_bar, say

SHOWN_LINES = 10


@with_common
def inspect(common: Common) -> None:
    """Show what SOURCE holds and how it was read."""
    from wall_e_core.api import describe
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.text import show

    with progress_bar() as progress:
        seen = describe(Run(common.recipe(), progress=progress, allow_code=common.allow_code))
    notify(seen["notices"])
    if common.as_json:
        return print_json(seen)
    say(f"{seen['source']}: {seen['rows']:,} rows, from {seen['covers']}")
    if len(seen["splits"]) > 1:
        say("Splits: " + ", ".join(f"{name} {size:,}" for name, size in seen["splits"].items()))
    if seen["read"]:
        say(
            "Read as: " + ", ".join(f"{key}={value!r}" for key, value in seen["read"].items()) + " (change with --read)"
        )
    first = {name: show(value) for name, value in (seen["case"] or {}).items()}
    cells = {name: text[:200] + "…" * (len(text) > 200) for name, text in first.items()}
    print_table(
        ["Column", "Type", "First row"], ([name, kind, cells.get(name, "")] for name, kind in seen["types"].items())
    )
    say(f"Suggested preset: {seen['preset']}, because {seen['why']}." if seen["preset"] else "No preset is suggested.")
    if seen["rejected"]:
        say(f"Lines set aside: {seen['rejected_count']:,}")
        print_table(["File", "Line", "Reason"], (line.values() for line in seen["rejected"][:SHOWN_LINES]))
