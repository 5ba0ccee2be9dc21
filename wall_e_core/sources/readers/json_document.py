"""A JSON document: a list of records, records under a key, a table by columns, or objects one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from wall_e_core.errors import unknown
from wall_e_core.sources.readers import records
from wall_e_core.sources.readers.guessing import MOST, share
from wall_e_core.sources.readers.header import distinct
from wall_e_core.sources.readers.job import Reader, ReadJob, batched
from wall_e_core.sources.readers.json_cursor import SET_ASIDE, Cursor, after_space

Object = dict[str, Any]

# Prose can start with a bracket too, and a wiki link with two.
OPENS_LIST = re.compile(r'(?!\[\[[^\W\d])\[\s*(\{\s*["}]|\[|\]\s*$|"[^\n]*"\s*[,\]])')
OPENS_OBJECT = re.compile(r'\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
USUAL_KEYS = ("data", "train", "rows", "records", "examples", "instances", "items")
ID_COLUMNS = ("id", "key", "record_key", "__key__")
# Records are looked for in objects this far down. One with many keys is data, not a wrapper.
WRAPPER_DEPTH = 2
WRAPPER_KEYS = 100
LISTED_KEYS = 20


def recognises(job: ReadJob) -> bool:
    start = job.sample[after_space(job.sample) :]
    if job.file.ending in (".json", ".jsonl"):
        return start.startswith(("[", "{"))
    return bool(OPENS_LIST.match(start) or OPENS_OBJECT.match(start))


def read(job: ReadJob) -> Iterator[pa.Table]:
    for batch in batched(_records(job)):
        yield records.to_table(job, batch)


def _records(job: ReadJob) -> Iterator[tuple[Any, int]]:
    """Each record, with its size."""
    cursor = Cursor(job)
    if cursor.peek() == "{":
        first = cursor.value(is_document=True)
        if first is not SET_ASIDE:
            found = [first] if cursor.peek() else _records_inside(job, first)
            yield from ((record, cursor.size // len(found)) for record in found)
        yield from _items(job, cursor, in_list=False)
    while character := cursor.peek():
        if character != "[":
            raise cursor.broken(cursor.line, "a JSON list or object should start there")
        cursor.step()
        yield from _items(job, cursor, in_list=True)


def _items(job: ReadJob, cursor: Cursor, *, in_list: bool) -> Iterator[tuple[Any, int]]:
    """The values up to the end of the list, or else of the file."""
    # A list may hold bare values, such as texts. Its first item that is not null tells.
    of_bare_values = None if in_list else False
    value = None
    while character := cursor.peek():
        if in_list and character == "]":
            cursor.step()
            return
        if character == ",":
            cursor.step()
            continue
        line = cursor.line
        value = cursor.value()
        if value is SET_ASIDE:
            continue
        if of_bare_values is None and value is not None:
            of_bare_values = not isinstance(value, dict)
        if isinstance(value, dict) or of_bare_values:
            yield value, cursor.size
        else:
            job.reject(line, records.not_a_record(value), json.dumps(value))
    if in_list and value is not SET_ASIDE:
        job.reject(cursor.line, "the list is never closed, so the file may have been cut short", "")


def _records_inside(job: ReadJob, document: Object) -> list[Any]:
    """The records of a file that is one object."""
    lists = dict(_lists(document))
    key = job.options.records_key
    if key is not None:
        if key not in lists:
            raise unknown(f"list in {job.file.name} under the key", key, lists)
        return lists[job.guess("records_key", key)]
    if (rows := _as_table(job, document)) is not None:
        return rows
    candidates = [name for name, items in lists.items() if _holds_records(name, items)]
    if not candidates:
        return [document]
    key = max(candidates, key=lambda name: (name in USUAL_KEYS, len(lists[name])))
    if others := ", ".join([name for name in lists if name != key and lists[name]][:LISTED_KEYS]):
        job.note(f"The records are those under {key!r}. Set `dataset.read.records_key` to read another: {others}.")
    return lists[job.guess("records_key", key)]


def _lists(document: Object, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each list with its path.

    >>> dict(_lists({"tags": [1], "response": {"items": [2], "total": 1}}))
    {'tags': [1], 'response.items': [2]}
    """
    for key, value in document.items():
        if isinstance(value, list):
            yield prefix + key, value
        elif isinstance(value, dict) and prefix.count(".") < WRAPPER_DEPTH and len(value) < WRAPPER_KEYS:
            yield from _lists(value, f"{prefix}{key}.")


def _holds_records(name: str, items: list[Any]) -> bool:
    # The turns of one conversation are not records.
    are_turns = all(isinstance(item, dict) and ("role" in item or "from" in item) for item in items)
    if name in ("messages", "conversations") and are_turns:
        return False
    return name in USUAL_KEYS or share(isinstance(item, dict) for item in items) > MOST


def _as_table(job: ReadJob, document: Object) -> list[Object] | None:
    """The rows of a table as pandas and `datasets` write one, or of records keyed by their ids."""
    values = list(document.values())
    if _is_names_and_rows(document.get("columns"), document.get("data")):
        names = distinct(job, [str(name) for name in document["columns"]])
        return [dict(zip(names, row, strict=True)) for row in document["data"]]
    if not values or any(isinstance(document.get(key), list) for key in USUAL_KEYS):
        return None
    if _are_columns_as_lists(values):
        job.note("Each top-level key is a column.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) and value for value in values):
        return None
    keys = values[0].keys()
    if all(key.isdigit() for key in keys) and all(value.keys() == keys for value in values):
        job.note("Each top-level key is a column.")
        return [{name: column[key] for name, column in document.items()} for key in keys]
    if len(values) > 1 and all(value.keys() & keys for value in values):
        name = next(name for name in ID_COLUMNS if not any(name in value for value in values))
        job.note(f"Each top-level key is a record. The keys are in the column {name!r}.")
        return [{name: key, **value} for key, value in document.items()]
    return None


def _is_names_and_rows(names: Any, rows: Any) -> bool:
    if not (names and isinstance(names, list) and isinstance(rows, list)):
        return False
    rows_fit = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    return rows_fit and all(isinstance(name, str | int) for name in names)


def _are_columns_as_lists(values: list[Any]) -> bool:
    equally_long = all(isinstance(value, list) and len(value) == len(values[0]) for value in values)
    return equally_long and not all(map(records.are_objects, values))


JSON = Reader(read, recognises, (".json",))
