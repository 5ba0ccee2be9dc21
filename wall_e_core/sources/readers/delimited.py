"""CSV, TSV and their kin.

Runs of well-formed records go straight to Arrow's parser. Any other record is parsed here, and either rewritten in
standard form or set aside, so that one bad line never swallows or shifts its neighbours.
"""

import functools
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wall_e_core.sources.readers import cells, header, limits
from wall_e_core.sources.readers.dialect import DECLARED, Dialect, Record, fit, quote_evidence, sniff, standard_length
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.sources.readers.scan import count_lines

ENDINGS = (".csv", ".tsv", ".tab", ".psv")


def recognises(job: ReadJob) -> bool:
    if job.file.ending in ENDINGS or job.options.delimiter:
        return True
    if job.options.text_unit:
        return False
    dialect = sniff(job)
    share, width = fit(dialect, job.sample)
    rows = [record.cells for record in dialect.records(job.sample) if any(record.fields)]
    rows = rows[header.title_rows(rows, width) :]
    if width < 2 or len(rows) < 2 or share < 0.6 or sum(len(row) == width for row in rows) < 0.9 * len(rows):
        return False
    if dialect.delimiter == "\t":
        # Indented prose is not a table.
        return sum(bool(row[0].strip()) for row in rows) > len(rows) / 2
    # Sentences have a space after each comma; fields don't.
    named = all(len(cell.split()) <= 3 for cell in rows[0]) and header.has_header(rows[0], rows[1:])
    return not dialect.padded and (named or (len(rows) >= 10 and share > 0.98))


def read(job: ReadJob) -> Iterator[pa.Table]:
    dialect = _settled(job, sniff(job))
    job.guess("delimiter", dialect.delimiter)
    job.guess("quoting", dialect.quoting)
    parser = Parser(job, dialect)
    if not parser.names:
        return
    yield from parser.tables()
    header.note_total(job, parser.last_cell)


def _settled(job: ReadJob, dialect: Dialect) -> Dialect:
    """Tab-separated text may hold its first telling quote far below the sample."""
    if dialect.delimiter != "\t" or job.options.quoting is not None or job.exported:
        return dialect
    if not dialect.quoting or quote_evidence(dialect, job.sample):
        return dialect
    for index, (_, block) in enumerate(job.blocks()):
        if (first := block.find(b'"')) >= 0:
            start = block.rfind(b"\n", 0, max(first - 4096, 0)) + 1
            text = block[start : block.find(b"\n", first + 4 * limits.SAMPLE_BYTES) + 1 or None].decode("latin-1")
            if (verdict := quote_evidence(dialect, text)) is not None:
                return replace(dialect, quoting=verdict)
        if index >= 16:
            return dialect
    if re.search(r'(^|\t)"', job.sample, re.MULTILINE):
        job.note("Quotes around some fields were kept, since no field needs them. Turn quoting on to remove them.")
    return replace(dialect, quoting=False)


