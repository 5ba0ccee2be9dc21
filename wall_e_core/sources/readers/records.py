"""From parsed JSON values to rows, for both JSON readers."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.job import ReadJob
from wall_e_core.storage.rows import rows_to_table

TOO_DEEP = f"it is nested over the limit of {limits.NESTING} levels"
HALF_CHARACTER = "it holds half of a character (an unpaired surrogate)"
LONG_NUMBER = "it holds a number with thousands of digits"
BYTE_ORDER_MARK, RECORD_SEPARATOR = "\ufeff", "\x1e"
# A text, the opening of a list or an object, or any other value.
VALUE = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|[^\s,:\[\]{}"]++')
KINDS = {dict: "an object", list: "a list", str: "text", type(None): "null", bool: "true or false"}


def parse(text: bytes | str) -> Any:
    """One JSON value. The ValueError says what is wrong, as a reason to set a line aside.

    >>> parse('{"a": 1')
    Traceback (most recent call last):
    ValueError: it is not valid JSON (expecting ',' delimiter at column 8)
    """
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise ValueError(TOO_DEEP) from None
    if isinstance(text, bytes):
        text = text.decode()
    # The fast parser refuses a few things that have only one meaning, such as a raw tab in a string.
    try:
        value = json.loads(text.strip(BYTE_ORDER_MARK + RECORD_SEPARATOR), strict=False)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError(HALF_CHARACTER) from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(invalid(error)) from None
    except ValueError:
        raise ValueError(LONG_NUMBER) from None
    return value


def check_values(job: ReadJob, line: int, record: bytes) -> None:
    """Refuse a record of too many values, without making them."""
    most = limits.RECORD_VALUES
    if len(record) > 2 * most and next(islice(VALUE.finditer(record), most, None), None):
        raise WallEError(
            f"The record at line {line} of {job.file.name} has more keys and values than the limit of {most:,}.",
            "Split it into smaller records.",
        )


def invalid(error: json.JSONDecodeError) -> str:
    what = re.sub(r"( starting)? at$", "", error.msg)
    return f"it is not valid JSON ({what[0].lower()}{what[1:]} at column {error.colno})"


def reason(job: ReadJob, error: ValueError) -> str:
    """Why `parse` failed."""
    return job.undecodable if isinstance(error, UnicodeDecodeError) else str(error)


def not_a_record(value: Any) -> str:
    return f"it is {KINDS.get(type(value), 'a number')}, not an object like the other records"


def to_table(job: ReadJob, records: list[Any]) -> pa.Table:
    """Objects are rows. Bare values, such as a list of texts, make one column."""
    if not all(type(record) is dict for record in records):
        name = "text" if any(type(record) is str for record in records) else "value"
        records = [record if type(record) is dict else {name: record} for record in records]
    elif not job.exported and _is_squad(records):
        records = [row for article in records for row in _questions(article)]
    width = len(set(chain.from_iterable(records)))
    job.check_width(width)
    cells = width * len(records)
    if cells > limits.SPARSE_CELLS and sum(map(len, records)) < limits.SPARSE_FILLED_SHARE * cells:
        raise WallEError(
            f"The records of {job.file.name} use {width:,} different keys, and each has hardly any of them.",
            "Put keys that vary from record to record inside one object, under a fixed key.",
        )
    return rows_to_table(records)


def _is_squad(records: list[Any]) -> bool:
    return all(map(is_article, records)) and any(record["paragraphs"] for record in records)


def is_article(record: Any) -> bool:
    """Whether it is a SQuAD article, all the way down."""
    if not isinstance(record, dict) or not are_objects(record.get("paragraphs")):
        return False
    questions = [paragraph["qas"] for paragraph in record["paragraphs"] if "qas" in paragraph]
    if record["paragraphs"] and not questions:
        return False
    return all(map(are_objects, questions))


def are_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


def _questions(article: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for paragraph in article["paragraphs"]:
        for question in paragraph.get("qas", []):
            # These come first, whatever the file's order.
            row: dict[str, Any]
            row = {"id": None, "title": None, "context": None, "question": None, "answers": []}
            row |= _without(article, "paragraphs") | _without(paragraph, "qas") | question
            for key in ("answers", "plausible_answers"):
                if are_objects(row.get(key)):
                    row[key] = _by_field(row[key])
            yield row


def _without(record: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != key}


def _by_field(answers: Any) -> dict[str, list[Any]]:
    """Answers as the Hub's copy of SQuAD has them.

    >>> _by_field([{"answer_start": 0, "text": "Ada"}])
    {'text': ['Ada'], 'answer_start': [0]}
    """
    names = dict.fromkeys(["text", "answer_start", *chain.from_iterable(answers)])
    return {name: [answer.get(name) for answer in answers] for name in names}
