"""What `datasets` calls the usual kinds of column, known without importing it, which takes a second.

Anything else raises `NotPlain`, and is then left to `datasets`. A test holds the two together.
"""

from typing import Any

import pyarrow as pa

from wall_e_core.storage.values import feature_of

Feature = dict[str, Any]
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {name: pa.type_for_alias(name) for name in ("string", "large_string", "bool", "float32", "float64", *_INTEGERS)}
NAMES = {kind: name for name, kind in TYPES.items()}


class NotPlain(Exception):
    pass


def feature(field: pa.Field) -> Feature:
    """As in `Features.to_dict`.

    >>> feature(pa.field("input_ids", pa.list_(pa.int32())))
    {'feature': {'dtype': 'int32', '_type': 'Value'}, '_type': 'List'}
    """
    declared = feature_of(field)
    return _of_type(field.type) if declared is None else _classes(declared)


def _of_type(kind: pa.DataType) -> Feature:
    if kind in NAMES:
        return {"dtype": NAMES[kind], "_type": "Value"}
    if kind == pa.json_():
        return {"_type": "Json"}
    if pa.types.is_list(kind):
        return {"feature": _of_type(kind.value_type), "_type": "List"}
    if pa.types.is_struct(kind) and kind.num_fields and kind.get_field_index("_type") < 0:
        return {field.name: _of_type(field.type) for field in kind}
    raise NotPlain


def _classes(declared: Feature) -> Feature:
    """A ClassLabel, or a list of them."""
    if declared.keys() == {"feature", "_type"} and declared["_type"] == "List":
        return {"feature": _classes(declared["feature"]), "_type": "List"}
    if declared.keys() == {"names", "_type"} and declared["_type"] == "ClassLabel":
        return {"names": declared["names"], "_type": "ClassLabel"}
    raise NotPlain


def arrow_type(stored: Any) -> pa.DataType:
    """Of a feature in the form that every release reads.

    >>> str(arrow_type([{"role": {"dtype": "string", "_type": "Value"}}]))
    'list<item: struct<role: string>>'
    """
    match stored:
        case [item]:
            return pa.list_(arrow_type(item))
        case {"_type": "Sequence", "feature": item} if "length" not in stored:
            return pa.list_(arrow_type(item))
        case {"_type": "Value", "dtype": name} if name in TYPES:
            return TYPES[name]
        case {"_type": "ClassLabel"}:
            return pa.int64()
        case dict() if "_type" not in stored:
            return pa.struct({name: arrow_type(inner) for name, inner in stored.items()})
    raise NotPlain
