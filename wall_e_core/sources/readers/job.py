"""What a reader is given: one file, the overrides, and a place to say what it guessed and set aside."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

from wall_e_core.config.source import ReadOptions
from wall_e_core.errors import WallEError
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Reading, Rejected
from wall_e_core.sources.readers import encoding as encodings
from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.sources.readers.scan import count_lines

T = TypeVar("T")

MAGIC_BYTES = 512
# Old Windows programs end a file with it.
CTRL_Z = b"\x1a"
# A small value takes far more room as a Python object than as text.
OBJECT_OVERHEAD = 64


def note(reading: Reading, text: str) -> None:
    if text not in reading.notes and len(reading.notes) < limits.NOTES:
        reading.notes.append(text)


@dataclass
class ReadJob:
    """The reading of one file."""

    file: Input
    options: ReadOptions
    reading: Reading
    strict: bool = False
    progress: Progress = silent
    exported: bool = False
    """Wall-E wrote the file, so every row and every blank is meant."""
    for_preview: bool = False
    """Only the first rows are wanted, and each byte is a download."""
    rows: int = 0
    bad_lines: int = 0
    first_bad: Rejected | None = None
    encoding: str | None = None
    """None until a byte is met that tells."""

    def note(self, text: str) -> None:
        note(self.reading, text)

    def guess(self, option: str, value: T) -> T:
        """Record the value used for an option. With several files, the first one's is shown."""
        self.reading.guesses.setdefault(option, value)
        return value

    def reject(self, line: int, reason: str, text: bytes | str) -> None:
        """Set a line aside. `reason` completes "The line can't be read: ..."."""
        bad = Rejected(self.file.name, line, reason, _excerpt(text))
        if self.strict:
            raise WallEError(
                f"Line {line} of {bad.file} can't be read: {reason}.",
                "Correct it, or turn strict off to set bad lines aside.",
            )
        self.first_bad = self.first_bad or bad
        self.bad_lines += 1
        self.reading.rejected_count += 1
        if len(self.reading.rejected) < limits.LISTED_BAD_LINES:
            self.reading.rejected.append(bad)
        if self.bad_lines > max(limits.BAD_LINES, limits.BAD_SHARE * line):
            raise WallEError(
                f"{bad.file} can't be read as {self.reading.guesses.get('format')}. "
                f"Line {self.first_bad.line}: {self.first_bad.reason}.",
                "Correct the file, or set the format, delimiter or encoding.",
            )

    def too_long(self, line: int) -> WallEError:
        return WallEError(
            f"The record at line {line} of {self.file.name} is over the limit of {limits.RECORD_BYTES >> 20} MB.",
            "Split it into smaller records, or set the format if it was guessed wrongly.",
        )

    def check_width(self, columns: int) -> None:
        if columns > limits.COLUMNS:
            raise WallEError(
                f"{self.file.name} has more columns than the limit of {limits.COLUMNS:,}.",
                "Put long runs of values in one list or object column.",
            )

    @property
    def block_bytes(self) -> int:
        return limits.PREVIEW_BLOCK_BYTES if self.for_preview else limits.BLOCK_BYTES

    @property
    def undecodable(self) -> str:
        return f"it is not valid {self.encoding or 'utf-8'} text"

    @functools.cached_property
    def magic(self) -> bytes:
        """The first bytes, unpacked."""
        with self.file.open() as content:
            return content.read(MAGIC_BYTES)

    @functools.cached_property
    def sample(self) -> str:
        """The start of the text, in whole lines where there are any. Guessing an encoding makes it a block longer."""
        data = b""
        for chunk in self.chunks():
            data += chunk
            if len(data) >= limits.SAMPLE_BYTES:
                data = data[: data.rfind(b"\n") + 1] or data
                break
        return data.decode("utf-8", "replace")

    @property
    def first_line(self) -> int:
        """The number of the line at which `chunks` starts."""
        return 1 + (self.options.skip_lines or 0)

    def chunks(self, skip: int = 0) -> Iterator[bytes]:
        """The text as UTF-8, in pieces that end anywhere. It starts `skip` lines below `first_line`."""
        skip += self.options.skip_lines or 0
        if self.options.encoding:
            self._use_encoding(encodings.codec_name(self.options.encoding))
        utf8 = encodings.to_utf8(self._raw(), self.encoding, self._guess_encoding)
        for chunk in encodings.with_line_feeds(utf8):
            if skip:
                *skipped, chunk = chunk.split(b"\n", skip)
                skip -= len(skipped)
            if chunk and not skip:
                yield chunk

    def blocks(self, skip: int = 0) -> Iterator[tuple[int, bytes]]:
        """Whole lines, each ending in a line feed, with the number of the first."""
        line = self.first_line + skip
        rest = b""
        for chunk in self.chunks(skip):
            cut = chunk.rfind(b"\n") + 1
            line_goes_on = chunk.find(b"\n") if cut else len(chunk)
            if len(rest) + line_goes_on > limits.RECORD_BYTES:
                raise self.too_long(line)
            if not cut:
                rest += chunk
                continue
            block = rest + memoryview(chunk)[:cut]
            rest = chunk[cut:]
            yield line, block
            line += count_lines(block)
        if rest := rest.removesuffix(CTRL_Z):
            yield line, rest + b"\n"

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that can be decoded, without its ending. A long run of blank lines may come as fewer."""
        for first, block in self.blocks():
            lines = [b""] if block.isspace() else block.split(b"\n")[:-1]
            for number, line in enumerate(lines, first):
                try:
                    yield number, line.rstrip(b"\r").decode().removeprefix("\ufeff")
                except UnicodeDecodeError:
                    self.reject(number, self.undecodable, line)

    def _raw(self) -> Iterator[bytes]:
        # Small at first, so that sniffing and a stream's first rows are quick.
        size = limits.SAMPLE_BYTES
        with self.file.open() as content:
            while chunk := content.read(size):
                self.progress(f"Reading {self.file.name}", content.share)
                yield chunk
                size = self.block_bytes

    def _guess_encoding(self, data: bytes) -> str:
        encoding = encodings.detect(data)
        self._use_encoding(encoding)
        if not encoding.startswith(("utf-8", "utf-16", "utf-32")):
            self.note(encodings.guess_notice(self.file.name, encoding, data))
        return encoding

    def _use_encoding(self, encoding: str) -> None:
        self.encoding = encoding
        if self.reading.guesses.get("encoding", "utf-8") == "utf-8":
            self.reading.guesses["encoding"] = encoding


@dataclass(frozen=True)
class Reader:
    """A format: how to tell it from the content, and how to read it."""

    read: Callable[[ReadJob], Iterator[pa.Table]]
    recognises: Callable[[ReadJob], bool]
    endings: tuple[str, ...]


def batched(items: Iterator[tuple[T, int]]) -> Iterator[list[T]]:
    """Group items, each given with its size in bytes, into lists of about one block.

    >>> list(batched((name, limits.BLOCK_BYTES // 2) for name in "abc"))
    [['a', 'b'], ['c']]
    """
    batch, total = [], 0
    for item, size in items:
        batch.append(item)
        total += size + OBJECT_OVERHEAD
        if total >= limits.BLOCK_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _excerpt(text: bytes | str) -> str:
    """The start of a bad line, as valid text."""
    if isinstance(text, str):
        text = text[: limits.SHOWN_OF_BAD_LINE].encode("utf-8", "replace")
    start = text[: 4 * limits.SHOWN_OF_BAD_LINE].decode("utf-8", "replace")
    return start.rstrip("\r\n")[: limits.SHOWN_OF_BAD_LINE]
