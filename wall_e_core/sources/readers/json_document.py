"""A JSON document: a list of records, records under a key, a table by columns, or objects one after another."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError, unknown
from wall_e_core.sources.readers import limits, records
from wall_e_core.sources.readers.header import distinct
from wall_e_core.sources.readers.job import Reader, ReadJob, batched

DECODER = json.JSONDecoder(strict=False)
# Comments, and the fence around text copied from a README, count as space.
SPACE = re.compile(r"(?:[\s\ufeff\x1a]+|//[^\n]*\n|/\*.*?\*/|```[a-z]*)*", re.DOTALL)
OPENING = re.compile(r'\[\s*(\{\s*["}]|\[|\]\s*$|"[^\n]*"\s*[,\]])|\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")
USUAL_KEYS = ("data", "train", "rows", "records", "examples", "instances", "items")
BAD = object()


def recognises(job: ReadJob) -> bool:
    start = job.sample[_after_space(job.sample, 0) :]
    if job.file.ending in (".json", ".jsonl"):
        return start.startswith(("[", "{"))
    # Prose can start with "[[" too.
    return bool(OPENING.match(start)) and not re.match(r"\[\[[^\W\d]", start)


def _after_space(text: str, at: int) -> int:
    match = SPACE.match(text, at)
    return match.end() if match else at


class Cursor:
    """Reads one value at a time, holding little more than that value."""

    def __init__(self, job: ReadJob) -> None:
        self.job, self.text, self.at, self.size = job, "", 0, 0
        self._chunks = codecs.iterdecode(job.chunks(), "utf-8", "surrogateescape")
        self._line, self._counted = 1 + (job.options.skip_lines or 0), 0

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def more(self) -> bool:
        """At least double what is held, so that a large value is parsed only a few times."""
        # The start of the line is kept, for its indentation.
        keep = max(self.text.rfind("\n", 0, self.at), self.at - 200, 0)
        self._line, pieces, added = self.line, [self.text[keep:]], 0
        for chunk in self._chunks:
            pieces.append(chunk)
            added += len(chunk)
            if added >= 2 * len(pieces[0]):
                break
        self.text, self.at = "".join(pieces), self.at - keep
        self._counted = self.at
        return added > 0

    def peek(self) -> str:
        while True:
            self.at = _after_space(self.text, self.at)
            if self.at < len(self.text) - 200 or not self.more():
                return self.text[self.at : self.at + 1]

    def value(self, limit: int) -> Any:
        """The next value, or BAD if it was set aside."""
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self.text) - 16 or error.msg.startswith("Unterminated")
                if cut_off and len(self.text) - self.at > limit:
                    raise self._too_long(limit) from None
                line = self.line + self.text.count("\n", self.at, error.pos)
                if not (cut_off and self.more()):
                    return self._skip(line, records.invalid(error, error.colno))
            except RecursionError:
                return self._skip(self.line, records.TOO_DEEP)
            except ValueError:
                return self._skip(self.line, records.LONG_NUMBER)
            else:
                return self._checked(value, end, limit)

    def _checked(self, value: Any, end: int, limit: int) -> Any:
        text, self.size = self.text[self.at : end], end - self.at
        if self.size > limit:
            raise self._too_long(limit)
        if SURROGATE.search(text) or text.count("[") + text.count("{") > limits.NESTING:
            try:
                records.parse(text.encode("utf-8", "surrogateescape"))
            except ValueError as error:
                undecodable = isinstance(error, UnicodeDecodeError)
                self.job.reject(self.line, self.job.undecodable if undecodable else str(error), text)
                value = BAD
        self.at = end
        return value

    def _too_long(self, limit: int) -> WallEError:
        if limit == limits.RECORD_BYTES:
            return self.job.too_long(self.line)
        return WallEError(
            f"{self.job.file.name} is one JSON object of over {limit >> 20} MB.",
            "Save its records as JSON Lines or as a top-level list, which can be any size.",
        )

    def _skip(self, line: int, reason: str) -> Any:
        """Set a broken record aside and go on from the next one, which only its indentation can reveal."""
        indent = self.text[self.text.rfind("\n", 0, self.at) + 1 : self.at]
        following = re.compile(rf"\n{re.escape(indent)}(?=\{{)")
        shown = self.text[self.at : self.at + 500]
        while not (found := following.search(self.text, self.at)):
            if len(self.text) - self.at > limits.RECORD_BYTES or not self.more():
                break
        # With no next record in sight, it must be the last: nothing else may start at its depth.
        rest = self.text[self.at :] if not found else ""
        last = (
            bool(indent)
            and len(rest) <= limits.RECORD_BYTES
            and not re.search(rf"\n{re.escape(indent)}\}}, *\{{", rest)
        )
        if indent.strip() or not shown.startswith("{") or not (found or last or "\n" not in rest.strip("]\r\n ")):
            raise self.broken(line, reason)
        self.job.reject(line, reason, shown[: found.start() - self.at] if found else shown)
        self.at = found.end() if found else len(self.text)
        return BAD

    def broken(self, line: int, reason: str) -> WallEError:
        return WallEError(
            f"{self.job.file.name} can't be read past line {line}: {reason}.",
            "Correct it there. If the file was cut short, copy or download it again.",
        )


def read(job: ReadJob) -> Iterator[pa.Table]:
    for batch in batched(_records(job)):
        yield records.to_table(job, batch)


def _records(job: ReadJob) -> Iterator[tuple[Any, int]]:
    cursor = Cursor(job)
    if cursor.peek() == "{":
        document = cursor.value(limits.DOCUMENT_BYTES)
        if document is not BAD:
            found = [document] if cursor.peek() else _inside(job, document)
            yield from ((record, cursor.size // len(found)) for record in found)
        yield from _items(cursor)
    while cursor.peek():
        if cursor.peek() != "[":
            raise cursor.broken(cursor.line, "a JSON list or object should start there")
        cursor.at += 1
        yield from _items(cursor, closing="]")


def _items(cursor: Cursor, closing: str = "") -> Iterator[tuple[Any, int]]:
    of_objects, value = None, None
    while (char := cursor.peek()) != closing:
        if not char:
            if value is not BAD:
                cursor.job.reject(cursor.line, "the list is never closed, so the file may have been cut short", "")
            return
        if char == ",":
            cursor.at += 1
            continue
        line, value = cursor.line, cursor.value(limits.RECORD_BYTES)
        if value is BAD:
            continue
        if of_objects is None and value is not None:
            of_objects = type(value) is dict or not closing
        if type(value) is dict or of_objects is False:
            yield value, cursor.size
        else:
            cursor.job.reject(line, records.not_a_record(value), json.dumps(value))
    cursor.at += len(closing)


def _inside(job: ReadJob, document: dict[str, Any]) -> list[Any]:
    """The records that a single top-level object holds."""
    lists = dict(_lists(document))
    if (key := job.options.records_key) is None:
        if (rows := _as_table(job, document)) is not None:
            return rows
        candidates = [name for name, items in lists.items() if _holds_records(items, name)]
        if not candidates:
            return [document]
        key = max(candidates, key=lambda name: (name in USUAL_KEYS, len(lists[name])))
    elif key not in lists:
        raise unknown(f"list in {job.file.name} under the key", key, lists)
    job.guess("records_key", key)
    if (others := [name for name in lists if name != key and lists[name]]) and not job.options.records_key:
        job.note(f"The records are those under {key!r}. Set records_key to read another: {', '.join(others[:20])}.")
    return lists[key]


def _lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, list):
            yield prefix + key, value
        elif isinstance(value, dict) and prefix.count(".") < 2 and len(value) < 100:
            yield from _lists(value, f"{prefix}{key}.")


def _holds_records(items: list[Any], name: str) -> bool:
    # The turns of one conversation are not records.
    if name in ("messages", "conversations") and all(
        isinstance(i, dict) and {"role", "from"} & i.keys() for i in items
    ):
        return False
    return name in USUAL_KEYS or sum(isinstance(item, dict) for item in items) > len(items) / 2


def _as_table(job: ReadJob, document: dict[str, Any]) -> list[Any] | None:
    """The rows of a table as pandas and `datasets` write one, or of records keyed by their ids."""
    names, data, values = document.get("columns"), document.get("data"), list(document.values())
    listed = isinstance(names, list) and all(isinstance(name, str | int) for name in names)
    if names and listed and isinstance(data, list) and all(type(r) is list and len(r) == len(names) for r in data):
        names = distinct(job, list(map(str, names)))
        return [dict(zip(names, row, strict=True)) for row in data]
    if not values or any(key in USUAL_KEYS and isinstance(value, list) for key, value in document.items()):
        return None
    by_position = all(isinstance(v, list) and len(v) == len(values[0]) for v in values)
    if by_position and not all(isinstance(item, dict) for item in chain.from_iterable(values)):
        job.note("Each top-level key is a column.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) and value for value in values):
        return None
    if all(value.keys() == values[0].keys() for value in values) and all(key.isdigit() for key in values[0]):
        job.note("Each top-level key is a column.")
        return [{name: column[index] for name, column in document.items()} for index in values[0]]
    if len(values) > 1 and all(value.keys() & values[0].keys() for value in values):
        name = next(name for name in ("id", "key", "record_key", "__key__") if not any(name in v for v in values))
        job.note(f"Each top-level key is a record. The keys are in the column {name!r}.")
        return [{name: key, **value} for key, value in document.items()]
    return None


JSON = Reader(read, recognises, (".json",))
