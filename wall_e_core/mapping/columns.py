"""Between our tables and what a script sees: Python values, PIL images and `datasets` objects."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError, first_line
from wall_e_core.mapping.introspection import is_instance
from wall_e_core.storage.rows import UNSTORABLE, to_array
from wall_e_core.storage.tables import shards
from wall_e_core.storage.values import feature_of, to_values, with_feature

Row = dict[str, Any]

# Few, as each row may hold a decoded image.
DECODED_ROWS = 256
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def values_of(table: pa.Table, name: str) -> list[Any]:
    """A column's values, with images decoded as `datasets` would."""
    feature = feature_of(table.field(name)) or {}
    values = to_values(table[name])
    if feature.get("_type") != "Image" or not feature.get("decode", True):
        return values
    import datasets

    decode = datasets.Image(mode=feature.get("mode")).decode_example
    return [None if value is None else decode(value) for value in values]


def batch_of(table: pa.Table) -> dict[str, list[Any]]:
    return {name: values_of(table, name) for name in table.column_names}


def rows_of(table: pa.Table) -> list[Row]:
    return transposed(batch_of(table))


def each_row(table: pa.Table) -> Iterator[Row]:
    for shard in shards(table, DECODED_ROWS):
        yield from rows_of(shard)


def transposed(batch: dict[str, Any]) -> list[Row]:
    """A dict of lists as a list of dicts.

    >>> transposed({"word": ["oak", "elm"], "label": [0, 1]})
    [{'word': 'oak', 'label': 0}, {'word': 'elm', 'label': 1}]
    """
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def stored(name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    """Python values as a column that gives them back exactly."""
    first = next((value for value in values if value is not None), None)
    if is_instance(first, "PIL.Image", "Image"):
        return _stored_images(name, values)
    try:
        array = to_array(values)
        return pa.field(name, array.type), array
    except UNSTORABLE as error:
        raise WallEError(
            f"The column {name!r} can't be stored: {first_line(error)}.",
            "Give it text, numbers, lists, dicts, tensors or images.",
        ) from error


def _stored_images(name: str, images: list[Any]) -> tuple[pa.Field, pa.Array]:
    import datasets

    feature = datasets.Image()
    cells = [image and {"bytes": _encoded(image), "path": None} for image in images]
    array = pa.array(cells, feature.pa_type)
    description = datasets.Features({name: feature}).to_dict()[name]
    return with_feature(pa.field(name, array.type), description), array


def _encoded(image: Any) -> bytes:
    """Always in a lossless format: saving a JPEG again would change its pixels."""
    file = io.BytesIO()
    image.save(file, "PNG" if image.mode in PNG_MODES else "TIFF")
    return file.getvalue()


def assembled(columns: list[tuple[pa.Field, Any]]) -> pa.Table:
    """The table of what `stored` gave for each column."""
    schema = pa.schema([field for field, _ in columns])
    return pa.Table.from_arrays([array for _, array in columns], schema=schema)
