"""Where a table starts and what its columns are called, for delimited text and worksheets alike.

DuckDB's sniffer finds a header only by the columns' types, so it loses the first row of a headerless file of texts. It
also takes a title for the header.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.guessing import MOST, USUALLY, share
from wall_e_core.sources.readers.job import ReadJob

Row = list[str]

# How much a sign counts, for a header or against one.
CERTAIN, STRONG, CLEAR, FAIR, SOME, WEAK = 4, 3, 2, 1.5, 1, 0.5
VOTING_COLUMNS = 200
TITLE_LINES = 30
ROWS_AROUND_TITLE = 80
# How far the header may be below a title's line, and below a lone name that would then be a title.
HEADER_BELOW_TITLE = 5
HEADER_BELOW_NAME = 3
LONGEST_USUAL_NAME = 24
LONGEST_CHANCE_COUNT = 3
# A name is this much shorter than the texts below it. A sentence has to be shorter still to pass for one.
NAME_TIMES_SHORTER = 3
SENTENCE_TIMES_SHORTER = 4
SENTENCE_ENDS = ".!?。！？"
QUESTION_MARKS = "?？"
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?|true|false", re.IGNORECASE)
YEAR = re.compile(r"(19|20)\d\d")
UNSPACED_SCRIPT = re.compile(r"[\u3040-\u9fff]")
TOTAL = re.compile(r"((grand )?totals?|summe|gesamt|合计|总计|合計):?", re.IGNORECASE)
USUAL_NAME = re.compile(
    r"(.*[ _.-])?(id|idx|index|text|label|sentence|question|answer|prompt|response|input|output"
    r"|source|target|title|category|class|score|content|review|sentiment|name|instruction|summary"
    r"|premise|hypothesis|tag)s?[ _]?\d?",
    re.IGNORECASE,
)


def title_rows(rows: Sequence[Row], width: int) -> int:
    """How many rows above the table are a title, remarks or blank.

    >>> title_rows([["Reviews"], [""], ["text", "label"], ["good", "1"]], width=2)
    2
    """
    used = [index for index, row in enumerate(rows[:ROWS_AROUND_TITLE]) if _count_filled(row)]
    for place, index in enumerate(used[:TITLE_LINES]):
        below = [rows[later] for later in used[place + 1 :]]
        if not below or not _is_title(rows[index], below, width, set_apart=index + 1 not in used):
            return index
    return used[0] if used else 0


def _is_title(row: Row, below: Sequence[Row], width: int, *, set_apart: bool) -> bool:
    filled = _count_filled(row)
    usually_filled = median(map(_count_filled, below))
    fits_table = len(row) == width
    sparse = filled < usually_filled
    if row[0].startswith("#") and (sparse or not fits_table):
        return True
    headers = filter(_is_usual_header, below[:HEADER_BELOW_TITLE])
    header_follows = any(_count_filled(later) >= usually_filled for later in headers)
    could_be_header = names_one_column(row, below) or (fits_table and any(map(_is_usual_name, row)))
    if could_be_header and not header_follows:
        return False
    if filled == 1 and row[0].strip() and sparse and width > 1:
        # Without a header, a first row that lacks its label looks the same.
        next_is_sparse = _count_filled(below[0]) < usually_filled
        return set_apart or not fits_table or next_is_sparse or has_header(below[0], below[1:])
    # What is left is a remark of several cells, such as "Exported on, 3 May".
    if not header_follows or any(map(_is_usual_name, row[1:])):
        return False
    return sparse or (set_apart and not _is_usual_header(row))


def names_one_column(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is a lone name such as "text", so that any delimiter below it is part of a value."""
    lone_name = len(row) == 1 and row[0].strip().isidentifier() and _is_usual_name(row[0])
    headers = filter(_is_usual_header, below[:HEADER_BELOW_NAME])
    return lone_name and not any(len(later) > 1 for later in headers)


def _count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_usual_name(cell: str) -> bool:
    name = cell.strip()
    short = len(cell) <= LONGEST_USUAL_NAME and name.count(" ") <= 1
    return short and bool(USUAL_NAME.fullmatch(name))


def _is_usual_header(row: Row) -> bool:
    return any(map(_is_usual_name, row)) and not any(NUMBER.fullmatch(cell.strip()) for cell in row)


def decide(job: ReadJob, first: Row, rows: Sequence[Row]) -> bool:
    """Whether the first row is the header. A guess is told to the user unless it is clearly one."""
    if job.options.header is not None:
        return job.options.header
    evidence = _evidence(first, rows)
    if evidence < 0:
        job.note("The first row looks like data, so the columns are numbered. If it names them, turn header on.")
    elif evidence < CLEAR:
        shown = " | ".join(first)[: limits.SHOWN_IN_NOTE]
        job.note(
            f"The first row, {shown!r}, was taken for the columns' names, but it is a close call. "
            "If it is data, turn `dataset.read.header` off (--read header=false)."
        )
    return evidence >= 0


