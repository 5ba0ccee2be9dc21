"""Entities given as spans of characters, turned into a tag for each token."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.layouts import Form, spans
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.labels import in_class_order
from wall_e_core.presets.shard import Shard
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, shards
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Span, Tokenizer

MISALIGNED = "span-misaligned"
REVIEWS = frozenset({"accept", "reject", "ignore"})
# Spans that count words, or that include their end, cut far more words than this.
MAX_CUT_WORD_SHARE = 0.3


@dataclass(frozen=True, order=True, slots=True)
class Entity:
    start: int
    end: int
    label: str
    text: str | None = None
    """What the annotator marked, if the data says."""


def entities_in(cell: Any) -> list[Entity] | None:
    """A cell in the normal form of spans. None if it holds something else."""
    if not isinstance(cell, list):
        return None
    # One at a time, as a second copy of a million spans would take 250 MB.
    entities = [Entity(**span) for item in cell for span in spans.objects([item]) or ()]
    return entities if len(entities) == len(cell) else None


def guess(profile: Profile) -> Guess | None:
    """None if no column holds spans."""
    found = [entities for column in profile.leaves if (entities := _as_spans(column))]
    if not found:
        return None
    entities = max(found, key=lambda column: (column.key != "predictions", len(column.items)))
    text = profile.main_text()
    review = profile.named("answer")
    if review and not (review.spellings and review.spellings <= REVIEWS):
        review = None
    columns = names(text=text, spans=entities, review=review)
    if text is None or not _spans_fit_words(text, entities):
        return Guess(columns)
    # Prodigy and spaCy keep their own tokens beside the text.
    tokens = [column for column in profile.of_kind(Kind.CONTENT) if column.key == "tokens"]
    return Guess(columns, Evidence.STRUCTURE, f"{entities.name} marks spans of characters in {text.name}", tokens)


def _as_spans(column: ColumnProfile) -> ColumnProfile | None:
    if adapted := column.adapted(Form.SPANS):
        return adapted
    is_normal = column.items and sum(entities_in(cell) is not None for cell in column.present) > len(column.present) / 2
    return column if is_normal else None


def _spans_fit_words(texts: ColumnProfile, entities: ColumnProfile) -> bool:
    """Whether the spans begin and end where words do, as they would not if they counted something else."""
    cuts = []
    for text, cell in zip(texts.values, entities.values, strict=True):
        for entity in entities_in(cell) or ():
            cuts.append(_is_within_word(str(text), entity.start) or _is_within_word(str(text), entity.end))
    return sum(cuts) <= MAX_CUT_WORD_SHARE * len(cuts)


def _is_within_word(text: str, place: int) -> bool:
    around = text[max(place - 1, 0) : place + 1]
    return len(around) == 2 and around.isascii() and around.isalpha()


def tag_names(tables: Iterable[tuple[str, pa.Table]], column: str) -> list[str]:
    """O, and B- and I- for each label in any split."""
    labels: set[str] = set()
    for _, table in tables:
        for shard in shards(table):
            for cell in values.to_values(values.column(shard, column)):
                labels.update(entity.label for entity in entities_in(cell) or ())
    if not labels:
        raise WallEError(f"{column} holds no spans with a start, an end and a label.", "Choose another column.")
    return in_class_order({"O", *(f"{place}-{label}" for label in labels for place in "BI")})


def screened(shard: Shard) -> tuple[pa.Array, list[list[Entity]]]:
    """Each row's text and its entities in order, having dropped the rows at fault. It needs no tokenizer."""
    texts = shard.text("text")
    if "review" in shard.columns:
        for row, review in enumerate(shard.values("review")):
            if review != "accept":
                shard.drop(row, "missing-label", "The annotation was not accepted")
    rows: list[list[Entity]] = []
    for row, (text, cell) in enumerate(zip(texts.to_pylist(), shard.values("spans"), strict=True)):
        entities = entities_in(cell)
        if entities is None:
            shard.drop(row, "missing-label", f"{shard.columns['spans']} holds no annotation")
        elif reason := next(filter(None, (fault(text, entity) for entity in entities)), None):
            shard.drop(row, MISALIGNED, reason)
        if entities is None or not shard.usable[row]:
            rows.append([])
            continue
        distinct = {Entity(*trimmed(text, (entity.start, entity.end)), entity.label) for entity in entities}
        rows.append(_without_overlaps(distinct))
        if len(rows[-1]) < len(distinct):
            shard.flag(row, MISALIGNED, "Two spans overlap, so only the longer is tagged")
    return texts, rows


