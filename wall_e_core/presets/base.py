"""What every preset shares: cutting, padding, and the account of every row."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.presets import row_sizes
from wall_e_core.presets.examples import Examples, measurements
from wall_e_core.presets.guess import Columns, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import RoleKind, Task
from wall_e_core.profiling import Profile
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW, ROW_POSITION, Array
from wall_e_core.storage.values import naming_heavy_row, with_feature
from wall_e_core.tokens.engines import long_texts
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate
from wall_e_core.tokens.tokenizer import Tokenizer, recording_engines

# The default for a tokenizer that states no limit.
USUAL_LENGTH = 2048


def column_names(chosen: str | tuple[str, ...]) -> list[str]:
    """The columns that were chosen for one role.

    >>> column_names("text"), column_names(("a", "b")), column_names("")
    (['text'], ['a', 'b'], [])
    """
    names = [chosen] if isinstance(chosen, str) else chosen
    return [name for name in names if name]


class Preset(ABC):
    """A subclass names its `task`, and writes `guess` and `build`."""

    task: Task

    def __init__(self, config: PresetConfig, tokenizer: Tokenizer | None) -> None:
        self.config = config
        self.options: Any = self.task.options.parse(config.options)
        self.tokenizer_or_none = tokenizer
        self.label_names: list[str] | None = None
        self.chosen_padding_side: str | None = None

    @classmethod
    @abstractmethod
    def guess(cls, profile: Profile) -> Guess: ...

    @abstractmethod
    def build(self, shard: Shard) -> Examples:
        """Uncut sequences for every row, having marked those that cannot be used."""

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:  # noqa: B027
        """Learn from the pieces of every split what all must share, such as label names."""

    def screen(self, shard: Shard) -> None:
        """Drop the rows that no tokenizer could make usable. A preset is suggested only if most rows stay."""
        for role in self.task.roles_of(RoleKind.INPUT, RoleKind.ANSWER):
            if self.task.roles[role].required:
                shard.text(role)

    @classmethod
    def missing(cls, columns: Columns) -> list[str]:
        """The roles that still need a column."""
        return [name for name, role in cls.task.roles.items() if role.required and name not in columns]

    @classmethod
    def suggested_tokenizers(cls, profile: Profile, texts: list[str]) -> tuple[str, ...]:
        """Those that suit the language of the columns `texts`, the best first."""
        if profile.is_english(texts):
            return cls.task.tokenizers
        return cls.task.tokenizers[1:]

    @property
    def tokenizer(self) -> Tokenizer:
        if self.tokenizer_or_none is None:
            raise WallEError("This needs the tokenizer that made the ids.", "Name it (--tokenizer NAME_OR_DIR).")
        return self.tokenizer_or_none

    @property
    def columns(self) -> Columns:
        return {role: name for role, name in self.config.columns.items() if name}

    @cached_property
    def length(self) -> LengthPolicy:
        return self.length_policy()

    def length_policy(self) -> LengthPolicy:
        """Overridden by a preset that does something else than cut."""
        return LengthPolicy(
            max_length=self.config.max_length or self._default_length(),
            overlong=self.config.overlong,
            side=self.config.truncation_side,
            fixed_padding=self.config.padding == "fixed",
        )

    def _default_length(self) -> int:
        tokenizer = self.tokenizer_or_none
        if tokenizer is None:
            return min(USUAL_LENGTH, self.task.default_length)
        usual = min(tokenizer.max_length or USUAL_LENGTH, self.task.default_length)
        return min(usual, tokenizer.limits.positions or usual)

    @property
    def padding_side(self) -> str:
        return self.chosen_padding_side or self.tokenizer.traits.padding_side

    @property
    def collator(self) -> str:
        """The name of the one that suits what is stored."""
        return "packed" if self.length.best_fit else self.task.collator

    @property
    def label_column(self) -> str:
        return self.config.label_name or self.task.target

    @property
    def borrows_pad(self) -> bool:
        """Whether the end-of-sequence token stands in for a missing pad token."""
        traits = self.tokenizer.traits
        return traits.pad_token is None and traits.eos_token is not None and self.config.pad_with_eos

    def padding_tokenizer(self, side: str | None = None) -> Any:
        """The `transformers` tokenizer to hand to a collator."""
        settings: dict[str, Any] = {"padding_side": side or self.padding_side}
        if self.borrows_pad:
            settings["pad_token"] = self.tokenizer.traits.eos_token
        return self.tokenizer.configured(**settings)

    def ingredients(self) -> dict[str, Any]:
        """Everything that the tokens depend on, besides the rows."""
        settings = self.config.model_dump(mode="json", exclude={"tokenizer", "revision"})
        settings |= self.options.model_dump(mode="json")
        if self.length.fixed_padding:
            settings["padding_side"] = self.chosen_padding_side
        settings["max_length"] = self.length.max_length
        settings["tokenizer files"] = self.tokenizer_or_none and self.tokenizer_or_none.fingerprint
        return settings

    def on_reference(self) -> Self:
        """The same preset, using the Hugging Face tokenizer alone."""
        preset = copy.copy(self)
        preset.config = self.config.replace(engine="reference")
        return preset

    def ids(self, texts: pa.Array, *, target: bool = False) -> Ragged:
        return self.tokenizer.encode(texts, self.config.engine, target=target, used=self.length.used_tokens)

    def rows_over(self, table: pa.Table, limit: int) -> list[int]:
        """The positions of the rows with more bytes than this in the columns that are used."""
        names = [name for chosen in self.columns.values() for name in column_names(chosen)]
        return row_sizes.rows_over(table, names, limit)

    def built(self, shard: Shard) -> Examples:
        """What `build` gives, or the refusal of a row that would take too much memory."""
        table = shard.table
        try:
            with naming_heavy_row(table):
                return self.build(shard)
        except long_texts.HugeText as error:
            if not (suspects := self.rows_over(table, long_texts.LONG_BYTES)):
                raise
            # Each is tried alone, to name the right one.
            for position in suspects[:-1]:
                self.built(Shard(table.slice(position, 1), self.columns))
            raise row_sizes.refusal(table, suspects[-1], error.problem, error.next_step) from None

    def prepare(self, table: pa.Table) -> tuple[Shard, Examples, pa.Table]:
        """Build, measure, and drop the rows that the length spoils."""
        shard = Shard(table, self.columns)
        examples = self.built(shard)
        lengths = measurements(shard, examples)
        if shortest := examples.shortest:
            shard.drop(shortest.lengths > self.length.max_length, shortest.code, shortest.reason)
        if self.length.cuts:
            self._drop_spoiled(shard, examples)
        return shard, examples, lengths

    def encode(self, table: pa.Table, start: int = 0) -> ShardResult:
        """One shard's examples, ledger, full lengths and engines. The shard begins at row `start` of its split."""
        with recording_engines() as engines:
            shard, examples, lengths = self.prepare(table)
        rows, kept = examples.row_of_each(shard), examples.kept(shard)
        data = self._table(
            {**self.assemble(examples), ROW: table[ROW].take(rows), ROW_POSITION: pa.array(rows + start)}
        )
        if not kept.all():
            data = data.filter(kept)
        used = pa.table({"engine": pa.array(sorted(engines) or ["reference"])})
        return ShardResult(data, shard.ledger(), lengths, used, account=self.account(shard, examples))

    def account(self, shard: Shard, examples: Examples) -> pa.Table | None:
        """Counts of the preset's own, which add up over the shards."""
        return None

    def notices(self, schema: pa.Schema) -> tuple[str, ...]:
        """What a user should know of how rows with this schema are read."""
        return ()

    def assemble(self, examples: Examples) -> dict[str, Any]:
        """The columns of the examples."""
        return {**self.inputs(examples.sequences[0]), **examples.targets}

    def inputs(self, sequences: Sequences) -> dict[str, pa.Array]:
        """What the model is given for these sequences: cut, and padded if the padding is fixed."""
        packs = self.length.packs
        side = None if packs else self.length.side
        ids = sequences.ids(side)
        lists = {
            "input_ids": ids,
            "token_type_ids": sequences.type_ids(self.length.side),
            "attention_mask": Ragged.filled(1, ids.lengths, np.int8),
            "labels": ids if sequences.labels_are_ids else sequences.label_ids(side),
        }
        columns = {}
        for name, rows in lists.items():
            if rows is not None:
                columns[name] = (rows if packs else self.padded(name, rows, sequences.limit)).to_arrow()
        return columns

    def inputs_by_side(self, examples: Examples) -> dict[str, pa.Array]:
        """The inputs of every sequence, each under its sequence's name."""
        return {
            f"{sequences.name}_{name}": column
            for sequences in examples.sequences
            for name, column in self.inputs(sequences).items()
        }

    def trainer_settings(self) -> list[str]:
        """For a task with another trainer, the lines of the export's script that make its batches equal ours."""
        return []

    def padded(self, name: str, rows: Ragged, length: int) -> Ragged:
        """Under fixed padding, the column `name` filled up to `length`."""
        if not self.length.fixed_padding:
            return rows
        hf = self.padding_tokenizer()
        if hf.pad_token_id is None:
            raise WallEError(f"{self.tokenizer.name} has no pad token.", "Switch `preset.pad_with_eos` on.")
        fill_values = {"input_ids": hf.pad_token_id, "labels": IGNORE, "token_type_ids": hf.pad_token_type_id}
        filler = Ragged.filled(fill_values.get(name, 0), length - rows.lengths, rows.values.dtype)
        if hf.padding_side == "left":
            return concatenate([filler, rows])
        return concatenate([rows, filler])

    def _table(self, columns: dict[str, Any]) -> pa.Table:
        """The columns as a table, in which the target has its chosen name and its class names."""
        fields = []
        for name, column in columns.items():
            field = pa.field(name, column.type)
            if name == self.task.target:
                field = field.with_name(self.label_column)
                if self.label_names and pa.types.is_integer(field.type):
                    field = with_feature(field, {"names": self.label_names, "_type": "ClassLabel"})
            fields.append(field)
        if len({field.name for field in fields}) < len(fields):
            raise WallEError(f"The preset already has a column {self.label_column}.", "Give the label another name.")
        return pa.table(list(columns.values()), schema=pa.schema(fields))

    def _drop_spoiled(self, shard: Shard, examples: Examples) -> None:
        rows = examples.row_of_each(shard)
        examples.cut_away = np.zeros(len(rows), bool)

        def rows_with(flagged: Array) -> Array:
            return np.bincount(rows[flagged], minlength=len(shard)) > 0

        for sequences in examples.sequences:
            limit = sequences.limit
            if self.length.overlong == "drop":
                shard.drop(rows_with(sequences.lengths > limit), "truncated", f"Longer than {limit} tokens")
            labels = sequences.label_ids(self.length.side)
            if labels is None:
                continue
            trained = labels.values != IGNORE
            if self.task.head.shifts_labels:
                trained[labels.offsets[:-1][labels.lengths > 0]] = False
            examples.cut_away |= labels.count(trained) == 0
            reason = f"No token is left to train on within {limit} tokens"
            shard.drop(~rows_with(~examples.cut_away), "no-trained-tokens", reason)
            shard.flag(rows_with(examples.cut_away), "truncated", f"One of its examples starts past {limit} tokens")
