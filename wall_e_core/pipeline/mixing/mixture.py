"""Reading each source of a mixture, and joining their rows.

The joined rows are numbered afresh, so a row's number says nothing of where it came from: `Mixture.locate` does.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.recipe import PresetConfig, Recipe
from wall_e_core.config.source import ORIGIN, MixSource
from wall_e_core.config.splits import TRAIN, which_is_trained
from wall_e_core.errors import WallEError
from wall_e_core.pipeline.mixing import fitting
from wall_e_core.pipeline.mixing.normal_form import NormalForm, needs_messages
from wall_e_core.pipeline.stage import Stage, WholeSplits, sharded, stored
from wall_e_core.presets import PRESETS, Preset, RoleKind
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.labels import INTEGER
from wall_e_core.presets.multiple_choice import MultipleChoice
from wall_e_core.presets.task import LabelKind
from wall_e_core.sources.model import Reading, Source
from wall_e_core.storage import cache, ledger, values
from wall_e_core.storage.rows import common_schema, conform
from wall_e_core.storage.tables import ROW, WHOLE, Array, shards, spread
from wall_e_core.storage.text import as_text, is_blank
from wall_e_core.suggestion import Choice, Verdict

if TYPE_CHECKING:
    from wall_e_core.pipeline.run import Run

# Enough of a source's labels to tell numbers from names.
SAMPLED_LABELS = 200


@dataclass(frozen=True)
class Origin:
    """One source of a mixture."""

    name: str
    config: MixSource
    run: "Run"
    """Of this source alone, with its own steps."""
    form: NormalForm
    normal: Stage
    """Its rows in the normal form, under the numbers that they have in the source."""

    @property
    def dropped(self) -> pa.Table:
        """The rows that never reach the mixture."""
        return ledger.concatenated([self.run.dropped(tokenized=False), self.normal.dropped]).sort_by(ROW)


@dataclass(frozen=True)
class Block:
    """Rows of one origin that lie together in the mixture."""

    origin: int
    table: pa.Table


@dataclass(frozen=True)
class Mixture:
    origins: list[Origin]
    task: str | None
    blocks: list[Block]
    source: Source

    @property
    def roles(self) -> list[str]:
        return list(dict.fromkeys(role for origin in self.origins for role in origin.form.roles))

    def origin_of(self, rows: Array | pa.ChunkedArray) -> Array:
        """For each row's number, its place in `origins`."""
        ends = np.cumsum([block.table.num_rows for block in self.blocks])
        origins = np.array([block.origin for block in self.blocks])
        return origins[np.searchsorted(ends, np.asarray(rows), side="right")]

    def locate(self, row: int) -> tuple[str, int]:
        """The source that a row came from, and its number there."""
        for block in self.blocks:
            if row < block.table.num_rows:
                return self.origins[block.origin].name, block.table[ROW][row].as_py()
            row -= block.table.num_rows
        raise IndexError(row)

    def count(self, rows: Array) -> dict[str, int]:
        """How many of `rows` came from each source that has any."""
        counts = np.bincount(self.origin_of(rows), minlength=len(self.origins))
        return {origin.name: int(count) for origin, count in zip(self.origins, counts, strict=True) if count}

    def preset_config(self, asked: PresetConfig, present: list[str]) -> PresetConfig:
        """`asked`, with the task and the normal form's columns, of which the steps have left `present`."""
        if self.task is None:
            return asked
        columns = {}
        for name, role in PRESETS[self.task].task.roles.items():
            if name in self.roles and name in present:
                columns[name] = name
            elif not role.required:
                # Otherwise a column that only one source has could be guessed for it.
                columns[name] = ""
        return asked.replace(name=self.task, columns=columns | asked.columns)

    def verdict(self, present: list[str]) -> Verdict:
        assert self.task
        columns = {role: role for role in self.roles if role in present}
        choice = Choice(self.task, Guess(columns, Evidence.STRUCTURE, "every source fits it"), unexplained=())
        return Verdict(choice.guess.why, suggested=choice, recognised=choice)

    def notices(self) -> list[str]:
        notices = []
        for origin in self.origins:
            notices += [f"{origin.name}: {notice}" for notice in origin.run.notices()]
            for _, reason, count in ledger.tally(origin.normal.dropped):
                notices.append(f"{origin.name}: {count:,} of its rows could not be mixed in. {reason}.")
        return notices


