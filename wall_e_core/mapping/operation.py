"""One `map` or `filter` call, applied to Arrow tables. Datasets and the Python step all run it, so they agree.

`Dataset.map` is not used: it rewrites JSON columns with a parser that rounds floats, and refuses mixed types.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError, unknown
from wall_e_core.mapping.columns import Row, assembled, stored, transposed, values_of
from wall_e_core.storage import regrouping
from wall_e_core.storage.rows import unify
from wall_e_core.storage.values import feature_of, is_json

Names = str | Sequence[str] | None
CHUNK_ROWS = 1000


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


@dataclass
class Operation:
    fn: Callable[..., Any] | None
    filters: bool
    batched: bool
    batch_size: int | None
    with_indices: bool
    with_rank: bool
    input_columns: tuple[str, ...]
    remove_columns: tuple[str, ...]
    fn_kwargs: dict[str, Any]
    changed: set[str] = field(default_factory=set)
    """Columns that got other values, so that class names no longer describe them."""

    def __post_init__(self) -> None:
        if self.fn is None:
            return
        if not callable(self.fn):
            raise WallEError(f"A {type(self.fn).__name__} is not a function.", "Pass the function without calling it.")
        data = self.input_columns or ("batch" if self.batched else "row",)
        given = [*data, *["indices" if self.batched else "index"] * self.with_indices, *["rank"] * self.with_rank]
        try:
            inspect.signature(self.fn, follow_wrapped=False).bind(*given, **self.fn_kwargs)
        except TypeError as error:
            raise WallEError(
                f"The function does not fit these options: {error}.",
                f"It is called as fn({', '.join([*given, *(f'{key}=...' for key in self.fn_kwargs)])}).",
            ) from None
        except ValueError:  # A builtin that does not tell its signature.
            return

    def check(self, table: pa.Table) -> None:
        for name in (*self.input_columns, *self.remove_columns):
            if name not in table.column_names:
                raise unknown("column", name, table.column_names)

    def run(self, tables: Iterable[pa.Table], start: int = 0, rank: int | None = None) -> Iterator[pa.Table]:
        """The result, piece by piece. `start` is the index of the first row."""
        for table in self._chunks(tables):
            self.check(table)
            result = self._apply(table, start, rank)
            start += table.num_rows
            if result.num_rows:
                yield result

    def _chunks(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        if self.batched:
            whole_split = not self.batch_size or self.batch_size < 0
            sizes: Iterator[int] = repeat(sys.maxsize if whole_split else self.batch_size or 0)
        else:
            # The pieces start small, so that a stream's first row does not wait for a thousand.
            sizes = chain((2**power for power in range(10)), repeat(CHUNK_ROWS))
        return map(unify, regrouping.by_rows(tables, sizes))

    def _call(self, data: Row, index: int | list[int], rank: int | None) -> Any:
        arguments = [data[name] for name in self.input_columns] or [data]
        arguments += [index] * self.with_indices + [rank] * self.with_rank
        return self.fn(*arguments, **self.fn_kwargs) if self.fn else None

    def _apply(self, table: pa.Table, start: int, rank: int | None) -> pa.Table:
        given = {name: values_of(table, name) for name in self.input_columns or table.column_names}
        indices = range(start, start + table.num_rows)
        inputs = [{name: list(values) for name, values in given.items()}] if self.batched else transposed(given)
        handed = [dict(data) for data in inputs]
        calls: Iterable[Any] = [list(indices)] if self.batched else indices
        results = [self._call(data, index, rank) for data, index in zip(inputs, calls, strict=True)]
        if self.filters:
            kept = table.filter(self._mask(results[0] if self.batched else results, table.num_rows))
            return kept.drop_columns(list(self.remove_columns))
        gone = set(self.remove_columns)
        updates = []
        # Lists and dicts can be edited in place, so they are compared with a second copy.
        fresh = {name: values_of(table, name) if _is_editable(table.field(name)) else given[name] for name in given}
        for data, result, was, copy in zip(
            inputs, results, handed, [fresh] if self.batched else transposed(fresh), strict=True
        ):
            update = {} if result is data else self._update(result)
            if result is not None and not self.input_columns:
                # As in `datasets`, what the function did to its argument counts too.
                gone |= given.keys() - data.keys()
                edits = {k: v for k, v in data.items() if k not in was or v is not was[k] or _differs(v, copy[k])}
                update = self._update({k: v for k, v in edits.items() if k not in self.remove_columns}) | update
            updates.append(update)
        new = updates[0] if self.batched else _by_column(updates, table, gone)
        return self._merged(table, new, gone)

    def _mask(self, answers: Any, rows: int) -> pa.Array:
        if isinstance(answers, Mapping | str) or not hasattr(answers, "__len__") or len(answers) != rows:
            raise WallEError(f"A batched filter must give one answer for each of its {rows} rows.", "Return a list.")
        if any(isinstance(answer, Mapping) for answer in answers):
            raise WallEError("A filter returned a dict.", "Return True to keep the row, or use map to change it.")
        return pa.array([self.fn is None or bool(answer) for answer in answers], pa.bool_())

    def _update(self, result: Any) -> Row:
        if isinstance(result, pa.Table):
            result = result.to_pydict()
        elif hasattr(result, "to_dict") and hasattr(result, "columns"):
            result = result.to_dict("list")
        if result is not None and not isinstance(result, Mapping):
            raise WallEError(f"The function returned a {type(result).__name__}.", "Return a dict of columns.")
        if not self.batched:
            return dict(result or {})
        for name, values in (result or {}).items():
            if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
                raise WallEError(f"With batched=True, {name!r} must be a list.", "Return a value for each row.")
        return {
            name: values.tolist() if hasattr(values, "tolist") else list(values)
            for name, values in (result or {}).items()
        }

    def _merged(self, table: pa.Table, new: dict[str, list[Any]], gone: set[str]) -> pa.Table:
        columns = {f.name: (f, table[f.name]) for f in table.schema if f.name not in gone}
        for name, values in new.items():
            columns[name] = stored(name, values)
            if name not in table.column_names:
                continue
            old, array = table.field(name), columns[name][1]
            # Values that came back as they were keep their narrow type, class names or image bytes.
            if feature_of(old) or old.type != array.type:
                if array.equals(stored(name, values_of(table, name))[1]):
                    columns[name] = old, table[name]
                elif not feature_of(columns[name][0]):
                    self.changed.add(name)
        if not columns:
            raise WallEError("No column would be left.", "Return a column, or remove fewer.")
        if len({len(array) for _, array in columns.values()}) > 1:
            lengths = ", ".join(f"{name} {len(array)}" for name, (_, array) in columns.items())
            raise WallEError(
                f"The columns have different numbers of rows: {lengths}.",
                "To change the number of rows, name the old columns in remove_columns.",
            )
        return assembled(list(columns.values()))


def _is_editable(column: pa.Field) -> bool:
    return (pa.types.is_nested(column.type) or is_json(column.type)) and not feature_of(column)


def _differs(value: Any, copy: Any) -> bool:
    try:
        return value is not copy and bool(value != copy)
    except (ValueError, RuntimeError):  # An array or a tensor was put into it.
        return True


def _by_column(updates: list[Row], table: pa.Table, gone: set[str]) -> dict[str, list[Any]]:
    """A row that does not return a column keeps the value that it had."""
    columns = {}
    for name in dict.fromkeys(name for update in updates for name in update):
        partly = name in table.column_names and name not in gone and any(name not in update for update in updates)
        before = values_of(table, name) if partly else [None] * len(updates)
        columns[name] = [update.get(name, old) for update, old in zip(updates, before, strict=True)]
    return columns
