"""JSON Lines: a record on each line."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from wall_e_core.sources.readers import records, scan
from wall_e_core.sources.readers.guessing import MOST, first_lines, share
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.storage.rows import EXACT_IN_FLOAT
from wall_e_core.storage.values import is_json

ENDINGS = (".jsonl", ".ndjson", ".jsonlines", ".jl")
SAMPLE_LINES = 200
# How far a second line is looked for, below a first that is longer than the sample.
SEARCHED_CHUNKS = 10
ARROW_BLOCK_BYTES = 2 << 20


def recognises(job: ReadJob) -> bool:
    lines = first_lines(job.sample, SAMPLE_LINES)
    if not lines:
        return False
    values = [_parsed(line) for line in lines]
    first = lines[0].strip()
    if first == "{" or (first.startswith("[") and values[0] is None):
        # The line only opens a larger document.
        return False
    has_ending = job.file.ending in ENDINGS
    if len(lines) == 1:
        is_one_record = has_ending and not _wraps_squad(values[0])
        return first.startswith("{") and (is_one_record or _has_second_line(job))
    objects = share(isinstance(value, dict) for value in values)
    mostly_json = share(value is not None for value in values) > MOST
    if has_ending:
        return mostly_json or objects > 0
    if job.file.ending == ".json":
        return mostly_json or (objects > 0 and values[0] is not None)
    return objects >= MOST


def _parsed(line: bytes | str) -> Any:
    try:
        return records.parse(line)
    except ValueError:
        return None


def _wraps_squad(value: Any) -> bool:
    data = value.get("data") if isinstance(value, dict) else None
    return isinstance(data, list) and bool(data) and records.is_article(data[0])


def _has_second_line(job: ReadJob) -> bool:
    in_first_line = True
    for index, chunk in enumerate(islice(job.chunks(), SEARCHED_CHUNKS)):
        if index == 0:
            chunk = chunk.lstrip()
        if in_first_line:
            _, line_feed, chunk = chunk.partition(b"\n")
            in_first_line = not line_feed
        if chunk.strip():
            return chunk.lstrip().startswith(b"{")
    return False


def read(job: ReadJob) -> Iterator[pa.Table]:
    of_objects = _holds_objects(job.sample)
    # That of the last block, if Arrow's parser can be trusted with it.
    schema = None
    for line, block in job.blocks():
        if block.isspace():
            continue
        # Only a block's first line can have begun in an earlier chunk, and so be longer than one.
        records.check_values(job, line, block[: block.find(b"\n")])
        if schema and (table := _by_arrow(block, schema)) is not None:
            yield table
        elif values := list(_values(job, line, block, of_objects=of_objects)):
            table = records.to_table(job, values)
            rows_are_lines = of_objects and not records.is_article(values[0])
            schema = table.schema if rows_are_lines and all(map(_is_plain, table.schema.types)) else None
            yield table


def _holds_objects(sample: str) -> bool:
    """Whether the lines are meant to be objects, and not bare texts or lists."""
    starts = Counter(line.lstrip("\ufeff \t")[:1] for line in first_lines(sample, SAMPLE_LINES))
    return starts["{"] >= max(starts["["], starts['"'], 1)


def _values(job: ReadJob, first: int, block: bytes, *, of_objects: bool) -> Iterator[Any]:
    for number, line in enumerate(block.split(b"\n"), first):
        if not line or line.isspace():
            continue
        try:
            value = records.parse(line)
        except ValueError as error:
            if rescued := _rescued(line):
                yield from rescued
            else:
                job.reject(number, records.reason(job, error), line)
        else:
            if type(value) is dict or not of_objects:
                yield value
            else:
                job.reject(number, records.not_a_record(value), line)


def _rescued(line: bytes) -> list[Any]:
    r"""The records on a line with a comma at its end, or with carriage returns between them.

    >>> _rescued(b'{"a": 1}\r{"a": 2},')
    [{'a': 1}, {'a': 2}]
    """
    parts = [part.rstrip().removesuffix(b",") for part in line.split(b"\r") if part.strip()]
    values = [_parsed(part) for part in parts]
    return values if all(type(value) is dict for value in values) else []


def _is_plain(kind: pa.DataType) -> bool:
    """Whether it holds no values of mixed kinds, and no nested value whose type is still open."""
    if pa.types.is_list(kind):
        return not pa.types.is_null(kind.value_type) and _is_plain(kind.value_type)
    if pa.types.is_struct(kind):
        return all(not pa.types.is_null(field.type) and _is_plain(field.type) for field in kind)
    return not is_json(kind)


def _by_arrow(block: bytes, schema: pa.Schema) -> pa.Table | None:
    """The block by Arrow's parser, or None where that might differ from parsing each line.

    With the schema given, it turns no text into dates and no huge integer into a float.
    """
    data = np.frombuffer(block, np.uint8)
    ends = scan.positions(block, b"\n")
    starts = np.concatenate([[0], ends[:-1] + 1])
    lasts = np.where(data[ends - 1] == ord("\r"), ends - 2, ends - 1)
    filled = lasts >= starts
    # Arrow also accepts an object that spans lines, or several on one.
    if (data[starts[filled]] != ord("{")).any() or (data[lasts[filled]] != ord("}")).any():
        return None
    longest_line = int((ends - starts).max()) + 2
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(block_size=max(ARROW_BLOCK_BYTES, longest_line)),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    exact = all(_is_exact(chunk) for column in table.columns for chunk in column.chunks)
    return table.combine_chunks() if exact and table.num_rows == filled.sum() else None


def _is_exact(array: pa.Array) -> bool:
    if pa.types.is_list(array.type):
        return _is_exact(array.flatten())
    if pa.types.is_struct(array.type):
        # Arrow fills in a key that an object lacks, and then it can't be told from a null.
        return all(child.null_count == array.null_count and _is_exact(child) for child in array.flatten())
    if pa.types.is_floating(array.type):
        return (pc.max(pc.abs(array)).as_py() or 0) < EXACT_IN_FLOAT
    return True


JSONL = Reader(read, recognises, ENDINGS)
