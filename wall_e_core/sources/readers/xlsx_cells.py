"""What calamine does not tell of an xlsx sheet: its span before it is loaded, errors, and uncomputed formulas."""

import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

from wall_e_core.sources.readers import limits

# Parsing a sheet a second time is slow, so it is done only if the sheet holds one of these.
SIGNS = (b't="e"', b"t='e'", b"</f>", b":f>", b"<f ")
SHEET_PART = re.compile(r"xl/worksheets/[^/]+\.xml")
FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


@dataclass
class UnreadCells:
    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    """Such as #DIV/0!, by row and column, counted from 0."""
    without_result: list[str] = field(default_factory=list)
    """The names of the cells whose formula was never computed."""


def cell_name(row: int, column: int) -> str:
    """Rows and columns count from 0.

    >>> cell_name(row=2, column=27), column_index("AB")
    ('AB3', 27)
    """
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def column_index(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def largest_span(archive: zipfile.ZipFile) -> int:
    """The most cells that any sheet has between A1 and its farthest row and column."""
    largest = 0
    for part in filter(SHEET_PART.fullmatch, archive.namelist()):
        height = width = 0
        with archive.open(part) as sheet:
            while chunk := sheet.read(limits.BLOCK_BYTES):
                # Rows are in order, so the last cell of each column is enough.
                for letters, row in dict(FILLED_CELL.findall(chunk)).items():
                    height = max(height, int(row))
                    width = max(width, column_index(letters.decode()) + 1)
        largest = max(largest, height * width)
    return largest


def unread(archive: zipfile.ZipFile, sheet_name: str) -> UnreadCells:
    part = _part(archive, sheet_name)
    found = UnreadCells()
    if not _has_signs(archive, part):
        return found
    row = -1
    with archive.open(part) as sheet:
        for _, element in ElementTree.iterparse(sheet):
            if element.tag.endswith("}row"):
                # A row without a number follows the one before it.
                number = element.get("r")
                row = int(number) - 1 if number else row + 1
                _read_row(element, row, found)
                element.clear()
    return found


def _read_row(element: ElementTree.Element, row: int, found: UnreadCells) -> None:
    column = -1
    for cell in element:
        # A cell without a name follows the one before it.
        letters = cell.get("r", "").rstrip("0123456789")
        column = column_index(letters) if letters else column + 1
        value = cell.findtext("{*}v")
        if cell.get("t") == "e" and value:
            found.errors[row, column] = value
        elif cell.find("{*}f") is not None and not value and cell.get("t") != "str":
            found.without_result.append(cell_name(row, column))


def _part(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """The sheet's file in the archive."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _has_signs(archive: zipfile.ZipFile, part: str) -> bool:
    with archive.open(part) as sheet:
        tail = b""
        while chunk := sheet.read(limits.BLOCK_BYTES):
            text = tail + chunk
            tail = chunk[-max(map(len, SIGNS)) :]
            if any(sign in text for sign in SIGNS):
                return True
    return False