def mix(recipe: Recipe, new_run: Callable[[Recipe], "Run"]) -> Mixture:
    runs = _read(recipe, new_run)
    candidates = []
    for (name, run), config in zip(runs.items(), recipe.dataset.mix, strict=True):
        with fitting.named(name):
            candidates.append(fitting.SourceProfile(name, run.profile, config.columns))
    task = fitting.shared_task(candidates, recipe.preset.name if recipe.preset else "auto")
    presets = {each.name: fitting.fitted(each, task) for each in candidates} if task else {}
    if presets:
        fitting.require_same_roles(presets)
    as_messages = bool(presets) and needs_messages(list(presets.values()))
    origins = []
    for (name, run), config in zip(runs.items(), recipe.dataset.mix, strict=True):
        form = NormalForm(name, presets.get(name), as_messages=as_messages)
        with fitting.named(name):
            origins.append(Origin(name, config, run, form, _in_normal_form(run, form)))
    if presets:
        _require_comparable_labels(origins, next(iter(presets.values())))
    by_split = _blocks(origins)
    blocks = [block for own in by_split.values() for block in own]
    return Mixture(origins, task, blocks, _joined_source(origins, by_split))


def _read(recipe: Recipe, new_run: Callable[[Recipe], "Run"]) -> dict[str, "Run"]:
    """A run of each source, under a name that no other has."""
    runs: dict[str, Run] = {}
    for number, config in enumerate(recipe.dataset.mix, 1):
        with fitting.named(f"Source {number} of the mixture"):
            run = new_run(Recipe(dataset=config.as_dataset(recipe.dataset), steps=config.steps))
            name = run.source.reading.name
        runs[f"{name} ({number})" if name in runs else name] = run
    return runs


def _in_normal_form(run: "Run", form: NormalForm) -> Stage:
    if run.training_split is None:
        raise WallEError(
            which_is_trained(run.rows.splits).problem, "Set its `dataset.train_split`, or its `dataset.split`."
        )
    if isinstance(form.preset, MultipleChoice):
        form.preset.fit(run.splits_to_fit())
    chosen = (form.preset.task.name, form.preset.columns) if form.preset else None
    key = cache.fingerprint("normal form", run.cleaned.key, form.origin, chosen, form.as_messages)
    return sharded(key, run.cleaned, form, label=f"Mixing {form.origin}", progress=run.progress, executor=run.executor)


def _require_comparable_labels(origins: list[Origin], preset: Preset) -> None:
    """A 1 in one source and "positive" in another would quietly become two classes."""
    if not preset.task.head.predicts_classes or preset.task.label_kind is LabelKind.SCORE:
        return
    for role in set(preset.task.roles_of(RoleKind.LABEL)) & set(preset.columns):
        by_kind = {_are_numbers(origin.normal.table, role): origin.name for origin in origins}
        if True in by_kind and False in by_kind:
            raise WallEError(
                f"The classes are numbers in {by_kind[True]}, but names in {by_kind[False]}.",
                f"Give {by_kind[True]} a map-labels step that names them.",
            )


def _are_numbers(table: pa.Table, name: str) -> bool | None:
    """None if there is no label to tell by."""
    labels = spread(table.select([name]), SAMPLED_LABELS)[name]
    if values.is_list(labels.type):
        labels = pc.list_flatten(labels)
    texts = as_text(labels)
    # Withheld labels are -1 whatever the others are.
    given = set(texts.filter(~is_blank(texts)).to_pylist()) - {"-1"}
    return all(map(INTEGER.fullmatch, given)) if given else None


def _blocks(origins: list[Origin]) -> dict[str, list[Block]]:
    """Every source's training split is train. Its other splits join those of the same name."""
    by_split: dict[str, list[Block]] = {TRAIN: []}
    for index, origin in enumerate(origins):
        for name, table in origin.normal.splits.items():
            if name == origin.run.training_split:
                name = TRAIN
            elif name == TRAIN:
                name = "unused_train"
            by_split.setdefault(name, []).append(Block(index, table))
    if len(by_split) == 1:
        return {WHOLE: by_split[TRAIN]}
    return by_split


def _joined_source(origins: list[Origin], by_split: dict[str, list[Block]]) -> Source:
    key = cache.fingerprint("mixture", [(origin.normal.key, origin.run.training_split) for origin in origins])
    stage = stored(key, partial(_joined, origins, by_split))
    sources = [origin.run.source for origin in origins]
    readings = [source.reading for source in sources]
    digests = " ".join(reading.digest for reading in readings)
    reading = Reading(
        name=" + ".join(origin.name for origin in origins),
        digest=f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}",
        paths=[path for reading in readings for path in reading.paths],
        rejected=[line for reading in readings for line in reading.rejected],
        rejected_count=sum(reading.rejected_count for reading in readings),
    )
    return Source(key, stage.splits, reading, lambda: all(source.is_current() for source in sources))


def _joined(origins: list[Origin], by_split: dict[str, list[Block]]) -> WholeSplits:
    wide = common_schema(block.table.drop_columns([ROW]) for own in by_split.values() for block in own)
    roles = [role for origin in origins for role in origin.form.roles]
    schema = pa.schema([wide.field(name) for name in dict.fromkeys([*roles, ORIGIN, *wide.names])])

    def conformed(blocks: list[Block]) -> Iterator[pa.Table]:
        for block in blocks:
            for shard in shards(block.table):
                yield conform(shard, schema)

    return WholeSplits({name: conformed(blocks) for name, blocks in by_split.items()})