def fault(text: str, entity: Entity) -> str | None:
    if entity.start < 0 or entity.end > len(text):
        return "A span lies outside its text"
    marked = text[entity.start : entity.end]
    if not marked.strip():
        return "A span marks nothing"
    # Label Studio writes a line break within a span as \n.
    if entity.text is not None and entity.text.replace("\\n", "\n").split() != marked.replace("\\n", "\n").split():
        return "The text at a span is not the one that was marked"
    return None


def trimmed(text: str, span: Span) -> Span:
    """The span without whitespace at its ends.

    >>> trimmed("to Skye ", (2, 8))
    (3, 7)
    """
    start, end = span
    marked = text[start:end]
    start += len(marked) - len(marked.lstrip())
    return start, start + len(marked.strip())


def _without_overlaps(entities: set[Entity]) -> list[Entity]:
    kept: list[Entity] = []
    for entity in sorted(entities, key=lambda entity: (entity.start - entity.end, entity)):
        place = bisect_left(kept, entity)
        neighbours = kept[max(place - 1, 0) : place + 1]
        if not any(other.start < entity.end and entity.start < other.end for other in neighbours):
            kept.insert(place, entity)
    return kept


def aligned(shard: Shard, tokenizer: Tokenizer, tags: list[str]) -> tuple[pa.Array, Ragged, Ragged]:
    """Each row's text, ids and tag ids. Every token has a tag, as a text need not have words."""
    texts, entities = screened(shard)
    ids, labels = _ids_and_tags(shard, texts.to_pylist(), entities, tokenizer, tags)
    return texts, Ragged.from_lists(ids), Ragged.from_lists(labels)


def _ids_and_tags(
    shard: Shard, texts: list[str], entities: list[list[Entity]], tokenizer: Tokenizer, tags: list[str]
) -> tuple[list[Array], list[Array]]:
    """Apart, so that a huge text and its offsets are freed before the results are copied."""
    encoded = tokenizer.located(texts)
    tag_ids = {tag: id_ for id_, tag in enumerate(tags)}
    labels = []
    for row, (text, tokens) in enumerate(zip(texts, encoded, strict=True)):
        offsets = zip(tokens.starts.data, tokens.ends.data, strict=True)
        row_tags, exact = token_tags((trimmed(text, span) for span in offsets), entities[row])
        if not exact:
            shard.flag(row, MISALIGNED, "A span splits a token or has none, so the tags do not mark it exactly")
        if not tag_ids.keys() >= set(row_tags):
            shard.drop(row, "label-out-of-range", "A span's label is not one of the classes")
        labels.append(np.fromiter((tag_ids.get(tag, 0) for tag in row_tags), np.int32, len(row_tags)))
    return [tokens.ids for tokens in encoded], labels


def token_tags(offsets: Iterable[Span], entities: list[Entity]) -> tuple[list[str], bool]:
    """A tag for each token, and whether every entity begins and ends where a token does.

    >>> token_tags([(0, 2), (3, 6), (6, 7)], [Entity(3, 7, "LOC")])
    (['O', 'B-LOC', 'I-LOC'], True)
    >>> token_tags([(0, 2), (3, 7)], [Entity(3, 6, "LOC")])
    (['O', 'B-LOC'], False)
    """
    # As Python's own numbers, the offsets of a huge text would take ten times the memory.
    bounds = memoryview(array("i", chain.from_iterable(offsets)))
    starts, ends = bounds[0::2], bounds[1::2]
    tags, exact = ["O"] * len(starts), True
    for entity in entities:
        first, after = bisect_right(ends, entity.start), bisect_left(starts, entity.end)
        # A token that two entities share stays with the earlier one.
        free = [place for place in range(first, after) if tags[place] == "O"]
        for place in free:
            tags[place] = f"I-{entity.label}"
        if free:
            tags[free[0]] = f"B-{entity.label}"
        exact = exact and bool(free) and (starts[free[0]], ends[free[-1]]) == (entity.start, entity.end)
    return tags, exact