class Parser:
    """Turns the text below a file's header into tables of strings."""

    def __init__(self, job: ReadJob, dialect: Dialect) -> None:
        self.job, self.dialect = job, dialect
        text = _start(job)
        found = dialect.sampled(text) if text else []
        rows = [record.cells for record in found]
        above = int(bool(DECLARED.match(text)))
        if job.options.skip_lines is None and not job.exported:
            above += header.title_rows(rows[above:], fit(dialect, text)[1])
        while above < len(rows) and not job.exported and not any(map(str.strip, rows[above])):
            above += 1
        self.names: list[str] = []
        self.last_cell: str | None = None
        if above >= len(rows):
            return
        title = text[: found[above - 1].end] if above else ""
        job.guess("skip_lines", (job.options.skip_lines or 0) + title.count("\n"))
        if words := title.strip(f"\r\n {dialect.delimiter}"):
            job.note(f"Skipped above the table: {words[:80]!r}. If that is data, set skip_lines to 0.")
        first, body = rows[above], [row for row in rows[above + 1 :] if any(row)]
        job.check_width(len(first))
        named = header.decide(job, first, body)
        if not named:
            first = [""] * fit(dialect, text[len(title) :])[1]
        self.lines_above = text.count("\n", 0, found[above].end) if named else title.count("\n")
        self.heading = first if named else None
        self._measure(first, body if named else [rows[above], *body])
        self.names = header.column_names(job, first[: self.width], named)
        # Where every field is quoted, quotes don't set an empty text apart from a missing one.
        self.all_quoted = not job.exported and all(r.quoted == len(r.fields) for r in found[above:] if any(r.fields))

    def _measure(self, first: list[str], body: list[list[str]]) -> None:
        """Find the width, less the blank columns that spreadsheets leave on the right."""
        self.width = len(first)
        while self.width > 1 and not first[self.width - 1].strip() and not self.job.exported:
            if any(len(row) == len(first) and row[self.width - 1].strip() for row in body):
                break
            self.width -= 1
        longer = sum(len(row) > self.width and not any(row[self.width :]) for row in body)
        self.trailing = self.width < len(first) or longer > len(body) / 2

    @functools.cached_property
    def _clean(self) -> re.Pattern[str]:
        """A run of records that Arrow reads exactly as we would."""
        mark = re.escape(self.dialect.delimiter)
        field = rf'(?!")[^{mark}\r\n]*+'
        if self.dialect.quoting and not self.dialect.backslash:
            field = rf'(?>"[^"]*+(?:""[^"]*+)*+"|{field})'
        fields = rf"(?:{field}{mark}){{{self.width - 1}}}{field}"
        record = rf"{fields}\r?\n" if self.job.exported else rf"{fields}\r*\n|[\r\n]*\n"
        return re.compile("" if self.dialect.padded else rf"(?>{record}){{0,2000}}")

    def tables(self) -> Iterator[pa.Table]:
        """Arrow parses one block in a second thread while the next is read and the last is stored."""
        held, held_from = b"", 0
        waiting: deque[tuple[Future[pa.Table], bytes, int]] = deque()
        with ThreadPoolExecutor(1) as pool:
            for line, block in self._blocks():
                data, line = held + block, held_from if held else line
                if end := standard_length(self.dialect, data):
                    whole, held = data[:end], data[end:]
                    held_from = line + count_lines(whole) if held else 0
                    waiting.append((pool.submit(self._table, whole, self.dialect.quoting), whole, line))
                while len(waiting) > (1 if end else 0):
                    yield self._collect(*waiting.popleft())
                if not end:
                    table, held, held_from = self._parse(data, line, final=False)
                    yield self._without_filler(table)
            yield from (self._collect(*last) for last in waiting)
        yield self._without_filler(self._parse(held, held_from, final=True)[0])

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        skip = self.lines_above
        for line, block in self.job.blocks():
            if skip:
                *skipped, block = block.split(b"\n", skip)
                skip, line = skip - len(skipped), line + len(skipped)
            yield line, block

    def _collect(self, parsed: Future[pa.Table], data: bytes, line: int) -> pa.Table:
        try:
            table = parsed.result()
        except pa.ArrowInvalid:
            # Arrow refuses a wrong number of fields and invalid UTF-8, but does not say where.
            table = self._parse(data, line, final=True)[0]
        return self._without_filler(table)

    def _parse(self, data: bytes, line: int, final: bool) -> tuple[pa.Table, bytes, int]:
        """The rows in `data`, then the start of a record that it cuts short, and that record's line."""
        # Latin-1 keeps one character for each byte, and all the syntax is ASCII.
        text = data.decode("latin-1")
        valid = text.isascii() or _is_utf8(text)
        pieces, at, counted = [], 0, 0
        while at < len(text):
            run = self._clean.match(text, at) if valid else None
            if run and run.end() > at:
                pieces.append(run[0])
                at = run.end()
                continue
            line, counted = line + text.count("\n", counted, at), at
            record = self.dialect.record(text, at)
            if record.problem == "open" and not final and len(text) - at < limits.RECORD_BYTES:
                break
            piece, at = self._repair(text, at, record, line)
            pieces.append(piece)
        return self._table("".join(pieces).encode("latin-1"), quoting=True), data[at:], line

    def _repair(self, text: str, at: int, record: Record, line: int) -> tuple[str, int]:
        """The record in standard form ("" if it is blank or set aside), and where the next one starts."""
        raw = text[at : record.end]
        if not raw.strip(f" \t\r\n{self.dialect.delimiter}"):
            return "", record.end
        fields = self._fitted(record.fields)
        if fields is None and self.width == 1 and not record.quoted:
            self.job.note(f"There is one column, so a line with {self.dialect.delimiter!r} in it is kept whole.")
            fields = [raw.rstrip("\r\n")]
        # In `"Hello" she said`, the quotes can only be text.
        if record.problem and (fields is None or any((value or "").count('"') % 2 for value in fields)):
            fields, reason = None, "it opens a quote that is not closed at the end of a field"
        else:
            count = len(record.fields)
            reason = f"it has {count} field{'s' * (count != 1)}, not {self.width}"
        if fields is None and "\r" in raw.rstrip("\r\n"):
            parts = [self._fitted(r.fields) for r in self.dialect.records(re.sub(r"\r\n?", "\n", raw), len(raw))]
            if all(parts) and _is_utf8(raw):
                return "".join(self._standard(part or []) for part in parts), record.end
        if fields is not None and _is_utf8(raw):
            return self._standard(fields), record.end
        self.job.reject(line, reason if fields is None else self.job.undecodable, raw.encode("latin-1"))
        # A stray quote may have drawn in good lines, which deserve their own try.
        second = text.index("\n", at) + 1
        if fields is None and second < record.end and self._fitted(self.dialect.record(text, second).fields):
            return "", second
        return "", record.end

    def _fitted(self, fields: list[str | None]) -> list[str | None] | None:
        if len(fields) > self.width and self.trailing and not any(fields[self.width :]):
            return fields[: self.width]
        return fields if len(fields) == self.width else None

    def _standard(self, fields: list[str | None]) -> str:
        quoted = ("" if value is None else '"' + value.replace('"', '""') + '"' for value in fields)
        return self.dialect.delimiter.join(quoted) + "\n"

    def _table(self, data: bytes, quoting: bool) -> pa.Table:
        schema = pa.schema([cells.untyped(name, self.dialect.delimiter) for name in self.names])
        if not data:
            return pa.Table.from_batches([], schema)
        table = pyarrow.csv.read_csv(
            # Arrow would take a leading U+FEFF for a byte-order mark.
            pa.BufferReader(BOM_UTF8 + data if data.startswith(BOM_UTF8) else data),
            pyarrow.csv.ReadOptions(column_names=self.names, block_size=len(data) + 4, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if quoting else False,
                newlines_in_values=True,
                ignore_empty_lines=not self.job.exported,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=self.all_quoted,
            ),
        )
        return pa.Table.from_arrays(table.columns, schema=schema)

    def _without_filler(self, table: pa.Table) -> pa.Table:
        """Drop blank rows, and the header where it is repeated because files were joined."""
        if self.job.exported:
            return table
        if (blank := _rows_where(table, [""] * self.width)) is not None:
            table = table.filter(pc.invert(blank))
        if self.heading and self.width > 1 and (again := _rows_where(table, self.heading[: self.width])) is not None:
            self.job.note("Rows that repeat the header were left out.")
            table = table.filter(pc.invert(again))
        self.last_cell = table[0][-1].as_py() if table.num_rows else self.last_cell
        return table


def _rows_where(table: pa.Table, values: list[str]) -> pa.ChunkedArray | None:
    """The mask of rows that hold just `values`, or None if there are none."""
    mask = None
    for column, value in zip(table.columns, values, strict=True):
        same = pc.equal(column, value) if value else pc.or_(pc.equal(column, ""), pc.ascii_is_space(column))
        same = same.fill_null(not value)
        mask = same if mask is None else pc.and_(mask, same)
        if not pc.any(mask).as_py():
            return None
    return mask


def _start(job: ReadJob) -> str:
    """The sample, or more if that does not hold the first few records."""
    text = job.sample
    if len(text) > limits.SAMPLE_BYTES // 4 and text.count("\n") < 5:
        text = ""
        for _, block in job.blocks():
            text += block.decode("utf-8", "replace")
            if text.count("\n") >= 5:
                break
    return text if text.endswith("\n") or not text else text + "\n"


def _is_utf8(text: str) -> bool:
    try:
        text.encode("latin-1").decode()
    except UnicodeDecodeError:
        return False
    return True


CSV = Reader(read, recognises, ENDINGS)
