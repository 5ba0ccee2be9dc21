"""A step that runs a function through the real `Dataset.map`."""

import ast
import contextlib
import copy
import functools
import importlib
import inspect
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import Field

from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.steps.base import Code, Columns, TableStep, put, require
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage import cache, values
from wall_e_core.storage.rows import rows_to_table, unify
from wall_e_core.storage.tables import ROW

EXAMPLE = "example:"
RESULT = "__result__"
MAP_OPTIONS = {"batched", "batch_size", "with_indices", "with_rank", "fn_kwargs"}


@dataclass(frozen=True)
class Trace:
    """One real call of the function, and what became of its result."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    returned: Any
    stored: pa.Table


class Python(TableStep):
    """Run a Python function, as `Dataset.map` does."""

    kind = "python"
    function: str = ""
    """module:function, or example:NAME. Leave it empty to use the last function of the code."""
    code: Code = ""
    """Python that defines the function."""
    batched: bool = False
    batch_size: int = Field(default=1000, ge=1)
    with_indices: bool = False
    with_rank: bool = False
    input_columns: Columns = ()
    """Pass these columns' values by position, instead of the whole row."""
    remove_columns: Columns = ()
    fn_kwargs: dict[str, Any] = Field(default_factory=dict)
    num_proc: int | None = Field(default=None, ge=1, le=64)

    def describe(self) -> str:
        return f"Run {self.function or 'the typed function'}"

    @property
    def runs_user_code(self) -> bool:
        return not self.function.startswith(EXAMPLE)

    def signature(self) -> str:
        """The signature that these options require."""
        data = list(self.input_columns) or ["batch: dict[str, list]" if self.batched else "example: dict"]
        index = ["indices: list[int]" if self.batched else "index: int"] * self.with_indices
        parameters = [*data, *index, *["rank: int | None"] * self.with_rank, *self.fn_kwargs]
        return f"def function({', '.join(parameters)}) -> {'dict[str, list]' if self.batched else 'dict'}"

    @functools.cached_property
    def callable(self) -> Callable[..., Any]:
        if not self.runs_user_code:
            name = self.function.removeprefix(EXAMPLE)
            if name not in EXAMPLES:
                raise unknown("example", name, EXAMPLES)
            found = EXAMPLES[name].function() if EXAMPLES[name].is_factory else EXAMPLES[name].function
        else:
            with _users_errors("Loading the function"):
                found = _imported(self.function) if ":" in self.function else _typed(self.code, self.function)
        if not callable(found):
            raise WallEError("No function was found.", "Give module:function, or type code with a def in it.")
        return found

    def ingredients(self) -> dict[str, Any]:
        from wall_e_core.storage.hashing import function_fingerprint

        # What cannot be hashed gets a new key each time, as in `datasets`: recomputing is safe, a stale result is not.
        hashed = function_fingerprint(self.callable, self.fn_kwargs) or uuid.uuid4().hex
        return {**self.model_dump(mode="json", exclude={"code", "function"}), "function": [hashed, self.code]}

    def apply(self, splits: dict[str, pa.Table]) -> dict[str, pa.Table]:
        mapped = {name: self._map(table, self.callable, self.num_proc) for name, table in splits.items() if len(table)}
        if not mapped:
            return splits
        whole, result, start = unify(list(mapped.values())), {}, 0
        for name, table in splits.items():
            result[name] = whole.slice(start, len(table)).append_column(ROW, table[ROW])
            start += len(table)
        return result

    def trace(self, table: pa.Table) -> Trace:
        """Run on the first row, or the first few of a batch, in this process, and record the call."""
        calls = []

        def recording(*arguments: Any, **keywords: Any) -> Any:
            seen = copy.deepcopy(tuple(dict(a) if isinstance(a, Mapping) else a for a in arguments))
            returned = self.callable(*arguments, **keywords)
            calls.append((seen, keywords, dict(returned) if isinstance(returned, Mapping) else returned))
            return returned

        stored = self._map(table.slice(0, min(self.batch_size, 4) if self.batched else 1), recording, None)
        return Trace(*calls[0], stored)

    def _map(self, table: pa.Table, function: Callable[..., Any], num_proc: int | None) -> pa.Table:
        require(table, *self.input_columns, *self.remove_columns)
        self._check_signature()
        data = table.select(values.column_names(table))
        returned = self._call(data, function, num_proc)
        if len(returned) != len(table) and returned.num_columns:
            raise WallEError(
                f"The function turned {len(table):,} rows into {len(returned):,}, so rows would lose their source.",
                "Return one row for each row. To add or merge rows, use BaseMapDataset.map.",
            )
        result = data.drop_columns(list(self.remove_columns))
        for name, column in zip(returned.column_names, returned.columns, strict=True):
            # A column that comes back as it was keeps its class names.
            if name not in result.column_names or not result[name].equals(column):
                result = put(result, name, column)
        if not result.num_columns:
            raise WallEError("No column is left.", "Return a dict of new columns, or remove fewer.")
        return result

    def _call(self, data: pa.Table, function: Callable[..., Any], num_proc: int | None) -> pa.Table:
        """`Dataset.map` makes the calls. We store the results, as it would round floats and cast to the old types."""
        from wall_e_core.storage.exact_dataset import to_dataset

        cache.folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.folder(), ignore_cleanup_errors=True) as folder:
            with _users_errors("The function"):
                mapped = to_dataset(data, "input").map(
                    functools.partial(_pickling, function, self.batched, self.remove_columns),
                    **self.model_dump(include=MAP_OPTIONS),
                    input_columns=list(self.input_columns) or None,
                    remove_columns=data.column_names,
                    num_proc=num_proc,
                    cache_file_name=str(Path(folder, "mapped.arrow")),
                    new_fingerprint="output",
                )
            return unify([rows_to_table([pickle.loads(row) for row in part[RESULT]]) for part in mapped.iter(10_000)])

    def _check_signature(self) -> None:
        count = (len(self.input_columns) or 1) + self.with_indices + self.with_rank
        try:
            inspect.signature(self.callable).bind(*range(count), **self.fn_kwargs)
        except TypeError as error:
            raise WallEError(
                f"The function does not fit these options: {error}.", f"Write: {self.signature()}"
            ) from None
        except ValueError:
            return  # A built-in that does not tell its signature.


