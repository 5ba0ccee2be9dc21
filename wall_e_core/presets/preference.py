"""A prompt with a chosen and a rejected answer."""

import dataclasses
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets import chat_guess
from wall_e_core.presets.account import ChatExamples, account_of
from wall_e_core.presets.conversational import (
    CHAT_TOKENIZERS,
    CONTEXT_ROLES,
    VARIABLES,
    Conversational,
    TemplateOptions,
    check_answers,
)
from wall_e_core.presets.examples import Examples, Shortest
from wall_e_core.presets.guess import Guess
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import Profile
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.chat import Kind, Masked
from wall_e_core.tokens.chat.habits import shared_start
from wall_e_core.tokens.chat.marks import kinds_written
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate
from wall_e_core.tokens.tokenizer import BARE, Frame, Span

SIDES = ("chosen", "rejected")


@dataclass(frozen=True)
class ChatPair:
    sides: tuple[Masked, Masked]
    stored: dict[str, Any]
    """In TRL's layout."""

    def spans(self, index: int) -> list[Span]:
        """As in TRL, both sides start where the earlier does, and take in the space after their stop token."""
        chosen, rejected = (masked.examples[0] for masked in self.sides)
        own = self.sides[index].examples[0]
        spans = own.spans
        start = min(chosen.spans[0][0], rejected.spans[0][0])
        if chosen.text[:start] == rejected.text[:start]:
            spans[0] = (start, spans[0][1])
        if not own.text[spans[-1][1] :].strip():
            spans[-1] = (spans[-1][0], len(own.text))
        return spans


