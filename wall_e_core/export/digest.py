"""A hash of a table's values that does not depend on how it is cut into pieces, or on the file format."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from wall_e_core.pipeline.notices import ROWS_DIGEST
from wall_e_core.storage.values import is_list


class ContentHash:
    """Takes the rows of each split in order.

    >>> whole, cut = ContentHash(), ContentHash()
    >>> whole.update("train", pa.table({"n": [1, 2]}))
    >>> cut.update("train", pa.table({"n": [1]})); cut.update("train", pa.table({"n": [2]}))
    >>> whole.hexdigest() == cut.hexdigest()
    True
    """

    def __init__(self) -> None:
        self._parts: dict[str, Any] = defaultdict(xxhash.xxh3_128)

    def update(self, split: str, table: pa.Table) -> None:
        for name, column in zip(table.column_names, table.columns, strict=True):
            for chunk in column.chunks:
                self._add(f"{split!r}/{name!r}", chunk)

    def _add(self, path: str, array: pa.Array) -> None:
        if not len(array):
            return
        if isinstance(array, pa.ExtensionArray):
            return self._add(path, array.storage)
        if pa.types.is_dictionary(array.type):
            return self._add(path, array.dictionary_decode())
        if array.null_count:
            self._parts[f"{path}:null"].update(np.asarray(array.is_null()))
            array = array.drop_null()
        else:
            self._parts[f"{path}:null"].update(bytes(len(array)))
        if not len(array):
            return
        if pa.types.is_struct(array.type):
            for field, child in zip(array.type, array.flatten(), strict=True):
                self._add(f"{path}/{field.name!r}", child)
        elif is_list(array.type):
            self._parts[f"{path}:length"].update(np.asarray(pc.list_value_length(array), np.int64))
            self._add(f"{path}[]", array.flatten())
        elif pa.types.is_primitive(array.type) and not pa.types.is_temporal(array.type):
            self._parts[path].update(np.ascontiguousarray(array))
        else:
            self._add_bytes(path, array)

    def _add_bytes(self, path: str, array: pa.Array) -> None:
        if not any(kind in str(array.type) for kind in ("string", "binary")) or pa.types.is_nested(array.type):
            array = pa.array(map(repr, array.to_pylist()))
        array = array.cast(pa.large_binary())
        offsets = np.frombuffer(array.buffers()[1], np.int64)[array.offset : array.offset + len(array) + 1]
        self._parts[f"{path}:length"].update(np.diff(offsets))
        self._parts[path].update(memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[-1]])

    def hexdigest(self) -> str:
        parts = sorted((path, part.hexdigest()) for path, part in self._parts.items())
        return ROWS_DIGEST + xxhash.xxh3_128_hexdigest(repr(parts).encode())
