"""The bytes of a file, unpacked if it is compressed or in a zip archive."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.readers import limits
from wall_e_core.storage import cache
from wall_e_core.storage.paths import FileVersion, file_version

PACKED_ENDING = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz)$", re.IGNORECASE)
UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
MAGIC_BYTES = 16
# A file that starts out at this share of the greatest ratio may well pass it.
SUSPICIOUS_SHARE = 0.25
ZIP = b"PK\x03\x04"
WORKBOOK_PARTS = frozenset({"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"})
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Input:
    """One data file, on disk or as a member of the zip archive at `path`."""

    path: Path
    name: str
    member: str | None = None

    @property
    def ending(self) -> str:
        """The extension, without that of the compression.

        >>> Input(Path("data"), name="train.CSV.gz").ending
        '.csv'
        """
        return PurePosixPath(PACKED_ENDING.sub("", self.name)).suffix.lower()

    @contextlib.contextmanager
    def open(self) -> Iterator["Unpacked"]:
        with contextlib.ExitStack() as stack:
            with explained(self.name):
                disk = stack.enter_context(self.path.open("rb"))
                stream: Any = disk
                if self.member is not None:
                    stream = stack.enter_context(_open_member(_archive(self.path), self.member))
                start = stream.peek(MAGIC_BYTES)
                for magic, unpack in UNPACKERS.items():
                    if re.match(magic, start):
                        stream = stack.enter_context(unpack(stream))
            yield Unpacked(self, stream, disk)

    @contextlib.contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The content as a real file, for formats that are not read from front to back."""
        with self.open() as content:
            if content.stream is content.disk:
                yield content.disk
                return
            cache.folder().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=cache.folder()) as copy:
                shutil.copyfileobj(content, copy, limits.BLOCK_BYTES)
                copy.seek(0)
                yield copy


class Unpacked:
    """An open file that refuses to unpack without end."""

    def __init__(self, file: Input, stream: Any, disk: io.BufferedReader) -> None:
        self.stream, self.disk = stream, disk
        self._file = file
        self._packed_size = max(file.path.stat().st_size, 1)
        self._bytes_read = 0

    def read(self, size: int = limits.BLOCK_BYTES, /) -> bytes:
        before = self._bytes_read
        data = self._read(size)
        if before <= limits.BLOCK_BYTES < self._bytes_read and self._packs_suspiciously_well():
            # Unpacking is far quicker than parsing, so see first whether the whole is within the limit.
            with self._file.open() as again:
                while again._read(limits.BLOCK_BYTES):
                    continue
        return data

    def _read(self, size: int) -> bytes:
        with explained(self._file.name):
            data: bytes = self.stream.read(size)
        self._bytes_read += len(data)
        check_unpacked(self._file.name, self._bytes_read, packed=self._packed_size)
        return data

    def _packs_suspiciously_well(self) -> bool:
        # A zip archive declares its sizes, which `members` has checked.
        if self._file.member:
            return False
        return self._bytes_read > SUSPICIOUS_SHARE * limits.UNPACKED_RATIO * self.disk.tell()

    @property
    def share(self) -> float | None:
        """How much has been read, if that is known."""
        if self._file.member or self.disk.closed:
            return None
        return min(self.disk.tell() / self._packed_size, 1.0)


def check_unpacked(name: str, unpacked: int, *, packed: int) -> None:
    if unpacked > max(limits.UNPACKED_BYTES, packed * limits.UNPACKED_RATIO):
        raise WallEError(
            f"{name} unpacks to over {limits.UNPACKED_BYTES >> 20} MB and over {limits.UNPACKED_RATIO} times its size.",
            "If you trust it, unpack it yourself and open the result.",
        )


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to get at the content into advice."""
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise WallEError(
            f"Could not open {name}: {error.strerror}.",
            "Check the file and its permissions.",
        ) from error
    except DAMAGED as error:
        raise WallEError(
            f"{name} is damaged or cut short: {first_line(error).rstrip('.')}.",
            "Copy or download it again.",
        ) from error


def members(file: Input) -> list[str] | None:
    """The files in a zip archive, or None if it is not one. A workbook is a zip file, but not an archive."""
    with explained(file.name):
        with file.path.open("rb") as disk:
            if disk.read(4) != ZIP:
                return None
        entries = _archive(file.path).infolist()
    if len(entries) > limits.ZIP_MEMBERS:
        raise WallEError(f"{file.name} holds over {limits.ZIP_MEMBERS:,} files.", "Unpack it and open the folder.")
    check_unpacked(file.name, sum(member.file_size for member in entries), packed=file.path.stat().st_size)
    names = [member.filename for member in entries if not member.is_dir()]
    return None if WORKBOOK_PARTS.intersection(names) else names


def _archive(path: Path) -> zipfile.ZipFile:
    return _index(path, file_version(path))


@functools.lru_cache(maxsize=1)
def _index(path: Path, version: FileVersion) -> zipfile.ZipFile:
    """Kept between members: reading the index anew for each would take quadratic time."""
    return zipfile.ZipFile(io.BufferedReader(_ClosedBetweenReads(path)))


class _ClosedBetweenReads(io.RawIOBase):
    """Windows lets no program save over a file that another has open, so a kept index must hold none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._path.open("rb", buffering=0) as file:
            file.seek(self._position)
            self._position = file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb", buffering=0) as file:
            file.seek(self._position)
            count = file.readinto(buffer)
        self._position += count
        return count


def _open_member(archive: zipfile.ZipFile, member: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError as error:
        raise WallEError(
            f"{member} is encrypted, or packed in a way that can't be read here.",
            "Unpack it and open the result.",
        ) from error
