"""Bringing one source's rows to the form that all of a mixture's share: a column for each role, named after it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core import layouts
from wall_e_core.config.source import ORIGIN
from wall_e_core.pipeline.tokenizing import prefixed
from wall_e_core.presets import Preset
from wall_e_core.presets.base import column_names
from wall_e_core.presets.multi_label import MultiLabel, flags_in
from wall_e_core.presets.multiple_choice import MultipleChoice, choices_in
from wall_e_core.presets.shard import Shard
from wall_e_core.storage import values
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import as_text
from wall_e_core.storage.values import json_lists
from wall_e_core.tokens.messages import BadConversation, conversation

# The roles that together make a conversation.
SPOKEN = ("messages", "prompt", "input", "completion", "history", "system")
TEXTS = pa.list_(pa.string())


@dataclass(frozen=True)
class NormalForm:
    """The work on one shard of one source."""

    origin: str
    preset: Preset | None
    """With the source's own columns. None if the sources have no task, and are only joined."""
    as_messages: bool

    @property
    def roles(self) -> list[str]:
        """Those that have a column in the result."""
        roles = list(self.preset.columns) if self.preset else []
        if self.as_messages:
            return ["messages", *(role for role in roles if role not in SPOKEN)]
        return roles

    def __call__(self, table: pa.Table, start: int = 0) -> ShardResult:
        chosen = self.preset.columns if self.preset else {}
        shard = Shard(table, chosen)
        columns = self._converted(shard)
        result = pa.table({ROW: table[ROW]})
        for role in self.roles:
            if role in columns:
                result = result.append_column(role, columns[role])
            else:
                result = result.append_column(*_carried(table, chosen[role], role))
        used = {layouts.source_of(name) for names in chosen.values() for name in column_names(names)}
        reserved = {ORIGIN, *self.preset.task.roles} if self.preset else {ORIGIN}
        for name in values.column_names(table):
            if name not in used:
                shown = prefixed(name, table.column_names) if name in reserved else name
                result = result.append_column(*_carried(table, name, shown))
        result = result.append_column(ORIGIN, pa.repeat(self.origin, table.num_rows))
        return ShardResult(result.filter(shard.usable), shard.ledger())

    def _converted(self, shard: Shard) -> dict[str, pa.Array]:
        """The roles whose columns need more than another name."""
        if self.as_messages:
            return {"messages": _messages(shard)}
        if isinstance(self.preset, MultipleChoice):
            return _choices(shard, self.preset)
        if isinstance(self.preset, MultiLabel) and not isinstance(shard.columns["label"], str):
            return {"label": _flagged_classes(shard)}
        return {}


def needs_messages(presets: list[Preset]) -> bool:
    """Plain prompts and completions stay as they are, since a model without a chat template can train on those."""
    if "messages" not in presets[0].task.roles:
        return False
    return any(preset.columns != {"prompt": "prompt", "completion": "completion"} for preset in presets)


def _carried(table: pa.Table, name: str, new_name: str) -> tuple[pa.Field, pa.Array | pa.ChunkedArray]:
    """A column under another name. Class ids become names, as each source numbers its classes in its own way."""
    column = values.column(table, name)
    field = values.fields(table.schema).get(name, pa.field(name, column.type))
    if not values.class_names(field):
        return field.with_name(new_name), column
    if values.is_list(column.type):
        lists = column.combine_chunks()
        return pa.field(new_name, TEXTS), values.with_items(lists, as_text(lists.flatten(), field))
    return pa.field(new_name, pa.string()), as_text(column, field)


def _messages(shard: Shard) -> pa.Array:
    rows = []
    for position, cells in enumerate(shard.cells()):
        try:
            turns = [message.to_dict() for message in conversation(cells)]
        except BadConversation as error:
            shard.drop(position, error.code, str(error))
            turns = []
        rows.append(turns)
    return json_lists(rows)


def _choices(shard: Shard, preset: MultipleChoice) -> dict[str, pa.Array]:
    """One source may answer with letters and another count from 1, so every answer becomes a place from 0."""
    choices = choices_in(shard.table, shard.columns["choices"])
    places = [_place(preset, answer, own) for answer, own in zip(shard.values("label"), choices, strict=True)]
    return {"choices": pa.array(choices, TEXTS), "label": pa.array(places, pa.int64())}


def _place(preset: MultipleChoice, answer: Any, choices: list[str]) -> int | None:
    if answer in (None, ""):
        return None
    place = preset.place_of(answer, choices)
    return place if 0 <= place < len(choices) else -1


def _flagged_classes(shard: Shard) -> pa.Array:
    """A 0/1 column for each class becomes a list of class names."""
    names = np.array(shard.columns["label"])
    flags = np.column_stack([flags_in(values.column(shard.table, name).combine_chunks()) for name in names.tolist()])
    shard.drop(np.isnan(flags.sum(axis=1)), "missing-label", "A label is neither 0 nor 1")
    return pa.array([names[row == 1].tolist() for row in flags], TEXTS)
