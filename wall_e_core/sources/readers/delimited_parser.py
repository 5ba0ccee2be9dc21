"""From the body of a delimited file to tables of strings.

Well-formed records go straight to Arrow's parser. Any other is first rewritten in standard form or set aside, so that
one bad line never swallows or shifts its neighbours. DuckDB's rejects table and Arrow's `invalid_row_handler` can't do
this: both number records, not lines, and give all that follows an unclosed quote as one bad record.
"""

import contextlib
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv

from wall_e_core.sources.readers import cells, limits
from wall_e_core.sources.readers.dialect import Dialect, Fields, Flaw, Record
from wall_e_core.sources.readers.job import ReadJob
from wall_e_core.sources.readers.scan import count_lines

# It keeps one character for each byte, whatever the bytes are, and all the syntax is ASCII.
BYTEWISE = "latin-1"
# The memory that a match takes grows with its repeats.
RECORDS_PER_MATCH = 2000


@dataclass(frozen=True)
class TableShape:
    names: list[str]
    heading: list[str]
    """The header as it is written, or blanks if there is none."""
    lines_above: int
    """Those of the title and the header."""
    trailing_blanks: bool
    """Rows may have more fields than there are names, if those are blank."""
    all_quoted: bool
    """Every field is quoted, so quotes don't set an empty text apart from a missing one."""


class Parser:
    def __init__(self, job: ReadJob, dialect: Dialect, shape: TableShape) -> None:
        self._job, self._dialect, self._shape = job, dialect, shape
        self._width = len(shape.names)
        self._schema = pa.schema([cells.untyped(name, dialect.delimiter) for name in shape.names])
        # The start of a record that the last block cut short.
        self._unfinished = b""
        record = dialect.standard_record(self._width)
        # In an export of one column, an empty line is a row.
        line = rf"{record}\r?\n" if job.exported else rf"{record}\r*\n|[\r\n]*\n"
        self._standard_lines = re.compile(rf"(?>{line}){{1,{RECORDS_PER_MATCH}}}")
        self._line = 0

    def tables(self) -> Iterator[pa.Table]:
        """A second thread parses each block while the next is read and the last is stored."""
        waiting: deque[Future[pa.Table]] = deque()
        with ThreadPoolExecutor(1) as pool:
            for line, block in self._job.blocks(skip=self._shape.lines_above):
                waiting.append(pool.submit(self._parse_block, line, block))
                if len(waiting) > 1:
                    yield waiting.popleft().result()
            if waiting:
                yield waiting.pop().result()
        yield self._parse_with_repairs(self._unfinished, is_last=True)

    def _parse_block(self, line: int, block: bytes) -> pa.Table:
        if not self._unfinished:
            self._line = line
        data = self._unfinished + block
        if end := self._dialect.standard_length(data):
            # Arrow refuses a wrong number of fields and invalid UTF-8, but does not say on which line.
            with contextlib.suppress(pa.ArrowInvalid):
                table = self._parse_standard(data[:end], quoting=self._dialect.quoting)
                self._unfinished = data[end:]
                if self._unfinished:
                    self._line += count_lines(data) - count_lines(self._unfinished)
                return table
        return self._parse_with_repairs(data, is_last=False)

    def _parse_with_repairs(self, data: bytes, *, is_last: bool) -> pa.Table:
        text = data.decode(BYTEWISE)
        all_utf8 = _is_utf8(text)
        pieces = []
        at = 0
        while at < len(text):
            if all_utf8 and (standard := self._standard_lines.match(text, at)):
                piece, end = standard[0], standard.end()
            else:
                record = self._dialect.record(text, at)
                may_go_on = not is_last and len(text) - at < limits.RECORD_BYTES
                if record.flaw is Flaw.UNCLOSED_QUOTE and may_go_on:
                    break
                piece, end = self._repair(text, at, record)
            pieces.append(piece)
            self._line += text.count("\n", at, end)
            at = end
        self._unfinished = data[at:]
        return self._parse_standard("".join(pieces).encode(BYTEWISE), quoting=True)

    def _repair(self, text: str, start: int, record: Record) -> tuple[str, int]:
        """The record in standard form ("" if it is set aside), and where the next one starts."""
        raw = text[start : record.end]
        rows = self._rows_in(raw, record)
        if rows is not None and _is_utf8(raw):
            return "".join(map(self._dialect.standard_form, rows)), record.end
        if rows is not None:
            self._job.reject(self._line, self._job.undecodable, raw.encode(BYTEWISE))
            return "", record.end
        self._job.reject(self._line, self._reason(record), raw.encode(BYTEWISE))
        # A stray quote may have drawn in good lines, which deserve their own try.
        second_line = text.index("\n", start) + 1
        if second_line < record.end and self._fitted(self._dialect.record(text, second_line)):
            return "", second_line
        return "", record.end

    def _rows_in(self, raw: str, record: Record) -> list[Fields] | None:
        """The rows that a record can be taken for, or None if it is bad."""
        delimiter = self._dialect.delimiter
        if not raw.strip(f" \t\r\n{delimiter}"):
            return []
        line = raw.rstrip("\r\n")
        fields = self._fitted(record)
        if not fields and self._width == 1 and not record.quoted_fields:
            self._job.note(f"There is one column, so a line with {delimiter!r} in it is kept whole.")
            fields = [line]
        # In `"Hello" she said`, the quotes are paired, so they can only be text.
        lone_quote = record.flaw and any(value.count('"') % 2 for value in fields if value)
        if fields and not lone_quote:
            return [fields]
        if "\r" in line:
            # Some lines of the file end in a carriage return alone.
            rows = [self._fitted(part) for part in self._dialect.records(re.sub(r"\r\n?", "\n", raw))]
            if all(rows):
                return rows
        return None

    def _fitted(self, record: Record) -> Fields:
        """One field for each column, or none if the record does not have that."""
        fields = record.fields
        if self._shape.trailing_blanks and not any(fields[self._width :]):
            fields = fields[: self._width]
        return fields if len(fields) == self._width else []

    def _reason(self, record: Record) -> str:
        if record.flaw:
            return "it opens a quote that is not closed at the end of a field"
        if len(record.fields) == 1:
            return f"it has 1 field, not {self._width}"
        return f"it has {len(record.fields)} fields, not {self._width}"

    def _parse_standard(self, data: bytes, *, quoting: bool) -> pa.Table:
        if not data:
            return pa.Table.from_batches([], self._schema)
        if data.startswith(BOM_UTF8):
            # It is part of a value, and Arrow drops the first.
            data = BOM_UTF8 + data
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=self._shape.names,
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                quote_char='"' if quoting else False,
                newlines_in_values=True,
                ignore_empty_lines=not self._job.exported,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=self._schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=self._shape.all_quoted,
            ),
        )
        return pa.Table.from_arrays(table.columns, schema=self._schema)


def _is_utf8(text: str) -> bool:
    try:
        text.encode(BYTEWISE).decode()
    except UnicodeDecodeError:
        return False
    return True
