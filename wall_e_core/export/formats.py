"""The data files of an export."""

import codecs
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import xxhash

from wall_e_core.config.recipe import ExportConfig
from wall_e_core.export.portable import StoredForm
from wall_e_core.storage import exact_types, values, weight
from wall_e_core.storage import features as stored_features
from wall_e_core.storage.cell_texts import CellWriter
from wall_e_core.storage.tables import write_tables

FORMULA = r"^[\s\x{FEFF}]*[=+\-@＝＋－＠]|^[\t\r]"
PARQUET_FILE_BYTES = 500 << 20


def write_split(folder: Path, name: str, tables: Iterator[pa.Table], stored: StoredForm, config: ExportConfig) -> None:
    """Write one split into `folder`: for arrow the split's own folder, else the one that all share."""
    folder.mkdir(parents=True, exist_ok=True)
    if config.format == "arrow":
        _arrow(folder, map(stored.convert, tables), stored)
    elif config.format == "parquet":
        _parquet(folder, name, map(stored.convert, tables), stored.schema)
    elif config.format == "jsonl":
        _jsonl(folder / f"{name}.jsonl", tables)
    else:
        _csv(folder / f"{name}.csv", tables, config)


def _arrow(folder: Path, tables: Iterator[pa.Table], stored: StoredForm) -> None:
    """What `save_to_disk` writes, without its row-by-row copy."""
    write_tables(folder / "data-00000-of-00001.arrow", tables)
    write_json(folder / "dataset_info.json", {"features": stored.features})


def finish_arrow(folder: Path, revision: str) -> None:
    """`datasets` keys its own cache on the fingerprint, so that must follow the content."""
    state: dict[str, Any] = {
        "_data_files": [{"filename": file.name} for file in sorted(folder.glob("*.arrow"))],
        "_fingerprint": xxhash.xxh3_64_hexdigest(f"{revision}{folder.name}".encode()),
        "_format_columns": None,
        "_format_kwargs": {},
        "_format_type": None,
        "_output_all_columns": False,
        "_split": None,
    }
    write_json(folder / "state.json", state)


def _parquet(folder: Path, name: str, tables: Iterator[pa.Table], schema: pa.Schema) -> None:
    """A new file begins whenever one is full."""
    index, table = 0, next(tables, None)
    while table is not None:
        written = 0
        with pyarrow.parquet.ParquetWriter(folder / f"{name}-{index:05}.parquet", schema) as writer:
            while table is not None and written < PARQUET_FILE_BYTES:
                if table.num_rows:
                    writer.write_table(table)
                written += table.nbytes
                table = next(tables, None)
        index += 1


def write_parquet(path: Path, stored: StoredForm, tables: Iterable[pa.Table]) -> None:
    path.parent.mkdir(exist_ok=True)
    with pyarrow.parquet.ParquetWriter(path, stored.schema) as writer:
        for table in tables:
            if table.num_rows:
                writer.write_table(stored.convert(table))


def read_parquet(path: Path, *, rows: bool = True) -> Iterator[pa.Table]:
    """What `write_parquet` was given, after an empty table."""
    import datasets

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        features = datasets.Features.from_arrow_schema(file.schema_arrow)
        empty = stored_features.from_datasets(pa.Table.from_batches([], file.schema_arrow), features)
        yield exact_types.restored(empty)
        if not rows:
            return
        for group in range(file.num_row_groups):
            columns = file.read_row_group(group, use_threads=False).columns
            yield exact_types.restored(pa.table(columns, schema=empty.schema))


def _jsonl(path: Path, tables: Iterator[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for table in tables:
            for row in _json_rows(table.select(values.column_names(table))):
                print(row, file=file)


def _json_rows(table: pa.Table) -> Iterator[str | None]:
    if weight.heavy_rows(table.columns, weight.PIECE_BYTES):
        return CellWriter(_json_text).texts(table.to_struct_array())
    # A quarter quicker.
    return map(_json_text, values.to_rows(table))


def _csv(path: Path, tables: Iterator[pa.Table], config: ExportConfig) -> None:
    with path.open("wb") as file:
        if config.spreadsheet_safe:
            # Excel reads Chinese only after a byte-order mark.
            file.write(codecs.BOM_UTF8)
        for index, table in enumerate(tables):
            columns = [_cells(column, config) for column in table.columns]
            flat = pa.table(columns, names=header(table.column_names, config))
            pyarrow.csv.write_csv(flat, file, pyarrow.csv.WriteOptions(include_header=not index))


def header(names: list[str], config: ExportConfig) -> list[str]:
    """The columns' names in the files, which the card must repeat."""
    if config.format == "csv" and config.spreadsheet_safe:
        return list(_defused(pa.array(names, pa.string())).to_pylist())
    return names


def _cells(column: pa.ChunkedArray, config: ExportConfig) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if values.is_text(column.type) and config.spreadsheet_safe:
        return _defused(column)
    if pa.types.is_duration(column.type):
        return pa.array([None if span is None else str(span) for span in column.to_pylist()], pa.string())
    if not (pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType)):
        return column
    return pa.array(CellWriter(_json_cell).texts(column), pa.string())


def _json_cell(value: Any) -> str | None:
    return None if value is None else _json_text(value)


def _defused(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(texts, FORMULA, r"'\0", max_replacements=1)


def json_line(value: Any) -> str:
    return _json_text(value) + "\n"


def _json_text(value: Any) -> str:
    r"""Line separators that JSON allows raw are escaped, as `splitlines` would cut at them.

    >>> print(_json_text({"text": "很好\u2028"}))
    {"text": "很好\u2028"}
    """
    line = json.dumps(value, ensure_ascii=False, default=str)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=2, default=str) + "\n", encoding="utf-8")
