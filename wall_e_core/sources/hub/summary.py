"""What a Hub dataset offers, found without downloading its data."""

from dataclasses import dataclass

from wall_e_core.errors import HubUnreachable, WallEError
from wall_e_core.sources.hub import address, client, downloads, lookup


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
    split: str | None = None
    revision: str | None = None
    """These two as they were asked for, which an address may do itself."""


def describe(name: str, *, config: str | None = None, revision: str | None = None) -> HubInfo:
    """`name` is an id or an address."""
    asked = address.parse(name, config=config, revision=revision)
    try:
        catalog = lookup.online(asked)
        revisions = _revisions(catalog.id)
    except HubUnreachable:
        known = lookup.remembered(asked)
        if known is None:
            raise
        catalog, revisions = known, ()
    missing = downloads.missing(catalog.id, catalog.commit, catalog.sizes(list(catalog.splits)))
    by_split = {split: sum(missing.get(file, 0) for file in catalog.sizes([split])) for split in catalog.splits}
    return HubInfo(
        id=catalog.id,
        commit=catalog.commit,
        configs=tuple(catalog.configs),
        config=catalog.config,
        splits=by_split,
        download_bytes=sum(missing.values()),
        revisions=revisions,
        notes=tuple(catalog.notes),
        split=asked.split,
        revision=asked.revision,
    )


def _revisions(repo_id: str) -> tuple[str, ...]:
    try:
        return client.revisions(repo_id)
    except (WallEError, KeyError):  # Some mirrors don't list them, or not every kind.
        return ()
