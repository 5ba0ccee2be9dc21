"""The syntax of delimited text: how fields are separated and quoted.

Arrow parses the well-formed records. The others are parsed here, since no library is safe with them: after a quote that
is never closed, Arrow and DuckDB lose the rows below, and Arrow reads `"Hello" she said` without its quotes. The `csv`
module can't tell `""` from a blank.
"""

import enum
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wall_e_core.sources.readers.scan import positions

Fields = list[str | None]

INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
INSIDE_QUOTES_WITH_BACKSLASHES = r'(?:[^"\\]++|\\.)*+'
QUOTED_START = re.compile(rf' *"{INSIDE_QUOTES}"')


class Flaw(enum.Enum):
    UNCLOSED_QUOTE = enum.auto()
    TEXT_AFTER_QUOTE = enum.auto()


@dataclass(frozen=True)
class Record:
    fields: Fields
    """An unquoted blank is None. With a flaw, this is the first line alone, its quotes taken as text."""
    end: int
    quoted_fields: int = 0
    flaw: Flaw | None = None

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

    def records(self, text: str) -> Iterator[Record]:
        r"""Each record in turn, blank ones too.

        >>> [record.fields for record in Dialect(",").records('"a,\nb",,""\n"c,d')]
        [['a,\nb', None, ''], ['"c', 'd']]
        """
        if not text.endswith("\n"):
            text += "\n"
        at = 0
        while at < len(text):
            record = self.record(text, at)
            at = record.end
            yield record

    def record(self, text: str, start: int) -> Record:
        """The record at `start`. `text` ends with a line feed."""
        line_end = text.index("\n", start) + 1
        line = text[start:line_end].rstrip("\r\n")
        if not self.quoting or '"' not in line:
            return Record(self._split(line), line_end)
        fields: Fields = []
        at, quoted_fields = start, 0
        while field := self._field.match(text, at):
            if field["quoted"] is None:
                fields += self._split(field["bare"])
            else:
                fields.append(self._unescaped(field["quoted"]))
                quoted_fields += 1
            at = field.end()
            if field["end"] != self.delimiter:
                return Record(fields, at, quoted_fields)
        flaw = Flaw.TEXT_AFTER_QUOTE if QUOTED_START.match(text, at) else Flaw.UNCLOSED_QUOTE
        return Record(self._split(line), line_end, flaw=flaw)

    @functools.cached_property
    def _field(self) -> re.Pattern[str]:
        mark = re.escape(self.delimiter)
        opening = ' *"' if self.padded else '"'
        inside = INSIDE_QUOTES_WITH_BACKSLASHES if self.backslash else INSIDE_QUOTES
        closing = '"' if self.delimiter == " " else '" *'
        quoted = rf"{opening}(?P<quoted>{inside}){closing}"
        bare = rf"(?!{opening})(?P<bare>(?:[^{mark}\r\n]++|\r++(?!\n))*+)"
        return re.compile(rf"(?:{quoted}|{bare})(?P<end>{mark}|\r*\n)", re.DOTALL)

    def _split(self, line: str) -> Fields:
        values = line.split(self.delimiter)
        if self.padded:
            values = [value.strip(" ") for value in values]
        return [value or None for value in values]

    def _unescaped(self, value: str) -> str:
        if self.backslash:
            return re.sub(r'\\(["\\])', r"\1", value)
        return value.replace('""', '"')

    def standard_form(self, fields: Fields) -> str:
        r"""A record as Arrow can't mistake it.

        >>> Dialect(";").standard_form(['a "b" c', None, ""])
        '"a ""b"" c";;""\n'
        """
        quoted = ("" if value is None else '"' + value.replace('"', '""') + '"' for value in fields)
        return self.delimiter.join(quoted) + "\n"

    def standard_record(self, width: int) -> str:
        """A pattern for a record, less its line ending, that Arrow reads just as `record` does."""
        if self.padded:
            return "(?!)"
        mark = re.escape(self.delimiter)
        field = rf'(?!")[^{mark}\r\n]*+'
        if self.quoting and not self.backslash:
            field = rf'(?>"{INSIDE_QUOTES}"|{field})'
        return rf"(?:{field}{mark}){{{width - 1}}}{field}"

    def standard_length(self, block: bytes) -> int:
        r"""Where the last whole record ends, or 0 if a quote or a carriage return is out of place.

        This is quicker than matching `standard_record`, as it leaves counting the fields to Arrow.

        >>> Dialect(",").standard_length(b'a,b\n"c,\n'), Dialect(",").standard_length(b'a,b"\n')
        (4, 0)
        """
        if self.padded or self.backslash:
            return 0
        data = np.frombuffer(block, np.uint8)
        quotes = positions(block if self.quoting else b"", b'"')
        # Quotes open and close by turns. The block's last line feed also stands in before its first byte.
        neighbours = data.take(quotes[::2] - 1).tobytes() + data.take(quotes[1::2] + 1).tobytes()
        if neighbours.translate(None, delete=f'{self.delimiter}"\r\n'.encode()):
            return 0
        returns = positions(block, b"\r")
        lone_returns = returns[~np.isin(data[returns + 1], list(b"\r\n"))]
        # A position is inside quotes if an odd number of them come before it.
        if not (np.searchsorted(quotes, lone_returns) % 2).all():
            return 0
        end = len(block)
        while (count := np.searchsorted(quotes, end)) % 2:
            end = block.rfind(b"\n", 0, quotes[count - 1]) + 1
        return end
