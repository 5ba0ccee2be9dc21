"""Rows from a sample, a local path or the Hub."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from wall_e_core.config.names import HUB_ID
from wall_e_core.config.samples import PREFIX
from wall_e_core.config.source import DatasetConfig
from wall_e_core.progress import Progress, silent
from wall_e_core.sources import samples
from wall_e_core.sources.model import Source, Stream
from wall_e_core.storage.paths import confined

FILE_ENDING = re.compile(r"\.(csv|tsv|jsonl?|ndjson|txt|parquet|arrow|xlsx?|conllu?|gz|zst|zip|ya?ml)$", re.IGNORECASE)


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    reader, config = _route(config)
    source: Source = reader.load(config, progress)
    return source


def stream(config: DatasetConfig) -> Stream:
    reader, config = _route(config)
    opened: Stream = reader.stream(config)
    return opened


def is_hub(config: DatasetConfig) -> bool:
    """Whether the path names a Hub dataset: it is shaped like an id, and nothing local suggests a mistyped path."""
    from wall_e_core.sources import local

    name, *rest = (config.path,) if isinstance(config.path, str) else config.path or ("",)
    if len(rest) > 1 or not HUB_ID.fullmatch(name) or FILE_ENDING.search(name) or local.find(name):
        return False
    return "/" not in name or not confined(Path(name).parent).is_dir() or bool(rest or config.config)


def _route(config: DatasetConfig) -> tuple[Any, DatasetConfig]:
    if isinstance(config.path, str) and config.path.startswith(PREFIX):
        return samples, config
    if not is_hub(config):
        return import_module("wall_e_core.sources.local"), config
    if not isinstance(config.path, str):
        config = config.replace(path=config.path[0], config=config.path[1] if config.path[1:] else config.config)
    return import_module("wall_e_core.sources.hub"), config
