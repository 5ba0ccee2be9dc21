"""Reading every conversation once, with no tokenizer."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.checks.subject import Subject
from wall_e_core.presets.conversational import Conversational
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.messages import ROLES, BadConversation, Message, tool_list


@dataclass(frozen=True)
class Conversations:
    faults: dict[tuple[str, str], list[int]]
    """Positions, by code and reason."""
    aliased: Array
    """The positions whose turns call their speakers by names that templates do not know."""
    texts: pa.Table
    """What was asked and what was answered. System prompts are left out, as they are often the same in every row."""

    def with_code(self, code: str) -> list[tuple[str, Array]]:
        """Each reason with its positions, the commonest first."""
        found = [(reason, np.array(at)) for (own, reason), at in self.faults.items() if own == code]
        return sorted(found, key=lambda item: -len(item[1]))


def read(subject: Subject) -> Conversations:
    faults, tables, start = defaultdict[tuple[str, str], list[int]](list), [], 0
    aliased, preset = [], subject.preset
    assert isinstance(preset, Conversational)
    for shard in subject.pieces(subject.table):
        asked, answered = [], []
        for position, cells in enumerate(Shard(shard, subject.roles).cells(), start):
            messages: list[Message] = []
            try:
                wholes = preset.conversations(cells)
                messages = [message for whole in wholes for message in whole]
                tool_list(cells.get("tools"))
                for whole in wholes:
                    preset.check(whole)
                if len(wholes) == 2 and _stripped(wholes[0]) == _stripped(wholes[1]):
                    raise BadConversation("Chosen and rejected are the same", "identical-pair")
                if _has_aliases(cells.get("messages")):
                    aliased.append(position)
            except BadConversation as error:
                faults[error.code, str(error)].append(position)
            asked.append("\n".join(dict.fromkeys(m.content for m in messages if m.role == "user")))
            answered.append("\n".join(m.content for m in messages if m.role == "assistant"))
        tables.append(pa.table({"asked": pa.array(asked, pa.string()), "answered": pa.array(answered, pa.string())}))
        start += shard.num_rows
    return Conversations(dict(faults), np.array(aliased, np.int64), pa.concat_tables(tables))


def _has_aliases(turns: Any) -> bool:
    """ShareGPT's from and value are a layout of their own; role and content look ready for a template."""
    return isinstance(turns, list) and any(
        turn.get("role") not in (None, "developer", *ROLES.values()) for turn in turns
    )


def _stripped(messages: list[Message]) -> list[object]:
    return [(message.role, message.content.strip(), message.reasoning, message.tool_calls) for message in messages]
