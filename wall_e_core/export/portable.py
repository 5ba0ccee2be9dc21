"""Data files that older releases of `datasets` open too.

Release 3.6 refuses the feature `List`, and 4.0 refuses `Json`. So lists are declared as they were before, and JSON is
stored as text, with its exact type in the field's metadata for Wall-E to read back.
"""

import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError
from wall_e_core.export import plain_features
from wall_e_core.storage import exact_types, features, values
from wall_e_core.storage.rows import conform


@dataclass(frozen=True)
class StoredForm:
    """How a table's columns are held in the files."""

    schema: pa.Schema
    features: dict[str, Any]
    """In the form that every release reads."""
    json_as_text: tuple[str, ...]
    """The columns of which `datasets` gives some or all as JSON text."""

    def convert(self, table: pa.Table) -> pa.Table:
        columns = []
        for field, column in zip(self.schema, table.columns, strict=True):
            if values.holds_json(column.type) and field.name not in self.json_as_text:
                columns.append(pa.array(values.to_values(column), field.type))
            elif values.holds_json(column.type):
                columns.append(conform(pa.table({field.name: column}), pa.schema([field]))[0])
            else:
                columns.append(column)
        return pa.table(columns, schema=self.schema)


def features_of(schema: pa.Schema) -> dict[str, Any]:
    """The exact features, as `Features.to_dict` gives them. Raises for a column that `datasets` has no type for."""
    return {field.name: _feature(field) for field in schema}


def _feature(field: pa.Field) -> Any:
    with contextlib.suppress(plain_features.NotPlain):
        return plain_features.feature(field)
    try:
        return features.to_datasets(pa.schema([field])).to_dict()[field.name]
    except (ValueError, TypeError, NotImplementedError):
        raise WallEError(
            f"{field.name} holds {field.type}, which datasets cannot open.", "Remove the column, or cast it to text."
        ) from None


def _stored_field(name: str, feature: Any) -> pa.Field:
    with contextlib.suppress(plain_features.NotPlain):
        return pa.field(name, plain_features.arrow_type(feature))
    import datasets

    return datasets.Features.from_dict({name: feature}).arrow_schema.field(0)


def stored_form(schema: pa.Schema, tables: Iterable[pa.Table] = ()) -> StoredForm:
    """Given all the `tables`, conversations of plain turns stay lists of objects, which any trainer takes."""
    declared = {name: _older(feature) for name, feature in features_of(schema).items()}
    plain = _plain_turns(schema, tables)
    for name, keys in plain.items():
        declared[name] = [{key: {"dtype": "string", "_type": "Value"} for key in keys}]
    fields = []
    for exact in schema:
        field = _stored_field(exact.name, declared[exact.name])
        fields.append(exact_types.recorded(field, exact.type) if values.holds_json(exact.type) else field)
    as_text = tuple(field.name for field in schema if values.holds_json(field.type) and field.name not in plain)
    metadata = {"huggingface": json.dumps({"info": {"features": declared}})}
    return StoredForm(pa.schema(fields, metadata=metadata), declared, as_text)


def _older(feature: dict[str, Any]) -> Any:
    if _is_object(feature):
        return {name: _older(inner) for name, inner in feature.items()}
    if feature["_type"] == "Json":
        return {"dtype": "string", "_type": "Value"}
    if "feature" not in feature:
        return feature
    item = _older(feature["feature"])
    if feature["_type"] != "List":
        return {**feature, "feature": item}
    # A Sequence of objects would mean an object of lists.
    if _is_object(feature["feature"]):
        return [item]
    return {**feature, "feature": item, "_type": "Sequence"}


def _is_object(feature: dict[str, Any]) -> bool:
    return not isinstance(feature.get("_type"), str)


def _plain_turns(schema: pa.Schema, tables: Iterable[pa.Table]) -> dict[str, tuple[str, ...]]:
    """The lists of JSON whose every item is an object of the same text fields, with those fields' names."""
    shapes: dict[str, set[tuple[str, ...]]] = {
        field.name: set() for field in schema if field.type == pa.list_(pa.json_())
    }
    for table in tables:
        for name in list(shapes):
            for shape in map(_text_fields, values.each_value(pc.list_flatten(table[name]))):
                shapes[name].add(shape)
                if not shape or len(shapes[name]) > 1:
                    del shapes[name]
                    break
        if not shapes:
            break
    return {name: found.pop() for name, found in shapes.items() if found}


def _text_fields(item: Any) -> tuple[str, ...]:
    if isinstance(item, dict) and all(map(_is_storable_text, item.values())):
        return tuple(item)
    return ()


def _is_storable_text(value: Any) -> bool:
    """Half of a surrogate pair survives only as an escape in JSON."""
    return isinstance(value, str) and value.encode("utf-8", "ignore").decode() == value
