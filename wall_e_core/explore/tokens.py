"""One row's tokens, as the export gets them, with the characters that each covers and what was cut."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.values import to_values
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Span

# Each token becomes an object of some hundred bytes. A larger row is refused before it is tokenized.
MAX_TOKENS, MAX_BYTES = 2_000_000, 16 << 20

# A text, and the characters that each of its tokens covers.
Located = tuple[str, list[Span]]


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
    hidden: bool = False
    """Whether the row's own attention mask is 0 here."""


@dataclass(frozen=True)
class SequenceView:
    name: str
    text: str
    tokens: list[Token]
    answer: tuple[int, int] | None = None
    """The stored start and end positions, if the task extracts an answer."""


@dataclass(frozen=True)
class RowView:
    sequences: list[SequenceView]
    targets: dict[str, Any]
    """Labels that belong to the whole row."""
    dropped: str | None
    flags: list[str]
    examples: int = 1
    """How many a conversation became, of which this may show only one."""


def view_row(preset: Preset, row: pa.Table, example: int | None = None) -> RowView:
    """What the preset makes of a table of one row. That may be several examples: choices, or windows.

    Of a conversation's examples, `example` picks one.
    """
    if preset.rows_over(row, MAX_BYTES):
        raise _too_large(row, f"{MAX_BYTES >> 20} MB")
    shard, examples, _ = preset.prepare(row)
    ledger = shard.ledger().to_pylist()
    dropped = next((entry["reason"] for entry in ledger if entry["dropped"]), None)
    flags = [entry["reason"] for entry in ledger if not entry["dropped"]]
    targets = {}
    if "label" in examples.targets and not dropped:
        targets[preset.label_column] = to_values(examples.targets["label"])[0]
    count = len(examples.sequences[0].bodies[0])
    is_paged = preset.task.conversational and example is not None
    shown = [min(example or 0, count - 1)] if is_paged else list(range(count))
    if sum(sequences.lengths[shown].sum() for sequences in examples.sequences) > MAX_TOKENS:
        raise _too_large(row, f"{MAX_TOKENS:,} tokens")
    views = [view for sequences in examples.sequences for view in _views(preset, examples, sequences, shown)]
    if preset.task.passes_through and views and "attention_mask" in row.column_names:
        views[0] = _with_mask(views[0], to_values(row["attention_mask"])[0])
    return RowView(sequences=views, targets=targets, dropped=dropped, flags=flags, examples=count if is_paged else 1)


def _too_large(row: pa.Table, limit: str) -> WallEError:
    return WallEError(
        f"Row {row[ROW][0].as_py()} holds over {limit}, which is too much to show as tokens.",
        "Open another row, or split this one into several.",
    )


def _with_mask(view: SequenceView, mask: Any) -> SequenceView:
    if not isinstance(mask, list) or len(mask) != len(view.tokens):
        return view
    tokens = [replace(token, hidden=value == 0) for token, value in zip(view.tokens, mask, strict=True)]
    return replace(view, tokens=tokens)


def _views(preset: Preset, examples: Examples, sequences: Sequences, shown: list[int]) -> Iterator[SequenceView]:
    ids, labels = sequences.ids(side=None), sequences.label_ids(side=None)
    located = None
    for index in shown:
        # The windows of a row share its texts.
        if located is None or sequences.skipped is None:
            located = [_located(preset, column[index].as_py()) for column in sequences.texts]
        text, spans = _text_and_spans(sequences, index, located)
        tokens = _tokens(preset, examples, sequences, index, ids=ids.row(index), label_rows=labels, spans=spans)
        name = sequences.name
        if len(ids) > 1:
            name += f" {index + 1}"
        yield SequenceView(name=name, text=text, tokens=tokens, answer=_stored_answer(examples, index))


