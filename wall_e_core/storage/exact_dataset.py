"""One of our tables as a `datasets.Dataset` that gives every value back as it is. Importing this imports `datasets`."""

import json
from typing import Any

import datasets
import pyarrow as pa

from wall_e_core.storage import features


class ExactJson(datasets.Json):  # type: ignore[misc]
    """The parent's parser rounds floats, and it takes the text "5" for the number."""

    def decode_example(self, example_data: Any, token_per_repo_id: Any = None) -> Any:
        return None if example_data is None else json.loads(example_data)

    def encode_example(self, example_data: Any) -> Any:
        return None if example_data is None else json.dumps(example_data, ensure_ascii=False)


def to_dataset(table: pa.Table, key: str) -> Any:
    """A `datasets.Dataset` over the table. It names no file, so its own `map` never writes into our cache."""
    info = datasets.DatasetInfo(features=datasets.Features(_exact(features.to_datasets(table.schema))))
    plain = pa.Table.from_arrays(table.columns, names=table.column_names)
    return datasets.Dataset(plain, info=info, fingerprint=key)


def _exact(feature: Any) -> Any:
    if isinstance(feature, dict):
        return {name: _exact(inner) for name, inner in feature.items()}
    if isinstance(feature, datasets.List | datasets.LargeList):
        feature.feature = _exact(feature.feature)
    return ExactJson() if isinstance(feature, datasets.Json) and feature.decode else feature
