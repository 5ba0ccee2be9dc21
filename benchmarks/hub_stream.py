"""What a stream asks of the Hub: the bytes for its first rows, and the requests for all of them."""

import io
import os
import random
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import call, under

FULL_SIZE = 1_000_000_000
ROW_BYTES = 1000
TARGET_REQUESTS_PER_GB = 100
REPO = "acme/large"


@dataclass(frozen=True)
class Case:
    files: int
    suffix: str
    content: Callable[[int], bytes]
    """One file, given its number of rows."""


def _texts(rows: int, length: int) -> list[str]:
    chance = random.Random(0)
    return [chance.randbytes(length // 2).hex() for _ in range(rows)]


def _parquet(rows: int, *, columns: str, rows_in_group: int) -> bytes:
    table = pa.table(dict.fromkeys(columns, _texts(rows, ROW_BYTES // len(columns))))
    sink = io.BytesIO()
    pq.write_table(table, sink, row_group_size=rows_in_group, compression="none")
    return sink.getvalue()


def _json_lines(rows: int) -> bytes:
    return "".join(f'{{"text": "{text}"}}\n' for text in _texts(rows, ROW_BYTES)).encode()


def _csv(rows: int) -> bytes:
    lines = (f"{number},{text}\n" for number, text in enumerate(_texts(rows, ROW_BYTES)))
    return "".join(["id,text\n", *lines]).encode()


SMALL_GROUPS = partial(_parquet, columns="a", rows_in_group=1000)
LARGE_GROUPS = partial(_parquet, columns="abcd", rows_in_group=100_000)
CASES = {
    "4 Parquet files, row groups of 1 MB": Case(4, "parquet", SMALL_GROUPS),
    "20 such files": Case(20, "parquet", SMALL_GROUPS),
    "4 Parquet files, four columns, row groups of 100 MB": Case(4, "parquet", LARGE_GROUPS),
    "4 JSON Lines files": Case(4, "jsonl", _json_lines),
    "4 CSV files with a numeric column": Case(4, "csv", _csv),
}


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    return {title: _measure(folder, case, int(FULL_SIZE * scale)) for title, case in CASES.items()}


def _measure(folder: Path, case: Case, size: int) -> str:
    # Imported here, as it brings in the Hub's client, which reads its variables only once.
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from hub_standin import Hub

    rows = max(1, size // case.files // ROW_BYTES)
    content = case.content(rows)
    with Hub(folder / "hf") as hub:
        hub.add(REPO, {f"train-{number}.{case.suffix}": content for number in range(case.files)})
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            call(folder, first_rows, hub.env)
            preview_bytes = hub.bytes_sent
            hub.requests.clear()
            streamed = call(folder, all_rows, hub.env).result
        finally:
            hub.shutdown()
    if streamed != rows * case.files:
        raise RuntimeError(f"The stream gave {streamed:,} rows of {rows * case.files:,}.")
    requests = sum("/cdn/" not in request for request in hub.requests)
    per_gb = under(requests / (len(content) * case.files / 1e9), TARGET_REQUESTS_PER_GB, " per GB")
    return f"{preview_bytes / 1e6:.1f} MB for the first rows; {requests} requests for all, {per_gb}"


def _stream(environment: dict[str, str]):
    os.environ.update(environment)
    from wall_e_core import sources
    from wall_e_core.config.source import DatasetConfig

    return sources.stream(DatasetConfig(path=REPO))


def first_rows(environment: dict[str, str]) -> int:
    return len(next(_stream(environment).opening()))


def all_rows(environment: dict[str, str]) -> int:
    return sum(map(len, _stream(environment).tables()))
