"""Reading every conversation once, with no tokenizer."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.checks.subject import Subject
from wall_e_core.presets.conversational import check_answers
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.messages import ROLES, BadConversation, Message, conversation, side, tool_list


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
    aliased = []
    for shard in subject.pieces(subject.table):
        asked, answered = [], []
        for position, cells in enumerate(Shard(shard, subject.roles).cells(), start):
            messages: list[Message] = []
            try:
                wholes = _pair(cells) if subject.has_pairs else [conversation(cells)]
                messages = [message for whole in wholes for message in whole]
                tool_list(cells.get("tools"))
                for whole in wholes:
                    check_answers(whole)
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


def _pair(cells: dict[str, Any]) -> list[list[Message]]:
    """The two whole conversations of a preference row."""
    answers = [side(cells[name], "assistant") for name in ("chosen", "rejected")]
    if any(message.role == "user" for message in answers[0][:-1]):
        return answers
    if "prompt" not in cells:
        # Each answer is a transcript that holds its own prompt.
        return [[Message("user", answers[0][0].content if answers[0] else ""), *answer] for answer in answers]
    prompt = conversation(cells)
    if not all(answer and answer[0].role == "assistant" for answer in answers):
        raise BadConversation("The two answers do not follow the same prompt")
    return [prompt + answer for answer in answers]


def _stripped(messages: list[Message]) -> list[object]:
    return [(message.role, message.content.strip(), message.reasoning, message.tool_calls) for message in messages]
