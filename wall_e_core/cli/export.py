"""`wall-e export`."""

import json
from typing import Annotated

from typer import Argument, Option

from wall_e_core.cli.options import Common, edited, with_common
from wall_e_core.cli.terminal import notify, print_json, progress_bar, say
from wall_e_core.errors import WallEError


@with_common
def export(
    common: Common,
    out: Annotated[str, Argument(metavar="OUT", help="The folder to write.")],
    format: Annotated[
        str | None, Option(metavar="arrow|parquet|jsonl|csv", help="The format of the data files.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export in OUT.")] = False,
    push: Annotated[str | None, Option(metavar="NAMESPACE/NAME", help="Then push it to the Hub, as Parquet.")] = None,
    public: Annotated[bool, Option("--public", help="Allow the push to be public.")] = False,
) -> None:
    """Write the dataset, its card and its recipe to OUT."""
    from wall_e_core.export import folder
    from wall_e_core.export.contents import write
    from wall_e_core.export.save import is_tokenized, run_contents
    from wall_e_core.pipeline import Run

    if push and format not in (None, "parquet"):
        raise WallEError("The Hub gets Parquet files.", "Leave out --format when pushing.")
    recipe = edited(common.recipe(), "export", format="parquet" if push else format)
    with progress_bar() as progress:
        run = Run(recipe, progress=progress, allow_code=common.allow_code)
        folder.check_target(folder.target(out), run.source.reading.paths, overwrite)
        contents = run_contents(run)
        notify([*run.notices(), *(run.tokens.notes if is_tokenized(recipe) else ()), *contents.caveats()])
        written = write(contents, out, overwrite=overwrite, progress=progress)
        url = None
        if push:
            from wall_e_core.export.push import push_folder

            progress("Pushing", None)
            url = push_folder(written, push, private=not public, allow_public=public)
    card = json.loads((written / folder.CARD).read_bytes())
    dropped = card["provenance"]["rows"]["dropped"]
    notify(f"{entry['count']:,} rows dropped: {entry['reason']}." for entry in dropped)
    if common.as_json:
        return print_json({"out": str(written), "card": card, "url": url})
    size = card["size"]
    rows = ", ".join(f"{name} {count:,}" for name, count in size.items()) if isinstance(size, dict) else size
    say(f"Wrote {written}: " + ("the stream's card and first case." if size is None else f"{rows} rows."))
    if url:
        say(f"Pushed to {url}")
