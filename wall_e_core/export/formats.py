"""The data files of an export, and what each format cannot hold."""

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
from wall_e_core.errors import WallEError
from wall_e_core.export.portable import Stored, stored_form
from wall_e_core.storage import exact_types, values
from wall_e_core.storage import features as stored_features
from wall_e_core.storage.tables import write_tables

FORMULA = r"^[\s\x{FEFF}]*[=+\-@＝＋－＠]|^[\t\r]"
PARQUET_FILE_BYTES = 500 << 20


def write_split(folder: Path, name: str, tables: Iterator[pa.Table], stored: Stored, config: ExportConfig) -> None:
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


def _arrow(folder: Path, tables: Iterator[pa.Table], stored: Stored) -> None:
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
    index, table = 0, next(tables, None)
    while table is not None:
        written = 0
        with pyarrow.parquet.ParquetWriter(folder / f"{name}-{index:05}.parquet", schema) as writer:
            while table is not None and written < PARQUET_FILE_BYTES:
                if table.num_rows:
                    writer.write_table(table)
                written, table = written + table.nbytes, next(tables, None)
        index += 1


def write_parquet(path: Path, stored: Stored, tables: Iterable[pa.Table]) -> None:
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
        for group in range(file.num_row_groups if rows else 0):
            columns = file.read_row_group(group, use_threads=False).columns
            yield exact_types.restored(pa.table(columns, schema=empty.schema))


def _jsonl(path: Path, tables: Iterator[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for table in tables:
            file.writelines(json_line(row) for row in values.to_rows(table))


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
    return pa.array([None if v is None else json_line(v)[:-1] for v in values.to_values(column)], pa.string())


def _defused(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(texts, FORMULA, r"'\0", max_replacements=1)


def json_line(value: Any) -> str:
    """Line separators that JSON allows raw are escaped, as `splitlines` would cut at them."""
    line = json.dumps(value, ensure_ascii=False, default=str)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=2, default=str) + "\n", encoding="utf-8")


def require_storable(schema: pa.Schema, config: ExportConfig) -> None:
    """Raise for a column that the format cannot hold at all."""
    stored = stored_form(schema).schema
    caveats([pa.table([pa.nulls(0, field.type) for field in schema], schema=schema)], config)
    for field in stored if config.format == "parquet" else ():
        try:
            pyarrow.parquet.ParquetWriter(pa.BufferOutputStream(), pa.schema([field])).close()
        except pa.ArrowException:
            raise WallEError(
                f"{field.name} holds {field.type}, which Parquet cannot.", "Export as arrow, or remove the column."
            ) from None


def caveats(tables: Iterable[pa.Table], config: ExportConfig) -> list[str]:
    """What will not read back as it is. Raises if the format cannot hold a column at all."""
    if config.format in ("arrow", "parquet"):
        return []
    found: dict[str, None] = {}
    formulas = 0
    for index, table in enumerate(tables):
        if config.format == "csv":
            plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
            texts = [c for c in plain if values.is_text(c.type)] + [pa.array(table.column_names)] * (not index)
            formulas += sum(pc.sum(pc.match_substring_regex(column, FORMULA)).as_py() or 0 for column in texts)
            if table.num_columns == 1 and table.column(0).null_count:
                found["A null in the only column is a blank line in CSV, which most readers skip."] = None
        for name in table.column_names:
            for leaf in _leaves(table[name].combine_chunks()):
                found |= dict.fromkeys(_leaf_caveats(name, leaf, config.format.upper()))
    if formulas and config.spreadsheet_safe:
        found[f"{formulas:,} cells get an apostrophe in front, so they will not read back as they were."] = None
    elif formulas:
        found[f"A spreadsheet would run {formulas:,} cells as formulas. The spreadsheet-safe option stops that."] = None
    if config.format == "csv":
        found["CSV has no types. Wall-E and load_export.py take them from the card; other readers will guess."] = None
    return list(found)


def _leaves(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _leaves(child)
    else:
        yield from _leaves(array.flatten()) if values.is_list(array.type) else [array]


def _leaf_caveats(name: str, leaf: pa.Array, format: str) -> Iterator[str]:
    if "binary" in str(leaf.type):
        raise WallEError(
            f"{name} holds bytes, such as images or audio, which {format} cannot.",
            "Export as arrow or parquet, or remove the column.",
        )
    if pa.types.is_temporal(leaf.type) or pa.types.is_decimal(leaf.type):
        yield f"{name} holds {leaf.type} values, which {format} stores as text."
    if pa.types.is_floating(leaf.type) and pc.any(pc.invert(pc.is_finite(leaf.cast(pa.float64())))).as_py():
        yield f"{name} holds NaN or infinity, which strict {format} readers refuse."
