"""How a delimited file separates and quotes its fields."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import header, limits, scan
from wall_e_core.sources.readers.job import ReadJob

DELIMITERS = ("\t", ",", ";", "|")
SPELLED = {"\\t": "\t", "tab": "\t", "space": " "}
DECLARED = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)
SAMPLE_RECORDS = 400


@dataclass(frozen=True)
class Record:
    """One parsed record. An unquoted blank is None."""

    fields: list[str | None]
    end: int
    quoted: int = 0
    problem: str = ""

    @property
    def cells(self) -> list[str]:
        return [value or "" for value in self.fields]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool = True
    backslash: bool = False
    """A quote inside quotes is written \\" and not doubled."""
    padded: bool = False
    """Spaces around a field are layout."""

    @functools.cached_property
    def _field(self) -> re.Pattern[str]:
        mark, pad = re.escape(self.delimiter), " *" if self.padded else ""
        inside = r'(?:[^"\\]++|\\.)*+' if self.backslash else r'[^"]*+(?:""[^"]*+)*+'
        after = "" if self.delimiter == " " else " *"
        return re.compile(rf'{pad}"({inside})"{after}({mark}|\r*\n)', re.DOTALL)

    def record(self, text: str, start: int) -> Record:
        """The record at `start`. `text` ends with a line feed."""
        end = text.index("\n", start) + 1
        line = text[start:end].rstrip("\r\n")
        if not self.quoting or '"' not in line:
            return Record(self.literal(line), end)
        fields: list[str | None] = []
        at, quoted, stop = start, 0, end
        while True:
            if match := self._field.match(text, at):
                value = re.sub(r'\\(["\\])', r"\1", match[1]) if self.backslash else match[1].replace('""', '"')
                fields.append(value)
                at, quoted = match.end(), quoted + 1
                if match[2] != self.delimiter:
                    return Record(fields, at, quoted)
                stop = text.index("\n", at) + 1 if at >= stop else stop
                continue
            cut = text.find(self.delimiter, at, stop)
            raw = text[at:cut] if cut >= 0 else text[at:stop].rstrip("\r\n")
            if (raw.lstrip(" ") if self.padded else raw).startswith('"'):
                closed = re.compile(r' *"(?:[^"]++|"")*+"').match(text, at)
                return Record(self.literal(line), end, problem="stray" if closed else "open")
            fields.extend(self.literal(raw))
            if cut < 0:
                return Record(fields, stop, quoted)
            at = cut + 1

    def literal(self, line: str) -> list[str | None]:
        return [(value.strip(" ") if self.padded else value) or None for value in line.split(self.delimiter)]

    def records(self, text: str, limit: int = SAMPLE_RECORDS) -> Iterator[Record]:
        text, at = text if text.endswith("\n") else text + "\n", 0
        for _ in range(limit):
            if at >= len(text):
                return
            record = self.record(text, at)
            at = record.end
            yield record

    def sampled(self, text: str) -> list[Record]:
        """The first records, less one that a long file's sample cuts through."""
        found = self.records(text)
        return list(takewhile(lambda r: r.problem != "open", found) if len(text) > limits.SAMPLE_BYTES // 8 else found)


def standard_length(dialect: Dialect, block: bytes) -> int:
    """Where the last whole record of `block` ends, or 0 if any quote or carriage return in it is out of place."""
    if dialect.padded or dialect.backslash:
        return 0
    data = np.frombuffer(block, np.uint8)
    quotes = scan.positions(block if dialect.quoting else b"", '"')
    borders = np.zeros(256, bool)
    borders[list(f'{dialect.delimiter}"\r\n'.encode())] = True
    # Quotes open and close by turns. The block ends with a line feed, which also stands in before its first byte.
    if not (borders.take(data.take(quotes[::2] - 1)).all() and borders.take(data.take(quotes[1::2] + 1)).all()):
        return 0
    if not (np.searchsorted(quotes, scan.lone_returns(block)) % 2).all():
        return 0
    if len(quotes) % 2 == 0:
        return len(block)
    ends = scan.positions(block, "\n")
    outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
    return int(outside[-1]) + 1 if len(outside) else 0


def fit(dialect: Dialect, text: str) -> tuple[float, int]:
    """The share of records that have the usual number of fields, and that number."""
    found = [record for record in dialect.sampled(text) if any(record.fields)]
    widths = Counter(len(record.fields) for record in found if not record.problem)
    if not widths:
        return 0.0, 1
    width = max(widths, key=lambda width: widths[width] * (1 if width > 1 else 0.5))
    return widths[width] / len(found), width


def sniff(job: ReadJob) -> Dialect:
    text = job.sample
    declared = DECLARED.match(text)
    delimiter = given_delimiter(job) or (declared[1] if declared else None)
    dialects = [_quoting(job, mark, text) for mark in ([delimiter] if delimiter else DELIMITERS)]
    expected = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}.get(job.file.ending, "\t")

    def score(dialect: Dialect) -> float:
        share, width = fit(dialect, text)
        start = [record for record in dialect.records(text, 12) if any(record.fields)]
        heads = any(len(record.fields) == width for record in start[:1])
        if width == 1 or (start and header.names_one_column(start[0].cells, [record.cells for record in start[1:]])):
            return 0.55 * (dialect.delimiter == expected)
        # Prose is full of commas, and so are decimal numbers; the other marks are rarely there by chance.
        deliberate = {"\t": 0.12, ";": 0.04, "|": 0.04}.get(dialect.delimiter, 0)
        return share + deliberate + 0.3 * heads + 0.02 * (dialect.delimiter == expected) + min(width, 10) / 200

    return max(dialects, key=score)


