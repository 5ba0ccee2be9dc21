"""DuckDB over Arrow tables, with no way out to files, the network or extensions."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.errors import WallEError, first_line
from wall_e_core.storage.tables import Array, counting
from wall_e_core.storage.values import column, is_text

# A run of whitespace, or any single whitespace character but the plain space, which needs no replacing.
ODD_SPACING = r"[\s\p{Z}]{2,}|[^\P{Z} ]|[\t\n\r]"
LOCKED_DOWN: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


@contextlib.contextmanager
def connect(*, seconds: float | None = None, memory: str | None = None) -> Iterator[Any]:
    """A private in-memory database, stopped after `seconds`."""
    import duckdb

    config = dict(LOCKED_DOWN)
    if memory:
        config["memory_limit"] = memory
    connection = duckdb.connect(config=config)
    connection.execute("SET enable_progress_bar = false; SET lock_configuration = true")
    timed_out = threading.Event()

    def stop() -> None:
        timed_out.set()
        connection.interrupt()

    timer = threading.Timer(seconds or 0, stop)
    if seconds:
        timer.start()
    try:
        yield connection
    except (duckdb.Error, OSError) as error:
        if timed_out.is_set():
            raise WallEError(f"The query ran for over {seconds:g} s and was stopped.", "Narrow it.") from None
        raise WallEError(f"The SQL failed: {first_line(error)}", "Correct it, or narrow it.") from None
    finally:
        timer.cancel()
        connection.close()


def query(sql: str, columns: Sequence[pa.ChunkedArray]) -> pa.Table:
    """Run our own SQL over table `t`, whose columns are `pos`, `c0`, `c1`... so that no user's name is quoted."""
    table = pa.table({f"c{i}": values for i, values in enumerate(columns)})
    with connect() as connection:
        connection.register("t", table.append_column("pos", pa.array(counting(table.num_rows))))
        return connection.sql(sql).to_arrow_table()


def first_equal(table: pa.Table, names: Sequence[str], *, loose: bool = False) -> Array:
    """For each row, the position of the first row with the same values. `loose` ignores case and spacing.

    >>> table = pa.table({"text": ["a cat", "dog", "A  cat", "dog"]})
    >>> first_equal(table, ["text"]).tolist(), first_equal(table, ["text"], loose=True).tolist()
    ([0, 1, 2, 1], [0, 1, 0, 1])
    """
    columns = [column(table, name) for name in names]
    keys = []
    for index, values in enumerate(columns):
        key = f"c{index}"
        if loose and is_text(values.type):
            key = f"trim(regexp_replace(lower(nfc_normalize({key})), '{ODD_SPACING}', ' ', 'g'))"
        keys.append(key)
    groups = f"""
        SELECT min(pos) AS head, list(pos) AS members
        FROM t GROUP BY {", ".join(keys)} HAVING count(*) > 1
    """
    repeats = query(f"SELECT head, unnest(members) AS pos FROM ({groups})", columns)
    first = counting(table.num_rows)
    first[np.asarray(repeats["pos"])] = np.asarray(repeats["head"])
    return first
