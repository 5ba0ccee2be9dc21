"""The cells of an xlsx sheet that calamine gives as empty although they are not."""

import posixpath
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

from wall_e_core.sources.readers import limits

# Parsing a sheet a second time is slow, so it is done only if the sheet holds one of these.
SIGNS = (b't="e"', b"t='e'", b"</f>", b":f>", b"<f ")


@dataclass
class Unread:
    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    """Such as #DIV/0!, by row and column, counted from 0."""
    without_result: list[str] = field(default_factory=list)
    """The names of the cells whose formula was never computed."""


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def column_number(letters: str) -> int:
    """A is 1."""
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def unread(archive: zipfile.ZipFile, sheet_name: str) -> Unread:
    part, found = _part(archive, sheet_name), Unread()
    if not _has_signs(archive, part):
        return found
    row = -1
    with archive.open(part) as sheet:
        for _, element in ElementTree.iterparse(sheet):
            if element.tag.endswith("}row"):
                row = int(element.get("r", row + 2)) - 1
                _read_row(element, row, found)
                element.clear()
    return found


def _read_row(element: ElementTree.Element, row: int, found: Unread) -> None:
    column = -1
    for cell in element:
        # A cell without a name follows the one before it.
        letters = cell.get("r", "").rstrip("0123456789")
        column = column_number(letters) - 1 if letters else column + 1
        value = cell.findtext("{*}v")
        if cell.get("t") == "e" and value:
            found.errors[row, column] = value
        elif cell.find("{*}f") is not None and not value and cell.get("t") != "str":
            found.without_result.append(cell_name(row, column))


def _part(archive: zipfile.ZipFile, sheet_name: str) -> str:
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
            text, tail = tail + chunk, chunk[-8:]
            if any(sign in text for sign in SIGNS):
                return True
    return False
