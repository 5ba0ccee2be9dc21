"""Data tokenized elsewhere, passed through untouched."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Guess, Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, Task
from wall_e_core.profiling import IDENTIFIER, LABEL_NAME, Profile, names
from wall_e_core.storage import values
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW_POSITION, spread
from wall_e_core.tokens.loading import model_config
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate
from wall_e_core.tokens.tokenizer import BARE

COLLATORS = {
    Head.CAUSAL_LM: "seq2seq",
    Head.SEQ2SEQ_LM: "seq2seq",
    Head.MASKED_LM: "token-classification",
    Head.TOKEN_CLASSIFICATION: "token-classification",
    Head.MULTIPLE_CHOICE: "multiple-choice",
}


class Pretokenized(Preset):
    task = Task(
        name="pretokenized",
        about="Data tokenized elsewhere, passed through untouched to be viewed and checked.",
        roles={"input_ids": Role("The token ids")},
        head=Head.SEQUENCE_CLASSIFICATION,
        sample="ragged",
        passes_through=True,
        hub_category=None,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        ids = profile.named("input_ids")
        return Guess(names(input_ids=ids), 100 * bool(ids and ids.items), "input_ids holds token ids")

    def length_policy(self) -> LengthPolicy:
        return dataclasses.replace(super().length_policy(), overlong="keep")

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        """Tell the task from the shape of the labels."""
        table = next(iter(tables))[1]
        kind = values.column(table, self.columns["input_ids"]).type
        nested = values.is_list(kind) and values.is_list(kind.value_type)
        if not (values.is_list(kind) and values.is_number((kind.value_type if nested else kind).value_type)):
            raise WallEError(f"{self.columns['input_ids']} holds {kind}, not lists of ids.", "Choose another preset.")
        own = next((name for name in ("labels", "label", "label_ids") if name in table.column_names), None)
        head = self._head(spread(table, 200), own, nested)
        collator = COLLATORS.get(head, "with-padding")
        if self.tokenizer_or_none is None:
            collator = "default"
        elif head is Head.CAUSAL_LM and not own:
            # With no labels stored, the collator has to make them.
            collator = "causal-lm"
            if self.tokenizer_or_none.hf.mask_token is not None:
                head, collator = Head.MASKED_LM, "masked-lm"
        self.task = dataclasses.replace(self.task, head=head, collator=collator, target=own or "labels")
        self.label_names = values.class_names(table.field(own)) if own else None

    def _head(self, sample: pa.Table, own: str | None, nested: bool) -> Head:
        if "start_positions" in sample.column_names:
            return Head.QUESTION_ANSWERING
        if own is None:
            if any(self._is_stray_label(field) for field in values.fields(sample.schema).values()):
                return Head.SEQUENCE_CLASSIFICATION
            return Head.SEQ2SEQ_LM if self._family == "encoder-decoder" else Head.CAUSAL_LM
        kind = sample.field(own).type
        if not (values.is_list(kind) and pa.types.is_integer(kind.value_type)):
            several = nested and (pc.max(pc.list_value_length(sample[self.columns["input_ids"]])).as_py() or 0) > 1
            return Head.MULTIPLE_CHOICE if several else Head.SEQUENCE_CLASSIFICATION
        return self._token_head(self._ids(sample), integers(sample[own]))

    @property
    def _family(self) -> str | None:
        """The kind of model that the tokenizer belongs to, if it comes with a config."""
        if (config := self.tokenizer_or_none and model_config(self.tokenizer_or_none)) is None:
            return None
        if getattr(config, "is_encoder_decoder", False):
            return "encoder-decoder"
        return "encoder" if self.tokenizer.hf.mask_token and self.tokenizer.hf.cls_token else "decoder"

    def _is_stray_label(self, field: pa.Field) -> bool:
        """Whether a column looks like the label, under a name that Trainer does not know."""
        name = field.name.lower()
        if not (self.tokenizer_or_none and self.tokenizer_or_none.hf.cls_token):
            # Text for language modelling often carries its topic or a score along.
            return bool(re.search("label|target|sentiment|^class$|^y$|tags$", name))
        counted = re.search("len|count|^n(um)?_", name) or IDENTIFIER.search(name)
        return bool(LABEL_NAME.search(name) or name.endswith("tags") or (values.is_number(field.type) and not counted))

    def _token_head(self, ids: Ragged, labels: Ragged) -> Head:
        """The task of labels that are lists, judged so that faulty ones are still recognised."""
        trained = labels.values[labels.values != IGNORE]
        aligned = np.sum(ids.lengths == labels.lengths) > 0.8 * len(ids)
        if not aligned and len(set(labels.lengths) - {0}) == 1 and set(trained.tolist()) <= {0, 1}:
            return Head.SEQUENCE_CLASSIFICATION
        # Each label with the ids around its place. A repeated label is left out, as it may be padding.
        near = [
            (b[i], a[max(i - 1, 0) : i + 2])
            for a, b in ((ids.row(row), labels.row(row)) for row in range(len(ids)))
            for i in range(min(len(b), 2000))
            if b[i] != IGNORE and b[i - 1 : i] != [b[i]]
        ]
        copied = sum(label in around for label, around in near) > 0.6 * len(near)
        eos = self.tokenizer_or_none and self.tokenizer_or_none.hf.eos_token_id
        closed = self._family != "encoder" and not aligned and np.mean(labels.count(labels.values == eos) == 1) > 0.8
        if near and not copied and not closed and trained.max() < 200:
            return Head.TOKEN_CLASSIFICATION
        mask = self.tokenizer_or_none and self.tokenizer_or_none.hf.mask_token_id
        if self._family != "encoder-decoder" and sum(mask in around for _, around in near) > len(near) / 2:
            return Head.MASKED_LM
        if self._family == "encoder" and not copied:
            return Head.TOKEN_CLASSIFICATION
        if self._family:
            return Head.SEQ2SEQ_LM if self._family == "encoder-decoder" else Head.CAUSAL_LM
        return Head.CAUSAL_LM if copied or (aligned and not near) else Head.SEQ2SEQ_LM

    def _ids(self, table: pa.Table) -> Ragged:
        return integers(values.column(table, self.columns["input_ids"]))

    def build(self, shard: Shard) -> Examples:
        ids, blank = self._ids(shard.table), [pa.nulls(len(shard), pa.string())]
        sequences = [Sequences("input", BARE, [ids], blank, NO_LIMIT)]
        if (
            self.task.head in COLLATORS
            and self.task.head != Head.MULTIPLE_CHOICE
            and self.task.target in shard.table.column_names
        ):
            labels = integers(shard.table[self.task.target])
            if self.task.head == Head.SEQ2SEQ_LM:
                sequences.append(Sequences("target", BARE, [labels], blank, NO_LIMIT, labels))
            else:
                # Only for the view: a row with too few or too many labels is shown against its ids.
                shared = np.minimum(ids.lengths, labels.lengths)
                sequences[0].labels = concatenate(
                    [labels.window(shared * 0, shared), Ragged.filled(IGNORE, ids.lengths - shared)]
                )
        return Examples(sequences)

    def encode(self, table: pa.Table, start: int = 0) -> ShardResult:
        result = super().encode(table, start)
        data = table.append_column(ROW_POSITION, result.data[ROW_POSITION])
        renamed = (
            self.config.label_name
            and self.task.target in data.column_names
            and self.label_column not in data.column_names
        )
        return dataclasses.replace(
            result, data=data.rename_columns({self.task.target: self.label_column}) if renamed else data
        )

    def assemble(self, examples: Examples) -> dict[str, Any]:
        return {}


def integers(column: pa.ChunkedArray) -> Ragged:
    """Each row's ids, with any further nesting flattened and a null id as -1."""
    lists = column.combine_chunks()
    outer = np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)
    if values.is_list(lists.type.value_type):
        inner = integers(pa.chunked_array([lists.flatten()]))
        return Ragged(inner.values, np.diff(inner.offsets[np.concatenate([[0], np.cumsum(outer)])]))
    items = lists.flatten()
    items = items if pa.types.is_signed_integer(items.type) else items.cast(pa.int64(), safe=False)
    return Ragged(np.asarray(items.fill_null(-1)), outer)
