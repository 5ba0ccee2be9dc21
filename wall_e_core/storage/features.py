"""Between `datasets` features and the field metadata that our tables carry."""

from typing import Any

import pyarrow as pa

from wall_e_core.storage.values import feature_of, with_feature


def from_datasets(table: pa.Table, features: Any) -> pa.Table:
    """`table`, with what only its `features` know recorded on its fields."""
    declared = features.to_dict()
    implied = _implied_features(table.schema)
    fields = []
    for field in table.schema:
        if declared[field.name] != implied[field.name]:
            field = with_feature(field, declared[field.name])
        fields.append(field)
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def to_datasets(schema: pa.Schema) -> Any:
    """The `datasets.Features` of one of our tables."""
    import datasets

    implied = _implied_features(schema)
    features = {field.name: feature_of(field) or implied[field.name] for field in schema}
    return datasets.Features.from_dict(features)


def _implied_features(schema: pa.Schema) -> Any:
    """The features that `datasets` takes from the Arrow types alone, as a dict."""
    import datasets

    return datasets.Features.from_arrow_schema(schema.remove_metadata()).to_dict()
