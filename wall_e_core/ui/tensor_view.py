"""A batch as pictures: the whole of it, its numbers, and each column's way to forward()."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from wall_e_core.batching import Batch, Fate, Forward
from wall_e_core.batching.batch import TensorSummary
from wall_e_core.presets import Preset
from wall_e_core.presets.task import Head
from wall_e_core.storage.text import show
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.ui.sheets import KINDS, PAD, TRAINED, Sheet, sheets
from wall_e_core.ui.text import Html, clip, join, key, kinds, link, muted, pane, tag, visible

MAX_SEQUENCES = 1024
# In pixels. The rows share the picture's height, and lose their names when they get too thin.
PICTURE_HEIGHT, THINNEST_ROW, THINNEST_NAMED_ROW = 176, 3, 11
TALLEST_ROW, TALLEST_ONLY_ROW = 16, 40
ZOOM_SEQUENCES, ZOOM_POSITIONS = 16, 64
CLASS_CHARACTERS = 24
VALUE_CHARACTERS = 2000
KEYS = {"trained": "trained", "masked": "not trained", "read": "read", "pad": "padding"}


@dataclass(frozen=True)
class Zoom:
    sequence: int = 0
    position: int = 0
    marked_row: int | None = None


def picture(batch: Batch, preset: Preset, zoom: Zoom) -> Html:
    """Sequences by positions. A click picks zoom:SEQUENCE:POSITION."""
    drawn = [sheet for sheet in sheets(batch, preset) if sheet.holds_tokens]
    present = {KINDS[kind] for sheet in drawn for kind in np.unique(sheet.kinds)}
    keys = [key(label, kind) for kind, label in KEYS.items() if kind in present]
    if any(sheet.starts.any() for sheet in drawn):
        keys.append(key("a packed row starts", "starts"))
    legend = tag("div", *keys, muted("Click to zoom in."), kind="we-legend") if keys else ""
    pictures = [_sheet_picture(sheet, batch, zoom) for sheet in drawn]
    return join([legend, tag("div", *pictures, kind="we-sides")])


def _sheet_picture(sheet: Sheet, batch: Batch, zoom: Zoom) -> Html:
    count = min(len(sheet.kinds), MAX_SEQUENCES)
    height = min(max(PICTURE_HEIGHT // count, THINNEST_ROW), TALLEST_ROW if count > 1 else TALLEST_ONLY_ROW)
    lines = []
    for index in range(count):
        marked = zoom.marked_row in sheet.held[index]
        name = " ".join(filter(None, [_row_name(sheet, index), sheet.sides[index]]))
        lines.append(tag("span", name, kind=kinds(marked=marked), data_first="" if marked else None))
        track = tag(
            "div",
            *_stretches(sheet, index),
            _window(sheet, zoom),
            *(_frame("u", sheet, stretch) for stretch in sheet.stretches_of(zoom.marked_row, index)),
            kind=kinds("we-track", marked=marked),
            title=name,
            data_pick=f"zoom:{index}",
            data_width=sheet.width,
        )
        lines.append(track)
    is_dense = height < THINNEST_NAMED_ROW
    style = f"--height:{height}px;--gap:{1 if is_dense else 2}px"
    size = f" {tuple(batch.tensors[sheet.name].shape)}"
    if count < len(sheet.kinds):
        size += f", of which the first {count:,} sequences"
    title = tag("div", tag("b", sheet.name, kind="we-mono"), muted(size))
    return tag("div", title, tag("div", *lines, kind=kinds("we-picture", dense=is_dense), style=style))


def _stretches(sheet: Sheet, index: int) -> list[Html]:
    row, starts = sheet.kinds[index], sheet.starts[index]
    changes = np.flatnonzero((row[1:] != row[:-1]) | starts[1:]) + 1
    return [
        tag("i", kind=kinds(KINDS[row[start]], starts=starts[start]), style=f"flex-grow:{end - start}")
        for start, end in pairwise([0, *changes.tolist(), sheet.width])
    ]


def _window(sheet: Sheet, zoom: Zoom) -> Html:
    """Frames the positions whose numbers are shown."""
    if (sheet.width <= ZOOM_POSITIONS and not zoom.position) or zoom.position >= sheet.width:
        return Html()
    return _frame("b", sheet, range(zoom.position, min(zoom.position + ZOOM_POSITIONS, sheet.width)))


def _frame(element: str, sheet: Sheet, positions: range) -> Html:
    return tag(element, style=f"left:{positions.start / sheet.width:.2%};width:{len(positions) / sheet.width:.2%}")


def _row_name(sheet: Sheet, index: int) -> str:
    if sheet.owners[index] is None:
        return "all rows"
    first, *others = dict.fromkeys(sheet.held[index])
    return f"row {first} +{len(others)}" if others else f"row {first}"


def numbers(batch: Batch, preset: Preset, zoom: Zoom) -> Html:
    """The values from the zoomed position on. A row's name picks tokenize:ROW."""
    every = sheets(batch, preset)
    grids = [_grid(sheet, batch, preset, zoom, with_scalars=sheet is every[0]) for sheet in every]
    drawn = {name for sheet in every for name in sheet.tensors} | set(_per_example(batch) if every else ())
    others = {name: value for name, value in batch.tensors.items() if name not in drawn}
    panes = [pane(grid, above=30, kind="we-zoom") for grid in grids]
    return join([tag("div", *panes, style=f"--sheets:{len(panes)}"), as_text(others)])


