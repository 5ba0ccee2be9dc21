"""Parquet."""

from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.sources.readers import columnar, limits
from wall_e_core.sources.readers.inputs import explained
from wall_e_core.sources.readers.job import Reader, ReadJob


def read(job: ReadJob) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with job.file.seekable() as file, explained(job.file.name):
        source = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        total, done = source.metadata.num_rows, 0
        size = sum(source.metadata.row_group(i).total_byte_size for i in range(source.num_row_groups))
        # Repeated values are stored once, so the size can be far too low.
        rows = min(max(1, total * limits.BLOCK_BYTES // max(size, 1)), 4096)
        for table in columnar.tables(job, source.schema_arrow, source.iter_batches(rows, use_threads=False)):
            done += table.num_rows
            job.progress(f"Reading {job.file.name}", done / max(total, 1))
            yield table


PARQUET = Reader(read, lambda job: job.magic.startswith(b"PAR1") and b"\x15" in job.magic, (".parquet", ".pq"))
