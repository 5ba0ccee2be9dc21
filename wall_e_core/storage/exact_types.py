"""Reading back the JSON that an export stored in a plainer type."""

import base64

import pyarrow as pa

from wall_e_core.storage.rows import conform

EXACT_TYPE = b"wall_e.exact_type"


def recorded(field: pa.Field, exact: pa.DataType) -> pa.Field:
    """`field`, with a note in its metadata of the type that its values really have.

    >>> exact_type(recorded(pa.field("tools", pa.string()), pa.json_()))
    JsonType(extension<arrow.json>)
    """
    # Arrow can serialise a schema, but not a type on its own.
    serialised = pa.schema({"": exact}).serialize()
    return field.with_metadata({EXACT_TYPE: base64.b64encode(serialised)})


def exact_type(field: pa.Field) -> pa.DataType:
    """The type that `recorded` noted, or else the field's own."""
    noted = (field.metadata or {}).get(EXACT_TYPE)
    if not noted:
        return field.type
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted)))
    return schema.field(0).type


def restored(table: pa.Table) -> pa.Table:
    """`table` with every column in its exact type."""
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
