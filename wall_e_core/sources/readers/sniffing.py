"""Guessing the dialect of delimited text.

DuckDB's sniffer takes commas in prose for the delimiter of a TSV file, is thrown by one bad line in a short file, and
takes apostrophes for quotes. `csv.Sniffer` finds no delimiter at all in some plain CSV files.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import header, limits
from wall_e_core.sources.readers.dialect import Dialect, Flaw, Record
from wall_e_core.sources.readers.guessing import NEARLY_ALWAYS, first_lines, share
from wall_e_core.sources.readers.job import ReadJob

DELIMITER_BY_ENDING = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
DELIMITER_BY_NAME = {"\\t": "\t", "tab": "\t", "space": " "}
# Excel's way to name the delimiter on the first line.
DECLARED = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)

# A delimiter scores the share of records of equal width, plus these bonuses.
# Prose is full of commas, and so are decimal numbers; the other marks are rarely there by chance.
DELIMITER_BONUS = {"\t": 0.12, ",": 0, ";": 0.04, "|": 0.04}
FIRST_ROW_BONUS = 0.3
ENDING_BONUS = 0.02
COLUMN_BONUS = 0.005
MOST_REWARDED_COLUMNS = 10
# Any text fits one column, so that gets a fixed score, which a fair table beats.
ONE_COLUMN_SCORE = 0.55

# How much is looked at. Quotes are rare, so they need more.
SAMPLE_RECORDS = 400
OPENING_RECORDS = 12
PADDING_LINES = 50
QUOTE_RECORDS = 20_000
QUOTE_BLOCKS = 17
PREVIEW_QUOTE_BLOCKS = 5
BYTES_BEFORE_QUOTE = 4096
BYTES_AFTER_QUOTE = 1 << 20


@dataclass(frozen=True)
class TableFit:
    width: int
    """The usual number of fields."""
    share: float
    """Of the records that have that many."""


def sampled(dialect: Dialect, text: str) -> list[Record]:
    """The first records, less one that a long file's sample cuts through."""
    records = islice(dialect.records(text), SAMPLE_RECORDS)
    if _may_be_cut(text):
        return list(takewhile(lambda record: record.flaw is not Flaw.UNCLOSED_QUOTE, records))
    return list(records)


def _may_be_cut(sample: str) -> bool:
    # A character can take four bytes, and a sample is trimmed to whole lines.
    return len(sample) > limits.SAMPLE_BYTES // 8


def fit(dialect: Dialect, text: str) -> TableFit:
    r"""How well `text` makes a table.

    >>> fit(Dialect(","), "a,b\n1,2\n3,4\n5\n")
    TableFit(width=2, share=0.75)
    """
    records = [record for record in sampled(dialect, text) if any(record.fields)]
    counts = Counter(len(record.fields) for record in records if not record.flaw)
    if not counts:
        return TableFit(width=1, share=0)
    # A line without the delimiter may be a title or a remark, so it counts half.
    width = max(counts, key=lambda width: counts[width] / 2 if width == 1 else counts[width])
    return TableFit(width, share=counts[width] / len(records))


def sniff(job: ReadJob) -> Dialect:
    """The dialect that the options give, or else that suits the sample best."""
    if delimiter := given_delimiter(job):
        return _with_quoting(job, delimiter)
    if declared := DECLARED.match(job.sample):
        return _with_quoting(job, declared[1])
    dialects = [_with_quoting(job, delimiter) for delimiter in DELIMITER_BONUS]
    return max(dialects, key=lambda dialect: _score(job, dialect))


def given_delimiter(job: ReadJob) -> str | None:
    if not job.options.delimiter:
        return None
    mark = DELIMITER_BY_NAME.get(job.options.delimiter, job.options.delimiter)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise WallEError(
            f"{mark!r} can't be the delimiter.",
            "Give one ASCII character, such as , ; | or \\t.",
        )
    return mark


def _score(job: ReadJob, dialect: Dialect) -> float:
    expected = dialect.delimiter == DELIMITER_BY_ENDING.get(job.file.ending, "\t")
    table = fit(dialect, job.sample)
    opening = islice(dialect.records(job.sample), OPENING_RECORDS)
    rows = [record.cells for record in opening if any(record.fields)]
    if table.width == 1 or (rows and header.names_one_column(rows[0], rows[1:])):
        return ONE_COLUMN_SCORE if expected else 0
    score = table.share + DELIMITER_BONUS[dialect.delimiter]
    if rows and len(rows[0]) == table.width:
        score += FIRST_ROW_BONUS
    if expected:
        score += ENDING_BONUS
    return score + COLUMN_BONUS * min(table.width, MOST_REWARDED_COLUMNS)


