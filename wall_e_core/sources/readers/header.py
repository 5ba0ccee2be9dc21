"""Where a table starts and what its columns are called, for delimited text and worksheets alike."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from wall_e_core.sources.readers.job import ReadJob

Row = Sequence[str]

# What one name such as "text", or one word above numbers, is worth at least.
CLEAR_EVIDENCE = 2
SENTENCE_ENDS = ".!?。！？"
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?|true|false", re.IGNORECASE)
USUAL_NAME = re.compile(
    r"(?i)(.*[ _.-])?(id|idx|index|text|label|sentence|question|answer|prompt|response|input|output|source|target|title"
    r"|category|class|score|content|review|sentiment|name|instruction|summary|premise|hypothesis|tag)s?[ _]?\d?"
)


def title_rows(rows: Sequence[Row], width: int) -> int:
    """How many rows above the table are a title, remarks or blank."""
    used = [index for index, row in enumerate(rows[:80]) if _filled(row)]
    for place, index in enumerate(used[:30]):
        below = [rows[later] for later in used[place + 1 :]]
        if not below or not _is_title(rows[index], below, width, apart=used[place + 1] > index + 1):
            return index
    return used[0] if used else 0


def _is_title(row: Row, below: Sequence[Row], width: int, apart: bool) -> bool:
    filled, full = _filled(row), median(map(_filled, below))
    if row[0].startswith("#") and (len(row) != width or filled < full):
        return True
    headed = any(_filled(later) >= full and _is_heading(later) for later in below[:5])
    if not headed and (names_one_column(row, below) or (len(row) == width and any(map(_is_usual, row)))):
        return False
    if filled == 1 < min(full, width) and row[0].strip():
        # Without a header, a first row that lacks its label looks the same.
        return apart or len(row) != width or _filled(below[0]) < full or has_header(below[0], below[1:])
    # "Exported on, 3 May" is narrower than the table or set apart from it, and a proper header follows.
    return headed and (filled < full or (apart and not _is_heading(row))) and not any(map(_is_usual, row[1:]))


def _is_heading(row: Row) -> bool:
    return any(map(_is_usual, row)) and not any(NUMBER.fullmatch(cell.strip()) for cell in row)


def names_one_column(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is a lone name such as "text", so that any delimiter below it is part of a value."""
    lone = len(row) == 1 and row[0].strip().isidentifier() and _is_usual(row[0])
    return lone and not any(len(later) > 1 and _is_heading(later) for later in below[:3])


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_usual(cell: str) -> bool:
    return len(cell) < 25 and cell.strip().count(" ") < 2 and bool(USUAL_NAME.fullmatch(cell.strip()))


def decide(job: ReadJob, first: Row, rows: Sequence[Row]) -> bool:
    """Whether the first row is the header. A guess is told to the user unless it is clearly one."""
    if job.options.header is not None:
        return job.options.header
    evidence = _evidence(first, rows)
    if evidence < 0:
        job.note("The first row looks like data, so the columns are numbered. If it names them, turn header on.")
    elif evidence < CLEAR_EVIDENCE:
        job.note(
            f"The first row, {' | '.join(first)[:80]!r}, was taken for the columns' names, but it is a close call. "
            "If it is data, turn header off (--read header=false)."
        )
    return evidence >= 0


def has_header(first: Row, rows: Sequence[Row]) -> bool:
    """In doubt, there is one."""
    return _evidence(first, rows) >= 0


def _evidence(first: Row, rows: Sequence[Row]) -> float:
    """Above zero if `first` differs from the rows below it as names do from values."""
    first = [cell.strip() for cell in first]
    if len(first) > 1 and [cell for cell in first if cell] == [str(i) for i in range(_filled(first))] != ["0"]:
        # pandas numbers unnamed columns, but a row of numbers can count up too.
        if not all(NUMBER.fullmatch(cell) for row in rows for cell in row if cell):
            return CLEAR_EVIDENCE
        return 0 if len(first) > 3 else -1
    body = [cells for row in rows if len(row) == len(first) and (cells := [c.strip() for c in row]) != first]
    columns = [[row[i] for row in body if row[i]] for i in range(len(first[:200]))]
    # Only an index, which comes first, is left unnamed on purpose.
    unnamed = sum(not name and bool(values) for name, values in zip(first[1:], columns[1:], strict=False))
    return sum(_vote(name, values) for name, values in zip(first, columns, strict=False) if name) - unnamed


def _vote(name: str, values: list[str]) -> float:
    """Above zero if `name` looks like the column's name, below if it looks like one more value."""
    numeric = bool(values) and sum(bool(NUMBER.fullmatch(value)) for value in values) > 0.8 * len(values)
    if NUMBER.fullmatch(name):
        # Years often name columns.
        is_year = re.fullmatch(r"(19|20)\d\d", name) and not any(re.fullmatch(r"(19|20)\d\d", v) for v in values)
        return 0 if is_year else -2 if numeric else -0.5
    if numeric:
        return 4
    if _is_usual(name) and name not in values:
        return 3
    if name in values:
        return -2
    if not values:
        return 0
    if name[-1] in SENTENCE_ENDS and sum(value[-1] in SENTENCE_ENDS for value in values) > len(values) / 2:
        return -1.5
    if "_" in name and name.isidentifier() and not any(map(str.isidentifier, values)):
        return CLEAR_EVIDENCE
    shape = re.sub(r"\d+", "0", name)
    if shape != name and all(re.sub(r"\d+", "0", value) == shape for value in values):
        return -1
    words = len(name.split()) + len(re.findall(r"[\u3040-\u9fff]", name)) / 2
    typical = median(map(len, values))
    if name[-1] in "?？" and not any(value[-1] in "?？" for value in values) and len(values) > 1:
        return 0.5
    if (words >= 4 or (words >= 2 and name[-1] in ".!。！")) and len(name) > typical / 4:
        return -1.5
    return 0.5 if len(name) < typical / 3 else 0


def column_names(job: ReadJob, first: Row, header: bool) -> list[str]:
    """A distinct name for each column."""
    job.guess("header", header)
    if job.exported:
        return list(first)
    given = [cell.strip() for cell in first] if header else [""] * len(first)
    names = [name or f"column_{number}" for number, name in enumerate(given, 1)]
    return distinct(job, names)


def note_total(job: ReadJob, first_cell_of_last_row: object) -> None:
    if re.fullmatch(r"(?i)((grand )?totals?|summe|gesamt|合计|总计|合計):?", str(first_cell_of_last_row).strip()):
        job.note(f"The last row starts with {first_cell_of_last_row!r}. It was kept; filter it out if it is a total.")


def distinct(job: ReadJob, names: list[str]) -> list[str]:
    taken, result = set(names), []
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        new = name
        if seen[name] > 1:
            while (new := f"{name}_{seen[name]}") in taken:
                seen[name] += 1
            taken.add(new)
            job.note(f"More than one column is called {name!r}; a later one is now {new!r}.")
        result.append(new)
    return result
