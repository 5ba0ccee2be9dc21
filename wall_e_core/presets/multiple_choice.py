"""A question, its choices, and which is right."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset, column_names
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Profile, names, vocabulary
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.storage.text import is_blank, show

ANSWER_KEYS = (
    "answer_key", "answerkey", "answer_idx", "answer_index", "correct", "correct_option", "gold", "cop",
    "label", "answer", "correct_answer", "target",
)  # fmt: skip
QUESTIONS = ("question", "stem", "question_stem", "startphrase", "ctx", "goal", "query", "premise", "prompt")
CONTEXTS = ("context", "passage", "article", "premise", "paragraph", "story")
MAX_CHOICES = 100
# A question, two choices and the answer.
MIN_HEADERLESS_COLUMNS = 4
# If this share of the answers are among their row's choices, then an answer such as "2" is a choice's text.
SPELLED_OUT_SHARE = 0.9
NUMBER = re.compile(r"\d{1,3}(\.0)?")
LETTER = re.compile(r"\(?([A-Za-z])[.)]?")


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
        if headerless := _without_header(profile):
            return headerless
        choices = _choice_columns(profile)
        single = [column for column in profile.leaves if column.mostly(str | int | float) and column not in choices]
        label = profile.named(*ANSWER_KEYS, among=single)
        question = profile.named(*QUESTIONS, among=single) or profile.main_text(*choices, label)
        context = profile.named(*CONTEXTS, among=[column for column in single if column is not question])
        columns = names(question=question, label=label, context=context)
        if choices:
            columns["choices"] = choices[0].name if len(choices) == 1 else tuple(choice.name for choice in choices)
        if not (choices and label and question):
            return Guess(columns)
        why = f"each row has a question, choices and an answer in {label.name}"
        return Guess(columns, Evidence.STRUCTURE, why, [column for column in profile.leaves if _is_usual(column)])

    def screen(self, shard: Shard) -> None:
        shard.text("question")
        self.screened(shard)

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        """Learn how many choices a row has, and how an answer names one."""
        rows_by_count = Counter[int]()
        numbers: set[int] = set()
        spelled_out = 0
        for _, table in tables:
            for shard in shards(table):
                answers = values.to_values(values.column(shard, self.columns["label"]))
                for choices, answer in zip(choices_in(shard, self.columns["choices"]), answers, strict=True):
                    rows_by_count[len(choices)] += 1
                    spelled_out += isinstance(answer, str) and answer in choices
                    if NUMBER.fullmatch(str(answer)):
                        numbers.add(int(float(answer)))
        self.count = max(rows_by_count, key=rows_by_count.__getitem__, default=0)
        if not 2 <= self.count <= MAX_CHOICES:
            raise WallEError(f"Most rows have {self.count} choices.", f"Choose columns with 2 to {MAX_CHOICES}.")
        self.by_text = spelled_out > SPELLED_OUT_SHARE * rows_by_count.total()
        counts_from_one = 0 not in numbers and self.count in numbers
        self.first_number = 1 if counts_from_one else 0

    def build(self, shard: Shard) -> Examples:
        question = shard.text("question")
        if "context" in self.columns:
            context = shard.text("context", required=False)
            question = pc.utf8_ltrim_whitespace(pc.binary_join_element_wise(context, question, " "))
        texts, labels = self.screened(shard)
        frame, asked = self.tokenizer.frame(2), self.ids(question)
        sequences = [
            Sequences(f"choice {index}", frame, [asked, self.ids(text)], [question, text], self.length.max_length)
            for index, text in enumerate(texts)
        ]
        return Examples(sequences, {"label": labels})

    def screened(self, shard: Shard) -> tuple[list[pa.Array], pa.Array]:
        """Each choice's text and the labels, having dropped the rows at fault. It needs no tokenizer."""
        choices, answers = choices_in(shard.table, self.columns["choices"]), shard.values("label")
        uneven = np.array([len(row) != self.count for row in choices], bool)
        shard.drop(uneven, "ragged-batch", f"Does not have {self.count} choices, as most rows do")
        unanswered = np.array([answer in (None, "") for answer in answers], bool)
        shard.drop(unanswered, "missing-label", "The answer is empty")
        labels = np.array(list(map(self.place_of, answers, choices)), np.int64)
        shard.drop((labels < 0) | (labels >= self.count), "label-out-of-range", "The answer is not one of the choices")
        filled = [row + [""] * (self.count - len(row)) for row in choices]
        texts = [pa.array([row[place] for row in filled], pa.string()) for place in range(self.count)]
        for text in texts:
            shard.drop(is_blank(text), "empty-text", "A choice is empty")
        return texts, pa.array(labels)

    def place_of(self, answer: Any, choices: list[str]) -> int:
        """Which choice an answer names; -1 for none."""
        text = str(answer).strip()
        if not self.by_text and NUMBER.fullmatch(text):
            return int(float(text)) - self.first_number
        if not self.by_text and (letter := LETTER.fullmatch(text)):
            return ord(letter[1].upper()) - ord("A")
        return choices.index(answer) if answer in choices else -1

    def assemble(self, examples: Examples) -> dict[str, Any]:
        """Each input column holds, for a row, one sequence per choice."""
        by_choice = [self.inputs(sequences) for sequences in examples.sequences]
        rows = len(examples.targets["label"])
        row_by_row = np.arange(rows * self.count).reshape(self.count, rows).T.ravel()
        offsets = pa.array(np.arange(rows + 1) * self.count, pa.int32())
        columns = {}
        for name in by_choice[0]:
            sequences = pa.concat_arrays([inputs[name] for inputs in by_choice]).take(row_by_row)
            columns[name] = pa.ListArray.from_arrays(offsets, sequences)
        return columns | examples.targets


