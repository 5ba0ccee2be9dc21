"""Types for columns that were read as text. A column gets one only if no value in it loses its meaning."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.source import ReadOptions
from wall_e_core.sources.model import Reading
from wall_e_core.sources.readers.job import note
from wall_e_core.storage.rows import EXACT_IN_FLOAT

# Field metadata of a column whose type is still open. Its value is the file's delimiter.
UNTYPED = b"wall_e.untyped"
SPACES = " \xa0\u202f"
# A plus sign before many digits starts a phone number.
INTEGER = r"-?[1-9]\d{0,18}|0|\+[1-9]\d{0,2}"
SPECIAL = r"(?i:[-+]?(?:nan|inf|infinity))"
# As far as a float reaches.
EXPONENT = r"(?:[-+](?:\d{1,2}|[0-2]\d\d|30[0-7])|-3[01]\d)"
NAMES_A_CODE = re.compile(r"(?i)(?<![a-z])(version|ver|v|release|section|chapter|clause|code|id|icd\d*)(?![a-z])")


def _number(mark: str) -> str:
    point, group = re.escape(mark), "," if mark == "." else r"\."
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}'’{SPACES}]\d{{3}})+)"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    fraction = rf"{whole}?{point}\d+(?:[eE](?:{EXPONENT}|\d\d?))?|\d[eE]{EXPONENT}"
    return rf"{INTEGER}|-?{grouped}|[-+]?(?:{fraction})|{SPECIAL}"


def untyped(name: str, delimiter: str) -> pa.Field:
    return pa.field(name, pa.string(), metadata={UNTYPED: delimiter})


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())


def _filled(values: pa.Array) -> pa.Array:
    """Trimmed, with blanks as nulls and a plain minus sign."""
    if pc.all(pc.string_is_ascii(values)).as_py():
        values = pc.ascii_trim(values, " ")
    else:
        values = pc.replace_substring(pc.utf8_trim(values, SPACES), "−", "-")
    blank = pc.equal(values, "")
    return pc.if_else(blank, None, values) if pc.any(blank).as_py() else values


def _plain_digits(values: pa.Array, mark: str) -> pa.Array:
    """Numbers as Arrow parses them."""
    other = rf"[{',' if mark == '.' else '.'}'’+{SPACES}]"
    if _any(values, other):
        values = pc.replace_substring_regex(values, other, "")
    return pc.replace_substring(values, ",", ".") if mark == "," else values


@dataclass
class Column:
    """What every value so far allows."""

    name: str
    delimiter: str
    readings: set[str] = field(default_factory=lambda: {"int", "bool", ".", ","})
    count: int = 0
    with_comma: int = 0
    places: set[int] = field(default_factory=set)
    padded: str | None = None
    """A value such as 1.10, which may be a version."""
    example: str = ""
    obstacle: str | None = None
    """The value that keeps a column of numbers from being one."""

    def see(self, values: pa.Array) -> None:
        # A look at the first few spares a pass over a column of prose, and shows what is usual in one of numbers.
        if not self.count and self.readings:
            if self._is_prose(values):
                self.readings = set()
            self._examine(values.slice(0, 100))
            values = values.slice(100)
        if self.count and "." in self.readings:
            usual = _matches(values, self._nothing_new())
            self.count += usual.true_count
            values = values.filter(pc.invert(usual)) if usual.false_count else values.slice(0, 0)
        self._examine(values)

    def _nothing_new(self) -> str:
        """The numbers that can't change the decision. One pass for these is far quicker than `_narrow`."""
        forms = [r"-?[1-9]\d{0,14}|0"]
        for places in () if "," in self.readings else self.places - {0}:
            fraction = r"(?:0\d|\d[1-9])" if places == 2 and not self.padded else rf"\d{{{places}}}"
            if places <= 17:
                whole = "0" if places == 17 else rf"(?:0|[1-9]\d{{0,{16 - places}}})"
                forms.append(rf"-?{whole}\.{fraction}")
        return "|".join(forms)

    def _examine(self, values: pa.Array) -> None:
        if self.readings and len(values) and len(values := _filled(values).drop_null()):
            if "int" in self.readings and not _matches(values, r"-?[1-9]\d{0,14}|0").false_count:
                self.readings.discard("bool")
            else:
                self._narrow(values)
            self.count += len(values)

    @staticmethod
    def _is_prose(values: pa.Array) -> bool:
        start = _filled(values.slice(0, 50)).drop_null()
        return len(start) > 5 and not _any(start, r"(?i)^([-+.,\d]|true$|false$|nan$|inf)")

    def _narrow(self, values: pa.Array) -> None:
        patterns = {"int": INTEGER, "bool": "(?i:true|false)", ".": _number("."), ",": _number(",")}
        for reading in sorted(self.readings):
            fits = _matches(values, patterns[reading])
            misfits = values.filter(pc.invert(fits))
            if not len(misfits) and reading != "bool":
                misfits = self._inexact(values, reading)
            if len(misfits):
                self.readings.discard(reading)
                if reading == "." and len(misfits) <= (self.count + len(values)) / 4:
                    self.obstacle = misfits[0].as_py()
        if self.readings & {".", ","}:
            self._see_fractions(values)

    @staticmethod
    def _inexact(values: pa.Array, reading: str) -> pa.Array:
        """The values with more digits than the type keeps."""
        if not len(long := values.filter(pc.greater(pc.binary_length(values), 15))):
            return long
        digits = _plain_digits(long, "," if reading == "," else ".")
        if reading != "int":
            # Seventeen digits, and any number of them before an exponent, are how programs print a float.
            suspect = _matches(digits, r"-?\d+|-?0?\.0*[1-9]\d{16,}[1-9]0*|-?[1-9][\d.]{17,}[1-9]0*")
            long, digits = long.filter(suspect), digits.filter(suspect)
        limit = 2**63 - 1 if reading == "int" else EXACT_IN_FLOAT
        lost = ["." in text or abs(int(text[:40])) > limit for text in digits.to_pylist()]
        return long.filter(pa.array(lost, pa.bool_()))

    def _see_fractions(self, values: pa.Array) -> None:
        up_to_mark = pc.ascii_rtrim(values, "0123456789")
        commas = pc.ends_with(up_to_mark, ",")
        marked = pc.or_(commas, pc.ends_with(up_to_mark, "."))
        places = pc.subtract(pc.binary_length(values), pc.binary_length(up_to_mark)).filter(marked)
        if not len(places):
            return
        values = values.filter(marked)
        self.example = self.example or values[0].as_py()
        self.with_comma += pc.sum(commas).as_py()
        self.places.update(pc.unique(places).to_pylist())
        short = values.filter(pc.equal(places, 2))
        padded = short.filter(_matches(short, r"\d+\.[1-9]0"))
        self.padded = self.padded or (padded[0].as_py() if len(padded) else None)

    def decide(self, decimal: str | None) -> tuple[str | None, str]:
        """How to read the column (None is as text), and why not as numbers if it looks like them."""
        if not self.count:
            return None, ""
        for reading in ("int", "bool"):
            if reading in self.readings:
                return reading, ""
        marks = self.readings & ({decimal} if decimal else {".", ","})
        if not marks:
            return None, f"{self.obstacle[:40]!r} is not a number, or would change as one." if self.obstacle else ""
        if decimal:
            return decimal, ""
        doubt = "Set the decimal mark to read it as numbers."
        if len(marks) == 2 and self.example:
            # Every value is like 1,234 or 1.234. Files with semicolons come from places with decimal commas.
            if self.delimiter == ";" and self.with_comma:
                return ",", ""
            if self.delimiter == ";" or self.with_comma:
                return None, f"the mark in {self.example!r} could be a decimal mark or separate thousands. {doubt}"
        if marks == {","} and self.delimiter != ";" and self.with_comma <= self.count / 2:
            return None, f"{self.example!r} could be one number or a list of two. {doubt}"
        if self.padded and (self.places == {1, 2} or NAMES_A_CODE.search(self.name)):
            return None, f"{self.padded!r} could be a version or a code, and would lose its zero. {doubt}"
        return "." if "." in marks else ",", ""


