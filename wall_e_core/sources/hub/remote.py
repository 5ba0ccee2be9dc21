"""A file on the Hub that the local readers can open, fetched piece by piece."""

import io
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from wall_e_core.sources.hub import client

# Pieces double while reading goes straight on, so a preview costs little and a long read makes few requests.
FIRST_PIECE = 64 << 10
LARGEST_PIECE = 2 << 20


@dataclass(frozen=True)
class RemotePath:
    """As much of a `Path` as a reader uses."""

    repo_id: str
    commit: str
    name: str
    size: int

    def stat(self) -> Any:
        return SimpleNamespace(st_size=self.size)

    def open(self, mode: str = "rb") -> io.BufferedReader:
        return io.BufferedReader(_Pieces(self))


class _Pieces(io.RawIOBase):
    def __init__(self, path: RemotePath) -> None:
        self._path, self._at = path, 0
        self._start, self._piece = 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._path.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        path, ended = self._path, self._start + len(self._piece)
        if self._at >= path.size:
            return 0
        if not self._start <= self._at < ended:
            ahead = min(2 * len(self._piece), LARGEST_PIECE) if self._at == ended else 0
            end = min(self._at + max(len(buffer), ahead, FIRST_PIECE), path.size)
            self._start, self._piece = self._at, client.read_range(path.repo_id, path.commit, path.name, self._at, end)
        data = memoryview(self._piece)[self._at - self._start :][: len(buffer)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._at += len(data)
        return len(data)