def _with_quoting(job: ReadJob, delimiter: str) -> Dialect:
    if job.exported:
        return Dialect(delimiter)
    text = job.sample
    dialect = Dialect(delimiter, padded=_is_padded(text, delimiter))
    unquoted = replace(dialect, quoting=False)
    if job.options.quoting is False:
        return unquoted
    escaped = replace(dialect, backslash=True)
    if '\\"' in text and _count_flaws(escaped, text) < _count_flaws(dialect, text):
        dialect = escaped
    if _quoting_is_in_doubt(job, dialect) and _quotes_are_syntax(dialect, text) is False:
        return unquoted
    return dialect


def _is_padded(text: str, mark: str) -> bool:
    """Whether a space follows each delimiter, as in `a, b, c`."""
    lines = [re.sub(r' ?"[^"]*"', " quoted", line) for line in first_lines(text, PADDING_LINES)]
    unspaced = re.compile(rf"{re.escape(mark)}(?! |\r*$)")
    spaced = [not unspaced.search(line) for line in lines if mark in line]
    # Prose has a space after its commas too, but a header does not by accident.
    return mark != " " and share(spaced) > NEARLY_ALWAYS and spaced[0]


def _count_flaws(dialect: Dialect, text: str) -> int:
    return sum(bool(record.flaw) for record in islice(dialect.records(text), QUOTE_RECORDS))


def _quoting_is_in_doubt(job: ReadJob, dialect: Dialect) -> bool:
    # Many tab-separated files quote nothing, and hold sentences that just start with a quote.
    undecided = job.options.quoting is None and not job.exported
    return undecided and dialect.quoting and dialect.delimiter == "\t"


def with_settled_quoting(job: ReadJob, dialect: Dialect) -> Dialect:
    """Look past the sample for a quote that tells, if it held none."""
    if not _quoting_is_in_doubt(job, dialect) or _quotes_are_syntax(dialect, job.sample):
        return dialect
    has_quoted_fields = re.search(r'(^|\t)"', job.sample, re.MULTILINE)
    for count, (_, block) in enumerate(job.blocks(), 1):
        verdict = _quotes_are_syntax(dialect, _lines_around_first_quote(block))
        if verdict is not None:
            return replace(dialect, quoting=verdict)
        if count == QUOTE_BLOCKS:
            return dialect
        if job.for_preview and count == PREVIEW_QUOTE_BLOCKS:
            if has_quoted_fields:
                job.note("This preview removes quotes around fields; an export may keep them. Set quoting to be sure.")
            return dialect
    if has_quoted_fields:
        job.note("Quotes around some fields were kept, since no field needs them. Turn quoting on to remove them.")
    return replace(dialect, quoting=False)


def _lines_around_first_quote(block: bytes) -> str:
    quote = block.find(b'"')
    if quote < 0:
        return ""
    start = block.rfind(b"\n", 0, max(quote - BYTES_BEFORE_QUOTE, 0)) + 1
    end = block.find(b"\n", quote + BYTES_AFTER_QUOTE) + 1 or len(block)
    return block[start:end].decode("latin-1")


def _quotes_are_syntax(dialect: Dialect, text: str) -> bool | None:
    r"""True if the quotes in `text` wrap fields, False if they are text, None if none of them tells.

    >>> [_quotes_are_syntax(Dialect("\t"), f"a\t1\n{text}\t2\n") for text in ('"b\tc"', '"b" c', '"b"')]
    [True, False, None]
    """
    if '"' not in text:
        return None
    width = max(2, fit(Dialect(dialect.delimiter, quoting=False), text).width)
    records = list(islice(dialect.records(text), QUOTE_RECORDS))
    ends_in_rows = all(len(record.fields) == width for record in records[-3:])
    cut_inside_field = _may_be_cut(text) and not ends_in_rows
    wrapped = needed = against = 0.0
    start = 0
    for record in records:
        lines = text[start : record.end].rstrip("\n").split("\n")
        start = record.end
        unclosed = record.flaw is Flaw.UNCLOSED_QUOTE
        if unclosed and cut_inside_field:
            needed += 1
            break
        merges_rows = len(lines) > 1 and all(line.count(dialect.delimiter) + 1 == width for line in lines)
        if record.flaw is Flaw.TEXT_AFTER_QUOTE or merges_rows or (unclosed and ends_in_rows):
            against += 1
        elif record.quoted_fields:
            wrapped += 1
            needed += any(re.search(r'["\t\n]', cell) for cell in record.cells)
        elif '"' in lines[0]:
            # A program that quotes would have quoted this field.
            against += 0.5
    if records[0].quoted_fields:
        # Some programs quote every text, the header's too.
        return needed + wrapped > against
    if needed or against:
        return needed > against
    return True if wrapped > len(records) / 2 else None
