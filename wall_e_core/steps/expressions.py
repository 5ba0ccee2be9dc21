"""Steps that evaluate a SQL expression on each row."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError
from wall_e_core.steps.base import Code, RowStep, put
from wall_e_core.storage import sql

# The limits for one shard.
SECONDS = 60
MEMORY = "2GB"


def evaluate(table: pa.Table, expression: str) -> pa.ChunkedArray:
    """The value of a SQL expression for each row.

    >>> evaluate(pa.table({"word": ["oak", "birch"]}), "length(word) > 3").to_pylist()
    [False, True]
    """
    import duckdb

    with sql.connect(seconds=SECONDS, memory=MEMORY) as connection:
        rows = connection.from_arrow(table)
        parsed = duckdb.SQLExpression(expression)
        # WHERE refuses aggregates and windows, which would see one shard and give a wrong answer.
        rows.filter(parsed.isnull()).limit(0).fetchall()
        result = rows.select(parsed).to_arrow_table()
    if result.shape != (table.num_rows, 1):
        raise WallEError("The expression must give one value for each row.", "Use one such as length(text) > 10.")
    return result.column(0)


class Compute(RowStep):
    """Build a column from a SQL expression."""

    kind = "compute"
    to: str
    """The column to write."""
    expression: Code
    """In DuckDB's SQL, such as: length(text)"""

    def describe(self) -> str:
        return f"Compute {self.to} = {self.expression}"

    def apply(self, table: pa.Table) -> pa.Table:
        result = evaluate(table, self.expression)
        # DuckDB takes a literal such as 0.5 for a decimal, which torch cannot.
        if pa.types.is_decimal(result.type):
            result = result.cast(pa.string()).cast(pa.float64())
        return put(table, self.to, result)


class Where(RowStep):
    """Keep or drop the rows for which a SQL expression is true."""

    kind = "where"
    expression: Code
    """In DuckDB's SQL, such as: length(text) > 10"""
    action: Literal["keep", "drop"] = "keep"

    def describe(self) -> str:
        return f"{self.action.title()} rows where {self.expression}"

    def apply(self, table: pa.Table) -> pa.Table:
        met = evaluate(table, self.expression)
        if not pa.types.is_boolean(met.type):
            raise WallEError(f"The expression gives {met.type}, not true or false.", "Compare it with something.")
        return table.filter(pc.equal(met.fill_null(False), self.action == "keep"))