def as_text(tensors: dict[str, Any]) -> Html:
    """A line for each of those that have no picture."""
    lines = []
    for name, value in tensors.items():
        if isinstance(value, TensorSummary):
            written = f"{value.shape}, {value.dtype}, {value}"
        else:
            written = show(value.tolist() if hasattr(value, "tolist") else value)
        lines.append(tag("div", tag("b", name), " ", clip(written, VALUE_CHARACTERS), kind="we-mono"))
    return join(lines)


def _per_example(batch: Batch) -> dict[str, list[Any]]:
    """The tensors that hold one value for each example."""
    size = (len(batch.source_rows),)
    return {name: tensor.tolist() for name, tensor in batch.tensors.items() if getattr(tensor, "shape", None) == size}


def _grid(sheet: Sheet, batch: Batch, preset: Preset, zoom: Zoom, *, with_scalars: bool) -> Html:
    start = zoom.position if sheet.holds_tokens else 0
    if start >= sheet.width:
        ending = muted(f"{sheet.name} ends before these positions, at {sheet.width - 1:,}.")
        return tag("div", ending, data_tensor=sheet.name)
    positions = range(start, min(start + ZOOM_POSITIONS, sheet.width))
    zoomed = min(zoom.sequence, len(sheet.kinds) - 1)
    first = zoomed - zoomed % ZOOM_SEQUENCES
    scalars = _per_example(batch) if with_scalars else {}
    bodies = []
    for index in range(first, min(first + ZOOM_SEQUENCES, len(sheet.kinds))):
        lines = []
        for name in sheet.tensors:
            heading = _row_heading(sheet, batch, index) if name == sheet.name else ""
            cells = _cells(sheet, name, index, positions, preset)
            lines.append(tag("tr", tag("th", heading, tag("small", name)), *cells, data_tensor=name))
        if (owner := sheet.owners[index]) is not None:
            lines += [_scalar_line(name, values[owner], preset) for name, values in scalars.items()]
        kind = kinds(marked=zoom.marked_row in sheet.held[index])
        bodies.append(tag("tbody", *lines, kind=kind, data_first="" if index == zoomed else None))
    head = tag("thead", tag("tr", tag("th", "position"), *(tag("th", position) for position in positions)))
    return tag("table", head, *bodies, kind="we-grid")


def _row_heading(sheet: Sheet, batch: Batch, index: int) -> Html:
    name, owner = _row_name(sheet, index), sheet.owners[index]
    if owner is None:
        return tag("span", name)
    return join([link(name, f"tokenize:{batch.source_rows[owner]}", "Open its tokens"), sheet.sides[index]])


