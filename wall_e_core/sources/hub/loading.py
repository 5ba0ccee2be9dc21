"""Loading and streaming a plan's files with the same readers as local ones."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import pyarrow as pa

from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.splits import streamed_split, training_split
from wall_e_core.errors import HubUnreachable, WallEError, unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import parts, reading
from wall_e_core.sources.hub import builders, client, lookup
from wall_e_core.sources.hub.plan import Plan
from wall_e_core.sources.hub.remote import RemotePath
from wall_e_core.sources.layout import Layout
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.sources.readers.columnar import is_special
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE, shards
from wall_e_core.storage.values import feature_of, with_feature

T = TypeVar("T")
BY_DATASETS = "These files are read by the `datasets` library, so no bad lines are listed and overrides don't apply."


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    """Every row of the chosen splits, memory-mapped from the cache."""
    return _online_or_cached(config, lambda plan: _load(plan, config, progress), lambda source: source, progress)


def stream(config: DatasetConfig) -> Stream:
    """One split, fetched as it is read."""

    def of_cached(source: Source) -> Stream:
        table = source.splits[streamed_split(source.splits, config.train_split, source.reading.notes)]
        return Stream(cache.fingerprint("stream", source.key), lambda: shards(table), source.reading)

    return _online_or_cached(config, lambda plan: _stream(plan, config), of_cached, silent)


def _online_or_cached(
    config: DatasetConfig, online: Callable[[Plan], T], cached: Callable[[Source], T], progress: Progress
) -> T:
    name = str(config.path)
    with lookup.or_a_path(name):
        failure: WallEError = client.NotOnHub(
            "The cache has no such Hub dataset or split either, and only_local forbids a request.",
            "Check the spelling, or load it once without only_local.",
        )
        if not config.only_local:
            progress(f"Looking up {name}", None)
            try:
                return online(lookup.online(name, config.config, config.revision))
            except HubUnreachable as error:
                failure = error
        if not (source := _offline(config, progress)):
            raise failure
    if not config.only_local:
        source.reading.notes.append("The Hub could not be reached, so this is the copy that was downloaded earlier.")
    return cached(source)


def _offline(config: DatasetConfig, progress: Progress) -> Source | None:
    if plan := lookup.remembered(str(config.path), config.config, config.revision):
        # A stream needs one split, which may be all that was downloaded.
        attempts = [config]
        if config.streaming and not config.split and (training := training_split(plan.splits, config.train_split)):
            attempts.append(config.replace(split=training))
        for asked in attempts:
            files = (name for split in _splits(plan, asked) for name in plan.splits[split])
            here = plan.ours and all(client.cached(plan.id, plan.commit, name) for name in files)
            if here or cache.has(_key(plan, asked)):
                return _load(plan, asked, progress)
    repo_id = lookup.full_id(str(config.path))
    found = builders.from_its_cache(repo_id, config.config)
    if not found or config.revision not in (None, found[0]):
        return None
    plan = Plan(repo_id, found[0], config=config.config or "default", splits={str(s): {} for s in found[1]}, ours=False)
    key = cache.fingerprint(_key(plan, config), [split._fingerprint for split in found[1].values()])
    tables = {split: builders.rows_of(found[1][split]) for split in _splits(plan, config)}
    return _opened(key, cache.entry(key, lambda folder: _store(folder, plan, tables)), plan, config)


def _splits(plan: Plan, config: DatasetConfig) -> list[str]:
    if plan.config is None:
        listed = ", ".join(plan.configs[:40]) + (", ..." if len(plan.configs) > 40 else "")
        raise WallEError(f"{plan.id} has several configs, and none is the default.", f"Choose from: {listed}.")
    if config.split is None or (plan.unsplit and config.split == WHOLE):
        chosen = list(plan.splits)
    elif config.split in plan.splits:
        chosen = [config.split]
    else:
        raise unknown("split", config.split, plan.splits)
    if plan.ours and (empty := [split for split in chosen if not plan.splits[split]]):
        raise WallEError(f"The split {empty[0]} of {plan.id} has no data files.", "Choose another split.")
    return chosen


def _key(plan: Plan, config: DatasetConfig) -> str:
    settings = config.read.model_dump(), config.strict
    return cache.fingerprint("hub", plan.id, plan.commit, plan.config, _splits(plan, config), settings)


def _reading(plan: Plan) -> Reading:
    notes = [*plan.notes, *([] if plan.ours else [BY_DATASETS])]
    return Reading(plan.id, plan.commit, notes=notes, metadata=plan.metadata)


def _for_readers(plan: Plan, config: DatasetConfig, files: dict[str, list[Input]]) -> tuple[DatasetConfig, Layout]:
    """The card's settings, under the user's overrides."""
    read = config.read.parse(plan.read | config.read.model_dump(exclude_none=True))
    # Naming the format says that the files are exact as they are, even without rows.
    parquet = all(file.name.endswith(".parquet") for group in files.values() for file in group)
    layout = Layout(plan.id, [], files, list(plan.notes), format="parquet" if parquet else None)
    return config.replace(read=read), layout


def _load(plan: Plan, config: DatasetConfig, progress: Progress) -> Source:
    splits, key = _splits(plan, config), _key(plan, config)
    sizes = {name: size for split in splits for name, size in plan.splits[split].items()}

    def build(folder: Path) -> None:
        if not plan.ours:
            progress(f"Downloading {plan.id}", None)
            return _store(folder, plan, {split: builders.tables(plan, split, streaming=False) for split in splits})
        paths = dict(zip(sizes, client.download(plan.id, plan.commit, sizes, progress), strict=True))
        files = {split: [Input(paths[name], name) for name in plan.splits[split]] for split in splits}
        read_with, layout = _for_readers(plan, config, files)
        reading.save_reading(folder, reading.store(folder, layout, read_with, progress))

    if not plan.ours and sizes and not cache.has(key):
        client.probe(plan.id, plan.commit, next(iter(sizes)))
    source = _opened(key, cache.entry(key, build), plan, config)
    lookup.remember(str(config.path), config.config, config.revision, plan)
    return source


def _store(folder: Path, plan: Plan, tables: dict[str, Iterator[pa.Table]]) -> None:
    parts.write(folder, tables)
    reading.save_reading(folder, _reading(plan))


def _opened(key: str, folder: Path, plan: Plan, config: DatasetConfig) -> Source:
    how = dataclasses.replace(reading.saved_reading(folder), digest=plan.commit, metadata=plan.metadata)
    label = _labeller(plan)
    splits = {WHOLE if plan.unsplit else name: label(table) for name, table in parts.read(folder).items()}
    return Source(key, splits, how)


def _labeller(plan: Plan) -> Callable[[pa.Table], pa.Table]:
    """Adds what only the card says, such as class names, to the columns whose stored type agrees with it."""
    import datasets

    declared: dict[str, tuple[pa.DataType, Any]] = {}
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
        features = datasets.Features._from_yaml_list(plan.features)
        forms = features.to_dict()
        declared = {f.name: (f.type, forms[f.name]) for f in features.arrow_schema if is_special(forms[f.name])}

    def label(table: pa.Table) -> pa.Table:
        for index, field in enumerate(table.schema):
            if field.name in declared and declared[field.name][0] == field.type and not feature_of(field):
                table = table.set_column(index, with_feature(field, declared[field.name][1]), table[index])
        return table

    return label


def _stream(plan: Plan, config: DatasetConfig) -> Stream:
    how = _reading(plan)
    split = streamed_split(_splits(plan, config), config.train_split, how.notes)
    key, sizes = cache.fingerprint("stream", _key(plan, config)), plan.splits[split]
    if missing := next((name for name in sizes if not client.cached(plan.id, plan.commit, name)), None):
        client.probe(plan.id, plan.commit, missing)
    if not plan.ours:
        return Stream(key, lambda: builders.tables(plan, split, streaming=True), how)
    files = [
        Input(
            client.cached(plan.id, plan.commit, name) or cast(Path, RemotePath(plan.id, plan.commit, name, size)), name
        )
        for name, size in sizes.items()
    ]
    config, layout = _for_readers(plan, config, {split: files})
    label = _labeller(plan)
    return Stream(key, lambda: map(label, reading.one_pass(layout, config, how)), how)
