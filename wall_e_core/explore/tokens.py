"""One row's tokens, as the export gets them, with the characters that each covers and what was cut."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.storage.text import show
from wall_e_core.storage.values import to_values
from wall_e_core.tokens.tokenizer import Span


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    piece: str
    """Its entry in the vocabulary."""
    text: str
    """Empty if it carries on a character that the token before began."""
    span: Span | None
    """Its characters in the sequence's text; None if the tokenizer added it."""
    label: int | None
    """None if the preset labels no tokens."""
    special: bool
    unknown: bool
    cut: bool
    answer: bool = False


@dataclass(frozen=True)
class SequenceView:
    name: str
    text: str
    tokens: list[Token]


@dataclass(frozen=True)
class RowView:
    sequences: list[SequenceView]
    targets: dict[str, Any]
    """Labels that belong to the whole row."""
    dropped: str | None
    flags: list[str]


def view_row(preset: Preset, row: pa.Table) -> RowView:
    shard, examples, _ = preset.prepare(row)
    entries = shard.ledger().to_pylist()
    indices = range(len(examples.sequences[0].bodies[0]))
    sequences = [_sequence(preset, examples, each, index) for each in examples.sequences for index in indices]
    targets = {preset.label_column: to_values(examples.targets["label"])[0]} if "label" in examples.targets else {}
    dropped = next((entry["reason"] for entry in entries if entry["dropped"]), None)
    return RowView(sequences, {} if dropped else targets, dropped, [e["reason"] for e in entries if not e["dropped"]])


def _sequence(preset: Preset, examples: Examples, sequences: Sequences, index: int) -> SequenceView:
    tokenizer = preset.tokenizer_or_none
    ids = sequences.ids(None).row(index)
    labels = None if (found := sequences.label_ids(None)) is None else found.row(index)
    text, spans, cut = "", list[Span | None](), list[bool]()
    kept = sequences.kept(preset.length.side)
    for part, body in enumerate(sequences.bodies):
        specials, size = len(sequences.frame.specials[part]), int(body.lengths[index])
        text += "\n" * bool(part)
        own, offsets = _located(preset, sequences.texts[part][index].as_py(), len(text))
        skipped = int(sequences.skipped[index]) if sequences.skipped is not None and part else 0
        start, count = (0, size) if preset.length.packs else (int(kept[part][0][index]), int(kept[part][1][index]))
        text += own
        spans += [None] * specials + [*offsets[skipped : skipped + size], *[None] * size][:size]
        cut += [False] * specials + [not start <= at < start + count for at in range(size)]
    spans += [None] * (len(ids) - len(spans))
    cut += [False] * (len(ids) - len(cut))
    pieces = tokenizer.pieces(ids) if tokenizer else [str(id_) for id_ in ids]
    readable = tokenizer.readable(ids) if tokenizer else pieces
    answer = _answer(preset, examples, index, len(ids))
    tokens = [
        Token(
            id_,
            pieces[at],
            readable[at],
            span,
            None if labels is None else labels[at],
            special=bool(tokenizer and id_ in tokenizer.special_ids and id_ != tokenizer.unknown_id),
            unknown=bool(tokenizer and id_ == tokenizer.unknown_id),
            cut=cut[at],
            answer=at in answer,
        )
        for at, (id_, span) in enumerate(zip(ids, spans, strict=True))
    ]
    name = sequences.name + (f" {index + 1}" if len(sequences.bodies[0]) > 1 else "")
    return SequenceView(name, text, tokens)


def _located(preset: Preset, source: str | list[str] | None, base: int) -> tuple[str, list[Span]]:
    """The text, and its tokens' offsets. Words are encoded one by one, and shown with a space between."""
    if source is None:
        return "", []
    words = [source] if isinstance(source, str) else source
    if preset.tokenizer.pipeline is None:
        return " ".join(words), []
    text, offsets = "", []
    for word, (_, found) in zip(words, preset.tokenizer.encode_with_offsets(words), strict=True):
        text += " " * bool(text and not word.startswith(" "))
        offsets += [(base + len(text) + a, base + len(text) + b) for a, b in found]
        text += show(word)
    return text, offsets


def _answer(preset: Preset, examples: Examples, index: int, length: int) -> range:
    if "start_positions" not in examples.targets:
        return range(0)
    padded = preset.length.fixed_padding and preset.padding_side == "left"
    first, last = (np.asarray(examples.targets[name])[index] for name in ("start_positions", "end_positions"))
    shift = (preset.length.max_length - length) * padded
    return range(first - shift, last + 1 - shift)
