"""Making sense of what a user's function returned, and of what it did to its argument."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.mapping.columns import Row, values_of
from wall_e_core.storage.values import feature_of, is_json


def check_answers(answers: Any, rows: int) -> None:
    """A filter must say yes or no for each row."""
    if isinstance(answers, Mapping | str) or not hasattr(answers, "__len__") or len(answers) != rows:
        raise WallEError(f"A batched filter must give one answer for each of its {rows} rows.", "Return a list.")
    if any(isinstance(answer, Mapping) for answer in answers):
        raise WallEError("A filter returned a dict.", "Return True to keep the row, or use map to change it.")


def as_columns(result: Any, *, batched: bool) -> Row:
    """A map function's result as a plain dict. For a batch, each value is a list.

    >>> as_columns({"size": (3, 4)}, batched=True), as_columns(None, batched=False)
    ({'size': [3, 4]}, {})
    """
    if result is None:
        return {}
    if isinstance(result, pa.Table):
        result = result.to_pydict()
    elif hasattr(result, "to_dict") and hasattr(result, "columns"):  # A pandas DataFrame.
        result = result.to_dict("list")
    if not isinstance(result, Mapping):
        raise WallEError(f"The function returned a {type(result).__name__}.", "Return a dict of columns.")
    if batched:
        return {name: _as_list(name, values) for name, values in result.items()}
    return dict(result)


def _as_list(name: str, values: Any) -> Any:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
        raise WallEError(f"With batched=True, {name!r} must be a list.", "Return a value for each row.")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def unedited(table: pa.Table, given: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The columns that the function was `given`, with those that it could edit in place read again."""
    columns = dict(given)
    for name in given:
        field = table.field(name)
        is_mutable = pa.types.is_nested(field.type) or is_json(field.type)
        if is_mutable and not feature_of(field):
            columns[name] = values_of(table, name)
    return columns


def edits(argument: Row, shallow_copy: Row, deep_copy: Row) -> Row:
    """The items of its argument that the function added, replaced or changed in place."""
    edited = {}
    for name, value in argument.items():
        is_assigned = name not in shallow_copy or value is not shallow_copy[name]
        if is_assigned or _differs(value, deep_copy[name]):
            edited[name] = value
    return edited


def _differs(value: Any, copy: Any) -> bool:
    try:
        return value is not copy and bool(value != copy)
    except (ValueError, RuntimeError):  # An array or a tensor was put into it.
        return True


def by_column(updates: list[Row], table: pa.Table, removed: set[str]) -> dict[str, list[Any]]:
    """Each row's update, as columns. A row that does not return a column keeps the value that it had.

    >>> by_column([{"word": "ash"}, {"size": 3}], pa.table({"word": ["oak", "elm"]}), removed=set())
    {'word': ['ash', 'elm'], 'size': [None, 3]}
    """
    columns = {}
    for name in dict.fromkeys(name for update in updates for name in update):
        has_old_values = name in table.column_names and name not in removed
        if has_old_values and any(name not in update for update in updates):
            old_values = values_of(table, name)
        else:
            old_values = [None] * len(updates)
        columns[name] = [update.get(name, old) for update, old in zip(updates, old_values, strict=True)]
    return columns
