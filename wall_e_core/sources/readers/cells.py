"""Types for columns that were read as text. A column gets one only if no value in it loses its meaning."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.source import ReadOptions
from wall_e_core.sources.model import Reading
from wall_e_core.sources.readers import numerals
from wall_e_core.sources.readers.job import note
from wall_e_core.sources.readers.numerals import PRINTED_DIGITS, SAFE_DIGITS, Notation, matches

# Field metadata of a column whose type is still open. Its value is the file's delimiter.
UNTYPED = b"wall_e.untyped"
POINT, COMMA = Notation.DECIMAL_POINT, Notation.DECIMAL_COMMA
NAMES_A_CODE = re.compile(r"(?i)(?<![a-z])(version|ver|v|release|section|chapter|clause|code|id|icd\d*)(?![a-z])")
SHORT_INTEGER = rf"0|-?[1-9]\d{{0,{SAFE_DIGITS - 1}}}"
STARTS_LIKE_A_VALUE = r"(?is:[-+.,\d].*|true|false|nan|inf.*)"
FIRST_LOOK = 100
# With more misfits than this, a column does not look like numbers, and no note is due.
FEW_MISFITS = 0.25
SHOWN_OF_MISFIT = 40


def untyped(name: str, delimiter: str) -> pa.Field:
    return pa.field(name, pa.string(), metadata={UNTYPED: delimiter})


@dataclass
class TypeEvidence:
    """What the values of one column have shown so far.

    >>> evidence = TypeEvidence("price", delimiter=";")
    >>> evidence.see(pa.array(["4,75", None, "12"]))
    >>> evidence.notation(decimal=None)
    <Notation.DECIMAL_COMMA: ','>
    """

    name: str
    delimiter: str
    possible: set[Notation] = field(default_factory=lambda: set(Notation))
    count: int = 0
    with_comma: int = 0
    places: set[int] = field(default_factory=set)
    """The numbers of digits that follow a mark."""
    with_mark: str | None = None
    """The first value that has one."""
    with_last_zero: str | None = None
    """A value such as 1.10, which may be a version."""
    misfit: str | None = None
    """The value that keeps a column of numbers from being one."""

    def see(self, values: pa.Array) -> None:
        # The first few spare a pass over a column of prose, and show what is usual in one of numbers.
        if not self.count:
            self._examine(values.slice(0, FIRST_LOOK))
            values = values.slice(FIRST_LOOK)
        if self.count and POINT in self.possible:
            usual = matches(values, self._usual_numbers())
            self.count += usual.true_count
            if not usual.false_count:
                return
            values = values.filter(pc.invert(usual))
        self._examine(values)

    def _usual_numbers(self) -> str:
        """A pattern for those that can't change the decision. Matching it is far quicker than `_examine`."""
        if COMMA in self.possible:
            return SHORT_INTEGER
        forms = [SHORT_INTEGER]
        for places in self.places.intersection(range(1, PRINTED_DIGITS + 1)):
            whole, fraction = "0", rf"\d{{{places}}}"
            if places < PRINTED_DIGITS:
                whole = rf"(?:0|[1-9]\d{{0,{PRINTED_DIGITS - places - 1}}})"
            if places == 2 and not self.with_last_zero:
                fraction = r"(?:0\d|\d[1-9])"
            forms.append(rf"-?{whole}\.{fraction}")
        return "|".join(forms)

    def _examine(self, values: pa.Array) -> None:
        if not self.possible:
            return
        values = numerals.tidied(values).drop_null()
        if not len(values):
            return
        are_first = not self.count
        self.count += len(values)
        # Two shortcuts, since compiling every pattern adds up over many columns.
        if not matches(values, SHORT_INTEGER).false_count:
            self.possible.discard(Notation.BOOLEAN)
            return
        if are_first and not matches(values, STARTS_LIKE_A_VALUE).true_count:
            self.possible.clear()
        for notation in list(self.possible):
            misfits = numerals.misfits(values, notation)
            if not len(misfits):
                continue
            self.possible.remove(notation)
            if notation is POINT and len(misfits) <= FEW_MISFITS * self.count:
                self.misfit = misfits[0].as_py()
        if self.possible & {POINT, COMMA}:
            self._examine_marks(values)

    def _examine_marks(self, values: pa.Array) -> None:
        up_to_mark = pc.ascii_rtrim(values, "0123456789")
        has_comma = pc.ends_with(up_to_mark, ",")
        has_mark = pc.or_(has_comma, pc.ends_with(up_to_mark, "."))
        if not has_mark.true_count:
            return
        places = pc.subtract(pc.binary_length(values), pc.binary_length(up_to_mark)).filter(has_mark)
        values = values.filter(has_mark)
        self.with_mark = self.with_mark or values[0].as_py()
        self.with_comma += has_comma.true_count
        self.places.update(pc.unique(places).to_pylist())
        if not self.with_last_zero:
            two_places = values.filter(pc.equal(places, 2))
            if len(found := two_places.filter(matches(two_places, r"\d+\.[1-9]0"))):
                self.with_last_zero = found[0].as_py()

    def notation(self, decimal: str | None) -> Notation | None:
        """How to read the column, given the decimal mark if the user set one. None is as text."""
        if not self.count or self.doubt(decimal):
            return None
        if decimal:
            marks = [Notation(decimal)]
        elif self.delimiter == ";" and self.with_comma:
            # Files with semicolons come from places with decimal commas.
            marks = [COMMA, POINT]
        else:
            marks = [POINT, COMMA]
        by_preference = [Notation.INTEGER, Notation.BOOLEAN, *marks]
        return next((notation for notation in by_preference if notation in self.possible), None)

    def doubt(self, decimal: str | None) -> str | None:
        """Why the column stays text although it looks like numbers."""
        if self.possible & {Notation.INTEGER, Notation.BOOLEAN}:
            return None
        marks = self.possible & {Notation(mark) for mark in decimal or ".,"}
        if not marks and self.misfit:
            return f"{self.misfit[:SHOWN_OF_MISFIT]!r} is not a number, or would change as one."
        if marks and not decimal and (ambiguity := self._ambiguity(marks)):
            return f"{ambiguity}. Set the decimal mark to read it as numbers."
        return None

    def _ambiguity(self, marks: set[Notation]) -> str | None:
        expects_comma = self.delimiter == ";"
        # Both fit if every value is like 1,234 or 1.234. Then the mark has to be the one that is expected.
        if marks == {POINT, COMMA} and self.with_mark and bool(self.with_comma) != expects_comma:
            return f"the mark in {self.with_mark!r} could be a decimal mark or separate thousands"
        if marks == {COMMA} and not expects_comma and self.with_comma <= self.count / 2:
            return f"{self.with_mark!r} could be one number or a list of two"
        if self.with_last_zero and (self.places == {1, 2} or NAMES_A_CODE.search(self.name)):
            return f"{self.with_last_zero!r} could be a version or a code, and would lose its zero"
        return None


