"""Rows and batches as plain JSON. Pixels and sound are kept only as shape, type and range."""

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import Any

from wall_e_core.recorder.facts import RecordedValue

MEDIA_NAME = re.compile(r"pixel|input_values|input_features")
# More floats than this in a row are a signal, not scores or a multi-hot vector.
MOST_FLOATS = 4096
# Whole numbers in three dimensions are a few sequences for each row, or else an image.
MOST_SEQUENCES = 64


def as_dict(item: Any) -> dict[str, Any]:
    """A row or a batch with named parts.

    >>> as_dict(([1, 2], 0))
    {'item 0': [1, 2], 'item 1': 0}
    """
    if isinstance(item, Mapping):
        return {str(name): value for name, value in item.items()}
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if _has_parts(item):
        return {f"item {place}": value for place, value in enumerate(item)}
    return {"item": item}


def batch_as_dict(batch: Any) -> dict[str, Any]:
    """A collator may also name the parts of a batch in a dataclass."""
    if dataclasses.is_dataclass(batch):
        return {field.name: getattr(batch, field.name) for field in dataclasses.fields(batch)}
    return as_dict(batch)


def shaped_like(row: dict[str, Any], original: Any) -> Any:
    """The reverse of `as_dict`."""
    if isinstance(original, Mapping):
        return row
    if hasattr(original, "_make") and len(row) == len(original):
        return original._make(row.values())
    if _has_parts(original):
        return tuple(row.values())
    return row["item"]


def _has_parts(item: Any) -> bool:
    if isinstance(item, list):
        return bool(item) and all(hasattr(part, "shape") for part in item)
    return isinstance(item, tuple)


def recorded(batch: dict[str, Any]) -> dict[str, RecordedValue]:
    media_shapes = [value.shape for name, value in batch.items() if _is_array(value) and _is_media(name, value)]
    entries = {}
    for name, value in batch.items():
        if not _is_array(value):
            entries[name] = RecordedValue(values=plain(value, name))
        elif value.shape in media_shapes:
            # This takes in a sound's attention mask, which is as long as the sound.
            entries[name] = _summary(value)
        else:
            entries[name] = RecordedValue(_dtype(value), list(value.shape), value.tolist())
    return entries


def plain(value: Any, name: str = "") -> Any:
    """
    >>> plain({"ids": (1, 2), "sound": [0.5] * 5000, "file": b"abc"})
    {'ids': [1, 2], 'sound': '<5,000 numbers, from 0.5 to 0.5>', 'file': '<3 bytes>'}
    """
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return _plain_list(value, name)
    if _is_array(value):
        if not _is_media(name, value[None]):
            return value.tolist()
        summary = _summary(value)
        return f"<{summary.dtype} {tuple(summary.shape)}, from {summary.low:.4g} to {summary.high:.4g}>"
    if hasattr(value, "tolist"):
        return plain(value.tolist(), name)
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if hasattr(value, "getbands"):
        return f"<{value.mode} image, {value.width} x {value.height}>"
    return f"<{type(value).__name__}>"


def _plain_list(items: Any, name: str) -> Any:
    if items and isinstance(items[0], int) and not MEDIA_NAME.search(name) and set(map(type, items)) == {int}:
        return list(items)
    numbers = items
    while numbers and isinstance(numbers[0], list):
        numbers = [number for inner in numbers for number in inner or ()]
    is_signal = MEDIA_NAME.search(name) or (len(numbers) > MOST_FLOATS and isinstance(numbers[0], float))
    if numbers and is_signal and all(isinstance(number, int | float) for number in numbers):
        return f"<{len(numbers):,} numbers, from {min(numbers):.4g} to {max(numbers):.4g}>"
    return [plain(item, name) for item in items]


def _is_array(value: Any) -> bool:
    """A tensor or a NumPy array, of numbers."""
    return hasattr(value, "shape") and any(kind in _dtype(value) for kind in ("int", "float", "bool"))


def _dtype(array: Any) -> str:
    return str(getattr(array, "dtype", "")).removeprefix("torch.")


def _is_media(name: str, batched: Any) -> bool:
    shape = batched.shape
    if len(shape) < 2 or not math.prod(shape):
        return False
    if MEDIA_NAME.search(name) or len(shape) > 3:
        return True
    if "float" in _dtype(batched):
        return len(shape) == 3 or bool(shape[1] > MOST_FLOATS)
    return _dtype(batched) == "uint8" or (len(shape) == 3 and shape[1] > MOST_SEQUENCES)


def _summary(array: Any) -> RecordedValue:
    shape = list(array.shape)
    images = None
    if len(shape) > 3:
        # The last three are an image's channels, height and width.
        images = int((array.reshape(math.prod(shape[:-3]), -1) != 0).any(1).sum())
    return RecordedValue(_dtype(array), shape, low=float(array.min()), high=float(array.max()), images=images)
