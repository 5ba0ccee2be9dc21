"""What loading a source gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Rejected:
    """A line that could not be read. Lines count from 1."""

    file: str
    line: int
    reason: str
    text: str


@dataclass
class Reading:
    """Where the rows came from and how they were read."""

    name: str
    """A file or folder name, or a Hub id. Never a full path: it goes into the card."""
    digest: str
    """`sha256:...` of the files' content, or the Hub commit."""
    paths: list[Path] = field(default_factory=list)
    """The local files and folders that were read."""
    guesses: dict[str, Any] = field(default_factory=dict)
    """The value used for each field of ReadOptions that applies."""
    notes: list[str] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    """The first 1,000 of `rejected_count`."""
    rejected_count: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)
    """The card's metadata, if the source is an export."""
    license: str | None = None
    """What a Hub dataset's card says."""
    files_differ: bool = False
    """Whether files were joined whose columns differ, and which a mixture may suit better."""
    covers: str | None = None
    """What the rows are, if they may be only a part of something larger, as a trace's are."""
    config: str | None = None
    """The Hub dataset's config, unless it has only the default one."""
    split: str | None = None
    """The split that a stream reads, if the source has splits."""


def unchanging() -> bool:
    return True


@dataclass(frozen=True)
class Source:
    """Memory-mapped rows. Every split has the same schema; data without splits is under `tables.WHOLE`."""

    key: str
    """Changes whenever the rows could."""
    splits: dict[str, pa.Table]
    reading: Reading
    is_current: Callable[[], bool] = unchanging
    """Whether the files are still as they were read."""


@dataclass(frozen=True)
class Stream:
    """One split, read piece by piece in bounded memory."""

    key: str
    tables: Callable[[], Iterator[pa.Table]]
    """Starts again from the first row at each call. A later table may have a wider schema than an earlier one."""
    reading: Reading
    """Its notes and rejected lines grow as the stream is read."""
    is_current: Callable[[], bool] = unchanging
    """Whether the files are still as they were when the stream was opened."""
    opening: Callable[[], Iterator[pa.Table]] | None = None
    """For a preview, in place of `tables`, where looking far ahead would be a large download."""