def _tokens(
    preset: Preset,
    examples: Examples,
    sequences: Sequences,
    index: int,
    *,
    ids: list[int],
    label_rows: Ragged | None,
    spans: list[Span | None],
) -> list[Token]:
    labels = [None] * len(ids) if label_rows is None else label_rows.row(index)
    cut = _cut_flags(preset, sequences, index)
    answer = _answer_positions(preset, examples, index, length=len(ids))

    if tokenizer := preset.tokenizer_or_none:
        pieces, readable = tokenizer.pieces(ids), tokenizer.readable(ids)
        special_ids, unknown_id = tokenizer.special_ids, tokenizer.unknown_id
    else:
        pieces = readable = [str(id_) for id_ in ids]
        special_ids, unknown_id = frozenset(), None
    return [
        Token(
            id=id_,
            piece=pieces[position],
            text=readable[position],
            span=spans[position],
            label=labels[position],
            special=id_ in special_ids and id_ != unknown_id,
            unknown=id_ == unknown_id,
            cut=cut[position],
            answer=position in answer,
        )
        for position, id_ in enumerate(ids)
    ]


def _text_and_spans(sequences: Sequences, index: int, located: list[Located]) -> tuple[str, list[Span | None]]:
    """The sequence's texts, each on its own line, and the characters that each token covers in them."""
    text = ""
    spans: list[Span | None] = [None] * len(sequences.frame.specials[0])
    for part, (body, (part_text, offsets)) in enumerate(zip(sequences.bodies, located, strict=False)):
        if part:
            text += "\n"
        size = int(body.lengths[index])
        if part and sequences.skipped is not None:
            skipped = sequences.skipped[index]
            part_text, offsets = _window(part_text, offsets[skipped : skipped + size])
        offsets = offsets[:size]
        if text:
            offsets = [(len(text) + first, len(text) + end) for first, end in offsets]
        text += part_text
        spans += offsets
        # Some tokens have no known place: those made elsewhere, or by a tokenizer written in Python.
        spans += [None] * (size - len(offsets))
        spans += [None] * len(sequences.frame.specials[part + 1])
    return text, spans


def _window(text: str, offsets: list[Span]) -> Located:
    """Only the characters that these tokens cover.

    >>> _window("an old oak tree", [(3, 6), (7, 10)])
    ('old oak', [(0, 3), (4, 7)])
    """
    if not offsets:
        return "", []
    before, end = offsets[0][0], offsets[-1][1]
    return text[before:end], [(first - before, last - before) for first, last in offsets]


def _cut_flags(preset: Preset, sequences: Sequences, index: int) -> list[bool]:
    """For each token, whether it is cut. Special tokens never are."""
    flags = [False] * len(sequences.frame.specials[0])
    for part, (starts, counts) in enumerate(sequences.kept(preset.length.side)):
        positions = range(sequences.bodies[part].lengths[index])
        kept = positions if preset.length.packs else range(starts[index], starts[index] + counts[index])
        flags += [position not in kept for position in positions]
        flags += [False] * len(sequences.frame.specials[part + 1])
    return flags


def _located(preset: Preset, source: str | list[str] | None) -> Located:
    """Words are encoded one by one, and shown with a space between."""
    if source is None:
        return "", []
    words = [source] if isinstance(source, str) else source
    if preset.tokenizer.pipeline is None:
        return " ".join(words), []
    if isinstance(source, str):
        [tokens] = preset.tokenizer.located([source])
        return source, list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True))
    text, offsets = "", []
    for word, (_, word_offsets) in zip(words, preset.tokenizer.encode_with_offsets(words), strict=True):
        if text and not word.startswith(" "):
            text += " "
        word_start = len(text)
        offsets += [(word_start + first, word_start + end) for first, end in word_offsets]
        text += word
    return text, offsets


def _stored_answer(examples: Examples, index: int) -> tuple[int, int] | None:
    if "start_positions" not in examples.targets:
        return None
    return examples.targets["start_positions"][index].as_py(), examples.targets["end_positions"][index].as_py()


def _answer_positions(preset: Preset, examples: Examples, index: int, *, length: int) -> range:
    """The tokens of an extracted answer, in a sequence of `length` tokens."""
    stored = _stored_answer(examples, index)
    if stored is None:
        return range(0)
    first, last = stored
    # The targets count the padding before the sequence, which is not shown.
    padding = 0
    if preset.length.fixed_padding and preset.padding_side == "left":
        padding = preset.length.max_length - length
    return range(first - padding, last + 1 - padding)
