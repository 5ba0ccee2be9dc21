"""Collate functions for a DataLoader."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from wall_e_core.errors import WallEError, first_line

__all__ = ["default_collate", "pseudo_collate"]

LISTED_SHAPES = 4


def pseudo_collate(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each column's values as a list, unconverted. A key that a row lacks is None.

    >>> pseudo_collate([{"text": "a", "label": 1}, {"text": "b"}])
    {'text': ['a', 'b'], 'label': [1, None]}
    """
    if not all(isinstance(row, Mapping) for row in rows):
        raise WallEError("A batch must be a list of rows, each a dict.", "Return a dict for each row.")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def default_collate(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Numbers become a (batch,) tensor and lists of numbers a (batch, length) one. Text stays a list. Never pads."""
    return {name: _stacked(name, values) for name, values in pseudo_collate(rows).items()}


def _stacked(name: str, values: list[Any]) -> Any:
    import torch

    if all(isinstance(value, Mapping) and value.keys() == values[0].keys() for value in values) and values[0]:
        return {key: _stacked(f"{name}.{key}", inner) for key, inner in pseudo_collate(values).items()}
    present = [value for value in values if value is not None]
    if not present or not all(map(_is_numeric, present)):
        return values
    if len(present) < len(values):
        raise WallEError(f"The column {name!r} has a null, which a tensor can't hold.", "Fill it or drop the row.")
    try:
        tensors = [_tensor(value) for value in values]
        shapes = sorted({tuple(tensor.shape) for tensor in tensors})
        if len(shapes) == 1:
            return torch.stack(tensors)
        listed = ", ".join(str(list(shape)) for shape in shapes[:LISTED_SHAPES])
        why = f"its rows have different lengths ({listed})"
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        why = first_line(error)
    raise WallEError(
        f"The column {name!r} can't be stacked into a tensor: {why}.",
        "Pad it with a collator such as DataCollatorWithPadding, remove it, or use pseudo_collate.",
    )


def _tensor(value: Any) -> Any:
    import torch

    if isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
        return torch.stack(list(value))
    return torch.as_tensor(value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return set(map(type, value)) <= {int, float, bool} or all(map(_is_numeric, value))
    if hasattr(value, "dtype"):
        return getattr(value.dtype, "kind", "f") in "biuf"
    return isinstance(value, Real)
