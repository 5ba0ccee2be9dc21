"""Workbooks: xlsx, and the xls, xlsb and ods that calamine reads too."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from itertools import chain
from typing import IO, TYPE_CHECKING, Any
from xml.etree import ElementTree

import pyarrow as pa

from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.sources.readers import cells, header, limits, xlsx_cells
from wall_e_core.sources.readers.inputs import ZIP, check_unpacked, explained
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.sources.readers.xlsx_cells import cell_name
from wall_e_core.storage.rows import EXACT_IN_FLOAT, to_array
from wall_e_core.storage.text import first_few

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Rows = list[list[Any]]

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
LISTED_CELLS = 5
SAMPLE_ROWS = 400
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read(job: ReadJob) -> Iterator[pa.Table]:
    rows = _without_empty_columns(_read_sheet(job)[job.options.skip_lines or 0 :])
    width = len(rows[0]) if rows else 0
    job.check_width(width)
    above = 0
    if job.options.skip_lines is None:
        above = header.title_rows(_texts(rows[:SAMPLE_ROWS]), width)
    job.guess("skip_lines", job.options.skip_lines or above)
    header.note_title(job, " ".join(filter(None, chain.from_iterable(_texts(rows[:above])))))
    rows = _without_empty_columns([row for row in rows[above:] if not _is_blank(row)])
    if not rows:
        return
    first, *body = _texts(rows[:SAMPLE_ROWS])
    has_header = header.decide(job, first, body)
    names = header.column_names(job, first, is_header=has_header)
    header.note_total(job, rows[-1][0])
    if has_header:
        rows = rows[1:]
    columns = [_column(job, name, [row[index] for row in rows]) for index, name in enumerate(names)]
    fields, arrays = zip(*columns, strict=True)
    yield pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _is_blank(row: list[Any]) -> bool:
    return all(value is None or not str(value).strip() for value in row)


def _without_empty_columns(rows: Rows) -> Rows:
    width = len(rows[0]) if rows else 0
    used = [index for index in range(width) if any(row[index] is not None for row in rows)]
    if len(used) == width:
        return rows
    return [[row[index] for index in used] for row in rows]


def _read_sheet(job: ReadJob) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    with job.file.seekable() as file:
        if job.magic.startswith(ZIP):
            _check_size(job, file)
        try:
            book = CalamineWorkbook.from_filelike(file)
            sheet = _choose_sheet(book, job.options.sheet)
            rows = sheet.to_python(skip_empty_area=False)
            _mend_unread_cells(job, file, sheet.name, rows)
        except (CalamineError, ValueError, KeyError, ElementTree.ParseError) as error:
            raise WallEError(
                f"{job.file.name} can't be read as a workbook: {first_line(error)}.",
                "Remove any password, and save it again as xlsx or CSV.",
            ) from error
    job.guess("sheet", sheet.name)
    if sheet.merged_cell_ranges:
        merged = [f"{cell_name(*first)}:{cell_name(*last)}" for first, last in sheet.merged_cell_ranges]
        job.note(f"Cells are merged in {_some(merged)}. Only the first cell of each has the value; the rest are null.")
    if others := [name for name in book.sheet_names if name != sheet.name]:
        job.note(f"The sheet {sheet.name!r} was read. Set sheet to read another: {', '.join(others)}.")
    return [[_value(cell) for cell in row] for row in rows]


def _choose_sheet(book: "CalamineWorkbook", wanted: str | None) -> "CalamineSheet":
    from python_calamine import SheetVisibleEnum

    if wanted:
        if wanted not in book.sheet_names:
            raise unknown("sheet", wanted, book.sheet_names)
        return book.get_sheet_by_name(wanted)
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = map(book.get_sheet_by_name, visible or book.sheet_names)
    # A cover sheet or a page of notes often comes before the data.
    return max(sheets, key=lambda sheet: (sheet.height > 1, sheet.height * sheet.width))


def _mend_unread_cells(job: ReadJob, file: IO[bytes], sheet_name: str, rows: Rows) -> None:
    """calamine gives an error, and a formula that was never computed, as an empty cell."""
    if not (job.magic.startswith(ZIP) and "xl/workbook.xml" in zipfile.ZipFile(file).namelist()):
        if any("" in row for row in rows):
            job.note("In this kind of workbook, an error such as #N/A may be read as null. In xlsx it stays as text.")
        return
    unread = xlsx_cells.unread(zipfile.ZipFile(file), sheet_name)
    for (row, column), error in unread.errors.items():
        rows[row][column] = error
    if unread.errors:
        errors = [f"{error} in {cell_name(*place)}" for place, error in unread.errors.items()]
        job.note(f"Error cells are kept as text: {_some(errors)}.")
    if unread.without_result:
        job.note(
            f"A formula has no stored result, and so is null, in {_some(unread.without_result)}. "
            "Open the workbook in a spreadsheet program and save it again."
        )


def _some(names: list[str]) -> str:
    return first_few(names, LISTED_CELLS)


def _check_size(job: ReadJob, file: IO[bytes]) -> None:
    """calamine allocates the whole rectangle of cells, so one far-off cell could take all memory."""
    with explained(job.file.name), zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        unpacked = sum(part.file_size for part in parts)
        check_unpacked(job.file.name, unpacked, packed=sum(part.compress_size for part in parts))
        if xlsx_cells.largest_span(archive) > limits.SHEET_CELLS:
            raise WallEError(
                f"A sheet of {job.file.name} spans more than the limit of {limits.SHEET_CELLS:,} cells.",
                "Delete stray cells far from the table, or save it as CSV.",
            )
    file.seek(0)


def _value(cell: Any) -> Any:
    # A workbook keeps every number as a float.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= EXACT_IN_FLOAT:
        return int(cell)
    return None if cell == "" else cell


def _texts(rows: Rows) -> list[header.Row]:
    return [["" if value is None else str(value) for value in row] for row in rows]


def _column(job: ReadJob, name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {datetime.date, datetime.datetime}:
        values = [_with_time(value) for value in values]
    elif len(kinds) > 1 and kinds != {int, float}:
        # A spreadsheet turns a typed 42 into a number whatever the column holds, so such a mix means nothing.
        job.note(f"The column {name!r} mixes kinds of cell, so it was read as the same column of a CSV file would be.")
        texts = [None if value is None else str(value) for value in values]
        return cells.untyped(name, delimiter="\t"), pa.array(texts, pa.string())
    elif kinds == {str} and all(PLAIN_NUMBER.fullmatch(value) for value in values if value):
        job.note(f"The column {name!r} stays text: the workbook stores its numbers as text.")
    array = to_array(values)
    return pa.field(name, array.type), array


def _with_time(value: Any) -> Any:
    """calamine gives a time of midnight as a date alone."""
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return value


XLSX = Reader(read, lambda job: job.magic.startswith((ZIP, OLD_OFFICE)), ENDINGS)
