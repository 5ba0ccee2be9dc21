"""`wall-e cache`."""

from typing import Annotated

from typer import Option

from wall_e_core.cli.terminal import print_json, say

MEGABYTE = 10**6
GIGABYTE = 10**9


def cache(
    clear: Annotated[bool, Option("--clear", help="Remove every cached result. Uploads and exports stay.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the size of the cache, or clear it."""
    from wall_e_core.storage import cache as store

    freed = store.clear() if clear else 0
    entries = store.entries()
    size = sum(entry.size for entry in entries)
    if as_json:
        print_json(
            {
                "folder": str(store.folder()),
                "entries": len(entries),
                "bytes": size,
                "limit": store.limit(),
                "freed": freed,
            }
        )
        return
    if clear:
        say(f"Freed {freed / MEGABYTE:,.1f} MB.")
    say(
        f"{store.folder()}: {len(entries):,} entries, {size / MEGABYTE:,.1f} MB. "
        f"The limit is {store.limit() / GIGABYTE:g} GB (WALL_E_CACHE_GB)."
    )