def has_header(first: Row, rows: Sequence[Row]) -> bool:
    """In doubt, there is one.

    >>> has_header(["word", "count"], [["bad", "0"]]), has_header(["good", "1"], [["bad", "0"]])
    (True, False)
    """
    return _evidence(first, rows) >= 0


def _evidence(first: Row, rows: Sequence[Row]) -> float:
    """Above zero if `first` differs from the rows below it as names do from values."""
    names = [cell.strip() for cell in first]
    if _counts_from_zero(names):
        # pandas numbers unnamed columns, but a short row of numbers can count up by chance.
        if not all(NUMBER.fullmatch(cell) for row in rows for cell in row if cell):
            return CLEAR
        return 0 if len(names) > LONGEST_CHANCE_COUNT else -SOME
    stripped = ([cell.strip() for cell in row] for row in rows if len(row) == len(names))
    body = [row for row in stripped if row != names]
    evidence = 0.0
    for index, name in enumerate(names[:VOTING_COLUMNS]):
        values = [row[index] for row in body if row[index]]
        if name:
            evidence += _vote(name, values)
        elif values and index > 0:
            # Only an index, which comes first, is left unnamed on purpose.
            evidence -= SOME
    return evidence


def _counts_from_zero(names: Row) -> bool:
    given = [name for name in names if name]
    counting = [str(number) for number in range(len(given))]
    return len(names) > 1 and given == counting and given != ["0"]


def _vote(name: str, values: list[str]) -> float:
    """Above zero if `name` looks like the column's name, below if it looks like one more value."""
    above_numbers = share(map(NUMBER.fullmatch, values)) > USUALLY
    if YEAR.fullmatch(name) and not any(map(YEAR.fullmatch, values)):
        return 0
    if NUMBER.fullmatch(name):
        return -CLEAR if above_numbers else -WEAK
    if above_numbers:
        return CERTAIN
    if name in values:
        return -CLEAR
    if _is_usual_name(name):
        return STRONG
    return _vote_by_looks(name, values) if values else 0


def _vote_by_looks(name: str, values: list[str]) -> float:
    if name[-1] in SENTENCE_ENDS and share(value[-1] in SENTENCE_ENDS for value in values) > MOST:
        return -FAIR
    if "_" in name and name.isidentifier() and not any(map(str.isidentifier, values)):
        return CLEAR
    # "doc-1" above "doc-2" and "doc-3".
    pattern = re.sub(r"\d+", "0", name)
    if pattern != name and all(re.sub(r"\d+", "0", value) == pattern for value in values):
        return -SOME
    # A survey's question above its answers.
    above_answers = len(values) > 1 and not any(value[-1] in QUESTION_MARKS for value in values)
    if name[-1] in QUESTION_MARKS and above_answers:
        return WEAK
    times_shorter = median(map(len, values)) / len(name)
    if _is_sentence(name) and times_shorter < SENTENCE_TIMES_SHORTER:
        return -FAIR
    return WEAK if times_shorter > NAME_TIMES_SHORTER else 0


def _is_sentence(text: str) -> bool:
    """Four words, or two and a full stop. Two Chinese or Japanese characters count as a word."""
    words = len(text.split()) + len(UNSPACED_SCRIPT.findall(text)) / 2
    return words >= 4 or (words >= 2 and text[-1] in ".!。！")


def column_names(job: ReadJob, first: Row, *, is_header: bool) -> list[str]:
    """A distinct name for each column."""
    job.guess("header", is_header)
    if job.exported:
        return first
    given = first if is_header else [""] * len(first)
    names = [name.strip() or f"column_{number}" for number, name in enumerate(given, 1)]
    return distinct(job, names)


def distinct(job: ReadJob, names: list[str]) -> list[str]:
    """The names, with a number added to each repeat."""
    taken = set(names)
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        uses[name] += 1
        new = name
        if uses[name] > 1:
            while (new := f"{name}_{uses[name]}") in taken:
                uses[name] += 1
            taken.add(new)
            job.note(f"More than one column is called {name!r}; a later one is now {new!r}.")
        result.append(new)
    return result


def note_title(job: ReadJob, title: str) -> None:
    if shown := title[: limits.SHOWN_IN_NOTE]:
        job.note(f"Skipped above the table: {shown!r}. If that is data, set `dataset.read.skip_lines` to 0.")


def note_total(job: ReadJob, cell: object) -> None:
    """`cell` is the first of the last row."""
    if TOTAL.fullmatch(str(cell).strip()):
        job.note(f"The last row starts with {cell!r}. It was kept; filter it out if it is a total.")
