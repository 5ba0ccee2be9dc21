"""Data tokenized elsewhere, passed through untouched."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.pretokenized_task import head_of_label_lists, head_without_labels
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, Task
from wall_e_core.profiling import Profile, names
from wall_e_core.storage import values
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW_POSITION, spread
from wall_e_core.tokens.frame import BARE
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate

LABEL_COLUMNS = ("labels", "label", "label_ids")
JUDGED_ROWS = 200
COLLATORS = {
    Head.CAUSAL_LM: "seq2seq",
    Head.SEQ2SEQ_LM: "seq2seq",
    Head.MASKED_LM: "token-classification",
    Head.TOKEN_CLASSIFICATION: "token-classification",
    Head.MULTIPLE_CHOICE: "multiple-choice",
}


class PretokenizedOptions(Options):
    model_head: Head | None = None
    """The kind of model that the tokens are for. Unset: told from the labels."""


class Pretokenized(Preset):
    task = Task(
        name="pretokenized",
        about="Data tokenized elsewhere, passed through untouched to be viewed and checked.",
        roles={"input_ids": Role("The token ids")},
        head=Head.SEQUENCE_CLASSIFICATION,
        sample="ragged",
        options=PretokenizedOptions,
        passes_through=True,
        hub_category=None,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        ids = profile.named("input_ids")
        if not (ids and ids.items):
            return Guess(names(input_ids=ids))
        return Guess(names(input_ids=ids), Evidence.TOKEN_IDS, "input_ids holds token ids", profile.leaves)

    def screen(self, shard: Shard) -> None:
        """Every row passes through."""

    def length_policy(self) -> LengthPolicy:
        return dataclasses.replace(super().length_policy(), overlong="keep")

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        """Tell the task from the shape of the labels."""
        table = next(iter(tables))[1]
        name = self.columns["input_ids"]
        kind = values.column(table, name).type
        if not _holds_ids(kind):
            raise WallEError(f"{name} holds {kind}, not lists of ids.", "Choose another preset.")
        label = next((column for column in LABEL_COLUMNS if column in table.column_names), None)
        head = self.options.model_head or self._head(spread(table, JUDGED_ROWS), label)
        collator = COLLATORS.get(head, "with-padding")
        if self.tokenizer_or_none is None:
            collator = "default"
        elif head is Head.CAUSAL_LM and not label:
            # With no labels stored, the collator has to make them.
            collator = "causal-lm"
            if self.tokenizer_or_none.traits.mask_token is not None and not self.options.model_head:
                head, collator = Head.MASKED_LM, "masked-lm"
        self.task = dataclasses.replace(self.task, head=head, collator=collator, target=label or "labels")
        if label:
            self.label_names = values.class_names(table.field(label))

    def _head(self, sample: pa.Table, label: str | None) -> Head:
        if "start_positions" in sample.column_names:
            return Head.QUESTION_ANSWERING
        if label is None:
            return head_without_labels(sample.schema, self.tokenizer_or_none)
        ids = values.column(sample, self.columns["input_ids"])
        kind = sample.field(label).type
        if values.is_list(kind) and pa.types.is_integer(kind.value_type):
            return head_of_label_lists(integers(ids), integers(sample[label]), self.tokenizer_or_none)
        if _holds_several_sequences(ids):
            return Head.MULTIPLE_CHOICE
        return Head.SEQUENCE_CLASSIFICATION

    def build(self, shard: Shard) -> Examples:
        ids = integers(values.column(shard.table, self.columns["input_ids"]))
        no_text = [pa.nulls(len(shard), pa.string())]
        inputs = Sequences("input", BARE, [ids], no_text, NO_LIMIT)
        labels_tokens = self.task.head.predicts_tokens or self.task.head is Head.TOKEN_CLASSIFICATION
        if not labels_tokens or self.task.target not in shard.table.column_names:
            return Examples([inputs])
        labels = integers(shard.table[self.task.target])
        if self.task.head is Head.SEQ2SEQ_LM:
            return Examples([inputs, Sequences("target", BARE, [labels], no_text, NO_LIMIT, labels=labels)])
        # Only for the view: a row with too few or too many labels is shown against its ids.
        shared = np.minimum(ids.lengths, labels.lengths)
        unlabelled = Ragged.filled(IGNORE, ids.lengths - shared)
        inputs.labels = concatenate([labels.window(np.zeros_like(shared), shared), unlabelled])
        return Examples([inputs])

    def encode(self, table: pa.Table, start: int = 0) -> ShardResult:
        result = super().encode(table, start)
        data = table.append_column(ROW_POSITION, result.data[ROW_POSITION])
        if self.task.target in data.column_names and self.label_column not in data.column_names:
            data = data.rename_columns({self.task.target: self.label_column})
        return dataclasses.replace(result, data=data)

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return {}


def _holds_ids(kind: pa.DataType) -> bool:
    """Lists of numbers, or lists of such lists."""
    if not values.is_list(kind):
        return False
    if values.is_list(kind.value_type):
        kind = kind.value_type
    return values.is_number(kind.value_type)


def _holds_several_sequences(ids: pa.ChunkedArray) -> bool:
    if not values.is_list(ids.type.value_type):
        return False
    return (pc.max(pc.list_value_length(ids)).as_py() or 0) > 1


def integers(column: pa.ChunkedArray) -> Ragged:
    """Each row's ids, with any further nesting flattened and a null id as -1.

    >>> integers(pa.chunked_array([[[[7, 8], [None]]]])).row(0)
    [7, 8, -1]
    """
    lists = column.combine_chunks()
    counts = values.list_lengths(lists)
    items = lists.flatten()
    if values.is_list(items.type):
        inner = integers(pa.chunked_array([items]))
        row_edges = np.concatenate([[0], np.cumsum(counts)])
        return Ragged(inner.values, np.diff(inner.offsets[row_edges]))
    if not pa.types.is_signed_integer(items.type):
        items = items.cast(pa.int64(), safe=False)
    return Ragged(np.asarray(items.fill_null(-1)), counts)
