"""The data under examination, and what several rules need to know about it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core import presets, suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.presets import RoleKind
from wall_e_core.presets.multiple_choice import MultipleChoice
from wall_e_core.presets.shard import Shard
from wall_e_core.storage import ledger, values
from wall_e_core.storage.tables import ROW, Array, shards

T = TypeVar("T")


class Subject:
    """Row rules work on positions in `table`, which `rows` turns into source rows."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.recipe = run.recipe
        self.tokenized = run.recipe.preset is not None
        self.table = run.cleaned.table
        self.rows = np.asarray(self.table[ROW])
        self.label = "Checking"
        self._shared: dict[object, Any] = {}

    def shared(self, compute: "Callable[[Subject], T]") -> T:
        """`compute(self)`, worked out once for all the rules that ask."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result

    @cached_property
    def preset(self) -> presets.Preset | None:
        """The recipe's preset, or else the suggested one without a tokenizer."""
        if self.tokenized:
            return self.run.preset
        if not suggestion.suggest(self.run.profile):
            return None
        try:
            preset = suggestion.build(PresetConfig(), self.run.profile, tokenized=False)
            if preset.task.passes_through or isinstance(preset, MultipleChoice):
                preset.fit(self.run.splits_to_fit())
        except WallEError:
            # The user did not ask for this preset, so its refusal only means that the suggestion was wrong.
            return None
        return preset

    @property
    def task(self) -> str | None:
        return self.preset.task.name if self.preset else None

    @property
    def head(self) -> str | None:
        return self.preset.task.head if self.preset else None

    @property
    def conversational(self) -> bool:
        return self.preset is not None and self.preset.task.conversational

    def roles_of(self, *kinds: RoleKind) -> list[str]:
        return self.preset.task.roles_of(*kinds) if self.preset else []

    @property
    def foreign(self) -> bool:
        """Whether another tool made the tokens."""
        return self.task == "pretokenized"

    @cached_property
    def roles(self) -> dict[str, Any]:
        roles = dict(self.preset.columns) if self.preset else {}
        if self.preset and self.foreign and self.preset.task.target in self.table.column_names:
            roles["label"] = self.preset.task.target
        if "prompt" in roles and "completion" in roles:
            roles.pop("messages", None)
        return roles

    def columns(self, *roles: str) -> tuple[str, ...]:
        """The columns of those of `roles` that are in use."""
        chosen = [self.roles[role] for role in roles if role in self.roles]
        return tuple(dict.fromkeys(name for c in chosen for name in ([c] if isinstance(c, str) else c)))

    @cached_property
    def used_columns(self) -> tuple[str, ...]:
        return self.columns(*self.roles) or tuple(values.column_names(self.table))

    @cached_property
    def input_columns(self) -> tuple[str, ...]:
        return self.columns(*self.roles_of(RoleKind.INPUT)) or self.used_columns

    @cached_property
    def text_columns(self) -> tuple[str, ...]:
        """Those whose text reaches the tokenizer."""
        return tuple(
            name for name in self.used_columns if name not in self.columns("label", *self.roles_of(RoleKind.LABEL))
        )

    def advance(self, share: float) -> None:
        self.run.progress(self.label, share)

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
        return self._places[np.asarray(rows)]  # type: ignore[no-any-return]

    @cached_property
    def _places(self) -> Array:
        places = np.full(self.run.after(0).size, -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def splits(self) -> dict[str, Array]:
        """For each final split, which positions are in it."""
        masks = {name: np.zeros(len(self.rows), bool) for name in self.run.rows.splits}
        for name, table in self.run.rows.splits.items():
            masks[name][self.positions(table[ROW])] = True
        return masks

    @property
    def train_name(self) -> str | None:
        return self.run.training_split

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
    def dealt(self) -> bool:
        """Whether the recipe's ratios made the splits, so that dropping a row moves others between them."""
        return self.run.rows.key != self.run.cleaned.key

    def ledger(self, code: str | None = None) -> pa.Table:
        """What the preset dropped or flagged."""
        return self._ledger.filter(pc.equal(self._ledger["code"], code)) if code else self._ledger

    @cached_property
    def _ledger(self) -> pa.Table:
        if self.tokenized:
            return self.run.tokens.ledger
        entries = []
        if isinstance(self.preset, MultipleChoice):
            # Only the preset knows how an answer names its choice.
            for shard in (Shard(piece, self.roles) for piece in self.pieces(self.table)):
                self.preset.screened(shard)
                entries.append(shard.ledger())
        return ledger.concatenated(entries)
