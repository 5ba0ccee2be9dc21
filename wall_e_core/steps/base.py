"""The three shapes of step. A step's fields are its settings, from which the app draws its form."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import pyarrow as pa
from pydantic import Field

from wall_e_core.config.base import Settings
from wall_e_core.errors import WallEError, unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.storage.tables import Array
from wall_e_core.storage.values import INTERNAL, column_names

# These say which widget suits a setting.
ColumnName = Annotated[str, Field(json_schema_extra={"widget": "column"})]
FieldName = Annotated[str, Field(json_schema_extra={"widget": "field"})]
ColumnNames = Annotated[tuple[str, ...], Field(json_schema_extra={"widget": "columns"})]
Code = Annotated[str, Field(json_schema_extra={"widget": "code"})]


class Step(Settings):
    kind: ClassVar[str]

    @abstractmethod
    def describe(self) -> str:
        """What it does, in a line."""

    def drop_reason(self) -> str:
        """What the ledger says of a row that it dropped."""
        return self.describe()

    def ingredients(self) -> dict[str, Any]:
        """Everything that its result depends on, besides its input."""
        return self.model_dump(mode="json")

    @property
    def runs_user_code(self) -> bool:
        return False

    @property
    def repeatable(self) -> bool:
        """Whether `ingredients` gives the same the next time."""
        return True


class RowStep(Step):
    """Treats each row on its own, so it works on shards, streams and a cluster."""

    @abstractmethod
    def apply(self, table: pa.Table) -> pa.Table:
        """The changed shard. Rows missing from it count as dropped."""


class SelectStep(Step):
    """Picks and orders the rows of a whole split."""

    @abstractmethod
    def select(self, table: pa.Table) -> Array:
        """The positions to keep, in their new order."""


class TableStep(Step):
    """Needs whole splits, and keeps every row."""

    @abstractmethod
    def apply(self, splits: dict[str, pa.Table], progress: Progress = silent) -> dict[str, pa.Table]: ...


def require(table: pa.Table, *names: str) -> None:
    for name in names:
        if name not in column_names(table):
            raise unknown("column", name, column_names(table))


def require_free(table: pa.Table, name: str) -> None:
    if name in table.column_names or name in INTERNAL or not name:
        raise WallEError(f"The name {name!r} is taken or empty.", "Choose another, or remove that column first.")


def put(table: pa.Table, field: str | pa.Field, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Replace a column, or add it.

    >>> put(pa.table({"word": ["oak"]}), "size", pa.array([3])).to_pydict()
    {'word': ['oak'], 'size': [3]}
    """
    name = field if isinstance(field, str) else field.name
    if name in column_names(table):
        return table.set_column(table.column_names.index(name), field, values)
    require_free(table, name)
    return table.append_column(field, values)
