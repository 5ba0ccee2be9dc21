"""Workbooks: xlsx, and the xls, xlsb and ods that calamine reads too."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa

from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.sources.readers import cells, header, limits, xlsx_cells
from wall_e_core.sources.readers.inputs import ZIP, check_unpacked, explained
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.sources.readers.xlsx_cells import cell_name, column_number
from wall_e_core.storage.rows import EXACT_IN_FLOAT, to_array

LISTED_CELLS = 5
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read(job: ReadJob) -> Iterator[pa.Table]:
    rows = _sheet(job)[job.options.skip_lines or 0 :]
    used = [i for i in range(len(rows[0]) if rows else 0) if any(row[i] is not None for row in rows)]
    job.check_width(len(used))
    rows = [[row[i] for i in used] for row in rows]
    above = header.title_rows(_texts(rows[:400]), len(used)) if job.options.skip_lines is None else 0
    job.guess("skip_lines", job.options.skip_lines or above)
    if title := " ".join(filter(None, chain.from_iterable(_texts(rows[:above])))):
        job.note(f"Skipped above the table: {title[:80]!r}. If that is data, set skip_lines to 0.")
    rows = [row for row in rows[above:] if any(str(value).strip() for value in row if value is not None)]
    if not rows:
        return
    columns = [column for column in zip(*rows, strict=True) if any(value is not None for value in column)]
    first, *body = _texts(list(islice(zip(*columns, strict=True), 400)))
    named = header.decide(job, first, body)
    names = header.column_names(job, first, is_header=named)
    header.note_total(job, columns[0][-1])
    arrays = [_column(job, name, list(column[named:])) for name, column in zip(names, columns, strict=True)]
    yield pa.Table.from_arrays([array for _, array in arrays], schema=pa.schema([field for field, _ in arrays]))


def _sheet(job: ReadJob) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with job.file.seekable() as file:
        if job.magic.startswith(ZIP):
            _check_size(job, file)
        try:
            book = CalamineWorkbook.from_filelike(file)
            if job.options.sheet and job.options.sheet not in book.sheet_names:
                raise unknown("sheet", job.options.sheet, book.sheet_names)
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = map(
                book.get_sheet_by_name, [job.options.sheet] if job.options.sheet else shown or book.sheet_names
            )
            # A cover sheet or a page of notes often comes before the data.
            sheet = max(sheets, key=lambda sheet: (sheet.height > 1, sheet.height * sheet.width))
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


def _mend_unread_cells(job: ReadJob, file: IO[bytes], sheet_name: str, rows: list[list[Any]]) -> None:
    """calamine gives an error, and a formula that was never computed, as an empty cell."""
    if not (job.magic.startswith(ZIP) and "xl/workbook.xml" in zipfile.ZipFile(file).namelist()):
        if any("" in row for row in rows):
            job.note("In this kind of workbook, an error such as #N/A may be read as null. In xlsx it stays as text.")
        return
    found = xlsx_cells.unread(zipfile.ZipFile(file), sheet_name)
    for (row, column), error in found.errors.items():
        rows[row][column] = error
    if found.errors:
        errors = [f"{error} in {cell_name(*place)}" for place, error in found.errors.items()]
        job.note(f"Error cells are kept as text: {_some(errors)}.")
    if found.without_result:
        job.note(
            f"A formula has no stored result, and so is null, in {_some(found.without_result)}. "
            "Open the workbook in a spreadsheet program and save it again."
        )


def _some(names: list[str]) -> str:
    if len(names) > LISTED_CELLS:
        return f"{', '.join(names[:LISTED_CELLS])} and {len(names) - LISTED_CELLS:,} more"
    return ", ".join(names)


def _check_size(job: ReadJob, file: IO[bytes]) -> None:
    """calamine allocates the whole rectangle of cells, so one far-off cell could take all memory."""
    with explained(job.file.name), zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        check_unpacked(job.file.name, sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
        for part in (p for p in parts if re.fullmatch(r"xl/worksheets/[^/]+\.xml", p.filename)):
            height = width = 0
            with archive.open(part) as sheet:
                while chunk := sheet.read(limits.BLOCK_BYTES):
                    filled = re.findall(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', chunk)
                    height = max([height, *(int(row) for _, row in filled[-1:])])
                    width = max([width, *map(column_number, {letters.decode() for letters, _ in filled})])
            if height * width > limits.SHEET_CELLS:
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


def _texts(rows: list[Any]) -> list[list[str]]:
    return [["" if value is None else str(value) for value in row] for row in rows]


def _column(job: ReadJob, name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {datetime.date, datetime.datetime}:
        midnight = datetime.time()
        values = [datetime.datetime.combine(v, midnight) if type(v) is datetime.date else v for v in values]
    elif len(kinds) > 1 and kinds != {int, float}:
        # A spreadsheet turns a typed 42 into a number whatever the column holds, so such a mix means nothing.
        job.note(f"The column {name!r} mixes kinds of cell, so it was read as the same column of a CSV file would be.")
        return cells.untyped(name, "\t"), pa.array([None if v is None else str(v) for v in values], pa.string())
    elif kinds == {str} and all(value is None or re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value) for value in values):
        job.note(f"The column {name!r} stays text: the workbook stores its numbers as text.")
    array = to_array(values)
    return pa.field(name, array.type), array


XLSX = Reader(read, lambda job: job.magic.startswith((ZIP, OLD_OFFICE)), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))