class Preference(Conversational):
    task = Task(
        name="preference",
        about="A prompt with a chosen and a rejected answer, stored in the layout that TRL's DPOTrainer takes.",
        roles={
            "prompt": Role("The prompt; leave it out if both answers begin with it", required=False),
            "input": Role("Alpaca's input, added to the prompt", required=False, follows="prompt"),
            "chosen": Role("The better answer", RoleKind.ANSWER),
            "rejected": Role("The worse answer", RoleKind.ANSWER),
            **CONTEXT_ROLES,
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
        examples = self._chat_examples(shard) if self._is_chat(shard) else self._plain_examples(shard)
        chosen, rejected = (sequences.bodies[0] for sequences in examples.sequences)
        alike = _common_prefix(chosen, rejected)
        same = (chosen.lengths == rejected.lengths) & (alike == chosen.lengths)
        shard.drop(same, "identical-pair", "Chosen and rejected are the same")
        if self.length.side == "left":
            alike = _common_prefix(_reversed(chosen), _reversed(rejected))
        lengths = examples.sequences[0].frame.size + alike + 1
        examples.shortest = Shortest(lengths, "identical-pair", "Chosen and rejected are the same once cut")
        return examples

    def account(self, shard: Shard, examples: Examples) -> pa.Table | None:
        if not isinstance(examples, ChatExamples):
            return None
        return account_of(examples, examples.kept(shard), self.tokenizer, self.length.side).to_table()

    def _is_chat(self, shard: Shard) -> bool:
        """Two plain answers with no prompt are whole transcripts, which a template would only wrap again."""
        plain = "prompt" not in self.columns and pa.types.is_string(shard.column("chosen").type)
        return self.templates is not None and not plain

    def _chat_examples(self, shard: Shard) -> ChatExamples:
        pairs: list[ChatPair | None] = []
        present = Counter[tuple[Kind, ...]]()
        for row, cells in enumerate(shard.cells()):
            try:
                prompt, answers = prompt_and_answers(cells)
                present.update(kinds_written(answer) for answer in answers)
                pairs.append(self._chat_pair(shard, row, cells, prompt, answers))
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                pairs.append(None)
        sequences, made = [], []
        for index, name in enumerate(SIDES):
            examples = [pair.sides[index].examples[0] if pair else None for pair in pairs]
            texts = [example.text if example else "" for example in examples]
            spans = [pair.spans(index) if pair else [] for pair in pairs]
            ids, inside = self.tokenizer.encode_spans(texts, spans, self.config.engine)
            labels = ids.with_values(np.where(inside.values, ids.values, np.int32(IGNORE)))
            array = pa.array(texts, pa.string())
            sequences.append(Sequences(name, BARE, [ids], [array], self.length.max_length, labels=labels))
            made.append(examples)
        stored = self._stored([pair.stored if pair else {} for pair in pairs])
        return ChatExamples(sequences, stored, made=made, present=present)

    def _chat_pair(
        self, shard: Shard, row: int, cells: dict[str, Any], prompt: list[Message], answers: list[list[Message]]
    ) -> ChatPair:
        context = [dataclasses.replace(message, trained=False) for message in prompt]
        stored: dict[str, Any] = {VARIABLES: self.variables(cells)}
        sides = []
        for name, answer in zip(SIDES, answers, strict=True):
            check_answers(prompt + answer)
            trained = [dataclasses.replace(message, trained=True) for message in answer]
            masked = self.masked(shard, row, context + trained, cells, one_example=True)
            messages, turns = masked.adapted.messages, masked.adapted.style.turns(masked.adapted.messages)
            asked = next(at for at, each in enumerate(messages) if each.role == "assistant" and each.trained)
            stored |= {"prompt": turns[:asked], name: turns[asked:], "tools": masked.adapted.tools or []}
            if difference := self._unlike_trl(masked, answer, cells):
                shard.flag(row, "no-exact-mask", f"DPOTrainer renders the stored turns itself, and {difference}")
            sides.append(masked)
        return ChatPair((sides[0], sides[1]), stored)

    def _unlike_trl(self, masked: Masked, answer: list[Message], cells: dict[str, Any]) -> str | None:
        if masked.restored:
            return f"will lose {', '.join(masked.restored)}"
        if any(message.role != "assistant" for message in answer):
            return "will also train on the turns between the assistant's"
        if self.masker(cells).habits.header_stop:
            return "will train no stop token, as the template writes none"
        return None

    def _stored(self, rows: list[dict[str, Any]]) -> dict[str, pa.Array]:
        columns = {}
        for name in ("prompt", *SIDES):
            turns = [[_json(turn) for turn in row.get(name, ())] for row in rows]
            columns[name] = pa.array(turns, pa.list_(pa.string())).cast(pa.list_(pa.json_()))
        if "tools" in self.columns:
            columns["tools"] = pa.array([_json(row.get("tools", [])) for row in rows], pa.string())
        if VARIABLES in self.columns or self.options.chat_template_kwargs:
            columns[VARIABLES] = pa.array([_json(row.get(VARIABLES, {})) for row in rows], pa.string()).cast(pa.json_())
        return columns

    def _plain_examples(self, shard: Shard) -> Examples:
        stored: dict[str, list[str]] = {name: [] for name in ("prompt", *SIDES)}
        for row, cells in enumerate(shard.cells()):
            try:
                texts = self._plain(cells)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                texts = ("", "", "")
            for column, text in zip(stored.values(), texts, strict=True):
                column.append(text)
        eos = self.tokenizer.hf.eos_token or ""
        wholes = []
        for name in SIDES:
            pairs = zip(stored["prompt"], stored[name], strict=True)
            wholes.append(pa.array([prompt + answer.removesuffix(eos) + eos for prompt, answer in pairs], pa.string()))
        prompt_ids = self.ids(pa.array(stored["prompt"], pa.string()))
        whole_ids = [self.ids(whole) for whole in wholes]
        # As in TRL, the answers start where their tokens first differ from the prompt's.
        shared = np.minimum(*(_common_prefix(prompt_ids, ids) for ids in whole_ids))
        frame = Frame((self.tokenizer.frame().specials[0], ()))
        sequences = []
        for name, ids, whole in zip(SIDES, whole_ids, wholes, strict=True):
            labels = concatenate([Ragged.filled(IGNORE, shared), ids.window(shared, ids.lengths - shared)])
            sequences.append(Sequences(name, frame, [ids], [whole], self.length.max_length, labels=labels))
        return Examples(sequences, {name: pa.array(texts, pa.string()) for name, texts in stored.items()})

    def _plain(self, cells: dict[str, Any]) -> tuple[str, str, str]:
        """The prompt, the chosen answer and the rejected one."""
        if any(isinstance(cells.get(role), list | dict) for role in ("prompt", *SIDES)):
            raise self.no_template()
        chosen, rejected = (side(cells[name], "assistant")[0].content for name in SIDES)
        if "prompt" in cells:
            prompt = "\n".join(message.content for message in conversation(cells))
        else:
            common = shared_start(chosen, rejected)
            prompt = common.rpartition(" ")[0] or common
            chosen, rejected = chosen.removeprefix(prompt), rejected.removeprefix(prompt)
        for answer in (chosen, rejected):
            check_answers([Message("user", prompt), Message("assistant", answer)])
        return prompt, chosen, rejected

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return examples.targets | {
            f"{sequences.name}_{name}": column
            for sequences in examples.sequences
            for name, column in self.inputs(sequences).items()
        }


def prompt_and_answers(cells: dict[str, Any]) -> tuple[list[Message], list[list[Message]]]:
    """The turns that both sides share, and each side's own."""
    chosen, rejected = (side(cells[name], "assistant") for name in SIDES)
    if any(message.role == "user" for message in chosen[:-1]):
        # Each side is the whole conversation.
        last = max(min(len(chosen), len(rejected)) - 1, 0)
        shared = next((index for index in range(last) if chosen[index] != rejected[index]), last)
        prompt, chosen, rejected = chosen[:shared], chosen[shared:], rejected[shared:]
    else:
        prompt = conversation(cells)
    for answer in (chosen, rejected):
        if not answer or answer[0].role != "assistant":
            check_answers(prompt + answer)
            raise BadConversation("The two answers do not follow the same prompt")
    return prompt, [chosen, rejected]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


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
