"""Between `datasets` features and the field metadata that our tables carry."""

from typing import Any

import pyarrow as pa

from wall_e_core.storage.values import feature_of, with_feature


def from_datasets(table: pa.Table, features: Any) -> pa.Table:
    """`table`, with what only its `features` know recorded on its fields."""
    import datasets

    declared = features.to_dict()
    plain = datasets.Features.from_arrow_schema(table.schema.remove_metadata()).to_dict()
    fields = [f if declared[f.name] == plain[f.name] else with_feature(f, declared[f.name]) for f in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def to_datasets(schema: pa.Schema) -> Any:
    """The `datasets.Features` of one of our tables."""
    import datasets

    plain = datasets.Features.from_arrow_schema(schema.remove_metadata()).to_dict()
    return datasets.Features.from_dict({field.name: feature_of(field) or plain[field.name] for field in schema})
