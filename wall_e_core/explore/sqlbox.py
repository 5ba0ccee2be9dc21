"""A user's read-only query over the dataset."""

import numpy as np
import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.storage import sql

SECONDS = 10
MEMORY = "1GB"
MAX_ROWS = 1000


def run_query(splits: dict[str, pa.Table], text: str, seconds: float = SECONDS) -> tuple[pa.Table, bool]:
    """The first rows of the result, and whether there are more. The table is `data`, with `__row__` and `__split__`.

    >>> result, has_more = run_query({"train": pa.table({"n": [1, 2]})}, "SELECT * FROM data WHERE n > 1")
    >>> result.to_pylist(), has_more
    ([{'n': 2, '__split__': 'train'}], False)
    """
    import duckdb

    parts = [_with_split_column(table, name) for name, table in splits.items()]
    with sql.connect(seconds=seconds, memory=MEMORY) as connection:
        statements = connection.extract_statements(text)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise WallEError("Only a single SELECT can be run here.", "To change the data, add a step.")
        connection.register("data", pa.concat_tables(parts))
        result = connection.sql(statements[0]).limit(MAX_ROWS + 1).to_arrow_table()
    return result.slice(0, MAX_ROWS), result.num_rows > MAX_ROWS


def _with_split_column(table: pa.Table, split: str) -> pa.Table:
    # As a dictionary, the name takes one byte a row.
    names = pa.DictionaryArray.from_arrays(np.zeros(table.num_rows, np.int8), [split])
    return table.append_column("__split__", names)
