"""Where in a row's cells a finding's fault is. Only the rows on show are searched, so a check pays nothing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.checks import Finding
from wall_e_core.checks.rule import any_value
from wall_e_core.checks.rules import tags
from wall_e_core.contents import sensitive
from wall_e_core.errors import WallEError
from wall_e_core.presets import Preset, entity_spans
from wall_e_core.presets.base import column_names
from wall_e_core.presets.conversational import Conversational
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.token_classification import word_lists
from wall_e_core.storage import values
from wall_e_core.storage.text import as_text, regex_literal, show, strings_in
from wall_e_core.tokens.messages import ROLES, BadConversation, Message, conversation, tool_list
from wall_e_core.ui.cases import Spot
from wall_e_core.ui.cells import BLANK, turn_keys

# As `hide_secrets` writes one.
HIDDEN_SECRET = r"\[hidden [^\]]+\]"
# These name the columns that they looked at, of which none is more at fault than another.
UNPLACED = ("duplicate-rows", "no-training-rows", "no-exact-mask")
ALIKE = ("near-duplicates", "split-leakage")


def spot(
    finding: Finding, row: pa.Table, partner: pa.Table | None, *, columns: dict[str, Any], preset: Preset | None
) -> Spot:
    """`columns` are the task's, by role. `preset` is None if nothing is tokenized."""
    if finding.code in UNPLACED:
        return Spot()
    if finding.code in ALIKE and partner is not None:
        return Spot(finding.columns, alike=partner)
    shard = Shard(row, columns)
    patterns = [finding.marks or "", *_patterns(finding, shard, partner)]
    pattern = "|".join(dict.fromkeys(filter(None, patterns)))
    items = frozenset(_items(finding, shard, partner, preset))
    if role := _faulty_role(finding, columns, items):
        # The task's picture would frame its other columns with this one.
        return Spot(tuple(column_names(columns[role])), pattern, as_stored=True)
    # The picture of a conversation translates its speakers.
    names_speakers = (finding.code, finding.severity) == ("bad-conversation", "note")
    return Spot(finding.columns, pattern, items, as_stored=names_speakers)


def _faulty_role(finding: Finding, columns: dict[str, Any], items: frozenset[int]) -> str | None:
    """A preset that drops or flags a row names all its columns. This is the one that it means, where that is known."""
    match finding.code:
        case "label-out-of-range" if "choices" in columns and "label" in columns:
            return "label"
        case "ragged-batch" if "choices" in columns:
            return "choices"
        case "template-drops-content" if "tools" in columns and not items:
            return "tools"
    return None


def _patterns(finding: Finding, shard: Shard, partner: pa.Table | None) -> list[str]:
    cells = _cells(shard.table, finding.columns)
    match finding.code:
        case "empty-text" | "missing-label":
            return [BLANK]
        case "bad-conversation":
            known = ROLES.values() if finding.severity == "note" else ROLES
            return [BLANK, any_value(name for name in _speakers(cells.values()) if name.lower() not in known)]
        case "copied-target":
            return [any_value(_texts(cells))]
        case "secret":
            return [HIDDEN_SECRET]
        case "personal-data":
            return [regex_literal(found) for name, cell in cells.items() for found in _personal(cell, name)]
        case "repeats-in-batch" if partner is not None:
            return [any_value(_texts(cells) & _texts(_cells(partner, finding.columns)))]
        case "identical-pair" if "negative" in shard.columns:
            good, bad = (_cells(shard.table, column_names(shard.columns[role])) for role in ("positive", "negative"))
            return [any_value(_texts(good) & _texts(bad))]
    return []


def _cells(row: pa.Table, names: Iterable[str]) -> dict[str, Any]:
    """A finding about batches may name a column that only the tokens have."""
    held = [name for name in names if any(values.is_within(name, column) for column in row.column_names)]
    return {name: values.first_value(row, name) for name in held}


def _texts(cells: dict[str, Any]) -> set[str]:
    return set(strings_in(list(cells.values())))


def _speakers(cells: Iterable[Any]) -> list[str]:
    return [turn[keys[0]] for cell in cells if (keys := turn_keys(cell)) for turn in cell]


def _personal(cell: Any, name: str) -> list[str]:
    found: list[str] = []

    def look(text: str, key: str) -> str:
        spans = [span for span in sensitive.find(text, key) if span.kind.code == "personal-data"]
        found.extend(text[span.start : span.end] for span in spans)
        return text

    sensitive.changed(cell, name, look)
    return found


def _items(finding: Finding, shard: Shard, partner: pa.Table | None, preset: Preset | None) -> Iterable[int]:
    match finding.code:
        case "invalid-tag-order" if "tags" in shard.columns:
            return _stray_tags(shard)
        case "conflicting-labels" if "tags" in shard.columns and partner is not None:
            pairs = zip(_tags(shard), _tags(Shard(partner, shard.columns)), strict=False)
            return [index for index, (own, other) in enumerate(pairs) if own != other]
        case "words-lost" if preset and "words" in shard.columns:
            words = as_text(word_lists(shard.column("words")).flatten()).fill_null("")
            return np.flatnonzero(preset.tokenizer.encode(words, "reference").lengths == 0).tolist()
        case "span-misaligned":
            return _misaligned(shard, preset, is_error=finding.severity == "error")
        case "content-lost" | "template-drops-content" if isinstance(preset, Conversational):
            return _lost_turns(next(shard.cells()), preset)
    return []


def _tags(shard: Shard) -> list[str]:
    field = values.fields(shard.table.schema).get(shard.columns["tags"])
    return list(as_text(word_lists(shard.column("tags")).flatten(), field).fill_null("").to_pylist())


def _stray_tags(shard: Shard) -> list[int]:
    names = _tags(shard)
    places = np.arange(len(names))
    stray, _ = tags.strays(names, codes=places, owners=np.zeros_like(places))
    return places[stray].tolist()  # type: ignore[no-any-return]


def _misaligned(shard: Shard, preset: Preset | None, *, is_error: bool) -> list[int]:
    text, entities = shard.text("text")[0].as_py(), entity_spans.entities_in(shard.values("spans")[0]) or []
    if is_error:
        return [index for index, entity in enumerate(entities) if entity_spans.fault(text, entity)]
    found = []
    offsets = preset.tokenizer.encode_with_offsets([text])[0][1] if preset else None
    for index, entity in enumerate(entities):
        bare = entity_spans.Entity(*entity_spans.trimmed(text, (entity.start, entity.end)), entity.label)
        overlaps = any(other != entity and other.start < bare.end and bare.start < other.end for other in entities)
        fits = offsets is None or entity_spans.token_tags([entity_spans.trimmed(text, at) for at in offsets], [bare])[1]
        if overlaps or not fits:
            found.append(index)
    return found


def _lost_turns(cells: dict[str, Any], preset: Conversational) -> list[int]:
    """Those that the template, left to itself, does not write whole."""
    try:
        messages = conversation(cells)
        turns = [message.to_dict() for message in messages]
        rendered = preset.masker(cells).template.render(turns, tool_list(cells.get("tools")))
    except (WallEError, BadConversation):
        return []
    return [index for index, message in enumerate(messages) if not all(part in rendered for part in _parts(message))]


def _parts(message: Message) -> list[str]:
    called = [show(call["function"]["name"]) for call in message.tool_calls]
    return [message.content.strip(), message.reasoning.strip(), *called]
