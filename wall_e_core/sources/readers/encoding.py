"""From a file's bytes to UTF-8, in which every text reader works."""

import codecs
import re
from collections.abc import Callable, Iterator

from wall_e_core.errors import WallEError

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Legacy encodings, commonest first, each with the first and last two-byte code of its everyday characters.
EASTERN = {
    "euc_kr": [(0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE)],
    "gb18030": [(0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)],
    "cp950": [(0xA140, 0xA2FE), (0xA440, 0xC67E)],
    "cp932": [(0x8140, 0x8396), (0x889F, 0x9872)],
    "euc_jp": [(0xA1A1, 0xA5FE), (0xB0A1, 0xCFD3)],
}
OTHERS = ["cp1252", "cp1250", "cp1251", "cp1254", "mac_roman", "cp850", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"]
WESTERN_SIGNS = "\xa0€£¥¢§©®°±²³µ·«»¼½¾¿¡×÷‘’‚“”„–—…•™´ºª"
WESTERN_LETTERS = "àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿßœ"
SAMPLE_BYTES = 64 << 10

# An undecodable byte becomes invalid UTF-8, so that only its line is set aside.
codecs.register_error("wall_e.mark", lambda error: ("\udcff", getattr(error, "start", 0) + _unit(error)))


def _unit(error: UnicodeError) -> int:
    wide = re.match(r"utf-(16|32)", getattr(error, "encoding", ""))
    return getattr(error, "end", 1) - getattr(error, "start", 0) if wide else 1


def to_utf8(chunks: Iterator[bytes], encoding: str | None, decided: Callable[[str], None]) -> Iterator[bytes]:
    """The chunks as UTF-8. An unknown encoding is settled where the first byte outside ASCII appears."""
    chunk = next(chunks, b"")
    encoding = _checked(encoding) if encoding else _evident(chunk)
    if encoding in ("utf-16", "utf-32") and (evident := _evident(chunk) or "") != encoding:
        # Without a byte-order mark, Python wants to be told the order.
        encoding += "-be" if evident.endswith("-be") else "-le"
    while not encoding and chunk and chunk.isascii():
        yield chunk
        chunk = next(chunks, b"")
    if not encoding and chunk:
        # More to go on, in case the first such byte is at the very end.
        chunk += next(chunks, b"") if chunk[: -SAMPLE_BYTES // 8].isascii() else b""
        encoding = detect(chunk)
    encoding = encoding or "utf-8"
    decided(encoding)
    decoder = codecs.getincrementaldecoder(encoding)("wall_e.mark")
    while chunk:
        yield chunk if encoding == "utf-8" else decoder.decode(chunk).encode("utf-8", "surrogatepass")
        chunk = next(chunks, b"")
    yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")


def _checked(encoding: str) -> str:
    try:
        "".encode(encoding)
        b"    ".decode(encoding, "wall_e.mark")
    except (LookupError, ValueError):
        raise WallEError(
            f"There is no encoding called {encoding!r}.", "Use a Python codec name, such as utf-8, gbk or cp1252."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _evident(start: bytes) -> str | None:
    """The encoding that a byte-order mark, or the zero bytes of UTF-16 and UTF-32, give away."""
    for mark, encoding in MARKS.items():
        if start.startswith(mark):
            return encoding
    start = start[:SAMPLE_BYTES]
    if b"\0" not in start:
        return None
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = start.decode(encoding, "replace")[:-1]
        plain = len(re.findall(r"[\t\n\r -~]", text))
        # In Chinese text, little but the line ends is ASCII.
        if "\ufffd" not in text and "\0" not in text and plain * 2 > start.count(0) / (3 if "32" in encoding else 1):
            return encoding if plain > 1 and start.count(b"\n") <= 3 * text.count("\n") + len(text) / 50 else None
    return None


def detect(data: bytes) -> str:
    first = re.search(rb"[\x80-\xff]", data)
    start = first.start() if first else 0
    window = data[max(data.rfind(b"\n", 0, start) + 1, start - 200) : start + 16 * SAMPLE_BYTES]
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(window)
    invalid = len(text) - len(text.encode("utf-8", "ignore").decode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    lines = [line for line in window.splitlines() if not line.isascii()]
    # Legacy text holds valid UTF-8 here and there by chance, but hardly ever in most of its lines.
    if valid >= 4 * invalid or sum(line.decode("utf-8", "ignore").encode() == line for line in lines) >= len(lines) / 2:
        return "utf-8"
    return _legacy(b"\n".join(lines)[:SAMPLE_BYTES])


def _legacy(sample: bytes) -> str:
    """charset-normalizer is a coin toss on a few accents or a few words, so the commonest cases come first."""
    for encoding in ("cp1252", "mac_roman", "cp850"):
        if _is_western(text := sample.decode(encoding, "replace")):
            # Turkish has its own letters where Icelandic has these three, and none of Icelandic's accents.
            turkish = encoding == "cp1252" and re.search("[ðýþ]", text) and not re.search("[áéíóú]", text)
            return "cp1254" if turkish else encoding
    shares = {encoding: _everyday_share(sample, encoding) for encoding in EASTERN}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.85:
        return "cp949" if best == "euc_kr" else best

    from charset_normalizer import from_bytes

    whole_lines = sample.rpartition(b"\n")[0] if len(sample) == SAMPLE_BYTES else sample
    match = from_bytes(whole_lines or sample, cp_isolation=[*OTHERS, *EASTERN], preemptive_behaviour=False).best()
    names = match.could_be_from_charset if match else ["cp1252"]
    return next((name for name in OTHERS if name in names), names[0])


def _is_western(text: str) -> bool:
    """Accents of the Western languages, set among plain letters as they are in words."""
    runs = re.findall(r"[^\x00-\x7f]+", text)
    unusual = "".join(runs).lower()
    known = WESTERN_SIGNS + WESTERN_LETTERS
    odd = sum(char not in known for char in unusual) + sum(len(run) for run in runs if len(run) > 3)
    # Other alphabets borrow these bytes for letters, and then they turn up in the middle of words.
    odd += len(re.findall(r"[a-z][£¥§©®±³µ¼½¾¿¡¹ºª‚„•™][a-z]|[a-z][À-ÖØ-ÞŒŸ]", text))
    paired = sum(len(run) for run in runs if len(run) % 2 == 0)
    # Bytes that only ever come in pairs are Chinese characters, unless they sit inside a word.
    in_word = re.search(r"[a-z][ß-ÿ]{2}|[A-Z][À-Þ]{2}[A-Z]", text)
    return odd <= len(unusual) * 0.03 and (paired < len(unusual) or bool(in_word))


def _everyday_share(sample: bytes, encoding: str) -> float:
    text = sample.decode(encoding, "replace")
    unusual = re.findall(r"[^\x00-\x7f]", text)[:4000]
    codes = [int.from_bytes(char.encode(encoding, "replace")) for char in unusual]
    everyday = sum(any(low <= code <= high for low, high in EASTERN[encoding]) for code in codes)
    share = (everyday - 5 * text[:-1].count("\ufffd")) / max(len(codes), 1)
    # Korean reads as everyday Chinese too, and Chinese nearly as Korean; only Korean puts spaces between words.
    spaced = len(re.findall(r"[^\x00-\x7f] [^\x00-\x7f]", text[:8000])) > len(codes) / 20
    return share + (0.0 if encoding != "euc_kr" else 0.05 if spaced else -0.05)
