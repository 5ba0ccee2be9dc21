"""Files on the Hub that the readers can open, fetched piece by piece.

A pass over a stream starts with small pieces, so that a preview costs little. Once it has outgrown a
preview it takes large ones, as the Hub limits the number of requests and not their size.
"""

import bisect
import io
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wall_e_core.sources.hub import client

PREVIEW_BYTES = 16 << 20
SMALL_PIECE = 1 << 20
LARGE_PIECE = 32 << 20
# A batch of Parquet rows is read column by column, and may lie across two pieces.
KEPT_LARGE_PIECES = 2


@dataclass(frozen=True)
class Piece:
    start: int
    data: bytes

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.start + len(self.data)


class Fetcher:
    """Fetches for one pass. It keeps pieces of the file in hand, which a reader opens several times."""

    def __init__(self, repo_id: str, commit: str) -> None:
        self.repo_id = repo_id
        self.commit = commit
        self._fetched = 0
        self._file: RemotePath | None = None
        self._small: list[Piece] = []
        self._large: deque[Piece] = deque(maxlen=KEPT_LARGE_PIECES)
        self._cuts: list[int] = []

    def piece_at(self, file: "RemotePath", offset: int, *, small: bool) -> Piece:
        if file is not self._file:
            self._file, self._small, self._cuts = file, [], []
            self._large.clear()
        for piece in (*self._large, *self._small):
            if piece.holds(offset):
                return piece
        if small or self._fetched < PREVIEW_BYTES:
            start = offset - offset % SMALL_PIECE
            self._small.append(self._fetch(file, start, min(start + SMALL_PIECE, file.size)))
            return self._small[-1]
        self._cuts = self._cuts or _cuts(file)
        after = bisect.bisect_right(self._cuts, offset)
        self._large.append(self._fetch(file, self._cuts[after - 1], self._cuts[after]))
        return self._large[-1]

    def _fetch(self, file: "RemotePath", start: int, end: int) -> Piece:
        self._fetched += end - start
        return Piece(start, client.read_range(self.repo_id, self.commit, file.name, start=start, end=end))


@dataclass(frozen=True)
class RemotePath:
    """As much of a `Path` as a reader uses."""

    fetcher: Fetcher
    name: str
    size: int

    def stat(self) -> Any:
        return SimpleNamespace(st_size=self.size)

    def open(self, mode: str = "rb") -> io.BufferedReader:
        return io.BufferedReader(_RemoteFile(self))


class _RemoteFile(io.RawIOBase):
    def __init__(self, path: RemotePath, *, small_pieces: bool = False) -> None:
        self._path = path
        self._small_pieces = small_pieces
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._path.size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._path.size:
            return 0
        piece = self._path.fetcher.piece_at(self._path, self._position, small=self._small_pieces)
        data = memoryview(piece.data)[self._position - piece.start :][: len(buffer)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


def _cuts(file: RemotePath) -> list[int]:
    """Where a file is cut into large pieces, with its two ends. Parquet is cut between row groups."""
    places = list(range(0, file.size, LARGE_PIECE))
    if file.name.endswith(".parquet") and file.size >= 2 * LARGE_PIECE:
        places = _row_group_starts(file) or places
    cuts = [0]
    for place in places:
        if min(place - cuts[-1], file.size - place) >= LARGE_PIECE:
            cuts.append(place)
    return [*cuts, file.size]


def _row_group_starts(file: RemotePath) -> list[int]:
    try:
        metadata = pq.read_metadata(io.BufferedReader(_RemoteFile(file, small_pieces=True)))
    except pa.ArrowInvalid:  # The reader will say what is wrong with the file.
        return []
    first_columns = (metadata.row_group(index).column(0) for index in range(metadata.num_row_groups))
    return [column.dictionary_page_offset or column.data_page_offset for column in first_columns]