class Typing:
    """Sees every table of a source, then gives each untyped column the one type that fits it throughout."""

    def __init__(self, options: ReadOptions, reading: Reading) -> None:
        self._infer_types = options.infer_types is not False
        self._decimal = options.decimal
        self._reading = reading
        self._evidence: dict[str, TypeEvidence] = {}

    def see(self, table: pa.Table) -> None:
        if not self._infer_types:
            return
        for column in filter(_is_untyped, table.schema):
            blank = TypeEvidence(column.name, delimiter=column.metadata[UNTYPED].decode())
            evidence = self._evidence.setdefault(column.name, blank)
            for chunk in table[column.name].chunks:
                evidence.see(chunk)

    @property
    def undecided(self) -> list[str]:
        """The columns whose type rows yet unseen could change."""
        return [name for name, evidence in self._evidence.items() if evidence.possible]

    def apply(self, table: pa.Table) -> pa.Table:
        if not table.num_columns:
            return table
        fields, columns = list(table.schema), table.columns
        for index, column in enumerate(table.schema):
            if _is_untyped(column):
                if notation := self._decide(column.name):
                    columns[index] = numerals.cast(columns[index], notation)
                fields[index] = pa.field(column.name, columns[index].type)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def _decide(self, name: str) -> Notation | None:
        guesses = self._reading.guesses
        guesses.setdefault("infer_types", self._infer_types)
        if name not in self._evidence:
            return None
        guesses.setdefault("decimal", self._decimal or ".")
        if doubt := self._evidence[name].doubt(self._decimal):
            note(self._reading, f"The column {name!r} stays text: {doubt}")
        notation = self._evidence[name].notation(self._decimal)
        if notation is COMMA:
            note(self._reading, f"The column {name!r} was read with a decimal comma.")
            guesses["decimal"] = ","
        return notation


def without_marks(table: pa.Table) -> pa.Table:
    """`table` with its untyped columns as plain text."""
    if not table.num_columns:
        return table
    fields = [column.remove_metadata() if _is_untyped(column) else column for column in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def _is_untyped(column: pa.Field) -> bool:
    return UNTYPED in (column.metadata or {})
