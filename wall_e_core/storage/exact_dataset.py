"""One of our tables as a `datasets.Dataset` that gives every value back as it is.

Importing this module imports `datasets`, which is slow.
"""

import json
from typing import Any

import datasets
import pyarrow as pa

from wall_e_core.storage import features


class ExactJson(datasets.Json):  # type: ignore[misc]
    """`datasets.Json` rounds floats, and turns the text "5" into a number. This one does neither."""

    def decode_example(self, example_data: Any, token_per_repo_id: Any = None) -> Any:
        return None if example_data is None else json.loads(example_data)

    def encode_example(self, example_data: Any) -> Any:
        return None if example_data is None else json.dumps(example_data, ensure_ascii=False)


def to_dataset(table: pa.Table, key: str) -> Any:
    """A `datasets.Dataset` over the table, with `key` as its fingerprint.

    It knows of no file, so its own `map` never writes into our cache.
    """
    exact = _with_exact_json(features.to_datasets(table.schema))
    info = datasets.DatasetInfo(features=datasets.Features(exact))
    without_metadata = pa.Table.from_arrays(table.columns, names=table.column_names)
    return datasets.Dataset(without_metadata, info=info, fingerprint=key)


def _with_exact_json(feature: Any) -> Any:
    if isinstance(feature, dict):
        return {name: _with_exact_json(inner) for name, inner in feature.items()}
    if isinstance(feature, datasets.Json) and feature.decode:
        return ExactJson()
    if isinstance(feature, datasets.List | datasets.LargeList):
        feature.feature = _with_exact_json(feature.feature)
    return feature
