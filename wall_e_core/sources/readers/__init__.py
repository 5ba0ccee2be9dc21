"""One reader for each file format."""

import re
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
FORMAT_BY_ENDING = {ending: name for name, reader in READERS.items() for ending in reader.endings}
ENDINGS = frozenset(FORMAT_BY_ENDING)
# Comments and an XML declaration may come first.
WEB_PAGE = re.compile(r"(?is)(?>\s+|<!--.*?-->|<\?xml.*?>)*<(!doctype\s+html|html)\b")


def read(job: ReadJob) -> Iterator[pa.Table]:
    """The file's rows. Columns of delimited text are still strings; `cells.Typing` finishes them."""
    name = job.options.format or _detect(job)
    if name not in FORMATS:
        raise unknown("format", name, FORMATS)
    job.guess("format", name)
    if name == "tsv":
        name = "csv"
        job.options = job.options.replace(delimiter=job.options.delimiter or "\t")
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
    _refuse_what_is_not_data(job)
    if job.options.text_unit:
        return "text"
    name = next(name for name, reader in TEXTUAL.items() if reader.recognises(job))
    if name == "text" and job.sample.strip():
        # A broken file should be reported as what it claims to be, not shown as lines of prose.
        return FORMAT_BY_ENDING.get(job.file.ending, "text")
    return name


def _refuse_what_is_not_data(job: ReadJob) -> None:
    name = job.file.name
    if job.magic.startswith(b"version https://git-lfs"):
        raise WallEError(
            f"{name} is a Git LFS pointer, not the data.",
            "Run `git lfs pull` in its repository.",
        )
    if text.is_binary(job):
        raise WallEError(
            f"{name} is not text, nor a data format that can be read here.",
            "Save it as CSV, JSON Lines, Parquet or xlsx. If it is text, set the encoding.",
        )
    meant_as_text = job.options.text_unit or FORMAT_BY_ENDING.get(job.file.ending, "text") == "text"
    if not meant_as_text and WEB_PAGE.match(job.sample):
        raise WallEError(
            f"{name} is a web page (HTML), not the data.",
            "Download it again by its raw or direct link, signed in if the site asks for that. "
            "If it is the data, set the format.",
        )


def _without_reserved_names(job: ReadJob, table: pa.Table) -> pa.Table:
    for name in sorted(INTERNAL.intersection(table.column_names)):
        new = f"source_{name.strip('_')}"
        while new in table.column_names:
            new += "_"
        job.note(f"The column {name!r} is now {new!r}, because Wall-E uses that name itself.")
        index = table.column_names.index(name)
        table = table.set_column(index, table.field(index).with_name(new), table[name])
    return table