def _pickling(
    function: Callable[..., Any], batched: bool, removed: tuple[str, ...], /, *given: Any, **named: Any
) -> Any:
    returned = function(*given, **named)
    if not isinstance(returned, Mapping | None):
        raise TypeError(f"it returned a {type(returned).__name__}, not a dict of columns")
    # A function may change and return its own input, of which what it never read is unchanged.
    skipped = {*getattr(returned, "keys_to_format", ()), *removed} if returned is given[0] else set()
    cells = {name: returned[name] for name in returned if name not in skipped} if returned else {}
    cells = {name: cell.tolist() if hasattr(cell, "tolist") else cell for name, cell in cells.items()}
    if not batched:
        return {RESULT: pickle.dumps(cells)}
    if not all(isinstance(cell, list | tuple) for cell in cells.values()) or len(set(map(len, cells.values()))) > 1:
        raise TypeError("with batched=True it must return lists of one length")
    return {RESULT: [pickle.dumps(dict(zip(cells, row, strict=True))) for row in zip(*cells.values(), strict=True)]}


@contextlib.contextmanager
def _users_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise WallEError(
            f"{subject} raised {type(error).__name__}: {first_line(error)}.", "Correct the code."
        ) from error


def _imported(reference: str) -> Any:
    name, _, attribute = reference.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    module = importlib.import_module(name)
    file = Path(getattr(module, "__file__", None) or "")
    if file.suffix == ".py" and file.is_relative_to(Path.cwd()) and "site-packages" not in file.parts:
        # Read the source anew: the app outlives edits, and bytecode misses one made within the same second.
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    return functools.reduce(getattr, attribute.split("."), module)


def _typed(code: str, name: str) -> Any:
    tree = ast.parse(code)
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(tree, "<typed code>", "exec"), namespace)
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    return namespace.get(name or (defined[-1] if defined else ""))
