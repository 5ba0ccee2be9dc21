"""The record of rows that were dropped or flagged, and why."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import ROW, Array

SCHEMA = pa.schema([(ROW, pa.int64()), ("code", pa.string()), ("reason", pa.string()), ("dropped", pa.bool_())])


def entries(rows: Array | Sequence[int], code: str, reason: str, *, dropped: bool = True) -> pa.Table:
    count = len(rows)
    columns = [np.asarray(rows, np.int64), pa.repeat(code, count), pa.repeat(reason, count), np.full(count, dropped)]
    return pa.table(columns, schema=SCHEMA)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def tally(ledger: pa.Table) -> list[tuple[str, str, int]]:
    """Code, reason and number of rows, the commonest first."""
    counts = ledger.group_by(["code", "reason"], use_threads=False).aggregate([(ROW, "count")]).to_pylist()
    return sorted(((row["code"], row["reason"], row[f"{ROW}_count"]) for row in counts), key=lambda item: -item[2])
