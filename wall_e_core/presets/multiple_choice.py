"""A question, its choices, and which is right."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Guess, Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import Profile, names
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.storage.text import is_blank, show

CHOICE_COLUMN = re.compile(r"[a-h]|(ending|choice|option|answer|sol|op)_?[0-9a-h]")
MAX_CHOICES = 100


class MultipleChoice(Preset):
    task = Task(
        name="multiple-choice",
        about="A question paired with each of its choices.",
        roles={
            "question": Role("The question"),
            "choices": Role("A list of choices, or one column for each", many=True),
            "label": Role("The right choice: its number, letter or text", RoleKind.LABEL),
            "context": Role("Text put before the question", required=False),
        },
        head=Head.MULTIPLE_CHOICE,
        collator="multiple-choice",
        sample="quiz",
        hub_category="multiple-choice",
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        every = profile.columns.values()
        lists = [s for s in every if s.is_text_list and re.search(r"choice|option|ending|candidate", s.name.lower())]
        lists.sort(key=lambda seen: seen.key == "label")
        separate = [seen for seen in every if CHOICE_COLUMN.fullmatch(seen.key) and seen.mostly(str | int | float)]
        label = profile.named("answerkey", "answer_key", "answer_idx", "answer_index", "correct", "gold", "cop")
        label = label or profile.named("label", "answer", "target", among=[seen for seen in every if not seen.items])
        question = profile.named("question", "startphrase", "ctx", "goal", "premise") or profile.main_text(
            *separate, label
        )
        columns = names(question=question, label=label, context=profile.named("context", "passage", "article"))
        if lists or len(separate) > 1:
            columns["choices"] = lists[0].name if lists else tuple(seen.name for seen in separate)
        fits = "choices" in columns and label and question
        return Guess(
            columns, 86 if fits else 0, f"each row has a question, choices and an answer in {columns.get('label')}"
        )

    def _choices(self, table: pa.Table) -> list[list[str]]:
        chosen = self.columns["choices"]
        columns = [
            values.to_values(values.column(table, name)) for name in ([chosen] if isinstance(chosen, str) else chosen)
        ]
        rows = columns[0] if len(columns) == 1 else [list(row) for row in zip(*columns, strict=True)]
        return [["" if c is None else show(c) for c in row] if isinstance(row, list) else [] for row in rows]

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        counts, answers, spelled, rows = Counter[int](), set[str](), 0, 0
        for shard in (shard for _, table in tables for shard in shards(table)):
            labels = values.to_values(values.column(shard, self.columns["label"]))
            for choices, label in zip(self._choices(shard), labels, strict=True):
                counts[len(choices)] += 1
                rows += 1
                spelled += isinstance(label, str) and label in choices
                if re.fullmatch(r"\d{1,3}", str(label)):
                    answers.add(str(label))
        self.count = max(counts, key=counts.__getitem__, default=0)
        if not 2 <= self.count <= MAX_CHOICES:
            raise WallEError(f"Most rows have {self.count} choices.", f"Choose columns with 2 to {MAX_CHOICES}.")
        self.by_text = spelled > 0.9 * rows
        self.first_number = int("0" not in answers and str(self.count) in answers)

    def build(self, shard: Shard) -> Examples:
        question = shard.text("question")
        if "context" in self.columns:
            question = pc.utf8_ltrim_whitespace(
                pc.binary_join_element_wise(shard.text("context", required=False), question, " ")
            )
        texts, labels = self.screened(shard)
        frame, asked = self.tokenizer.frame(2), self.ids(question)
        sequences = [
            Sequences(f"choice {index}", frame, [asked, self.ids(text)], [question, text], self.length.max_length)
            for index, text in enumerate(texts)
        ]
        return Examples(sequences, {"label": labels})

    def screened(self, shard: Shard) -> tuple[list[pa.Array], pa.Array]:
        """Each choice's text and the labels, having dropped the rows at fault. It needs no tokenizer."""
        choices, answers = self._choices(shard.table), shard.values("label")
        uneven = np.array([len(row) != self.count for row in choices], bool)
        shard.drop(uneven, "ragged-batch", f"Does not have {self.count} choices, as most rows do")
        labels = np.array([self._answer(answer, row) for answer, row in zip(answers, choices, strict=True)], np.int64)
        shard.drop(np.array([answer in (None, "") for answer in answers], bool), "missing-label", "The answer is empty")
        shard.drop((labels < 0) | (labels >= self.count), "label-out-of-range", "The answer is not one of the choices")
        texts = [pa.array([row[i] if i < len(row) else "" for row in choices], pa.string()) for i in range(self.count)]
        for text in texts:
            shard.drop(is_blank(text), "empty-text", "A choice is empty")
        return texts, pa.array(labels)

    def _answer(self, answer: Any, choices: list[str]) -> int:
        text = str(answer).strip()
        if not self.by_text and re.fullmatch(r"\d{1,3}(\.0)?", text):
            return int(float(text)) - self.first_number
        if not self.by_text and re.fullmatch(r"\(?[A-Za-z][.)]?", text):
            return ord(text.strip("(.)").upper()) - ord("A")
        return choices.index(answer) if answer in choices else -1

    def assemble(self, examples: Examples) -> dict[str, Any]:
        each = [self.inputs(sequences) for sequences in examples.sequences]
        rows = len(examples.targets["label"])
        by_row = np.arange(rows * self.count).reshape(self.count, rows).T.ravel()
        offsets = pa.array(np.arange(rows + 1) * self.count, pa.int32())
        stacked = {name: pa.concat_arrays([inputs[name] for inputs in each]).take(by_row) for name in each[0]}
        return {name: pa.ListArray.from_arrays(offsets, flat) for name, flat in stacked.items()} | examples.targets
