"""JSON Lines: a record on each line."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from wall_e_core.sources.readers import records
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.storage.rows import EXACT_IN_FLOAT
from wall_e_core.storage.values import is_json

ENDINGS = (".jsonl", ".ndjson", ".jsonlines", ".jl")


def recognises(job: ReadJob) -> bool:
    lines = [line for line in job.sample.split("\n", 200)[:200] if line.strip()]
    values = [_parsed(line) for line in lines]
    # An indented line, or one that only opens a bracket, is part of a larger document.
    if not lines or lines[0].strip() in ("[", "{") or (lines[0].lstrip()[0] == "[" and values[0] is None):
        return False
    objects = sum(isinstance(value, dict) for value in values)
    named = job.file.ending in ENDINGS
    if len(lines) == 1:
        if not objects:
            # A first line that is longer than the sample.
            return lines[0].lstrip()[0] == "{" and (named or _has_second_line(job))
        return not _wraps_records(values[0], named) or _has_second_line(job)
    if named or job.file.ending == ".json":
        others = sum(value is not None for value in values)
        return others > len(lines) / 2 or (objects > 0 and (named or values[0] is not None))
    return objects >= len(lines) / 2


def _parsed(line: str) -> Any:
    try:
        return records.parse(line)
    except ValueError:
        return None


def _wraps_records(value: dict[str, Any], named: bool) -> bool:
    data = value.get("data")
    return not named or (isinstance(data, list) and any(map(records.is_article, data[:1])))


def _has_second_line(job: ReadJob) -> bool:
    ended = False
    for index, chunk in enumerate(job.chunks()):
        if not ended:
            _, found, chunk = (chunk if index else chunk.lstrip()).partition(b"\n")
            ended = bool(found)
        if chunk.strip():
            return chunk.lstrip().startswith(b"{")
        if index > 8:
            break
    return False


def read(job: ReadJob) -> Iterator[pa.Table]:
    start = [line.lstrip("\ufeff \t")[:1] for line in job.sample.split("\n", 200)[:200] if line.strip()]
    of_objects = start.count("{") >= max(start.count("["), start.count('"')) and "{" in start
    schema = None
    for line, block in job.blocks():
        if block.isspace():
            continue
        table = _by_arrow(block, schema) if schema else None
        if table is None:
            values = list(_values(job, line, block, of_objects))
            if not values:
                continue
            table = records.to_table(job, values)
            plain = of_objects and not records.is_article(values[0]) and all(map(_is_plain, table.schema.types))
            schema = table.schema if plain else None
        yield table


def _values(job: ReadJob, first: int, block: bytes, of_objects: bool) -> Iterator[Any]:
    for number, line in enumerate(block.split(b"\n"), first):
        if not line or line.isspace():
            continue
        try:
            value = records.parse(line)
        except UnicodeDecodeError:
            job.reject(number, job.undecodable, line)
        except ValueError as error:
            yield from _rescued(job, number, line, str(error))
        else:
            if type(value) is dict or not of_objects:
                yield value
            else:
                job.reject(number, records.not_a_record(value), line)


def _rescued(job: ReadJob, number: int, line: bytes, reason: str) -> list[Any]:
    """The records on a line with a comma at its end, or with carriage returns between them."""
    try:
        values = [records.parse(part.rstrip().removesuffix(b",")) for part in line.split(b"\r") if part.strip()]
        if all(type(value) is dict for value in values):
            return values
    except ValueError:
        pass
    job.reject(number, reason, line)
    return []


def _is_plain(kind: pa.DataType) -> bool:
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
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.concatenate([[0], ends[:-1] + 1])
    last = ends - 1 - (data[ends - 1] == ord("\r"))
    filled = last >= starts
    if not ((data[starts[filled]] == ord("{")).all() and (data[last[filled]] == ord("}")).all()):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(block_size=max(2 << 20, int((ends - starts).max()) + 2)),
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
    return not pa.types.is_floating(array.type) or (pc.max(pc.abs(array)).as_py() or 0) < EXACT_IN_FLOAT


JSONL = Reader(read, recognises, ENDINGS)
