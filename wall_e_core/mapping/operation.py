"""One `map` or `filter` call, applied to Arrow tables. Datasets and the Python step all run it, so they agree.

`Dataset.map` is not used: it rewrites JSON columns with a parser that rounds floats, and refuses mixed types.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError, unknown
from wall_e_core.mapping import returned
from wall_e_core.mapping.columns import Row, assembled, stored, transposed, values_of
from wall_e_core.storage import regrouping
from wall_e_core.storage.rows import unify
from wall_e_core.storage.values import feature_of

Names = str | Sequence[str] | None
CHUNK_ROWS = 1000
# The first chunks are small, so that a stream's first row does not wait for a thousand.
FIRST_CHUNK_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)


def as_names(names: Names) -> tuple[str, ...]:
    if isinstance(names, str):
        return (names,)
    return tuple(names or ())


@dataclass
class Operation:
    """A function and the options of `Dataset.map`.

    >>> sizing = Operation(
    ...     lambda row, index: {"size": len(row["word"]), "index": index},
    ...     filters=False, batched=False, batch_size=None, with_indices=True, with_rank=False,
    ...     input_columns=(), remove_columns=("word",), fn_kwargs={},
    ... )
    >>> unify(list(sizing.run([pa.table({"word": ["oak", "birch"]})]))).to_pydict()
    {'size': [3, 5], 'index': [0, 1]}
    """

    fn: Callable[..., Any] | None
    filters: bool
    """Whether this is `filter` and not `map`."""
    batched: bool
    batch_size: int | None
    with_indices: bool
    with_rank: bool
    input_columns: tuple[str, ...]
    remove_columns: tuple[str, ...]
    fn_kwargs: dict[str, Any]
    explain: Callable[[BaseException, int | list[int]], Exception] | None = None
    """Given what the function raised and the index or indices of its rows, gives the error to raise instead."""
    after_call: Callable[[int], None] | None = None
    """Hears how many rows each call had."""
    changed: set[str] = field(default_factory=set)
    """Columns that got other values, so that class names no longer describe them."""

    def __post_init__(self) -> None:
        if self.fn is None:
            return
        if not callable(self.fn):
            raise WallEError(f"A {type(self.fn).__name__} is not a function.", "Pass the function without calling it.")
        names = self._argument_names()
        try:
            inspect.signature(self.fn, follow_wrapped=False).bind(*names, **self.fn_kwargs)
        except TypeError as error:
            names += [f"{key}=..." for key in self.fn_kwargs]
            raise WallEError(
                f"The function does not fit these options: {error}.", f"It is called as fn({', '.join(names)})."
            ) from None
        except ValueError:  # A builtin that does not tell its signature.
            return

    def _argument_names(self) -> list[str]:
        data, index = ("batch", "indices") if self.batched else ("row", "index")
        names = list(self.input_columns) or [data]
        if self.with_indices:
            names.append(index)
        if self.with_rank:
            names.append("rank")
        return names

    def check(self, table: pa.Table) -> None:
        """Refuse a table that lacks a column which the options name."""
        for name in (*self.input_columns, *self.remove_columns):
            if name not in table.column_names:
                raise unknown("column", name, table.column_names)

    def run(self, tables: Iterable[pa.Table], start: int = 0, rank: int | None = None) -> Iterator[pa.Table]:
        """The result, piece by piece. `start` is the index of the first row."""
        apply = self._filter if self.filters else self._map
        for group in regrouping.by_rows(tables, self._chunk_sizes()):
            table = unify(group)
            self.check(table)
            result = apply(table, range(start, start + table.num_rows), rank)
            start += table.num_rows
            if result.num_rows:
                yield result

    def _chunk_sizes(self) -> Iterator[int]:
        if not self.batched:
            return chain(FIRST_CHUNK_ROWS, repeat(CHUNK_ROWS))
        if self.batch_size and self.batch_size > 0:
            return repeat(self.batch_size)
        # As in `datasets`, any other batch size means the whole split.
        return repeat(sys.maxsize)

    def _given_columns(self, table: pa.Table) -> dict[str, list[Any]]:
        return {name: values_of(table, name) for name in self.input_columns or table.column_names}

    def _inputs(self, columns: dict[str, list[Any]]) -> list[Row]:
        """The data for each call: one batch, or each row."""
        if self.batched:
            return [{name: list(values) for name, values in columns.items()}]
        return transposed(columns)

    def _call_each(self, inputs: list[Row], indices: range, rank: int | None) -> list[Any]:
        positions: Iterable[int | list[int]] = [list(indices)] if self.batched else indices
        results = []
        for data, index in zip(inputs, positions, strict=True):
            results.append(self._call(data, index, rank))
            if self.after_call:
                self.after_call(len(indices) // len(inputs))
        return results

    def _call(self, data: Row, index: int | list[int], rank: int | None) -> Any:
        if self.fn is None:
            return None
        arguments = [data[name] for name in self.input_columns] or [data]
        if self.with_indices:
            arguments.append(index)
        if self.with_rank:
            arguments.append(rank)
        try:
            return self.fn(*arguments, **self.fn_kwargs)
        except (Exception, SystemExit) as error:
            if self.explain is None or isinstance(error, WallEError):
                raise
            raise self.explain(error, index) from error

    def _filter(self, table: pa.Table, indices: range, rank: int | None) -> pa.Table:
        results = self._call_each(self._inputs(self._given_columns(table)), indices, rank)
        answers = results[0] if self.batched else results
        returned.check_answers(answers, table.num_rows)
        kept = pa.array([self.fn is None or bool(answer) for answer in answers], pa.bool_())
        return table.filter(kept).drop_columns(list(self.remove_columns))

    def _map(self, table: pa.Table, indices: range, rank: int | None) -> pa.Table:
        given = self._given_columns(table)
        inputs = self._inputs(given)
        shallow_copies = [dict(data) for data in inputs]
        results = self._call_each(inputs, indices, rank)
        deep_copies = self._inputs(returned.unedited(table, given))

        removed = set(self.remove_columns)
        updates = []
        for data, result, shallow_copy, deep_copy in zip(inputs, results, shallow_copies, deep_copies, strict=True):
            update = {} if result is data else returned.as_columns(result, batched=self.batched)
            if result is not None and not self.input_columns:
                # As in `datasets`, what the function did to its argument counts too.
                removed |= given.keys() - data.keys()
                edits = returned.edits(data, shallow_copy, deep_copy)
                for name in self.remove_columns:
                    edits.pop(name, None)
                update = returned.as_columns(edits, batched=self.batched) | update
            updates.append(update)
        new_columns = updates[0] if self.batched else returned.by_column(updates, table, removed)
        return self._merged(table, new_columns, removed)

    def _merged(self, table: pa.Table, new_columns: dict[str, list[Any]], removed: set[str]) -> pa.Table:
        columns = {old.name: (old, table[old.name]) for old in table.schema if old.name not in removed}
        for name, values in new_columns.items():
            columns[name] = self._stored(table, name, values)
        if not columns:
            raise WallEError("No column would be left.", "Return a column, or remove fewer.")
        lengths = {name: len(array) for name, (_, array) in columns.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} {length}" for name, length in lengths.items())
            raise WallEError(
                f"The columns have different numbers of rows: {listed}.",
                "To change the number of rows, name the old columns in `remove_columns`.",
            )
        return assembled(list(columns.values()))

    def _stored(self, table: pa.Table, name: str, values: list[Any]) -> tuple[pa.Field, Any]:
        """Values that came back as they were keep their narrow type, class names or image bytes."""
        new_field, array = stored(name, values)
        if name not in table.column_names:
            return new_field, array
        old_field = table.field(name)
        if old_field.type == array.type and not feature_of(old_field):
            return new_field, array
        _, old_array = stored(name, values_of(table, name))
        if array.equals(old_array):
            return old_field, table[name]
        if not feature_of(new_field):
            self.changed.add(name)
        return new_field, array