def _choice_columns(profile: Profile) -> list[ColumnProfile]:
    """One column of lists, or a column for each choice in the order of their names."""
    lists = []
    for column in profile.leaves:
        if not vocabulary.CHOICES.search(vocabulary.snake_case(column.name)):
            continue
        listed = column.parsed
        if listed.items and isinstance(listed.items[0], dict):
            listed = listed.inner("text")
        if listed.items and all(isinstance(item, str | int | float | None) for item in listed.items):
            lists.append(listed)
    if lists:
        # ARC lists the letters beside the texts.
        return [min(lists, key=lambda column: column.key == "label")]
    separate = [c for c in profile.leaves if c.is_called(vocabulary.CHOICE) and c.mostly(str | int | float)]
    return sorted(separate, key=lambda column: column.key) if len(separate) > 1 else []


def _without_header(profile: Profile) -> Guess | None:
    """MMLU's files: the question, a column for each choice, and the right one's letter."""
    unnamed = [column for column in profile.leaves if column.is_called(vocabulary.UNNAMED)]
    unnamed.sort(key=lambda column: (len(column.key), column.key))
    if len(unnamed) < MIN_HEADERLESS_COLUMNS:
        return None
    question, *choices, label = unnamed
    if not label.spellings or not label.spellings <= set(string.ascii_uppercase[: len(choices)]):
        return None
    columns = names(question=question, label=label) | {"choices": tuple(choice.name for choice in choices)}
    return Guess(columns, Evidence.STRUCTURE, f"{label.name} holds the letter of one of {len(choices)} columns")


def _is_usual(column: ColumnProfile) -> bool:
    """The choices' letters, the answer said another way, and why it is right."""
    about_choices = vocabulary.CHOICES.search(vocabulary.snake_case(column.name)) and column.repeats
    return bool(about_choices) or column.has_label_name or column.is_called(vocabulary.ANSWER, vocabulary.EXPLANATION)


def choices_in(table: pa.Table, chosen: str | tuple[str, ...]) -> list[list[str]]:
    """Each row's choices, from one column of lists or a column for each.

    >>> choices_in(pa.table({"a": ["cork"], "b": [7]}), ("a", "b"))
    [['cork', '7']]
    """
    columns = [values.to_values(values.column(table, name)) for name in column_names(chosen)]
    rows = columns[0]
    if len(columns) > 1:
        rows = [list(row) for row in zip(*columns, strict=True)]
    return [_choice_texts(row) for row in rows]


def _choice_texts(choices: Any) -> list[str]:
    if not isinstance(choices, list):
        return []
    return ["" if choice is None else show(choice) for choice in choices]
