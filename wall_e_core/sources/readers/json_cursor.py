"""Steps through a JSON text of any size, giving one value at a time to the standard parser.

ijson refuses the NaN that Python writes, turns half an emoji into "?", and can't go on after a broken record.
`json.load` needs over four times the file's size in memory.
"""

import codecs
import json
import re
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import limits, records
from wall_e_core.sources.readers.job import ReadJob

DECODER = json.JSONDecoder(strict=False)
# Comments, and the fence around text copied from a README, count as space.
SPACE = re.compile(r"(?:[\s\ufeff\x1a]+|//[^\n]*\n|/\*.*?\*/|```[a-z]*)*", re.DOTALL)
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")
# Characters held before the cursor, for a line's indentation, and after it, so that no number is cut.
MARGIN = 200
# An error this near the end of what is held may be a word or an escape that was cut.
LONGEST_TOKEN = 16
SET_ASIDE = object()


def after_space(text: str, at: int = 0) -> int:
    space = SPACE.match(text, at)
    return space.end() if space else at


class Cursor:
    def __init__(self, job: ReadJob) -> None:
        self._job = job
        self._chunks = codecs.iterdecode(job.chunks(), "utf-8", "surrogateescape")
        self._text = ""
        self._at = 0
        self.line = job.first_line
        # The length of the last value.
        self.size = 0

    def peek(self) -> str:
        """The next character that is not space, or "" at the end."""
        while True:
            self._move_to(after_space(self._text, self._at))
            if self._at < len(self._text) - MARGIN or not self._read_more():
                return self._text[self._at : self._at + 1]

    def step(self) -> None:
        """Pass the character that `peek` gave."""
        self._at += 1

    def value(self, *, is_document: bool = False) -> Any:
        """The next value, or SET_ASIDE. A document may be larger than a record."""
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._text) - LONGEST_TOKEN
                if near_end or error.msg.startswith("Unterminated"):
                    self._check_size(len(self._text) - self._at, is_document=is_document)
                    if self._read_more():
                        continue
                lines_down = self._text.count("\n", self._at, error.pos)
                return self._skip_record(records.invalid(error), lines_down)
            except RecursionError:
                return self._skip_record(records.TOO_DEEP)
            except ValueError:
                return self._skip_record(records.LONG_NUMBER)
            self.size = end - self._at
            self._check_size(self.size, is_document=is_document)
            if not is_document and self.size > limits.RECORD_VALUES:
                records.check_values(self._job, self.line, self._text[self._at : end].encode(errors="replace"))
            storable = self._check_storable(self._text[self._at : end])
            self._move_to(end)
            return value if storable else SET_ASIDE

    def broken(self, line: int, reason: str) -> WallEError:
        return WallEError(
            f"{self._job.file.name} can't be read past line {line}: {reason}.",
            "Correct it there. If the file was cut short, copy or download it again.",
        )

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """At least triple what is held, so that a large value is parsed only a few times."""
        keep_from = max(self._at - MARGIN, 0)
        kept = self._text[keep_from:]
        chunks, added = [], 0
        for chunk in self._chunks:
            chunks.append(chunk)
            added += len(chunk)
            if added >= 2 * len(kept):
                break
        if added:
            self._text = "".join([kept, *chunks])
            self._at -= keep_from
        return added > 0

    def _check_size(self, size: int, *, is_document: bool) -> None:
        if not is_document and size > limits.RECORD_BYTES:
            raise self._job.too_long(self.line)
        if size > limits.DOCUMENT_BYTES:
            raise WallEError(
                f"{self._job.file.name} is one JSON object of over {limits.DOCUMENT_BYTES >> 20} MB.",
                "Save its records as JSON Lines or as a top-level list, which can be any size.",
            )

    def _check_storable(self, text: str) -> bool:
        """Set aside what the standard parser accepts but Arrow can't hold."""
        may_be_too_deep = text.count("[") + text.count("{") > limits.NESTING
        if not may_be_too_deep and not SURROGATE.search(text):
            return True
        try:
            records.parse(text.encode("utf-8", "surrogateescape"))
        except ValueError as error:
            self._job.reject(self.line, records.reason(self._job, error), text)
            return False
        return True

    def _skip_record(self, reason: str, lines_down: int = 0) -> object:
        """Set a broken record aside and go on from the next one, which only its indentation can reveal."""
        line = self.line + lines_down
        indent = self._text[self._text.rfind("\n", 0, self._at) + 1 : self._at]
        starts_its_line = not indent.strip() and self._text.startswith("{", self._at)
        end = self._end_of_broken_record(indent) if starts_its_line else None
        if end is None:
            raise self.broken(line, reason)
        self._job.reject(line, reason, self._text[self._at : end])
        self._move_to(end)
        return SET_ASIDE

    def _end_of_broken_record(self, indent: str) -> int | None:
        while (following := self._text.find(f"\n{indent}{{", self._at)) < 0:
            if len(self._text) - self._at > limits.RECORD_BYTES:
                return None
            if not self._read_more():
                # It takes the rest of the file, unless that may hold other records.
                rest = self._text[self._at :]
                is_one_line = "\n" not in rest.strip("]\r\n ")
                is_one_block = indent and not re.search(rf"\n{indent}\}}, *\{{", rest)
                return len(self._text) if is_one_line or is_one_block else None
        return following
