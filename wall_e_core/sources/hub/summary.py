"""What a Hub dataset offers, found without downloading its data."""

from dataclasses import dataclass

from wall_e_core.errors import HubUnreachable, WallEError
from wall_e_core.sources.hub import client, lookup

LARGE_DOWNLOAD = 500_000_000


@dataclass(frozen=True)
class HubInfo:
    id: str
    commit: str
    configs: tuple[str, ...]
    config: str | None
    """None while one of several has to be chosen; `splits` is then empty."""
    splits: dict[str, int]
    """For each split, the bytes that loading it would download. Files that are already here don't count."""
    download_bytes: int
    """The same for all splits together."""
    revisions: tuple[str, ...]
    notes: tuple[str, ...]


def describe(repo_id: str, *, config: str | None = None, revision: str | None = None) -> HubInfo:
    with lookup.or_a_path(repo_id):
        try:
            plan = lookup.online(repo_id, config, revision)
            revisions = _revisions(plan.id)
        except HubUnreachable:
            if not (known := lookup.remembered(repo_id, config, revision)):
                raise
            plan, revisions = known, ()
    sizes = {name: size for files in plan.splits.values() for name, size in files.items()}
    missing = {name: size for name, size in sizes.items() if not client.cached(plan.id, plan.commit, name)}
    total = sum(missing.values())
    # `datasets` downloads every split, whichever is asked for.
    splits = {s: sum(missing.get(n, 0) for n in files) if plan.ours else total for s, files in plan.splits.items()}
    return HubInfo(plan.id, plan.commit, tuple(plan.configs), plan.config, splits, total, revisions, tuple(plan.notes))


def _revisions(repo_id: str) -> tuple[str, ...]:
    try:
        return client.revisions(repo_id)
    except WallEError:  # Some mirrors don't list them.
        return ()
