"""Texts that belong together, and texts that do not, for sentence-transformers."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from wall_e_core.presets.base import Preset, column_names
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, OtherTrainer, Role, Task
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.storage.text import is_blank, show

# Each negative is one more pass through the model for every row.
MAX_USUAL_NEGATIVES = 8
MAX_NEGATIVES = 100
# The default number of negatives is the most that this share of the rows have.
KEPT_SHARE = 0.9
ANCHORS = ("anchor", "query", "question", "sent0", "queries", "sentence", "text")
PASSAGES = ("passage", "document", "doc")

SENTENCE_TRANSFORMERS = OtherTrainer(
    name="SentenceTransformerTrainer",
    note="SentenceTransformerTrainer tokenizes the text columns itself, each on its own, and builds these tensors.",
    reshuffles=True,
)


class NegativeOptions(Options):
    negatives: int | None = Field(default=None, ge=0, le=MAX_NEGATIVES)
    """How many of each row's negatives are used. Unset: as many as nine rows in ten have, up to 8."""


class Embedding(Preset):
    task = Task(
        name="embedding",
        about="Pairs, triplets or lists of negatives, stored in the layout that sentence-transformers takes.",
        roles={
            "anchor": Role("The query, or the first text"),
            "positive": Role("A text that belongs with it; of a list, the first"),
            "negative": Role("Texts that do not: a list, or a column for each", required=False, many=True),
        },
        head=Head.TEXT_ENCODING,
        collator="embedding",
        trainer=SENTENCE_TRANSFORMERS,
        sides=("anchor", "positive"),
        sample="search",
        options=NegativeOptions,
        hub_category="sentence-similarity",
    )
    options: NegativeOptions
    negative_count = 0
    has_spare_texts = False

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        texts = [text for column in profile.leaves if (text := _texts_in(column))]
        anchor = profile.named(*ANCHORS, among=[text for text in texts if text.is_text])
        positive = next((text for text in texts if _is_called(text, vocabulary.POSITIVE)), None)
        negatives = [text for text in texts if _is_called(text, vocabulary.NEGATIVE)]
        evidence = Evidence.STRUCTURE if anchor and positive else Evidence.NONE
        if anchor and not positive and anchor.key != "text":
            # SimCSE calls its positive sent1.
            positive = profile.named("sent1", *PASSAGES, among=texts)
            evidence = Evidence.HINT if positive else Evidence.NONE
        others = iter(profile.texts(anchor, positive, *negatives))
        columns = names(anchor=anchor or next(others, None), positive=positive or next(others, None))
        if negatives:
            listed = sorted((negative.name for negative in negatives), key=_hard_ones_first)
            columns["negative"] = listed[0] if len(listed) == 1 else tuple(listed)
        if not evidence:
            return Guess(columns)
        # A teacher's scores, the answers that chose the passages, and the instruction put before a query.
        usual = []
        if evidence is Evidence.STRUCTURE:
            usual += [column for column in profile.of_kind(Kind.TARGET) if column.items]
        usual += [column for column in profile.leaves if column.key in ("prompt", "instruction")]
        return Guess(columns, evidence, f"{columns['positive']} is a text that belongs with {columns['anchor']}", usual)

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        """Settle on one number of negatives, as every row of a batch must have as many."""
        rows_by_count = Counter[int]()
        for _, table in tables:
            for shard in shards(table):
                rows_by_count.update(map(len, texts_of(shard, self.columns.get("negative", ""))))
                positives = texts_of(shard, self.columns["positive"])
                self.has_spare_texts |= any(len(texts) > 1 for texts in positives)
        self.negative_count = usual_count(rows_by_count)
        if self.options.negatives is not None:
            self.negative_count = self.options.negatives
        self.has_spare_texts |= max(rows_by_count, default=0) > self.negative_count
        negatives = [f"negative_{number + 1}" for number in range(self.negative_count)]
        if self.negative_count == 1:
            negatives = ["negative"]
        self.task = dataclasses.replace(self.task, sides=("anchor", "positive", *negatives))

    def notices(self, schema: pa.Schema) -> tuple[str, ...]:
        if not self.has_spare_texts:
            return ()
        return (f"Of each row's texts, only the first positive and {self.negative_count} of the negatives are used.",)

    def screen(self, shard: Shard) -> None:
        self.texts(shard)

    def texts(self, shard: Shard) -> dict[str, pa.Array]:
        """The text of each stored column, having dropped the rows at fault."""
        count = self.negative_count
        anchors = shard.text("anchor")
        positives = texts_of(shard.table, self.columns["positive"])
        negatives = [texts[:count] for texts in texts_of(shard.table, self.columns.get("negative", ""))]
        columns = [anchors, _nth(positives, 0), *(_nth(negatives, place) for place in range(count))]
        shard.drop(is_blank(columns[1]), "empty-text", f"{self.columns['positive']} is empty")
        too_few = np.array([len(texts) < count for texts in negatives], bool)
        shard.drop(too_few, "ragged-batch", f"Has fewer negatives than the {count} that a batch needs of each row")
        for row, (good, bad) in enumerate(zip(positives, negatives, strict=True)):
            if set(map(str.strip, good)) & set(map(str.strip, bad)):
                shard.drop(row, "identical-pair", "A positive is also a negative")
        return dict(zip(self.task.sides, columns, strict=True))

    def build(self, shard: Shard) -> Examples:
        texts, frame, limit = self.texts(shard), self.tokenizer.frame(), self.length.max_length
        sequences = [Sequences(side, frame, [self.ids(text)], [text], limit) for side, text in texts.items()]
        return Examples(sequences, targets=texts)

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return examples.targets | self.inputs_by_side(examples)

    def trainer_settings(self) -> list[str]:
        return [
            "# SentenceTransformerTrainer takes every column that it is given for a text, in this order.",
            f"text_columns = {list(self.task.sides)!r}",
            "# Give it train.select_columns(text_columns), and set the model's max_seq_length and its tokenizer's:",
            f"max_seq_length, truncation_side = {self.length.max_length}, {self.length.side!r}",
        ]


