"""Giving the rows of a CSV or JSON Lines export the types that its card lists."""

import datetime
import json
from itertools import accumulate
from typing import Any

import pyarrow as pa

from wall_e_core.config.formats import CARD_FILE
from wall_e_core.errors import WallEError, first_line
from wall_e_core.storage import features as feature_metadata
from wall_e_core.storage.rows import conform
from wall_e_core.storage.values import is_json, is_list, is_text, to_values


def declared_schema(features: dict[str, Any]) -> pa.Schema:
    import datasets

    try:
        declared = datasets.Features.from_dict(features)
        empty = pa.Table.from_batches([], declared.arrow_schema)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise WallEError(
            f"The column types in {CARD_FILE} can't be used: {first_line(error)}.", "Export the dataset again."
        ) from error
    return feature_metadata.from_datasets(empty, declared).schema


def restore(table: pa.Table, schema: pa.Schema, *, from_csv: bool) -> pa.Table:
    """The rows in the types that they had before the export.

    >>> schema = pa.schema({"ids": pa.list_(pa.int8())})
    >>> restore(pa.table({"ids": ["[1, 2]"]}), schema, from_csv=True).to_pylist()
    [{'ids': [1, 2]}]
    """
    if added := [name for name in table.column_names if name not in schema.names]:
        raise _edited(added[0], "the card does not list it")
    columns = []
    for field in schema:
        try:
            columns.append(_restored_column(table, field, from_csv=from_csv))
        except (ValueError, TypeError, AttributeError, OverflowError, pa.ArrowException) as error:
            raise _edited(field.name, first_line(error)) from error
    return pa.Table.from_arrays(columns, schema=schema)


def _restored_column(table: pa.Table, field: pa.Field, *, from_csv: bool) -> pa.Array | pa.ChunkedArray:
    if field.name not in table.column_names:
        return conform(table.select([]), pa.schema([field]))[0]
    if _needs_only_a_cast(field.type):
        return conform(table.select([field.name]), pa.schema([field]))[0]
    values = to_values(table[field.name])
    is_written_as_json = pa.types.is_nested(field.type) or isinstance(field.type, pa.BaseExtensionType)
    if from_csv and is_written_as_json:
        values = [None if text is None else json.loads(text) for text in values]
    return _typed(values, field.type)


def _edited(column: str, why: str) -> WallEError:
    return WallEError(
        f"The column {column!r} does not match the export's card: {why}.",
        "If the data was edited, open the files in its dataset folder instead.",
    )


def _needs_only_a_cast(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _typed(values: list[Any], kind: pa.DataType) -> pa.Array:
    missing = pa.array([value is None for value in values], pa.bool_())
    if is_json(kind):
        texts = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
        return pa.array(texts, pa.string()).cast(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _typed(values, kind.storage_type))
    if pa.types.is_struct(kind):
        children = [_typed([value and value.get(field.name) for value in values], field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=missing)
    if is_list(kind):
        offsets = pa.array([0, *accumulate(len(value or ()) for value in values)], pa.int32())
        items = _typed([item for value in values for item in value or ()], kind.value_type)
        lists = pa.ListArray.from_arrays(offsets, items, mask=missing)
        return lists if lists.type == kind else lists.cast(kind)
    if pa.types.is_time(kind):
        return pa.array([value and datetime.time.fromisoformat(value) for value in values], kind)
    if pa.types.is_duration(kind):
        return pa.array([_duration(value) for value in values], kind)
    if any(isinstance(value, str) for value in values):
        return pa.array([None if value is None else str(value) for value in values], pa.string()).cast(kind)
    return pa.array(values, kind)


def _duration(value: Any) -> int | datetime.timedelta | None:
    """CSV holds a count of the unit, and JSON Lines what Python prints.

    >>> _duration("2 days, 0:00:05")
    datetime.timedelta(days=2, seconds=5)
    """
    if value is None:
        return None
    if ":" not in str(value):
        return int(value)
    whole_days, _, clock = value.rpartition(" ")
    days = int(whole_days.partition(" ")[0] or 0)
    hours, minutes, seconds = map(float, clock.split(":"))
    return datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
