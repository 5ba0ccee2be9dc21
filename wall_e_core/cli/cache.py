"""`wall-e cache`."""

from typing import Annotated

from typer import Option

from wall_e_core.cli.terminal import print_json, say


def cache(
    clear: Annotated[bool, Option("--clear", help="Remove every cached result. Uploads and exports stay.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the size of the cache, or clear it."""
    from wall_e_core.storage import cache as store

    freed = store.clear() if clear else 0
    entries = store.entries()
    size = sum(size for _, size, _ in entries)
    if as_json:
        return print_json(
            {
                "folder": str(store.folder()),
                "entries": len(entries),
                "bytes": size,
                "limit": store.limit(),
                "freed": freed,
            }
        )
    if clear:
        say(f"Freed {freed / 1e6:,.1f} MB.")
    say(
        f"{store.folder()}: {len(entries):,} entries, {size / 1e6:,.1f} MB. "
        f"The limit is {store.limit() / 1e9:g} GB (WALL_E_CACHE_GB)."
    )
