"""Which texts are numbers or booleans, and their values.

Arrow's cast is too willing: it reads 007 as 7 and 0x1F as 31. Checking it by a round trip is too strict: 5.0, 4.750 and
1e-05 don't come back as written. So patterns say what may be cast.
"""

import contextlib
import enum
import re

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.storage.rows import EXACT_IN_FLOAT


class Notation(enum.Enum):
    INTEGER = "integer"
    BOOLEAN = "boolean"
    DECIMAL_POINT = "."
    DECIMAL_COMMA = ","


SPACES = " \xa0\u202f"
# A float keeps any 15 digits, and programs print one with up to 17.
SAFE_DIGITS, PRINTED_DIGITS = 15, 17
LARGEST_INTEGER = 2**63 - 1
# A plus sign before many digits starts a phone number.
INTEGER = r"-?[1-9]\d{0,18}|0|\+[1-9]\d{0,2}"
NOT_FINITE = r"(?i:[-+]?(?:nan|inf|infinity))"
# As far as a float reaches.
EXPONENT = r"(?:[-+](?:\d{1,2}|[0-2]\d\d|30[0-7])|-3[01]\d)"
# More significant digits than PRINTED_DIGITS. With an exponent, programs print any number of them.
OVERLONG_FRACTION = r"-?0?\.0*[1-9]\d{16,}[1-9]0*|-?[1-9][\d.]{17,}[1-9]0*"


def _decimal_pattern(*, mark: str, thousands: str) -> str:
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{thousands}'’{SPACES}]\d{{3}})+)"
    grouped = rf"[1-9]\d{{0,2}}(?:{re.escape(thousands)}\d{{3}})+"
    fraction = rf"{whole}?{re.escape(mark)}\d+(?:[eE](?:{EXPONENT}|\d\d?))?|\d[eE]{EXPONENT}"
    return rf"{INTEGER}|-?{grouped}|[-+]?(?:{fraction})|{NOT_FINITE}"


PATTERNS = {
    Notation.INTEGER: INTEGER,
    Notation.BOOLEAN: "(?i:true|false)",
    Notation.DECIMAL_POINT: _decimal_pattern(mark=".", thousands=","),
    Notation.DECIMAL_COMMA: _decimal_pattern(mark=",", thousands="."),
}


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def tidied(values: pa.Array) -> pa.Array:
    """Trimmed, with blanks as nulls and a plain minus sign."""
    if pc.all(pc.string_is_ascii(values)).as_py():
        values = pc.ascii_trim(values, " ")
    else:
        values = pc.replace_substring(pc.utf8_trim(values, SPACES), "−", "-")
    blank = pc.equal(values, "")
    return pc.if_else(blank, None, values) if pc.any(blank).as_py() else values


def misfits(values: pa.Array, notation: Notation) -> pa.Array:
    """The tidied values that are not in this notation; failing those, the ones that would lose digits.

    >>> misfits(pa.array(["7", "007", "4.750", "1e-05"]), Notation.DECIMAL_POINT).to_pylist()
    ['007']
    """
    others = values.filter(pc.invert(matches(values, PATTERNS[notation])))
    if len(others):
        return others
    long = values.filter(pc.greater(pc.binary_length(values), SAFE_DIGITS))
    if not len(long):
        return long
    digits = _plain_digits(long, notation)
    suspect = matches(digits, rf"-?\d+|{OVERLONG_FRACTION}")
    largest = LARGEST_INTEGER if notation is Notation.INTEGER else EXACT_IN_FLOAT
    # Python refuses to parse thousands of digits, and forty are too many already.
    lost = ["." in text or abs(int(text[:40])) > largest for text in digits.filter(suspect).to_pylist()]
    return long.filter(suspect).filter(pa.array(lost, pa.bool_()))


def cast(values: pa.ChunkedArray, notation: Notation) -> pa.ChunkedArray:
    """The values of texts that have no misfits.

    >>> cast(pa.chunked_array([["1.234,5", " ", "−2"]]), Notation.DECIMAL_COMMA).to_pylist()
    [1234.5, None, -2.0]
    """
    if notation is Notation.BOOLEAN:
        return pc.equal(pc.ascii_lower(tidied(values)), "true")
    kind = pa.int64() if notation is Notation.INTEGER else pa.float64()
    if notation is not Notation.DECIMAL_COMMA:
        # Most columns need no tidying.
        with contextlib.suppress(pa.ArrowInvalid):
            return values.cast(kind)
    return _plain_digits(tidied(values), notation).cast(kind)


def _plain_digits(values: pa.Array, notation: Notation) -> pa.Array:
    """Numbers as Arrow parses them."""
    if notation is Notation.DECIMAL_COMMA:
        return pc.replace_substring(_without(values, f"[.'’+{SPACES}]"), ",", ".")
    return _without(values, f"[,'’+{SPACES}]")


def _without(values: pa.Array, pattern: str) -> pa.Array:
    # Searching is much quicker than replacing.
    if pc.any(pc.match_substring_regex(values, pattern)).as_py():
        return pc.replace_substring_regex(values, pattern, "")
    return values
