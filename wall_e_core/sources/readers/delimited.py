"""CSV, TSV and their kin: finding the table in the text."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.sources.readers import header, limits, sniffing
from wall_e_core.sources.readers.delimited_parser import Parser, TableShape
from wall_e_core.sources.readers.dialect import Dialect
from wall_e_core.sources.readers.guessing import MOST, NEARLY_ALWAYS, share
from wall_e_core.sources.readers.header import Row
from wall_e_core.sources.readers.job import Reader, ReadJob

ENDINGS = tuple(sniffing.DELIMITER_BY_ENDING)
# What it takes for text under another ending to count as a table, and for one without a header.
LEAST_FIT = 0.6
WORDS_IN_A_NAME = 3
HEADERLESS_FIT = 0.98
HEADERLESS_ROWS = 10
# Enough to tell the header from the rows.
LEAST_LINES = 5


def recognises(job: ReadJob) -> bool:
    if job.file.ending in ENDINGS or job.options.delimiter:
        return True
    dialect = sniffing.sniff(job)
    fit = sniffing.fit(dialect, job.sample)
    rows = [record.cells for record in sniffing.sampled(dialect, job.sample) if any(record.fields)]
    rows = rows[header.title_rows(rows, fit.width) :]
    even = fit.share >= LEAST_FIT and share(len(row) == fit.width for row in rows) >= NEARLY_ALWAYS
    if fit.width < 2 or len(rows) < 2 or not even:
        return False
    if dialect.delimiter == "\t":
        # Indented prose is not a table.
        return share(row[0].strip() for row in rows) > MOST
    if dialect.padded:
        # Sentences have a space after each comma; fields don't.
        return False
    if len(rows) >= HEADERLESS_ROWS and fit.share > HEADERLESS_FIT:
        return True
    short_names = all(len(cell.split()) <= WORDS_IN_A_NAME for cell in rows[0])
    return short_names and header.has_header(rows[0], rows[1:])


def read(job: ReadJob) -> Iterator[pa.Table]:
    dialect = sniffing.with_settled_quoting(job, sniffing.sniff(job))
    job.guess("delimiter", dialect.delimiter)
    job.guess("quoting", dialect.quoting)
    shape = _find_table(job, dialect)
    if shape is None:
        return
    tables = Parser(job, dialect, shape).tables()
    if job.exported:
        yield from tables
        return
    last_cell = None
    for table in tables:
        table = _without_filler(job, table, shape.heading)
        if table.num_rows:
            last_cell = table[0][-1].as_py()
        yield table
    header.note_total(job, last_cell)


def _find_table(job: ReadJob, dialect: Dialect) -> TableShape | None:
    text = _opening_text(job)
    records = sniffing.sampled(dialect, text)
    above = _rows_above_table(job, dialect, text, [record.cells for record in records])
    if not text or above >= len(records):
        return None
    title = text[: records[above - 1].end] if above else ""
    job.guess("skip_lines", (job.options.skip_lines or 0) + title.count("\n"))
    header.note_title(job, title.strip(f"\r\n {dialect.delimiter}"))

    first = records[above]
    filled = [record for record in records[above:] if any(record.fields)]
    body = [record.cells for record in filled if record is not first]
    job.check_width(len(first.cells))
    has_header = header.decide(job, first.cells, body)
    if has_header:
        heading = first.cells
        lines_above = text.count("\n", 0, first.end)
    else:
        heading = [""] * sniffing.fit(dialect, text[len(title) :]).width
        lines_above = title.count("\n")
        body.insert(0, first.cells)

    width = len(heading) if job.exported else _used_width(heading, body)
    blank_tails = share(len(row) > width and not any(row[width:]) for row in body)
    all_quoted = all(record.quoted_fields == len(record.fields) for record in filled)
    return TableShape(
        names=header.column_names(job, heading[:width], is_header=has_header),
        heading=heading[:width],
        lines_above=lines_above,
        trailing_blanks=width < len(heading) or blank_tails > MOST,
        all_quoted=all_quoted and not job.exported,
    )


def _opening_text(job: ReadJob) -> str:
    """The sample, or more if its lines are so long that it holds only a few."""
    text = job.sample
    if len(text) > limits.SAMPLE_BYTES // 4 and text.count("\n") < LEAST_LINES:
        text = ""
        for _, block in job.blocks():
            text += block.decode("utf-8", "replace")
            if text.count("\n") >= LEAST_LINES:
                break
    if text and not text.endswith("\n"):
        text += "\n"
    return text


def _rows_above_table(job: ReadJob, dialect: Dialect, text: str, rows: list[Row]) -> int:
    above = 1 if sniffing.DECLARED.match(text) else 0
    if job.exported:
        return above
    if job.options.skip_lines is None:
        above += header.title_rows(rows[above:], sniffing.fit(dialect, text).width)
    while above < len(rows) and not any(cell.strip() for cell in rows[above]):
        above += 1
    return above


def _used_width(heading: Row, body: list[Row]) -> int:
    """The width, less the blank columns that spreadsheets leave on the right."""
    rows = [heading, *(row for row in body if len(row) == len(heading))]
    width = len(heading)
    while width > 1 and not any(row[width - 1].strip() for row in rows):
        width -= 1
    return width


def _without_filler(job: ReadJob, table: pa.Table, heading: Row) -> pa.Table:
    """Drop blank rows, and the header where files were pasted one after another."""
    table = _without_row(table, [""] * table.num_columns)
    if table.num_columns == 1:
        # In a single column, "text" may well be a value.
        return table
    kept = _without_row(table, heading)
    if kept.num_rows < table.num_rows:
        job.note("Rows that repeat the header were left out.")
    return kept


def _without_row(table: pa.Table, row: Row) -> pa.Table:
    """`table` less each row that equals `row`, in which "" stands for any blank."""
    matching = pa.scalar(True)
    for column, value in zip(table.columns, row, strict=True):
        same = pc.equal(column, value)
        if not value:
            same = pc.or_(same, pc.ascii_is_space(column))
        matching = pc.and_(matching, same.fill_null(not value))
        if not pc.any(matching).as_py():
            return table
    return table.filter(pc.invert(matching))


CSV = Reader(read, recognises, ENDINGS)
