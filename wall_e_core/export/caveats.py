"""What each format cannot hold."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from wall_e_core.config.recipe import ExportConfig
from wall_e_core.errors import WallEError
from wall_e_core.export.formats import FORMULA
from wall_e_core.export.portable import stored_form
from wall_e_core.storage import values
from wall_e_core.storage.text import counted

BLANK_LINE = "A null in the only column is a blank line in CSV, which most readers skip."
NO_TYPES = "CSV has no types. Wall-E and load_export.py take them from the card; other readers will guess."


def require_storable(schema: pa.Schema, config: ExportConfig) -> None:
    """Raise for a column that the format cannot hold at all."""
    stored = stored_form(schema).schema
    no_rows = pa.table([pa.nulls(0, field.type) for field in schema], schema=schema)
    format_caveats([no_rows], config)
    if config.format != "parquet":
        return
    for field in stored:
        try:
            pyarrow.parquet.ParquetWriter(pa.BufferOutputStream(), pa.schema([field])).close()
        except pa.ArrowException:
            raise WallEError(
                f"{field.name} holds {field.type}, which Parquet cannot.", "Export as arrow, or remove the column."
            ) from None


def format_caveats(tables: Iterable[pa.Table], config: ExportConfig) -> list[str]:
    """What will not read back as it is. Raises if the format cannot hold a column at all.

    >>> format_caveats([pa.table({"score": [float("nan")]})], ExportConfig(format="jsonl"))
    ['score holds NaN or infinity, which strict JSONL readers refuse.']
    """
    if config.format in ("arrow", "parquet"):
        return []
    found = []
    formulas = 0
    for index, table in enumerate(tables):
        if config.format == "csv":
            formulas += sum(map(_formulas, table.columns))
            if index == 0:
                formulas += _formulas(pa.array(table.column_names, pa.string()))
            if table.num_columns == 1 and table.column(0).null_count:
                found.append(BLANK_LINE)
        for name in table.column_names:
            for leaf in _leaves(table[name].combine_chunks()):
                found += _leaf_caveats(name, leaf, config.format.upper())
    cells = counted(formulas, "cell")
    if formulas and config.spreadsheet_safe:
        found.append(f"An apostrophe is put in front of {cells}, which will not read back unchanged.")
    elif formulas:
        found.append(f"A spreadsheet would run a formula in {cells}. `export.spreadsheet_safe` stops that.")
    if config.format == "csv":
        found.append(NO_TYPES)
    return list(dict.fromkeys(found))


def _formulas(column: pa.Array | pa.ChunkedArray) -> int:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not values.is_text(column.type):
        return 0
    return int(pc.sum(pc.match_substring_regex(column, FORMULA), min_count=0).as_py())


def _leaves(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _leaves(child)
    elif values.is_list(array.type):
        yield from _leaves(array.flatten())
    else:
        yield array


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
