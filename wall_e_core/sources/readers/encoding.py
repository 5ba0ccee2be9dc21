"""From a file's bytes to UTF-8, in which every text reader works."""

import codecs
import re
from collections.abc import Callable, Iterator

from wall_e_core.errors import WallEError

# Bytes that are the same text in every encoding. UTF-16 has zeros, and ISO 2022 has escapes.
PLAIN = re.compile(rb"[\x01-\x1a\x1c-\x7f]*")
SHOWN_CHARACTERS = 80

# An undecodable byte becomes invalid UTF-8, so that only its line is set aside.
codecs.register_error("wall_e.mark", lambda error: ("\udcff", getattr(error, "start", 0) + _unit(error)))


def _unit(error: UnicodeError) -> int:
    wide = re.match(r"utf-(16|32)", getattr(error, "encoding", ""))
    return getattr(error, "end", 1) - getattr(error, "start", 0) if wide else 1


def to_utf8(chunks: Iterator[bytes], encoding: str | None, guess: Callable[[bytes], str]) -> Iterator[bytes]:
    """The chunks as UTF-8. Without an `encoding`, `guess` gets the text from the first line that could tell."""
    chunk = next(chunks, b"")
    while encoding is None and chunk:
        if chunk.isascii() and b"\0" not in chunk and b"\x1b" not in chunk:
            yield chunk
            chunk = next(chunks, b"")
            continue
        telling = chunk.rfind(b"\n", 0, _plain_length(chunk)) + 1
        # That line may be the chunk's last, and cut short.
        chunk += next(chunks, b"")
        encoding = guess(chunk[telling:])
    encoding = _with_byte_order(encoding or "utf-8", chunk)
    decoder = codecs.getincrementaldecoder(encoding)("wall_e.mark")
    while chunk:
        yield chunk if encoding == "utf-8" else decoder.decode(chunk).encode("utf-8", "surrogatepass")
        chunk = next(chunks, b"")
    yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")


def _plain_length(data: bytes) -> int:
    found = PLAIN.match(data)
    return found.end() if found else 0


def _with_byte_order(encoding: str, start: bytes) -> str:
    """Without a byte-order mark, Python wants to be told the order."""
    marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
    if encoding not in ("utf-16", "utf-32") or start.startswith(marks):
        return encoding
    return f"{encoding}-be" if start.startswith(b"\0") else f"{encoding}-le"


def detect(data: bytes) -> str:
    import chardet

    found = chardet.detect(data)["encoding"]
    return "utf-8" if found in (None, "ascii") else codec_name(found)


def codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
        b"    ".decode(encoding, "wall_e.mark")
    except (LookupError, ValueError):
        raise WallEError(
            f"There is no encoding called {encoding!r}.", "Use a Python codec name, such as utf-8, gbk or cp1252."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def guess_notice(name: str, encoding: str, data: bytes) -> str:
    """`data` starts with the first line that is not plain ASCII."""
    line = data.splitlines()[0].decode(encoding, "replace")
    start = max(_plain_length(data) - SHOWN_CHARACTERS // 2, 0)
    return (
        f"{name} is not UTF-8 throughout, and was read as {encoding}: {line[start : start + SHOWN_CHARACTERS]!r}. "
        "If that looks wrong, set the encoding (--read encoding=NAME). If the file is UTF-8 with some damage, "
        "choosing utf-8 sets only the bad lines aside."
    )
