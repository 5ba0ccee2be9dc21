"""`wall-e inspect`."""

from typing import Any

from wall_e_core.cli.options import Common, with_common
from wall_e_core.cli.terminal import command_for_a_preset, notify, print_json, print_table, progress_bar, say

SHOWN_LINES = 10
SHOWN_CHARACTERS = 200


@with_common
def inspect(common: Common) -> None:
    """Show what SOURCE holds and how it was read."""
    from wall_e_core.api import describe
    from wall_e_core.pipeline import Run
    from wall_e_core.suggestion import judge

    with progress_bar() as progress:
        run = Run(common.recipe(), progress=progress, allow_code=common.allow_code)
        description = describe(run)
    notify(description["notices"])
    if common.as_json:
        print_json(description)
    else:
        _print(description, advice=judge(run.profile).refusal().advice(command_for_a_preset("check")))


def _print(description: dict[str, Any], *, advice: str) -> None:
    say(f"{description['source']}: {description['rows']:,} rows, from {description['covers']}")
    if len(description["splits"]) > 1:
        sizes = ", ".join(f"{name} {size:,}" for name, size in description["splits"].items())
        say(f"Splits: {sizes}")
    if description["read"]:
        guesses = ", ".join(f"{key}={value!r}" for key, value in description["read"].items())
        say(f"Read as: {guesses} (change with --read)")

    first_row = {name: _shortened(value) for name, value in (description["case"] or {}).items()}
    columns = [[name, kind, first_row.get(name, "")] for name, kind in description["types"].items()]
    print_table(["Column", "Type", "First row"], columns)

    if description["preset"]:
        say(f"Suggested preset: {description['preset']}, because {description['why']}.")
    else:
        say(f"No preset is suggested. {description['why']}")
        say(advice)
    if "sources" in description:
        _print_sources(description)
    if description["rejected"]:
        say(f"Lines set aside: {description['rejected_count']:,}")
        lines = [line.values() for line in description["rejected"][:SHOWN_LINES]]
        print_table(["File", "Line", "Reason"], lines)


def _print_sources(description: dict[str, Any]) -> None:
    from wall_e_core.pipeline.mixing import shares

    print_table(*shares.as_table([shares.Share(**each) for each in description["sources"]]))
    for sentence in shares.overlap_sentences([shares.Overlap(**each) for each in description["overlaps"]]):
        say(sentence)


def _shortened(value: Any) -> str:
    from wall_e_core.storage.text import shortened, show

    return shortened(show(value), SHOWN_CHARACTERS)