def texts_of(table: pa.Table, chosen: str | tuple[str, ...]) -> list[list[str]]:
    """For each row, the texts that are not blank in these columns of texts or lists.

    >>> texts_of(pa.table({"a": [["x", " "]], "b": ["y"]}), ("a", "b"))
    [['x', 'y']]
    """
    rows: list[list[str]] = [[] for _ in range(len(table))]
    for name in column_names(chosen):
        for texts, cell in zip(rows, values.to_values(values.column(table, name)), strict=True):
            items = cell if isinstance(cell, list) else [cell]
            texts += [show(item) for item in items if item is not None and show(item).strip()]
    return rows


def usual_count(rows_by_count: Counter[int]) -> int:
    """The most negatives that nearly all the rows with any have.

    >>> usual_count(Counter({0: 5, 1: 1, 3: 10, 20: 9})), usual_count(Counter({0: 5}))
    (3, 0)
    """
    with_any = rows_by_count.total() - rows_by_count[0]
    for count in range(MAX_USUAL_NEGATIVES, 0, -1):
        with_enough = sum(rows for size, rows in rows_by_count.items() if size >= count)
        if with_enough and with_enough >= KEPT_SHARE * with_any:
            return count
    return 0


def _nth(rows: list[list[str]], place: int) -> pa.Array:
    return pa.array([texts[place] if place < len(texts) else "" for texts in rows], pa.string())


def _texts_in(column: ColumnProfile) -> ColumnProfile | None:
    """A column of texts or lists of them. DPR's passages are objects with a text."""
    column = column.parsed
    if column.items and isinstance(column.items[0], dict):
        column = column.inner("text")
    return column if column.is_text or column.is_text_list else None


def _is_called(text: ColumnProfile, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(vocabulary.snake_case(part)) for part in text.name.split(".")) and text.is_wordy


def _hard_ones_first(name: str) -> tuple[bool, int, str]:
    """Then by number, with negative_2 before negative_10."""
    return "hard" not in name, len(name), name
