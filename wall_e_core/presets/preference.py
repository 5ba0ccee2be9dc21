"""A prompt with a chosen and a rejected answer."""

import json
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.conversational import CHAT_TOKENIZERS, Conversational, TemplateOptions, check_answers
from wall_e_core.presets.examples import Examples, Shortest
from wall_e_core.presets.guess import Guess
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import Profile
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.messages import (
    BadConversation,
    Message,
    conversation,
    side,
    tool_list,
)
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate
from wall_e_core.tokens.tokenizer import BARE, Frame

SIDES = ("chosen", "rejected")


@dataclass(frozen=True)
class Pair:
    texts: tuple[str, str, str] = ("", "", "")
    """As tokenized: the prompt, then the prompt with each answer."""
    stored: tuple[Any, ...] = (None, None, None, None)
    """In TRL's layout: prompt, chosen, rejected, tools."""


class Preference(Conversational):
    task = Task(
        name="preference",
        about="A prompt with a chosen and a rejected answer, stored in the layout that TRL's DPOTrainer takes.",
        roles={
            "prompt": Role("The prompt; leave it out if both answers begin with it", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "chosen": Role("The better answer", RoleKind.ANSWER),
            "rejected": Role("The worse answer", RoleKind.ANSWER),
            "system": Role("The system prompt", RoleKind.CONTEXT, required=False),
            "tools": Role("The tools on offer", RoleKind.CONTEXT, required=False),
        },
        collator="preference",
        target="chosen_labels",
        sample="preference",
        reserved=("messages", "completion", "tools"),
        head=Head.CAUSAL_LM,
        sides=SIDES,
        tokenizers=CHAT_TOKENIZERS,
        conversational=True,
        options=TemplateOptions,
        hub_category="text-generation",
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return chat_guess.ranked_pair(profile)

    def build(self, shard: Shard) -> Examples:
        pairs, chat = [], self._is_chat(shard)
        for row, cells in enumerate(shard.cells()):
            try:
                pairs.append(self._chat(shard, row, cells) if chat else self._plain(cells))
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                pairs.append(Pair())
        texts = [pa.array([pair.texts[i] for pair in pairs], pa.string()) for i in range(3)]
        prompt, *answers = (self.ids(text) for text in texts)
        # As in TRL, the answers start where their tokens first differ from the prompt's.
        shared = np.minimum(*(_common_prefix(prompt, ids) for ids in answers))
        frame = BARE if chat else Frame((self.tokenizer.frame().specials[0], ()))
        sequences = []
        for name, ids, text in zip(SIDES, answers, texts[1:], strict=True):
            labels = concatenate([Ragged.filled(IGNORE, shared), ids.window(shared, ids.lengths - shared)])
            sequences.append(Sequences(name, frame, [ids], [text], self.length.max_length, labels))
        chosen, rejected = answers
        alike = _common_prefix(chosen, rejected)
        same = (chosen.lengths == rejected.lengths) & (alike == chosen.lengths)
        shard.drop(same, "identical-pair", "Chosen and rejected are the same")
        if self.length.side == "left":
            alike = _common_prefix(_reversed(chosen), _reversed(rejected))
        shortest = Shortest(frame.size + alike + 1, "identical-pair", "Chosen and rejected are the same once cut")
        return Examples(sequences, self._stored(pairs, chat), shortest=shortest)

    def _is_chat(self, shard: Shard) -> bool:
        """Two plain answers with no prompt are whole transcripts, which a template would only wrap again."""
        plain = "prompt" not in self.columns and pa.types.is_string(shard.column("chosen").type)
        return self.template is not None and not plain

    def _chat(self, shard: Shard, row: int, cells: dict[str, Any]) -> Pair:
        assert self.template
        chosen, rejected = (side(cells[name], "assistant") for name in SIDES)
        if any(message.role == "user" for message in chosen[:-1]):
            # Each answer is the whole conversation.
            last = max(min(len(chosen), len(rejected)) - 1, 0)
            shared = next((i for i in range(last) if chosen[i] != rejected[i]), last)
            prompt, chosen, rejected = chosen[:shared], chosen[shared:], rejected[shared:]
        else:
            prompt = conversation(cells)
        wholes = []
        for answer in (chosen, rejected):
            check_answers(prompt + answer)
            if not answer or answer[0].role != "assistant":
                raise BadConversation("The two answers do not follow the same prompt")
            messages, tools = self.adapted(shard, row, prompt + answer, cells.get("tools"))
            wholes.append([message.to_dict() for message in messages])
        asked = [message.to_dict() for message in self.template.adapted(prompt, tool_list(cells.get("tools")))[0]]
        first, second = (self.template.render(whole, tools) for whole in wholes)
        texts = (self.template.render(asked, tools, prompt=True), first, second)
        return Pair(texts, (asked, *(whole[len(asked) :] for whole in wholes), tools))

    def _plain(self, cells: dict[str, Any]) -> Pair:
        if any(isinstance(cells.get(role), list | dict) for role in ("prompt", *SIDES)):
            raise self.no_template()
        chosen, rejected = (side(cells[name], "assistant")[0].content for name in SIDES)
        if "prompt" in cells:
            prompt = "\n".join(message.content for message in conversation(cells))
        else:
            common = "".join(
                a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(chosen, rejected, strict=False))
            )
            prompt = common[: max(common.rfind(" "), 0)] or common
            chosen, rejected = chosen[len(prompt) :], rejected[len(prompt) :]
        for answer in (chosen, rejected):
            check_answers([Message("user", prompt), Message("assistant", answer)])
        eos = self.tokenizer.hf.eos_token or ""
        first, second = (prompt + answer.removesuffix(eos) + eos for answer in (chosen, rejected))
        return Pair((prompt, first, second), (prompt, chosen, rejected, None))

    def _stored(self, pairs: list[Pair], chat: bool) -> dict[str, pa.Array]:
        columns = {}
        for index, name in enumerate(("prompt", *SIDES)):
            cells = [pair.stored[index] for pair in pairs]
            if chat:
                turns = [[json.dumps(turn, ensure_ascii=False) for turn in cell or ()] for cell in cells]
                columns[name] = pa.array(turns, pa.list_(pa.string())).cast(pa.list_(pa.json_()))
            else:
                columns[name] = pa.array(cells, pa.string())
        if chat and "tools" in self.columns:
            columns["tools"] = pa.array(
                [json.dumps(pair.stored[3] or [], ensure_ascii=False) for pair in pairs], pa.string()
            )
        return columns

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return examples.targets | {
            f"{sequences.name}_{name}": column
            for sequences in examples.sequences
            for name, column in self.inputs(sequences).items()
        }


def _reversed(rows: Ragged) -> Ragged:
    ends = rows.offsets[:-1] + rows.offsets[1:] - 1
    return rows.with_values(rows.values[np.repeat(ends, rows.lengths) - np.arange(len(rows.values))])


def _common_prefix(first: Ragged, second: Ragged) -> Array:
    """How many leading values each pair of rows shares."""
    shared = np.minimum(first.lengths, second.lengths)
    a, b = first.window(shared * 0, shared), second.window(shared * 0, shared)
    differences = np.append(np.flatnonzero(a.values != b.values), len(a.values))
    agreeing = differences[np.searchsorted(differences, a.offsets[:-1])] - a.offsets[:-1]
    return np.asarray(np.minimum(agreeing, shared))
