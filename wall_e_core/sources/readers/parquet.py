"""Parquet."""

from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.sources.readers import columnar
from wall_e_core.sources.readers.inputs import explained
from wall_e_core.sources.readers.job import Reader, ReadJob

BUFFER_BYTES = 1 << 20
# Repeated values are stored once, so a row can be far larger than the file's size suggests.
MOST_BATCH_ROWS = 4096


def recognises(job: ReadJob) -> bool:
    # Text can start with PAR1 too, but lacks the byte that opens a page header.
    return job.magic.startswith(b"PAR1") and b"\x15" in job.magic


def read(job: ReadJob) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with job.file.seekable() as file, explained(job.file.name):
        source = pq.ParquetFile(file, pre_buffer=False, buffer_size=BUFFER_BYTES)
        total_rows = source.metadata.num_rows
        groups = map(source.metadata.row_group, range(source.num_row_groups))
        total_bytes = sum(group.total_byte_size for group in groups)
        rows_per_block = max(total_rows * job.block_bytes // max(total_bytes, 1), 1)
        batches = source.iter_batches(min(rows_per_block, MOST_BATCH_ROWS), use_threads=False)
        done = 0
        for table in columnar.tables(job, source.schema_arrow, batches):
            done += table.num_rows
            job.progress(f"Reading {job.file.name}", done / max(total_rows, 1))
            yield table


PARQUET = Reader(read, recognises, (".parquet", ".pq"))
