"""One reader for each file format."""

from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.errors import WallEError, unknown
from wall_e_core.sources.readers import arrow, conll, conllu, delimited, excel, json_document, jsonl, parquet, text
from wall_e_core.sources.readers.job import Reader, ReadJob
from wall_e_core.storage.values import INTERNAL

__all__ = ["ENDINGS", "FORMATS", "ReadJob", "read"]

# In each group, the first reader that recognises the content gets it.
BINARY: dict[str, Reader] = {
    "parquet": parquet.PARQUET,
    "arrow": arrow.ARROW,
    "xlsx": excel.XLSX,
}
TEXTUAL: dict[str, Reader] = {
    "jsonl": jsonl.JSONL,
    "json": json_document.JSON,
    "conllu": conllu.CONLLU,
    "conll": conll.CONLL,
    "csv": delimited.CSV,
    "text": text.TEXT,
}
READERS = BINARY | TEXTUAL
FORMATS = tuple(sorted([*READERS, "tsv"]))
ENDINGS = frozenset(ending for reader in READERS.values() for ending in reader.endings)


def read(job: ReadJob) -> Iterator[pa.Table]:
    """The file's rows. Columns of delimited text are still strings; `cells.Typing` finishes them."""
    name = job.options.format or _detect(job)
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    job.guess("format", name)
    if name == "tsv":
        name, job.options = "csv", job.options.replace(delimiter=job.options.delimiter or "\t")
    if name in TEXTUAL:
        job.guess("encoding", "utf-8")
    columns: set[str] = set()
    for table in READERS[name].read(job):
        job.rows += table.num_rows
        columns.update(table.column_names)
        job.check_width(len(columns))
        yield _without_reserved_names(job, table)


def _detect(job: ReadJob) -> str:
    if not job.magic:
        return "text"
    for name, reader in BINARY.items():
        if reader.recognises(job):
            return name
    if job.magic.startswith(b"version https://git-lfs"):
        raise WallEError(
            f"{job.file.name} is a Git LFS pointer, not the data.", "Run `git lfs pull` in its repository."
        )
    text.refuse_binary(job)
    name = "text" if job.options.text_unit else next(name for name, r in TEXTUAL.items() if r.recognises(job))
    if name == "text" and job.sample.strip() and not job.options.text_unit:
        # A broken file should be reported as what it claims to be, not shown as lines of prose.
        return next((other for other, reader in READERS.items() if job.file.ending in reader.endings), name)
    return name


def _without_reserved_names(job: ReadJob, table: pa.Table) -> pa.Table:
    for name in sorted(INTERNAL.intersection(table.column_names)):
        new = f"source_{name.strip('_')}"
        while new in table.column_names:
            new += "_"
        job.note(f"The column {name!r} is now {new!r}, because Wall-E uses that name itself.")
        index = table.column_names.index(name)
        table = table.set_column(index, table.field(index).with_name(new), table[name])
    return table
