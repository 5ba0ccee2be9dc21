"""Whether texts that share a row attend to one another. It is measured, as it depends on the model and the release."""

from dataclasses import dataclass
from typing import Any

from wall_e_core.errors import first_line
from wall_e_core.observing.boundaries import text_starts
from wall_e_core.recorder.facts import Packing
from wall_e_core.recorder.model import untouched

# How many tokens on each side of the boundary are run.
REACH = 4
# Isolated outputs are equal but for the order of summing.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Boundary:
    row: int
    place: int
    """Of the later text's first token."""


def first_boundary(batch: dict[str, Any]) -> Boundary | None:
    ids = batch.get("input_ids")
    if ids is None or getattr(ids, "ndim", 0) != 2:
        return None

    def rows_of(name: str) -> list[Any]:
        tensor = batch.get(name)
        is_beside_ids = tensor is not None and getattr(tensor, "shape", None) == ids.shape
        return tensor.tolist() if tensor is not None and is_beside_ids else [None] * len(ids)

    for row, (positions, mask) in enumerate(zip(rows_of("position_ids"), rows_of("attention_mask"), strict=True)):
        if starts := text_starts(positions, mask):
            return Boundary(row, starts[0])
    return None


def measure(model: Any, arguments: dict[str, Any], boundary: Boundary) -> Packing:
    """Change the tokens before the boundary, and watch the output after it."""
    import torch

    start = max(boundary.place - REACH, 0)
    before = boundary.place - start
    try:
        with untouched(model):
            model.eval()
            window = _window(arguments, boundary.row, slice(start, boundary.place + REACH), before, model.device)
            changed = window["input_ids"].clone()
            changed[:, :before] = torch.where(changed[:, :before] > 0, changed[:, :before] - 1, 1)
            first, second = (model(**window | {"input_ids": ids})[0] for ids in (window["input_ids"], changed))
    except Exception as error:
        return Packing("unknown", f"The model could not be run on a packed row: {first_line(error)}")
    is_same = torch.allclose(first[:, before:], second[:, before:], rtol=0, atol=TOLERANCE)
    return Packing("isolated" if is_same else "leaks")


def _window(arguments: dict[str, Any], row: int, places: slice, before: int, device: Any) -> dict[str, Any]:
    """The arguments that decide attention, for a few places of one row."""
    import torch

    window = {}
    for name in ("input_ids", "attention_mask", "position_ids", "seq_idx"):
        if (tensor := arguments.get(name)) is not None:
            tensor = tensor[row : row + 1, ..., places].to(device)
            window[name] = tensor[:, :, places] if tensor.ndim == 4 else tensor
    size = window["input_ids"].shape[1]
    if "cu_seq_lens_q" in arguments:
        ends = torch.tensor([0, before, size], dtype=torch.int32, device=device)
        window |= {"cu_seq_lens_q": ends, "cu_seq_lens_k": ends, "max_length_q": size, "max_length_k": size}
    if "use_cache" in arguments:
        # A model that builds a cache does not look for boundaries.
        window["use_cache"] = arguments["use_cache"]
    return window