def _cells(sheet: Sheet, name: str, index: int, positions: range, preset: Preset) -> list[Html]:
    values = sheet.tensors[name][index, positions.start : positions.stop].tolist()
    cells = []
    for position, value, word in zip(positions, values, _words(name, values, preset), strict=True):
        kind = sheet.kinds[index, position]
        classes = kinds(
            pad=kind == PAD,
            ignored=value == IGNORE and kind != PAD,
            trained=kind == TRAINED and "label" in name,
            starts=sheet.starts[index, position],
        )
        content = (word, tag("small", _number(value))) if word else (_number(value),)
        cells.append(tag("td", *content, kind=classes))
    return cells


def _scalar_line(name: str, value: Any, preset: Preset) -> Html:
    meaning = _class_name(value, preset) if "label" in name else ""
    shown = tag("td", f"{_number(value)} {meaning}", colspan=ZOOM_POSITIONS, kind="scalar")
    return tag("tr", tag("th", tag("small", name)), shown, data_tensor=name)


def _number(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _class_name(value: Any, preset: Preset) -> str:
    names = preset.label_names or ()
    if isinstance(value, int) and 0 <= value < len(names):
        return clip(names[value], CLASS_CHARACTERS)
    return ""


def _words(name: str, values: list[Any], preset: Preset) -> list[str]:
    """What each number stands for, where it stands for something."""
    if "label" in name and preset.label_names:
        return [_class_name(value, preset) for value in values]
    are_ids = name.endswith("input_ids") or (name == "labels" and preset.task.head is Head.SEQ2SEQ_LM)
    # Labels that differ from the ids above them, as those of a masked token do, are spelled out too.
    are_ids |= "label" in name and preset.task.head is Head.MASKED_LM
    if not (are_ids and preset.tokenizer_or_none):
        return [""] * len(values)
    pieces = preset.tokenizer_or_none.readable([int(value) for value in values])
    return ["" if value == IGNORE else visible(piece) or "…" for value, piece in zip(values, pieces, strict=True)]


def shapes(batch: Batch) -> Html:
    """Each tensor's shape and type."""
    sources = {new: old for old, new in batch.renamed.items()}
    lines = []
    for name, tensor in batch.tensors.items():
        about = f"{tuple(tensor.shape)}, {tensor.dtype}" if hasattr(tensor, "shape") else type(tensor).__name__
        if name in sources:
            about += f", renamed from {sources[name]}"
        lines.append(tag("span", tag("b", name), f" {about}", kind="we-chip"))
    return tag("div", *lines, kind="we-shapes")


def fate_picture(batch: Batch, forward: Forward | None, received: Collection[str] | None = None) -> Html:
    """Without a `forward`, it ends at the batch. `received` are the arguments that a trainer was seen to pass on."""
    heads = [tag("b", head) for head in ("Dataset", "", "forward()" if forward else "Batch")]
    ordered = sorted(batch.fates, key=lambda fate: fate.outcome == "dropped")
    cells = [cell for fate in ordered for cell in _fate_row(fate, forward, received)]
    return tag("div", *heads, *cells, kind="we-fate")


def _fate_row(fate: Fate, forward: Forward | None, received: Collection[str] | None) -> list[Html]:
    column = tag("span") if fate.outcome == "created" else tag("span", fate.column, kind="we-chip")
    if fate.outcome == "dropped":
        by = "by Trainer" if fate.by == "Trainer" else "by the collator"
        return [column, tag("span", "✕ dropped", kind="wire dropped"), muted(by)]
    wire = tag("span", fate.outcome, kind=f"wire {fate.outcome}")
    if fate.outcome == "used":
        return [column, wire, muted("by the collator")]
    name = fate.becomes or fate.column
    if forward is None:
        return [column, wire, tag("span", name, kind=f"we-chip {fate.outcome}")]
    if received is not None and name not in received:
        return [column, wire, muted(f"{name} stays with the trainer")]
    if not forward.accepts(name):
        return [column, wire, tag("span", f"{name} ✕ unexpected", kind="we-chip refused")]
    arrival = name if name in forward.parameters else f"{name} (in **kwargs)"
    return [column, wire, tag("span", arrival, kind=f"we-chip {fate.outcome}")]