def given_delimiter(job: ReadJob) -> str | None:
    mark = job.options.delimiter
    mark = SPELLED.get(mark, mark) if mark else None
    if mark and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
        raise WallEError(f"{mark!r} can't be the delimiter.", "Give one ASCII character, such as , ; | or \\t.")
    return mark


def _quoting(job: ReadJob, mark: str, text: str) -> Dialect:
    if job.exported:
        return Dialect(mark)
    lines = [line for line in text.split("\n", 50)[:50] if mark in line]
    bare = [re.sub(r' ?"[^"]*"', " q", line).rstrip("\r") for line in lines]
    # Prose has a space after its commas too, but a header does not by accident.
    spaced = [line.count(mark) == line.count(f"{mark} ") + line.endswith(mark) for line in bare if mark in line]
    padded = mark != " " and bool(spaced) and all(spaced[:1]) and sum(spaced) > 0.9 * len(spaced)
    plain = Dialect(mark, quoting=False, padded=padded)
    if job.options.quoting is False:
        return plain
    quoted = Dialect(mark, padded=padded)
    if '\\"' in text and _troubles(escaped := Dialect(mark, True, True, padded), text) < _troubles(quoted, text):
        quoted = escaped
    # Many tab-separated files quote nothing, and hold sentences that just start with a quote.
    return plain if not job.options.quoting and mark == "\t" and quote_evidence(quoted, text) is False else quoted


def _troubles(dialect: Dialect, text: str) -> int:
    return sum(bool(record.problem) for record in dialect.records(text, 5000))


def quote_evidence(dialect: Dialect, text: str) -> bool | None:
    """True if the quotes in `text` wrap fields, False if they are text, None if it has none that tell."""
    if '"' not in text:
        return None
    width = max(2, fit(Dialect(dialect.delimiter, quoting=False), text)[1])
    found = list(dialect.records(text, 20_000))
    needed = against = wrapped = 0.0
    start = 0
    for record in found:
        lines = text[start : record.end].rstrip("\n").split("\n")
        start = record.end
        unclosed = record.problem == "open" and all(len(last.fields) == width for last in found[-3:])
        merges = len(lines) > 1 and all(line.count(dialect.delimiter) + 1 == width for line in lines)
        if record.problem == "open" and not unclosed and len(text) > limits.SAMPLE_BYTES // 8:
            # What follows is not rows: the sample ends inside a field of many lines.
            needed += 1
            break
        if record.problem == "stray" or unclosed or merges:
            against += 1
        elif record.quoted:
            needed += any(re.search(r'["\t\n]', cell) for cell in record.cells)
            wrapped += 1
        elif '"' in lines[0]:
            # A program that quotes would have quoted this field.
            against += 0.5
    if needed or against:
        return needed + (wrapped if found[0].quoted else 0) > against
    return True if wrapped and (found[0].quoted or wrapped > len(found) / 2) else None
