"""What every preset shares: cutting, padding, and the account of every row."""

import contextlib
import copy
import gc
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from wall_e_core.config.recipe import NO_LIMIT, PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.presets.profile import Profile
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.storage.tables import ROW, ROW_POSITION, Array
from wall_e_core.storage.values import with_feature
from wall_e_core.tokens import limits
from wall_e_core.tokens.loading import not_offered
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate
from wall_e_core.tokens.tokenizer import Tokenizer

Columns = dict[str, Any]
COMMON_OPTIONS = ("overlong", "truncation_side", "padding", "pad_with_eos", "label_name", "engine", "revision")
UNLIMITED_LENGTH = 2048
ENCODERS = ("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased")


@dataclass(frozen=True)
class Role:
    about: str
    required: bool = True
    many: bool = False
    follows: str | None = None
    """A suggestion for this role holds only while that role keeps its suggested column."""


@dataclass(frozen=True)
class Guess:
    """The likeliest columns. The preset with the highest score is suggested; 0 means that it does not fit."""

    columns: Columns
    score: float = 0
    why: str = ""


@dataclass(frozen=True)
class Shortest:
    """For each row the least max_length at which it is of use, and why it is dropped below that."""

    lengths: Array
    code: str
    reason: str


@dataclass
class Built:
    sequences: list[Sequences]
    targets: dict[str, pa.Array] = field(default_factory=dict)
    """Other columns, with one value per example."""
    at: Array | None = None
    """Each example's row in the shard, if a row can give several."""
    measured: list[Sequences] | None = None
    """The rows' full sequences, if the examples are windows on them."""
    shortest: Shortest | None = None


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A shard's rows are many short-lived objects, and each search for garbage also walks all of torch's."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Preset(ABC):
    name: ClassVar[str]
    about: ClassVar[str]
    roles: ClassVar[dict[str, Role]]
    options: ClassVar[tuple[str, ...]] = ()
    """The settings of PresetConfig that only this preset reads."""
    tokenizers: ClassVar[tuple[str, ...]] = ENCODERS
    """The suggestion for English, then those for other text, the best first."""
    head: ClassVar[str]
    """What follows AutoModelFor in the name of the model class."""
    collator: ClassVar[str] = "with-padding"
    target: ClassVar[str] = "label"
    """The column that `label_name` renames."""
    sample: ClassVar[str]
    reserved: ClassVar[tuple[str, ...]] = ()
    """Source columns with these names would confuse the trainer."""
    passes_through: ClassVar[bool] = False
    windowed: ClassVar[bool] = False
    default_length: ClassVar[int] = NO_LIMIT

    def __init__(self, config: PresetConfig, tokenizer: Tokenizer | None) -> None:
        self.config = config
        self.loaded = tokenizer
        self.label_names: list[str] | None = None
        self.chosen_padding_side: str | None = None

    @classmethod
    @abstractmethod
    def guess(cls, profile: Profile) -> Guess: ...

    @abstractmethod
    def build(self, shard: Shard) -> Built:
        """Uncut sequences for every row, having marked those that cannot be used."""

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:  # noqa: B027
        """Learn from the pieces of every split what all must share, such as label names."""

    @classmethod
    def missing(cls, columns: Columns) -> list[str]:
        return [name for name, role in cls.roles.items() if role.required and name not in columns]

    @classmethod
    def suggested_tokenizer(cls, profile: Profile, texts: list[str]) -> str:
        fitting = cls.tokenizers if profile.is_english(texts) else cls.tokenizers[1:]
        return next((name for name in fitting if name not in not_offered), fitting[0])

    @property
    def tokenizer(self) -> Tokenizer:
        if self.loaded is None:
            raise WallEError("This needs the tokenizer that made the ids.", "Name it: --tokenizer NAME_OR_DIR.")
        return self.loaded

    @property
    def columns(self) -> Columns:
        return {role: name for role, name in self.config.columns.items() if name}

    @cached_property
    def max_length(self) -> int:
        if self.config.max_length:
            return self.config.max_length
        if self.loaded is None:
            return min(UNLIMITED_LENGTH, self.default_length)
        usual = min(self.loaded.max_length or UNLIMITED_LENGTH, self.default_length)
        return min(usual, limits.positions(self.loaded) or usual)

    @property
    def padding_side(self) -> str:
        return self.chosen_padding_side or str(self.tokenizer.hf.padding_side)

    @property
    def packs(self) -> bool:
        return self.config.pack and "pack" in self.options

    @property
    def next_token(self) -> bool:
        """Whether the model shifts the labels, so that the first is never trained."""
        return self.head == "CausalLM"

    @property
    def label_column(self) -> str:
        return self.config.label_name or self.target

    @property
    def borrows_pad(self) -> bool:
        hf = self.tokenizer.hf
        return hf.pad_token is None and hf.eos_token is not None and self.config.pad_with_eos

    def padding_tokenizer(self, side: str | None = None) -> Any:
        """The `transformers` tokenizer to hand to a collator."""
        hf = self.tokenizer.hf
        pad = {"pad_token": hf.eos_token} if self.borrows_pad else {}
        return self.tokenizer.configured(padding_side=side or self.padding_side, **pad)

    def ingredients(self) -> dict[str, Any]:
        """Everything that the tokens depend on, besides the rows."""
        settings = self.config.model_dump(mode="json", exclude={"tokenizer", "revision"})
        if self.config.padding == "fixed":
            settings["padding_side"] = self.chosen_padding_side
        return {**settings, "max_length": self.max_length, "tokenizer files": self.loaded and self.loaded.fingerprint}

    def on_reference(self) -> Self:
        preset = copy.copy(self)
        preset.config = self.config.replace(engine="reference")
        return preset

    def ids(self, texts: pa.Array, *, target: bool = False) -> Ragged:
        return self.tokenizer.encode(texts, self.config.engine, target=target)

    def prepare(self, table: pa.Table) -> tuple[Shard, Built, pa.Table]:
        """Build, measure, and drop the rows that the length spoils."""
        shard = Shard(table, self.columns)
        built = self.build(shard)
        lengths = pa.concat_tables(self._measure(shard, each, built) for each in built.measured or built.sequences)
        if built.shortest:
            shard.drop(built.shortest.lengths > self.max_length, built.shortest.code, built.shortest.reason)
        if not (self.packs or self.windowed or self.passes_through):
            self._drop_spoiled(shard, built)
        return shard, built, lengths

    def encode(self, table: pa.Table, start: int = 0) -> ShardResult:
        """One shard's examples, ledger, full lengths and engines."""
        used = vars(self.loaded.used) if self.loaded else {}
        used["engines"] = set()
        with _without_collecting():
            shard, built, lengths = self.prepare(table)
        at = np.arange(len(shard)) if built.at is None else built.at
        columns = {**self.assemble(built), ROW: table[ROW].take(at), ROW_POSITION: pa.array(at + start)}
        fields = [pa.field(name, column.type) for name, column in columns.items()]
        fields = [self._described(f).with_name(self.label_column) if f.name == self.target else f for f in fields]
        if len({f.name for f in fields}) < len(fields):
            raise WallEError(f"The preset already has a column {self.label_column}.", "Give the label another name.")
        data = pa.table(list(columns.values()), schema=pa.schema(fields))
        return ShardResult(
            data if shard.usable.all() else data.filter(shard.usable[at]),
            shard.ledger(),
            lengths,
            pa.table({"engine": pa.array(sorted(used["engines"]) or ["reference"])}),
        )

    def assemble(self, built: Built) -> dict[str, Any]:
        """The columns of the examples."""
        return {**self.inputs(built.sequences[0]), **built.targets}

    def inputs(self, sequences: Sequences) -> dict[str, pa.Array]:
        side = self.config.truncation_side
        ids = sequences.ids(None if self.packs else side)
        columns = {
            "input_ids": ids,
            "token_type_ids": sequences.type_ids(side),
            "attention_mask": Ragged.filled(1, ids.lengths, np.int8),
            "labels": sequences.label_ids(None if self.packs else side),
        }
        limit = 0 if self.packs else sequences.limit
        return {name: self.padded(name, rows, limit).to_arrow() for name, rows in columns.items() if rows is not None}

    def padded(self, name: str, rows: Ragged, length: int) -> Ragged:
        """Under fixed padding, `rows` filled up to `length`."""
        if self.config.padding == "dynamic" or not length:
            return rows
        hf = self.padding_tokenizer()
        if hf.pad_token_id is None:
            raise WallEError(f"{self.tokenizer.name} has no pad token.", "Switch pad_with_eos on.")
        value = {"input_ids": hf.pad_token_id, "labels": IGNORE, "token_type_ids": hf.pad_token_type_id}.get(name, 0)
        filler = Ragged.filled(value, length - rows.lengths, rows.values.dtype)
        return concatenate([filler, rows] if hf.padding_side == "left" else [rows, filler])

    def _described(self, target: pa.Field) -> pa.Field:
        if self.label_names and pa.types.is_integer(target.type):
            return with_feature(target, {"names": self.label_names, "_type": "ClassLabel"})
        return target

    def _drop_spoiled(self, shard: Shard, built: Built) -> None:
        for sequences in built.sequences:
            if self.config.overlong == "drop":
                shard.drop(sequences.lengths > sequences.limit, "truncated", f"Longer than {sequences.limit} tokens")
            if (labels := sequences.label_ids(self.config.truncation_side)) is not None:
                trained = labels.values != IGNORE
                if self.next_token:
                    trained[labels.offsets[:-1][labels.lengths > 0]] = False
                reason = f"No token is left to train on within {sequences.limit} tokens"
                shard.drop(labels.count(trained) == 0, "no-trained-tokens", reason)

    def _measure(self, shard: Shard, sequences: Sequences, built: Built) -> pa.Table:
        """What the planner needs to answer for any length without tokenizing again."""
        labels = sequences.label_ids(None)
        none = Ragged.repeated((), len(shard))
        starts, ends = (none, none) if labels is None else labels.runs(labels.values != IGNORE)
        measures = {
            ROW: shard.table[ROW],
            "part": pa.DictionaryArray.from_arrays(np.zeros(len(shard), np.int8), [sequences.name]),
            "length": sequences.lengths.astype(np.int32),
            "head": np.full(len(shard), len(sequences.frame.specials[0]), np.int8),
            "tail": np.full(len(shard), len(sequences.frame.specials[-1]), np.int8),
            "first": sequences.bodies[0].lengths.astype(np.int32),
            "specials": np.full(len(shard), sequences.frame.size, np.int8),
            "shortest": built.shortest.lengths.astype(np.int32) if built.shortest else np.zeros(len(shard), np.int32),
            "labelled": np.full(len(shard), labels is not None),
            "trained_starts": starts.to_arrow(),
            "trained_ends": ends.to_arrow(),
        }
        return pa.table(measures).filter(shard.usable)
