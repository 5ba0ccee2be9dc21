"""A Hub dataset's files: which they are, and where to get them. `sources.reading` reads them."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import cast

import pyarrow as pa

from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import streamed_split, training_split
from wall_e_core.errors import HubUnreachable, WallEError, choices, unknown
from wall_e_core.hub_errors import NotOnHub, RateLimited
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import parts, reading
from wall_e_core.sources.hub import address, builders, client, downloads, lookup
from wall_e_core.sources.hub.address import Address
from wall_e_core.sources.hub.card_features import CardFeatures
from wall_e_core.sources.hub.catalog import DEFAULT_CONFIG, Catalog
from wall_e_core.sources.hub.remote import Fetcher, RemotePath
from wall_e_core.sources.layout import FileLayout
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE, shards

BY_DATASETS = "These files are read by the `datasets` library, so no bad lines are listed and overrides don't apply."


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    """Every row of the chosen splits, memory-mapped from the cache."""
    asked, config = _address(config)
    if config.only_local:
        return _downloaded_copy(asked, config, progress)
    progress(f"Looking up {asked.repo_id}", None)
    try:
        return _load(asked, lookup.online(asked), config, progress)
    except HubUnreachable as failure:
        return _downloaded_copy(asked, config, progress, failure)


def stream(config: DatasetConfig) -> Stream:
    """One split, fetched as it is read."""
    asked, config = _address(config)
    if config.only_local:
        return _as_stream(_downloaded_copy(asked, config, silent), config)
    try:
        return _stream(lookup.online(asked), config)
    except HubUnreachable as failure:
        return _as_stream(_downloaded_copy(asked, config, silent, failure), config)


def _address(config: DatasetConfig) -> tuple[Address, DatasetConfig]:
    """What is asked for, and the settings with the split that an address may name."""
    asked = address.parse(str(config.path), config=config.config, split=config.split, revision=config.revision)
    return asked, config.replace(split=asked.split)


def _load(asked: Address, catalog: Catalog, config: DatasetConfig, progress: Progress) -> Source:
    splits = _chosen_splits(catalog, config)
    sizes = catalog.sizes(splits)

    def build(folder: Path) -> None:
        missing = downloads.missing(catalog.id, catalog.commit, sizes)
        downloads.announce(catalog.id, sum(missing.values()))
        if catalog.ours:
            paths = downloads.download(catalog.id, catalog.commit, sizes, progress)
            how = reading.store(folder, _layout(catalog, splits, paths), _with_card_options(catalog, config), progress)
            reading.save_reading(folder, how)
            return
        _probe(catalog, sizes)
        progress(f"Downloading {catalog.id}", None)
        _store_built(folder, catalog, {split: builders.tables(catalog, split, streaming=False) for split in splits})

    source = _source(_key(catalog, config), build, catalog)
    lookup.remember(asked, catalog)
    return source


def _stream(catalog: Catalog, config: DatasetConfig) -> Stream:
    how = _new_reading(catalog)
    split = streamed_split(_chosen_splits(catalog, config), config.train_split, how.notes)
    key = cache.fingerprint("stream", _key(catalog, config), split)
    sizes = catalog.splits[split]
    how.split = None if catalog.unsplit else split
    _probe(catalog, sizes)
    if not catalog.ours:
        return Stream(key, partial(builders.tables, catalog, split, streaming=True), how)
    features = CardFeatures(catalog.features, how.notes)

    def tables(*, for_preview: bool = False) -> Iterator[pa.Table]:
        fetcher = Fetcher(catalog.id, catalog.commit)
        paths = {
            name: client.cached(catalog.id, catalog.commit, name) or cast(Path, RemotePath(fetcher, name, size))
            for name, size in sizes.items()
        }
        layout = _layout(catalog, [split], paths)
        read = reading.one_pass(layout, _with_card_options(catalog, config), how, for_preview=for_preview)
        return map(features.added_to, read)

    return Stream(key, tables, how, opening=partial(tables, for_preview=True))


def _as_stream(source: Source, config: DatasetConfig) -> Stream:
    split = streamed_split(source.splits, config.train_split, source.reading.notes)
    how = dataclasses.replace(source.reading, split=None if split == WHOLE else split)
    return Stream(cache.fingerprint("stream", source.key, split), partial(shards, source.splits[split]), how)


def _downloaded_copy(
    asked: Address, config: DatasetConfig, progress: Progress, failure: HubUnreachable | None = None
) -> Source:
    """The rows without any request. `failure` is why the Hub was given up, if it was tried."""
    source = _from_our_cache(asked, config, progress) or _from_cache_of_datasets(asked, config)
    if source is None:
        raise failure or NotOnHub(
            f"There is no local file or folder {config.path}. The cache has no such Hub dataset or split either, "
            "and `dataset.only_local` forbids a request.",
            "Check the spelling, or load it once without `dataset.only_local`.",
        )
    if failure:
        why = "The Hub's rate limit was reached" if isinstance(failure, RateLimited) else "The Hub could not be reached"
        source.reading.notes.append(f"{why}, so this is the copy that was downloaded earlier.")
    return source


def _from_our_cache(asked: Address, config: DatasetConfig, progress: Progress) -> Source | None:
    catalog = lookup.remembered(asked)
    if catalog is None:
        return None
    attempts = [config]
    # A stream needs one split, which may be all that was downloaded.
    if config.streaming and not config.split and (training := training_split(catalog.splits, config.train_split)):
        attempts.append(config.replace(split=training))
    for attempt in attempts:
        sizes = catalog.sizes(_chosen_splits(catalog, attempt))
        is_downloaded = catalog.ours and not downloads.missing(catalog.id, catalog.commit, sizes)
        if is_downloaded or cache.has(_key(catalog, attempt)):
            return _load(asked, catalog, attempt, progress)
    return None


def _from_cache_of_datasets(asked: Address, config: DatasetConfig) -> Source | None:
    found = None if asked.path else builders.from_its_cache(asked.repo_id, asked.config)
    if found is None or asked.revision not in (None, found.commit):
        return None
    catalog = Catalog(asked.repo_id, found.commit, config=asked.config or DEFAULT_CONFIG, ours=False)
    catalog.splits = {name: {} for name in found.splits}
    key = cache.fingerprint(_key(catalog, config), [split.cache_files for split in found.splits.values()])
    tables = {split: builders.rows_of(found.splits[split]) for split in _chosen_splits(catalog, config)}
    return _source(key, lambda folder: _store_built(folder, catalog, tables), catalog)


def _chosen_splits(catalog: Catalog, config: DatasetConfig) -> list[str]:
    if catalog.config is None:
        raise WallEError(f"{catalog.id} has several configs, and none is the default.", choices(catalog.configs))
    if config.split is None or (catalog.unsplit and config.split == WHOLE):
        chosen = list(catalog.splits)
    elif config.split in catalog.splits:
        chosen = [config.split]
    else:
        raise unknown("split", config.split, catalog.splits)
    for split in chosen:
        if catalog.ours and not catalog.splits[split]:
            raise WallEError(f"The split {split} of {catalog.id} has no data files.", "Choose another split.")
    return chosen


def _key(catalog: Catalog, config: DatasetConfig) -> str:
    files = catalog.id, catalog.commit, catalog.config, catalog.path, _chosen_splits(catalog, config)
    return cache.fingerprint("hub", files, config.read.model_dump(), config.strict)


def _probe(catalog: Catalog, sizes: Mapping[str, int]) -> None:
    """Ask for the first of the files that is not here, to fail now if it is gated."""
    for name in sizes:
        if not client.cached(catalog.id, catalog.commit, name):
            client.probe(catalog.id, catalog.commit, name)
            return


def _layout(catalog: Catalog, splits: list[str], paths: Mapping[str, Path]) -> FileLayout:
    files = {split: [Input(paths[name], name) for name in catalog.splits[split]] for split in splits}
    layout = FileLayout(catalog.id, paths=[], splits=files, notes=list(catalog.notes))
    # Naming the format says that the files are exact as they are, even without rows.
    if all(name.endswith(".parquet") for name in paths):
        layout.format = "parquet"
    return layout


def _with_card_options(catalog: Catalog, config: DatasetConfig) -> DatasetConfig:
    """The card's reading options, under the user's."""
    options = catalog.read | config.read.model_dump(exclude_none=True)
    return config.replace(read=config.read.parse(options))


def _new_reading(catalog: Catalog) -> Reading:
    notes = list(catalog.notes)
    if not catalog.ours:
        notes.append(BY_DATASETS)
    config = None if catalog.configs in ([], [DEFAULT_CONFIG]) else catalog.config
    return Reading(
        catalog.id, catalog.commit, notes=notes, metadata=catalog.metadata, license=catalog.license, config=config
    )


def _store_built(folder: Path, catalog: Catalog, splits: dict[str, Iterator[pa.Table]]) -> None:
    """Store rows that `datasets` has read."""
    parts.write(folder, splits)
    reading.save_reading(folder, _new_reading(catalog))


def _source(key: str, build: Callable[[Path], None], catalog: Catalog) -> Source:
    folder = cache.entry(key, build)
    known = _new_reading(catalog)
    how = dataclasses.replace(
        reading.saved_reading(folder),
        digest=known.digest,
        metadata=known.metadata,
        license=known.license,
        config=known.config,
    )
    features = CardFeatures(catalog.features, how.notes)
    splits = {name: features.added_to(table) for name, table in parts.read(folder).items()}
    if catalog.unsplit:
        splits = {WHOLE: next(iter(splits.values()))}
    return Source(key, splits, how)
