"""The data under examination, and what several rules need to know about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching import Loader
from wall_e_core.batching.problems import Problem
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.pipeline.stage import Stage
from wall_e_core.presets import Head, Preset, RoleKind, Task
from wall_e_core.presets.base import column_names
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import LabelKind
from wall_e_core.profiling import Profile
from wall_e_core.progress import Progress
from wall_e_core.storage import ledger, values
from wall_e_core.storage.tables import ROW, Array, shards
from wall_e_core.trace.folder import Manifest

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Tokenized:
    """The rows as tokens, and the way from there to a batch."""

    preset: Preset
    stage: Stage
    unpacked: Callable[[], pa.Table]
    """The tokens row by row, as they are before any packing mixes the rows."""
    collator: str | None
    """The collator that is still to run, by its name in `COLLATORS`. None if the tokens came out of one."""
    loader: Callable[[str], Loader]
    """The batches of a split."""


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What a trace knows besides its rows."""

    manifest: Manifest
    problems: list[tuple[Problem, Array]]
    """Those of every batch, each with its source rows."""
    packed_rows: Array
    """The source rows whose sequence holds several texts."""


@dataclass(kw_only=True, eq=False)
class Subject:
    """All that a rule may look at. Row rules work on positions in `table`, which `rows` turns into source rows."""

    name: str
    covers: str
    recipe: Recipe
    """What fixes are made to."""
    cleaned: Stage
    """The rows after the steps, in the splits of the source."""
    final: Stage
    """The same rows in the splits that are trained and evaluated on."""
    train_name: str | None
    profile: Profile
    preset: Preset | None
    """The recipe's preset, or else the suggested one without a tokenizer."""
    tokenized: Tokenized | None
    evaluation_sets: Callable[[], list["Subject"]]
    new_step: Callable[..., StepConfig]
    """Makes a step for a fix, from its kind and settings."""
    why_empty: Callable[[str], str]
    progress: Progress
    reviewed_rows: Callable[[], list[int]] = list
    """The source rows whose labels the user has decided on."""
    read_by_line: bool = False
    """Whether each row is one line of a text file."""
    origins: Callable[[Array], dict[str, int]] | None = None
    """In a mixture: how many of some rows came from each source."""
    recording: Recording | None = None
    activity: str = "Checking"
    _pass: int = 1
    _share: float = 0
    _shared: dict[object, Any] = field(default_factory=dict, repr=False)

    def shared(self, compute: "Callable[[Subject], T]") -> T:
        """`compute(self)`, worked out once for all the rules that ask."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result

    @cached_property
    def table(self) -> pa.Table:
        return self.cleaned.table

    @cached_property
    def rows(self) -> Array:
        return np.asarray(self.table[ROW])

    @property
    def task(self) -> Task | None:
        return self.preset.task if self.preset else None

    @property
    def head(self) -> Head | None:
        return self.task.head if self.task else None

    @property
    def label_kind(self) -> LabelKind | None:
        return self.task.label_kind if self.task else None

    @property
    def predicts_tokens(self) -> bool:
        return self.head is not None and self.head.predicts_tokens

    @property
    def conversational(self) -> bool:
        return self.task is not None and self.task.conversational

    @property
    def has_pairs(self) -> bool:
        """Whether a row holds two answers to one prompt."""
        return self.task is not None and self.task.conversational and len(self.task.sides) > 1

    @property
    def pretokenized(self) -> bool:
        """Whether another tool made the tokens."""
        return self.task is not None and self.task.passes_through

    def roles_of(self, *kinds: RoleKind) -> list[str]:
        return self.task.roles_of(*kinds) if self.task else []

    @cached_property
    def roles(self) -> dict[str, Any]:
        if self.preset is None:
            return {}
        roles = dict(self.preset.columns)
        if self.pretokenized and self.preset.task.target in self.table.column_names:
            roles["label"] = self.preset.task.target
        if "prompt" in roles and "completion" in roles:
            roles.pop("messages", None)
        return roles

    def columns(self, *roles: str) -> tuple[str, ...]:
        """The columns of those of `roles` that are in use."""
        names = [name for role in roles for name in column_names(self.roles.get(role, ""))]
        return tuple(dict.fromkeys(names))

    @cached_property
    def used_columns(self) -> tuple[str, ...]:
        return self.columns(*self.roles) or tuple(values.column_names(self.table))

    @cached_property
    def input_columns(self) -> tuple[str, ...]:
        return self.columns(*self.roles_of(RoleKind.INPUT)) or self.used_columns

    @cached_property
    def text_columns(self) -> tuple[str, ...]:
        """Those whose text reaches the tokenizer."""
        labels = self.columns("label", *self.roles_of(RoleKind.LABEL))
        return tuple(name for name in self.used_columns if name not in labels)

    def begin(self, activity: str) -> None:
        self.activity, self._pass, self._share = activity, 1, 0
        self.advance()

    def advance(self, share: float | None = None) -> None:
        """A rule may go over the rows several times. The label says so, as the share then starts again."""
        if share is not None:
            if share < self._share:
                self._pass += 1
            self._share = share
        label = f"{self.activity}, pass {self._pass}" if self._pass > 1 else self.activity
        self.progress(label, share)

    def pieces(self, table: pa.Table) -> Iterator[pa.Table]:
        """Shards, with progress, which also lets the user cancel."""
        done = 0
        for shard in shards(table):
            self.advance(done / max(table.num_rows, 1))
            done += shard.num_rows
            yield shard

    def scan(self, measure: Callable[[Shard], Array]) -> Array:
        """One value for each position."""
        return np.concatenate([measure(Shard(shard, self.roles)) for shard in self.pieces(self.table)])

    def scan_column(self, name: str, measure: Callable[[pa.Array], Array]) -> Array:
        return self.scan(lambda shard: measure(values.column(shard.table, name).combine_chunks()))

    def positions(self, rows: Array | pa.ChunkedArray) -> Array:
        """Where source rows are in `table`."""
        return self._position_of_row[np.asarray(rows)]  # type: ignore[no-any-return]

    @cached_property
    def _position_of_row(self) -> Array:
        positions = np.full(self.rows.max(initial=0) + 1, -1)
        positions[self.rows] = np.arange(len(self.rows))
        return positions

    @cached_property
    def splits(self) -> dict[str, Array]:
        """For each final split, which positions are in it."""
        masks = {name: np.zeros(len(self.rows), bool) for name in self.final.splits}
        for name, table in self.final.splits.items():
            masks[name][self.positions(table[ROW])] = True
        return masks

    @property
    def reference_split(self) -> str:
        """The split that the others are compared with. Any will do where none is known to be for training."""
        return self.train_name or next(iter(self.splits))

    @property
    def in_train(self) -> Array:
        if self.train_name is None:
            return np.zeros(len(self.rows), bool)
        return self.splits[self.train_name]

    @property
    def split_by_ratios(self) -> bool:
        """Whether the recipe's ratios made the splits, so that dropping a row moves others between them."""
        return self.final.key != self.cleaned.key

    def ledger(self, code: str | None = None) -> pa.Table:
        """What the preset dropped or flagged."""
        if code is None:
            return self._ledger
        return self._ledger.filter(pc.equal(self._ledger["code"], code))

    @cached_property
    def _ledger(self) -> pa.Table:
        if self.tokenized:
            return self.tokenized.stage.ledger
        entries = []
        if self.preset and self.columns("choices", "spans", "positive"):
            # Only the preset knows how an answer names its choice, what a span marks, and which negatives are used.
            for piece in self.pieces(self.table):
                shard = Shard(piece, self.roles)
                self.preset.screen(shard)
                entries.append(shard.ledger())
        return ledger.concatenated(entries)
