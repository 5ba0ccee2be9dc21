"""Where a table starts and what its columns are called, for delimited text and worksheets alike."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from wall_e_core.sources.readers.job import Job

Row = Sequence[str]

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?|true|false", re.IGNORECASE)
USUAL_NAME = re.compile(
    r"(?i)(.*[ _.-])?(id|idx|index|text|label|sentence|question|answer|prompt|response|input|output|source|target|title"
    r"|category|class|score|content|review|sentiment|name|instruction|summary|premise|hypothesis|tag)s?[ _]?\d?"
)


def title_rows(rows: Sequence[Row], width: int) -> int:
    """How many rows above the table are a title, remarks or blank."""
    for index, row in enumerate(rows[:30]):
        filled = _filled(row)
        below = [later for later in rows[index + 1 : index + 50] if _filled(later)]
        if not filled:
            continue
        if not below:
            break
        full = median(map(_filled, below))
        remark = row[0].startswith("#") and (len(row) != width or filled < full)
        lone = filled == 1 < full and bool(row[0].strip()) and not _is_usual(row[0], len(row) == width > 1)
        # "Exported on, 3 May" is narrower than the table, and a proper header follows it.
        narrow = filled < full and any(_filled(r) >= full and any(map(_is_usual, r)) for r in below[:5])
        if not (remark or (lone and width > 1) or (narrow and not any(map(_is_usual, row[1:])))):
            return index
    return next((index for index, row in enumerate(rows) if _filled(row) > 1), None) or next(
        (index for index, row in enumerate(rows) if _filled(row)), 0
    )


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_usual(cell: str, counts: bool = True) -> bool:
    return counts and len(cell) < 25 and cell.strip().count(" ") < 2 and bool(USUAL_NAME.fullmatch(cell.strip()))


def has_header(first: Row, rows: Sequence[Row]) -> bool:
    """Whether `first` differs from the rows below it as names do from values. In doubt, it does."""
    first = [cell.strip() for cell in first]
    if len(first) > 1 and [cell for cell in first if cell] == [str(i) for i in range(_filled(first))] != ["0"]:
        # pandas numbers unnamed columns, but a row of numbers can count up too.
        return not all(NUMBER.fullmatch(cell) for row in rows for cell in row if cell) or len(first) > 3
    body = [cells for row in rows if len(row) == len(first) and (cells := [c.strip() for c in row]) != first]
    return sum(_vote(name, [row[i] for row in body if row[i]]) for i, name in enumerate(first[:200]) if name) >= 0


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
    shape = re.sub(r"\d+", "0", name)
    if shape != name and all(re.sub(r"\d+", "0", value) == shape for value in values):
        return -1
    words = len(name.split()) + len(re.findall(r"[\u3040-\u9fff]", name)) / 2
    typical = median(map(len, values))
    if (words >= 4 or (words >= 2 and name[-1] in ".!。！")) and len(name) > typical / 4:
        return -1.5
    return 0.5 if len(name) < typical / 3 else 0


def column_names(job: Job, first: Row, header: bool) -> list[str]:
    """A distinct name for each column."""
    job.guess("header", header)
    if not header and job.options.header is None:
        job.note("The first row looks like data, so the columns are numbered. If it names them, turn header on.")
    given = [cell if job.exported else cell.strip() for cell in first] if header else [""] * len(first)
    names = [name or f"column_{number}" for number, name in enumerate(given, 1)]
    return distinct(job, names)


def note_total(job: Job, first_cell_of_last_row: object) -> None:
    if re.fullmatch(r"(?i)((grand )?totals?|summe|gesamt|合计|总计|合計):?", str(first_cell_of_last_row).strip()):
        job.note(f"The last row starts with {first_cell_of_last_row!r}. It was kept; filter it out if it is a total.")


def distinct(job: Job, names: list[str]) -> list[str]:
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
