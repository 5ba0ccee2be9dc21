"""Rows from a sample, a local path or the Hub."""

import re
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from wall_e_core.config.names import HUB_ID, LINK
from wall_e_core.config.samples import PREFIX
from wall_e_core.config.source import DatasetConfig
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Source, Stream
from wall_e_core.storage.paths import confined

FILE_ENDING = re.compile(r"\.(csv|tsv|jsonl?|ndjson|txt|parquet|arrow|xlsx?|conllu?|gz|zst|zip|ya?ml)$", re.IGNORECASE)


class _Origin(Protocol):
    """What `samples`, `local` and `hub` each offer."""

    def load(self, config: DatasetConfig, progress: Progress) -> Source: ...

    def stream(self, config: DatasetConfig) -> Stream: ...


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    origin, config = _route(config)
    return origin.load(config, progress)


def stream(config: DatasetConfig) -> Stream:
    origin, config = _route(config)
    return origin.stream(config)


def is_hub(config: DatasetConfig) -> bool:
    """Whether the path names a Hub dataset: a link, or an id with nothing local to suggest a mistyped path.

    >>> is_hub(DatasetConfig(path="stanfordnlp/imdb")), is_hub(DatasetConfig(path="data/train.csv"))
    (True, False)
    """
    from wall_e_core.sources import local

    # A list is several files, or else an id and its config.
    names = (config.path,) if isinstance(config.path, str) else config.path
    if len(names) not in (1, 2):
        return False
    name = names[0]
    if LINK.match(name):
        return not local.find(name)
    if not HUB_ID.fullmatch(name) or FILE_ENDING.search(name) or local.find(name):
        return False
    names_a_config = len(names) == 2 or bool(config.config)
    starts_in_a_folder = "/" in name and confined(Path(name).parent).is_dir()
    return names_a_config or not starts_in_a_folder


def _route(config: DatasetConfig) -> tuple[_Origin, DatasetConfig]:
    """Where the rows come from, and the settings with an `[id, config]` pair taken apart."""
    if isinstance(config.path, str) and config.path.startswith(PREFIX):
        return _origin("samples"), config
    if not is_hub(config):
        return _origin("local"), config
    if not isinstance(config.path, str):
        name, *rest = config.path
        config = config.replace(path=name, config=rest[0] if rest else config.config)
    return _origin("hub"), config


def _origin(name: str) -> _Origin:
    """Imported on first use: a sample needs no reader, and a local file no Hub client."""
    return cast(_Origin, import_module(f"{__name__}.{name}"))
