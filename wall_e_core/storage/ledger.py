"""The record of rows that were dropped or flagged, and why."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import ROW, Array

SCHEMA = pa.schema([(ROW, pa.int64()), ("code", pa.string()), ("reason", pa.string()), ("dropped", pa.bool_())])


def entries(rows: Array | Sequence[int], code: str, reason: str, *, dropped: bool = True) -> pa.Table:
    """A ledger that gives the same code and reason for each of `rows`."""
    count = len(rows)
    columns = {
        ROW: np.asarray(rows, np.int64),
        "code": pa.repeat(code, count),
        "reason": pa.repeat(reason, count),
        "dropped": np.full(count, dropped),
    }
    return pa.table(columns, schema=SCHEMA)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def tally(ledger: pa.Table) -> list[tuple[str, str, int]]:
    """Code, reason and number of rows, the commonest first.

    >>> tally(concatenated([entries([4], "long", "Too long"), entries([0, 7], "empty", "No text")]))
    [('empty', 'No text', 2), ('long', 'Too long', 1)]
    """
    # Grouping imports Arrow's query engine.
    if not ledger.num_rows:
        return []
    # Without threads, equal counts keep the order in which they first appear.
    groups = ledger.group_by(["code", "reason"], use_threads=False).aggregate([(ROW, "count")])
    count = f"{ROW}_count"
    commonest = sorted(groups.to_pylist(), key=lambda group: -group[count])
    return [(group["code"], group["reason"], group[count]) for group in commonest]