class Typing:
    """Sees every table of a source, then gives each untyped column the one type that fits it throughout."""

    def __init__(self, options: ReadOptions, reading: Reading) -> None:
        self._options, self._reading = options, reading
        self._columns: dict[str, Column] = {}

    def see(self, table: pa.Table) -> None:
        for open_field in _open_fields(table) if self._options.infer_types is not False else ():
            name = open_field.name
            column = self._columns.setdefault(name, Column(name, open_field.metadata[UNTYPED].decode()))
            for chunk in table[name].chunks:
                column.see(chunk)

    @property
    def undecided(self) -> bool:
        """Whether rows yet unseen could change a type."""
        return any(column.readings for column in self._columns.values())

    def apply(self, table: pa.Table) -> pa.Table:
        columns = dict(zip(table.column_names, table.columns, strict=True))
        fields = {kept.name: kept for kept in table.schema}
        for name in (open_field.name for open_field in _open_fields(table)):
            self._reading.guesses.setdefault("infer_types", self._options.infer_types is not False)
            if name in self._columns and (reading := self._decide(self._columns[name])):
                columns[name] = _cast(columns[name], reading)
            fields[name] = pa.field(name, columns[name].type)
        return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields.values())) if fields else table

    def _decide(self, column: Column) -> str | None:
        reading, doubt = column.decide(self._options.decimal)
        if doubt:
            note(self._reading, f"The column {column.name!r} stays text: {doubt}")
        if reading == ",":
            note(self._reading, f"The column {column.name!r} was read with a decimal comma.")
        if reading == "," or "decimal" not in self._reading.guesses:
            self._reading.guesses["decimal"] = self._options.decimal or ("," if reading == "," else ".")
        return reading


def without_marks(table: pa.Table) -> pa.Table:
    """`table` with its untyped columns as plain text."""
    fields = [kept.remove_metadata() if UNTYPED in (kept.metadata or {}) else kept for kept in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields)) if fields else table


def _open_fields(table: pa.Table) -> Iterable[pa.Field]:
    return [candidate for candidate in table.schema if UNTYPED in (candidate.metadata or {})]


def _cast(values: pa.ChunkedArray, reading: str) -> pa.ChunkedArray:
    if reading == "bool":
        return pc.equal(pc.ascii_lower(_filled(values)), "true")
    kind = pa.int64() if reading == "int" else pa.float64()
    if reading != ",":
        with contextlib.suppress(pa.ArrowInvalid):
            return values.cast(kind)
    return _plain_digits(_filled(values), "," if reading == "," else ".").cast(kind)
