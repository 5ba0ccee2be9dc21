"""Arrow IPC, as a stream (what `datasets` writes) or a file (Feather)."""

import os
from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.sources.readers import columnar
from wall_e_core.sources.readers.inputs import explained
from wall_e_core.sources.readers.job import Reader, ReadJob

ENDINGS = (".arrow", ".feather", ".ipc", ".arrows")
FILE_MAGIC = b"ARROW1\0\0"
STREAM_MAGIC = b"\xff\xff\xff\xff"


def read(job: ReadJob) -> Iterator[pa.Table]:
    with job.file.seekable() as file, explained(job.file.name):
        size = max(file.seek(0, os.SEEK_END), 1)
        file.seek(0)
        if job.magic.startswith(FILE_MAGIC):
            source = pa.ipc.open_file(file)
            batches = map(source.get_batch, range(source.num_record_batches))
        else:
            source = batches = pa.ipc.open_stream(file)
        for table in columnar.tables(job, source.schema, batches):
            job.progress(f"Reading {job.file.name}", file.tell() / size)
            yield table


ARROW = Reader(read, lambda job: job.magic.startswith((FILE_MAGIC, STREAM_MAGIC)), ENDINGS)
