"""From parsed JSON values to rows, for both JSON readers."""

import json
import re
from collections.abc import Iterator
from itertools import chain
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
KINDS = {dict: "an object", list: "a list", str: "text", type(None): "null", bool: "true or false"}


def parse(text: bytes | str) -> Any:
    """One JSON value. The ValueError says what is wrong, as a reason to set a line aside."""
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise ValueError(TOO_DEEP) from None
    # The fast parser refuses a few things that have only one meaning, such as a raw tab in a string.
    try:
        value = json.loads((text if isinstance(text, str) else text.decode()).strip("\ufeff\x1e"), strict=False)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError(HALF_CHARACTER) from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(invalid(error, error.colno)) from None
    except UnicodeDecodeError:
        raise
    except ValueError:
        raise ValueError(LONG_NUMBER) from None
    return value


def invalid(error: json.JSONDecodeError, column: int) -> str:
    what = re.sub(r"( starting)? at$", "", error.msg)
    return f"it is not valid JSON ({what[0].lower()}{what[1:]} at column {column})"


def not_a_record(value: Any) -> str:
    return f"it is {KINDS.get(type(value), 'a number')}, not an object like the other records"


def to_table(job: ReadJob, records: list[Any]) -> pa.Table:
    """Objects are rows. Bare values, such as a list of texts, make one column."""
    if not all(type(record) is dict for record in records):
        name = "text" if any(type(record) is str for record in records) else "value"
        records = [record if type(record) is dict else {name: record} for record in records]
    elif not job.exported and all(map(is_article, records)) and any(record["paragraphs"] for record in records):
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


def is_article(record: Any) -> bool:
    """Whether it is a SQuAD article, all the way down."""
    return (
        isinstance(record, dict)
        and _are_objects(record.get("paragraphs"))
        and all(_are_objects(paragraph.get("qas", [])) for paragraph in record["paragraphs"])
        and (any("qas" in p for p in record["paragraphs"]) or not record["paragraphs"])
    )


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


def _questions(article: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for paragraph in article["paragraphs"]:
        for question in paragraph.get("qas", []):
            row: dict[str, Any] = {"id": None, "title": None, "context": None, "question": None, "answers": []}
            for level, below in ((article, "paragraphs"), (paragraph, "qas"), (question, None)):
                row |= {key: value for key, value in level.items() if key != below}
            for key in ("answers", "plausible_answers"):
                answers: Any = row.get(key)
                if _are_objects(answers):
                    names = dict.fromkeys(["text", "answer_start", *chain.from_iterable(answers)])
                    row[key] = {name: [answer.get(name) for answer in answers] for name in names}
            yield row
