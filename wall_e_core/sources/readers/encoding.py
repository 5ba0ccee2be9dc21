"""From a file's bytes to UTF-8, in which every text reader works."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers.limits import SHOWN_IN_NOTE

# Bytes that are the same text in every encoding. UTF-16 has zeros, and ISO 2022 has escapes.
PLAIN = re.compile(rb"[\x01-\x1a\x1c-\x7f]*")
MARK_INVALID = "wall_e.mark"


def _mark_invalid(error: UnicodeError) -> tuple[str, int]:
    """Turn an undecodable byte into invalid UTF-8, so that only its line is set aside."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    # In other encodings the next byte may be good again, and may be the line feed.
    wide = error.encoding.startswith(("utf-16", "utf-32"))
    return "\udcff", error.end if wide else error.start + 1


codecs.register_error(MARK_INVALID, _mark_invalid)


def to_utf8(chunks: Iterator[bytes], encoding: str | None, guess: Callable[[bytes], str]) -> Iterator[bytes]:
    r"""The chunks as UTF-8. Without an `encoding`, `guess` gets the text from the first line that could tell.

    >>> b"".join(to_utf8(iter([b"tea\n", b"caf\xe9"]), None, guess=lambda data: "cp1252")).decode()
    'tea\ncafé'
    """
    chunk = next(chunks, b"")
    while encoding is None and chunk:
        if chunk.isascii() and b"\0" not in chunk and b"\x1b" not in chunk:
            yield chunk
            chunk = next(chunks, b"")
            continue
        line_start = chunk.rfind(b"\n", 0, _plain_length(chunk)) + 1
        # That line may be the chunk's last, and cut short.
        chunk += next(chunks, b"")
        encoding = guess(chunk[line_start:])
    encoding = _with_byte_order(encoding or "utf-8", chunk)
    decoder = codecs.getincrementaldecoder(encoding)(MARK_INVALID)
    while chunk:
        yield chunk if encoding == "utf-8" else decoder.decode(chunk).encode("utf-8", "surrogatepass")
        chunk = next(chunks, b"")
    yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")


def with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """UTF-8 without a byte-order mark, and with line feeds if its lines end in carriage returns alone."""
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    old_mac = _ends_lines_with_returns(first)
    for chunk in chain([first], chunks):
        yield chunk.replace(b"\r", b"\n") if old_mac else chunk


def _ends_lines_with_returns(start: bytes) -> bool:
    # The first line must end that way too: elsewhere a carriage return can be part of a value.
    first_line, found, _ = start.partition(b"\n")[0].rstrip(b"\r").partition(b"\r")
    inside_quotes = first_line.count(b'"') % 2
    if not found or inside_quotes:
        return False
    return len(re.findall(rb"\r(?!\r?\n)", start)) > start.count(b"\n")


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
    """Python's own name for a text encoding.

    >>> codec_name("Windows-1252"), codec_name("utf-8-sig")
    ('cp1252', 'utf-8')
    """
    try:
        # Codecs such as hex and idna exist, but fail one of these.
        "".encode(encoding)
        b"    ".decode(encoding, MARK_INVALID)
    except (LookupError, ValueError):
        raise WallEError(
            f"There is no encoding called {encoding!r}.",
            "Use a Python codec name, such as utf-8, gbk or cp1252.",
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def guess_notice(name: str, encoding: str, data: bytes) -> str:
    """`data` starts with the first line that is not plain ASCII."""
    line = data.splitlines()[0].decode(encoding, "replace")
    start = max(_plain_length(data) - SHOWN_IN_NOTE // 2, 0)
    shown = line[start : start + SHOWN_IN_NOTE]
    return (
        f"{name} is not UTF-8 throughout, and was read as {encoding}: {shown!r}. "
        "If that looks wrong, set the encoding (--read encoding=NAME). If the file is UTF-8 with some damage, "
        "choosing utf-8 sets only the bad lines aside."
    )
