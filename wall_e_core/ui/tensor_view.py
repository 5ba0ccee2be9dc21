"""A batch as pictures: its tensors, and each column's way to forward()."""

from collections.abc import Iterator
from typing import Any

from wall_e_core.batching import Batch, Fate, Forward
from wall_e_core.presets import Preset
from wall_e_core.storage.text import show
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.ui.text import Html, clip, join, tag, visible

MAX_ROWS = 32
COLUMNS = 128
LABELS_EACH_TOKEN = ("CausalLM", "MaskedLM", "TokenClassification")


def shape(tensor: Any) -> str:
    return f"{tuple(tensor.shape)}, {tensor.dtype}" if hasattr(tensor, "shape") else type(tensor).__name__


def width(batch: Batch) -> int:
    return max((t.shape[-1] for t in batch.tensors.values() if getattr(t, "ndim", 0) > 1), default=0)


def tensors(batch: Batch, preset: Preset, start: int = 0) -> Html:
    """Every tensor, from position `start`. Labels come straight after the ids."""
    keys = (("pad", "padding"), ("ignored", "-100: not trained"), ("starts", "a packed row starts"))
    parts = []
    for name in sorted(batch.tensors, key=lambda name: (name != "input_ids", "label" not in name)):
        tensor = batch.tensors[name]
        renamed = [f"  ← renamed from {old}" for old, new in batch.renamed.items() if new == name]
        title = tag(
            "div",
            tag("b", name, kind="we-mono"),
            tag("span", f"  {shape(tensor)}", kind="we-muted"),
            tag("b", *renamed),
            kind="we-text",
        )
        body = (
            _grid(name, batch, preset, start)
            if getattr(tensor, "ndim", 0)
            else tag("div", clip(show(tensor), 2000), kind="we-mono")
        )
        parts.append(
            tag("div", title, tag("div", body, kind="we-scroll"), style="margin-bottom:.8rem", data_tensor=name)
        )
    used = [
        tag("span", label, kind=f"we-key {kind}")
        for kind, label in keys
        if any(f'{kind}"' in p or f'"{kind} ' in p for p in parts)
    ]
    return join([tag("div", *used, kind="we-legend"), *parts])


def _grid(name: str, batch: Batch, preset: Preset, start: int) -> Html:
    tensor = batch.tensors[name]
    rows = _rows(tensor)
    inputs, mask, positions = (batch.tensors.get(key) for key in ("input_ids", "attention_mask", "position_ids"))
    # A Seq2Seq target, or a multi-hot vector, can have the inputs' shape by chance.
    follows_inputs = "label" not in name or preset.task.head in LABELS_EACH_TOKEN
    like_inputs = follows_inputs and tensor.shape == getattr(inputs, "shape", None)
    masks = _rows(mask) if like_inputs and getattr(mask, "shape", None) == tensor.shape else None
    places = _rows(positions) if like_inputs and getattr(positions, "shape", None) == tensor.shape else None
    if tensor.ndim == 1:
        start = 0
    elif start and start >= tensor.shape[-1]:
        return tag("div", f"It ends before these positions, at {tensor.shape[-1] - 1:,}.", kind="we-muted")
    lines = []
    for i, row in enumerate(rows[:MAX_ROWS]):
        shown = row[start : start + COLUMNS]
        words = _words(name, shown, preset, tensor.ndim == 1)
        cells = []
        for j, (value, word) in enumerate(zip(shown, words, strict=True), start):
            packed = preset.length.packs and like_inputs and j and inputs[i][j - 1] == preset.tokenizer.hf.eos_token_id  # type: ignore[index]
            pad = masks is not None and not masks[i][j]
            flags = {
                "pad": pad,
                "ignored": value == IGNORE and not pad,
                "starts": (places and not places[i][j]) or (packed and not pad),
            }
            number = f"{value:.4g}" if isinstance(value, float) else value
            content = (word, tag("small", number)) if word else (number,)
            cells.append(tag("td", *content, kind=" ".join(kind for kind, on in flags.items() if on)))
        more = [tag("th", f"… {len(row) - start - COLUMNS:,} more")] * (len(row) > start + COLUMNS)
        lines.append(tag("tr", _row_label(batch, tensor, i), *cells, *more))
    rest = [tag("tr", tag("th", f"… {len(rows) - MAX_ROWS} more rows", colspan=6))] * (len(rows) > MAX_ROWS)
    return tag("table", *lines, *rest, kind="we-grid")


def _rows(tensor: Any) -> list[list[Any]]:
    return list(tensor.reshape(-1, tensor.shape[-1]).tolist()) if tensor.numel() else []


def _row_label(batch: Batch, tensor: Any, index: int) -> Html:
    count = len(batch.source_rows)
    if tensor.ndim == 1 or tensor.shape[0] % count:
        return tag("th", "")
    row = batch.source_rows[index // tensor.shape[1] if tensor.ndim > 2 else index % count]
    link = tag("button", f"row {row}", kind="we-link", data_pick=f"tokenize:{row}", title="Open its token view")
    if "completion_mask" in batch.tensors:
        return tag("th", link, "chosen" if index < count else "rejected")
    return tag("th", link, f"choice {index % tensor.shape[1]}" if tensor.ndim > 2 else "")


def _words(name: str, values: list[Any], preset: Preset, per_row: bool) -> list[str]:
    """What each number stands for, where it stands for something."""
    is_label = "label" in name and all(isinstance(value, int) for value in values)
    if is_label and preset.label_names:
        return [clip(preset.label_names[v], 24) if 0 <= v < len(preset.label_names) else "" for v in values]
    if preset.tokenizer_or_none and (
        name.endswith("input_ids") or (is_label and not per_row and preset.task.head.predicts_tokens)
    ):
        pieces = preset.tokenizer_or_none.readable([int(value) for value in values])
        return ["" if value == IGNORE else visible(piece) or "…" for value, piece in zip(values, pieces, strict=True)]
    return [""] * len(values)


def fate_picture(batch: Batch, forward: Forward) -> Html:
    heads = ("Dataset", "Trainer's column removal", batch.collator, "forward()")
    ordered = sorted(batch.fates, key=lambda fate: fate.outcome == "dropped")
    cells = (cell for fate in ordered for cell in _fate_row(fate, forward))
    return tag("div", *(tag("b", head) for head in heads), *cells, kind="we-fate")


def _fate_row(fate: Fate, forward: Forward) -> Iterator[Html]:
    nothing, created = tag("span"), fate.outcome == "created"
    yield nothing if created else tag("span", fate.column, kind="we-chip")
    if fate.by == "Trainer":
        yield from (tag("span", "✕ dropped", kind="wire dropped"), nothing, nothing)
        return
    yield nothing if created else tag("span", "kept", kind="wire")
    yield tag("span", "✕ " * (fate.outcome == "dropped") + fate.outcome, kind=f"wire {fate.outcome}")
    name = fate.column if fate.outcome == "overwritten" else fate.becomes
    if name is None:
        yield nothing
    elif forward.accepts(name):
        yield tag("span", name, "" if name in forward.parameters else " (in **kwargs)", kind=f"we-chip {fate.outcome}")
    else:
        yield tag("span", f"{name} ✕ unexpected", kind="we-chip refused")
