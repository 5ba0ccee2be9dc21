"""What the tests of the Hub share."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from wall_e_core import sources
from wall_e_core.config.source import DatasetConfig
from wall_e_core.export import save_tables
from wall_e_core.storage.values import to_rows

REPO = "acme/pets"
CSVS = {"train.csv": "zip,text\n007,NA\n012,null\n", "test.csv": "zip,text\n099,None\n"}


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, row_group_size=2000)
    return sink.getvalue()


def config(path=REPO, **settings):
    return DatasetConfig(path=path, **settings)


def rows(path=REPO, **settings):
    return {name: to_rows(table) for name, table in sources.load(config(path, **settings)).splits.items()}


def streamed(path=REPO, **settings):
    return [row for table in sources.stream(config(path, **settings)).tables() for row in to_rows(table)]


def export(folder, metadata=None, **splits):
    tables = {name: pa.table({"n": values}) for name, values in splits.items()}
    metadata = metadata or {"task": "count"}
    return save_tables(folder, tables, metadata=metadata, recipe=None, reading=None, format="parquet")
