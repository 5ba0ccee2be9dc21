"""`wall-e export`."""

import json
import os
import re
from itertools import pairwise
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from wall_e_core.cli.options import Common, edited, with_common
from wall_e_core.cli.terminal import notify, print_json, progress_bar, say
from wall_e_core.config.formats import CARD_FILE
from wall_e_core.errors import WallEError

RAY_ADDRESS = re.compile(r"local|auto|ray://.*|.+:\d+")


class ExportCommand(TyperCommand):
    """Typer has no option whose value is optional, so a bare --ray is given one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = []
        for word, following in pairwise([*args, ""]):
            is_bare = word == "--ray" and not RAY_ADDRESS.fullmatch(following)
            filled.append("--ray=local" if is_bare else word)
        return super().parse_args(ctx, filled)


@with_common
def export(
    common: Common,
    out: Annotated[str, Argument(metavar="OUT", help="The folder to write.")],
    format: Annotated[
        str | None, Option(metavar="arrow|parquet|jsonl|csv", help="The format of the data files.")
    ] = None,
    trainer: Annotated[
        str | None,
        Option("--for", metavar="trl|axolotl|llama-factory", help="Also write this trainer's layout and config."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export in OUT.")] = False,
    push: Annotated[str | None, Option(metavar="NAMESPACE/NAME", help="Then push it to the Hub, as Parquet.")] = None,
    public: Annotated[bool, Option("--public", help="Allow the push to be public.")] = False,
    replace_files: Annotated[
        bool, Option("--replace-files", help="Let the push replace or delete files that Wall-E did not write.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Run steps and tokenizing on Ray: here, or at HOST:PORT or auto.")
    ] = None,
) -> None:
    """Write the dataset, its card and its recipe to OUT."""
    from wall_e_core.checks import saved_result
    from wall_e_core.export import export_run, trainers
    from wall_e_core.pipeline import Run
    from wall_e_core.storage import pandas_use
    from wall_e_core.storage.text import counted

    if push and format not in (None, "parquet"):
        raise WallEError("The Hub gets Parquet files.", "Leave out --format when pushing.")
    recipe = edited(common.recipe(), "export", format="parquet" if push else format, trainer=trainer)
    if recipe.export.trainer and recipe.preset is None:
        recipe = recipe.edit("preset")
    # Steps, Ray and the Hub's builders may hand Arrow anything.
    path = recipe.dataset.path
    is_one_file = isinstance(path, str) and os.path.isfile(path)  # noqa: PTH113 (Path raises on an overlong name)
    if is_one_file and not recipe.steps and not ray:
        pandas_use.put_off()
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        written = export_run(
            run, out, findings=saved_result, overwrite=overwrite, ray=ray, notify=lambda notice: notify([notice])
        )
        url = None
        if push:
            from wall_e_core.export.push import push_folder

            url = push_folder(
                written,
                push,
                private=not public,
                allow_public=public,
                replace_files=replace_files,
                review=lambda changes: notify(changes.lines()),
                progress=progress,
            )
    card = json.loads((written / CARD_FILE).read_bytes())
    # Without its rows, a stream's card counts only the first ones.
    if card["size"] is not None:
        for entry in card["provenance"]["rows"]["dropped"]:
            notify([f"{counted(entry['count'])} dropped: {entry['reason']}."])
    command = trainers.command(run, written)
    if common.as_json:
        print_json({"out": str(written), "card": card, "url": url, "command": command})
        return
    say(f"Wrote {written}: {_contents(card['size'])}.")
    if command:
        say(f"To train: {command}")
    if url:
        say(f"Pushed to {url}")


def _contents(size: int | dict[str, int] | None) -> str:
    """What a card's `size` says was written.

    >>> _contents({"train": 1200, "test": 300})
    'train 1,200, test 300 rows'
    >>> _contents(1), _contents(1200)
    ('1 row', '1,200 rows')
    """
    from wall_e_core.storage.text import counted

    if size is None:
        return "the stream's card and first case"
    if isinstance(size, dict):
        return ", ".join(f"{name} {count:,}" for name, count in size.items()) + " rows"
    return counted(size)
