"""Reading back the JSON that an export stored in a plainer type."""

import base64

import pyarrow as pa

from wall_e_core.storage.rows import conform

EXACT_TYPE = b"wall_e.exact_type"


def recorded(field: pa.Field, exact: pa.DataType) -> pa.Field:
    """`field`, noting the type that its values really have."""
    return field.with_metadata({EXACT_TYPE: base64.b64encode(pa.schema({"": exact}).serialize())})


def exact_type(field: pa.Field) -> pa.DataType:
    noted = (field.metadata or {}).get(EXACT_TYPE)
    if not noted:
        return field.type
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted))).field(0).type


def restored(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        exact = pa.field(field.name, exact_type(field))
        if exact.type == field.type:
            continue
        if exact.type == pa.list_(pa.json_()) and pa.types.is_struct(field.type.value_type):
            column = conform(table.select([index]), pa.schema([exact]))[0]
        else:
            # The text is JSON already, so only its type changes.
            column = pa.chunked_array([chunk.view(exact.type) for chunk in table[index].chunks], exact.type)
        table = table.set_column(index, exact, column)
    return table
