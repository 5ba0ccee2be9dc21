"""A prompt with one or more answers, stored and tokenized as TRL's preference trainers do it."""

import dataclasses
import json
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.presets import row_sizes
from wall_e_core.presets.account import ChatExamples
from wall_e_core.presets.conversational import (
    VARIABLES,
    Conversational,
    check_answers,
)
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.values import json_lists
from wall_e_core.tokens.chat import Masked, PartKind
from wall_e_core.tokens.chat.marks import kinds_written
from wall_e_core.tokens.frame import BARE, Frame
from wall_e_core.tokens.messages import BadConversation, Message
from wall_e_core.tokens.ragged import IGNORE, Ragged, common_prefix, concatenate
from wall_e_core.tokens.tokenizer import Span

# Each side repeats the prompt, so a pair can take twice the memory of any other row of its size.
MAX_SIDE_TOKENS = 40_000_000


@dataclass(frozen=True)
class ChatRow:
    sides: list[Masked]
    stored: dict[str, Any]
    """In TRL's layout."""

    def spans(self, index: int) -> list[Span]:
        """As in TRL, all sides start where the earliest does, and take in the space after their stop token."""
        examples = [masked.examples[0] for masked in self.sides]
        own = examples[index]
        spans = own.spans
        start = min(example.spans[0][0] for example in examples)
        if len({example.text[:start] for example in examples}) == 1:
            spans[0] = (start, spans[0][1])
        if not own.text[spans[-1][1] :].strip():
            spans[-1] = (spans[-1][0], len(own.text))
        return spans


class TrlAnswers(Conversational):
    """There is one answer for each of the task's `sides`."""

    @abstractmethod
    def prompt_and_answers(self, cells: dict[str, Any]) -> tuple[list[Message], list[list[Message]]]: ...

    @abstractmethod
    def plain_texts(self, cells: dict[str, Any]) -> tuple[str, ...]:
        """Without a template: the prompt, then each answer."""

    def is_chat(self, shard: Shard) -> bool:
        return self.templates is not None

    def conversations(self, cells: dict[str, Any]) -> list[list[Message]]:
        prompt, answers = self.prompt_and_answers(cells)
        return [prompt + answer for answer in answers]

    def build(self, shard: Shard) -> Examples:
        return self._chat_examples(shard) if self.is_chat(shard) else self._plain_examples(shard)

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return examples.targets | self.inputs_by_side(examples)

    def _chat_examples(self, shard: Shard) -> ChatExamples:
        rows: list[ChatRow | None] = []
        present = Counter[tuple[PartKind, ...]]()
        for row, cells in enumerate(shard.cells()):
            try:
                prompt, answers = self.prompt_and_answers(cells)
                present.update(kinds_written(answer) for answer in answers)
                rows.append(self._chat_row(shard, row, cells, prompt, answers))
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                rows.append(None)
        sequences, made = [], []
        for index, name in enumerate(self.task.sides):
            examples = [each.sides[index].examples[0] if each else None for each in rows]
            texts = [example.text if example else "" for example in examples]
            spans = [each.spans(index) if each else [] for each in rows]
            ids, inside = self.tokenizer.encode_spans(texts, spans, self.config.engine)
            self._require_room(shard, ids)
            labels = ids.with_values(np.where(inside.values, ids.values, np.int32(IGNORE)))
            array = pa.array(texts, pa.string())
            sequences.append(Sequences(name, BARE, [ids], [array], self.length.max_length, labels=labels))
            made.append(examples)
        stored = self._stored([each.stored if each else {} for each in rows])
        return ChatExamples(sequences, stored, made=made, present=present)

    def _require_room(self, shard: Shard, ids: Ragged) -> None:
        if len(self.task.sides) > 1 and ids.lengths.max(initial=0) > MAX_SIDE_TOKENS:
            problem = f"One side of the pair has more tokens than the limit of {MAX_SIDE_TOKENS:,}."
            raise row_sizes.refusal(shard.table, int(ids.lengths.argmax()), problem, "Shorten it.")

    def _chat_row(
        self, shard: Shard, row: int, cells: dict[str, Any], prompt: list[Message], answers: list[list[Message]]
    ) -> ChatRow:
        context = [dataclasses.replace(message, trained=False) for message in prompt]
        stored: dict[str, Any] = {VARIABLES: self.variables(cells)}
        sides = []
        for name, answer in zip(self.task.sides, answers, strict=True):
            check_answers(prompt + answer)
            trained = [dataclasses.replace(message, trained=True) for message in answer]
            masked = self.masked(shard, row, context + trained, cells, one_example=True)
            messages, turns = masked.adapted.messages, masked.adapted.style.turns(masked.adapted.messages)
            asked = next(at for at, each in enumerate(messages) if each.role == "assistant" and each.trained)
            stored |= {"prompt": turns[:asked], name: turns[asked:], "tools": masked.adapted.tools or []}
            if difference := self._unlike_trl(masked, answer, cells):
                shard.flag(row, "no-exact-mask", f"TRL renders the stored turns itself, and {difference}")
            sides.append(masked)
        return ChatRow(sides, stored)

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
        for name in ("prompt", *self.task.sides):
            columns[name] = json_lists([row.get(name, []) for row in rows])
        if "tools" in self.columns:
            columns["tools"] = pa.array([_json(row.get("tools", [])) for row in rows], pa.string())
        if VARIABLES in self.columns or self.options.chat_template_kwargs:
            columns[VARIABLES] = pa.array([_json(row.get(VARIABLES, {})) for row in rows], pa.string()).cast(pa.json_())
        return columns

    def _plain_examples(self, shard: Shard) -> Examples:
        stored: dict[str, list[str]] = {name: [] for name in ("prompt", *self.task.sides)}
        for row, cells in enumerate(shard.cells()):
            try:
                texts = self.plain_texts(cells)
            except BadConversation as error:
                shard.drop(row, error.code, str(error))
                texts = ("",) * len(stored)
            for column, text in zip(stored.values(), texts, strict=True):
                column.append(text)
        eos = self.tokenizer.traits.eos_token or ""
        wholes = []
        for name in self.task.sides:
            parts = zip(stored["prompt"], stored[name], strict=True)
            wholes.append(pa.array([prompt + answer.removesuffix(eos) + eos for prompt, answer in parts], pa.string()))
        prompt_ids = self.ids(pa.array(stored["prompt"], pa.string()))
        self._require_room(shard, prompt_ids)
        whole_ids = [self.ids(whole) for whole in wholes]
        # As in TRL, the answers start where their tokens first differ from the prompt's.
        shared = np.minimum.reduce([common_prefix(prompt_ids, ids) for ids in whole_ids])
        frame = Frame((self.tokenizer.frame().specials[0], ()))
        sequences = []
        for name, ids, whole in zip(self.task.sides, whole_ids, wholes, strict=True):
            labels = concatenate([Ragged.filled(IGNORE, shared), ids.window(shared, ids.lengths - shared)])
            sequences.append(Sequences(name, frame, [ids], [whole], self.length.max_length, labels=labels))
        return Examples(sequences, {name: pa.array(texts, pa.string()) for name, texts in stored.items()})


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
