"""A step that runs a function as `Dataset.map` does."""

import ast
import contextlib
import copy
import functools
import importlib
import inspect
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import Field

from wall_e_core.errors import WallEError, unknown
from wall_e_core.mapping import running
from wall_e_core.mapping.hashing import function_fingerprint
from wall_e_core.mapping.operation import Operation
from wall_e_core.progress import Progress, silent
from wall_e_core.steps import python_errors
from wall_e_core.steps.base import Code, ColumnNames, TableStep
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage.rows import unify
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import counted
from wall_e_core.storage.values import INTERNAL

# What the name of a built-in example starts with.
EXAMPLE = "example:"


@dataclass(frozen=True)
class Call:
    """The first call that the function gets."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    by_name: dict[str, Any]
    """Both, under the names that the function gives them."""
    returned: Any
    rows: int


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
    input_columns: ColumnNames = ()
    """Pass these columns' values by position, instead of the whole row."""
    remove_columns: ColumnNames = ()
    fn_kwargs: dict[str, Any] = Field(default_factory=dict)
    num_proc: int | None = Field(default=None, ge=1, le=64)

    @property
    def example(self) -> str | None:
        """The built-in example that runs. Typed code takes an example's place."""
        if self.function.startswith(EXAMPLE) and not self.code.strip():
            return self.function.removeprefix(EXAMPLE)
        return None

    def describe(self) -> str:
        return "Run the typed function" if self.code.strip() else f"Run {self.function}"

    @property
    def runs_user_code(self) -> bool:
        return self.example is None

    def signature(self) -> str:
        """The signature that these options require.

        >>> Python(with_indices=True).signature()
        'def function(example: dict, index: int) -> dict'
        """
        parameters = ", ".join([*self._positional_parameters(), *self.fn_kwargs])
        result = "dict[str, list]" if self.batched else "dict"
        return f"def function({parameters}) -> {result}"

    def _positional_parameters(self) -> list[str]:
        if self.batched:
            data, index = "batch: dict[str, list]", "indices: list[int]"
        else:
            data, index = "example: dict", "index: int"
        parameters = list(self.input_columns) or [data]
        if self.with_indices:
            parameters.append(index)
        if self.with_rank:
            parameters.append("rank: int | None")
        return parameters

    @functools.cached_property
    def callable(self) -> Callable[..., Any]:
        if self.example is not None:
            if self.example not in EXAMPLES:
                raise unknown("example", self.example, EXAMPLES)
            example = EXAMPLES[self.example]
            return example.function() if example.is_factory else example.function
        name = "" if self.function.startswith(EXAMPLE) else self.function
        is_imported = ":" in name
        if is_imported and self.code.strip():
            raise WallEError(f"The step has both typed code and the function {name}.", "Remove one of them.")
        with _users_errors("Loading the function", self.code):
            function: Callable[..., Any] = _imported(name) if is_imported else _typed(self.code, name)
        if not callable(function):
            raise WallEError("No function was found.", "Give module:function, or type code with a def in it.")
        return function

    @functools.cached_property
    def _hash(self) -> str | None:
        return function_fingerprint(self.callable, self.fn_kwargs)

    @property
    def repeatable(self) -> bool:
        return self._hash is not None

    def ingredients(self) -> dict[str, Any]:
        # What cannot be hashed gets a new key each time, as in `datasets`: recomputing is safe, a stale result is not.
        function = [self._hash or uuid.uuid4().hex, self.code]
        return {**self.model_dump(mode="json", exclude={"code", "function"}), "function": function}

    def apply(self, splits: dict[str, pa.Table], progress: Progress = silent) -> dict[str, pa.Table]:
        done, total = 0, sum(map(len, splits.values()))

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            progress(self.describe(), done / total)

        operation = self._operation(self.callable)
        mapped = [self._map(operation, table, advance) for table in splits.values() if table.num_rows]
        if not mapped:
            return splits
        # The splits are put together, so that they get the same column types.
        whole = running.without_stale_classes(unify(mapped), operation.changed)
        if taken := INTERNAL.intersection(whole.column_names):
            raise WallEError(f"Wall-E uses the column name {min(taken)} itself.", "Return it under another name.")
        result, start = {}, 0
        for name, table in splits.items():
            result[name] = whole.slice(start, table.num_rows).append_column(ROW, table[ROW])
            start += table.num_rows
        return result

    def first_call(self, table: pa.Table) -> Call:
        """Make the step's first call on this split once more, and record it."""
        rank = 0 if self.num_proc else None
        rows = 1
        if self.batched:
            rows_of_first_rank = running.rank_starts(table.num_rows, self.num_proc or 1)[1]
            rows = min(self.batch_size, rows_of_first_rank)
        calls: list[Call] = []

        def recording(*arguments: Any, **keywords: Any) -> Any:
            # A copy, as the function may edit its arguments.
            given = copy.deepcopy(arguments)
            returned = self.callable(*arguments, **keywords)
            shown = dict(returned) if isinstance(returned, Mapping) else returned
            named = self._by_name(given, keywords)
            calls.append(Call(arguments=given, keywords=keywords, by_name=named, returned=shown, rows=rows))
            return returned

        data = table.slice(0, rows).drop_columns([ROW])
        with _users_errors("The function"):
            list(self._operation(recording).run([data], rank=rank))
        return calls[0]

    def _by_name(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(inspect.signature(self.callable).bind(*arguments, **keywords).arguments)
        except ValueError:
            # A built-in that does not tell its signature.
            names = [parameter.partition(":")[0] for parameter in self._positional_parameters()]
            return dict(zip(names, arguments, strict=True)) | keywords

    def _operation(self, function: Callable[..., Any]) -> Operation:
        self._check_signature()
        return Operation(
            function,
            filters=False,
            batched=self.batched,
            batch_size=self.batch_size,
            with_indices=self.with_indices,
            with_rank=self.with_rank,
            input_columns=self.input_columns,
            remove_columns=self.remove_columns,
            fn_kwargs=self.fn_kwargs,
        )

    def _map(self, operation: Operation, table: pa.Table, advance: running.Advance) -> pa.Table:
        data = table.drop_columns([ROW])
        operation.check(data)
        operation.explain = functools.partial(_failed_call, self.code, table[ROW])
        with _users_errors("The function"):
            result = unify(list(running.run(operation, data, self.num_proc, advance)))
        if result.num_rows != table.num_rows:
            raise WallEError(
                f"The function turned {counted(table)} into {len(result):,}, so rows would lose their source.",
                "Return one row for each row. To add or merge rows, use BaseMapDataset.map.",
            )
        return result

    def _check_signature(self) -> None:
        try:
            inspect.signature(self.callable).bind(*self._positional_parameters(), **self.fn_kwargs)
        except TypeError as error:
            raise WallEError(
                f"The function does not fit these options: {error}.", f"Write: {self.signature()}"
            ) from None
        except ValueError:
            return  # A built-in that does not tell its signature.


@contextlib.contextmanager
def _users_errors(subject: str, code: str = "") -> Iterator[None]:
    """Whatever the user's code raises becomes a `WallEError`."""
    try:
        yield
    except WallEError:
        raise
    except (Exception, SystemExit) as error:
        raise python_errors.explained(error, subject, code=code) from error


def _failed_call(code: str, numbers: pa.ChunkedArray, error: BaseException, index: int | list[int]) -> Exception:
    positions = index if isinstance(index, list) else [index]
    rows = numbers.slice(positions[0], len(positions)).to_pylist()
    return python_errors.explained(error, "The function", code=code, rows=rows)


def _imported(reference: str) -> Any:
    """What `module:function` names."""
    name, _, attribute = reference.partition(":")
    # It stays on the path, as the function may import its neighbours only when it is called.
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
    """The function of this name in the code, or with no name its last function."""
    tree = ast.parse(code, python_errors.TYPED)
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(tree, python_errors.TYPED, "exec"), namespace)
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    if defined and not name:
        name = defined[-1]
    return namespace.get(name)
