"""One recipe, run as far as it is asked to go."""

import copy
import dataclasses
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core import presets, profiling, sources, steps, suggestion
from wall_e_core.config import splits
from wall_e_core.config.recipe import PresetConfig, Recipe, StepConfig
from wall_e_core.config.source import ORIGIN
from wall_e_core.errors import WallEError, unknown
from wall_e_core.pipeline import following, history, mixing, records, reuse, stepping, streaming, tokenizing
from wall_e_core.pipeline.lazy import lazy
from wall_e_core.pipeline.mixing import weights
from wall_e_core.pipeline.notices import has_changed, reading_notices
from wall_e_core.pipeline.records import Records
from wall_e_core.pipeline.split import require_same_classes, split_stage
from wall_e_core.pipeline.stage import Executor, Stage, in_process
from wall_e_core.presets.base import column_names
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Source
from wall_e_core.steps.base import Step
from wall_e_core.steps.records import NOWHERE, Edit, RecordStep
from wall_e_core.storage import cache, ledger
from wall_e_core.storage.tables import ROW, Array, gather, gather_or_slice
from wall_e_core.storage.text import counted
from wall_e_core.storage.values import naming_heavy_row


class Run:
    """Each stage is computed when first read, or comes from the cache: source, steps, rows, tokens.

    Nothing changes a run from outside: `for_recipe` and `on` give another.

    >>> run = Run(Recipe.parse({"dataset": {"path": "sample:intents", "split_ratios": [0.75, 0.25]}}))
    >>> run.rows.sizes
    {'train': 24, 'test': 8}
    """

    _built_config: PresetConfig | None = None
    _weighted = True

    def __init__(
        self,
        recipe: Recipe,
        *,
        progress: Progress = silent,
        allow_code: bool = False,
        executor: Executor = in_process,
        source: Source | None = None,
    ) -> None:
        self.recipe = recipe
        self.progress = progress
        self.allow_code = allow_code
        self.executor = executor
        # By the number of steps. Two threads that compute the same stage then do no harm.
        self._stages: dict[int, Stage] = {}
        self._history = history.History(recipe)
        if source:
            self.source = source

    def for_recipe(self, recipe: Recipe) -> "Run":
        """A run of another recipe, which shares with this one whatever the change leaves valid."""
        old = self.recipe
        if recipe == old:
            return self
        run = self._new(recipe)
        run._weighted = self._weighted
        valid = reuse.still_valid(old, recipe)
        vars(run).update({name: value for name, value in vars(self).items() if name in valid})
        return run

    def _new(self, recipe: Recipe) -> "Run":
        return Run(recipe, progress=self.progress, allow_code=self.allow_code, executor=self.executor)

    def unweighted(self) -> "Run":
        """This run with every row once, whatever its source's weight."""
        if self._uses is None:
            return self
        run = copy.copy(self)
        run._weighted = False
        for name in reuse.FROM_WEIGHTS:
            vars(run).pop(name, None)
        return run

    def on(self, executor: Executor) -> "Run":
        """This run, with the work that is still to do going to `executor`."""
        run = copy.copy(self)
        run.executor = executor
        return run

    @property
    def is_stale(self) -> bool:
        """Whether the source has changed since this run read it."""
        return "source" in vars(self) and not self.source.is_current()

    @lazy
    def mixture(self) -> mixing.Mixture | None:
        return mixing.mix(self.recipe, self._new) if self.recipe.dataset.mix else None

    @lazy
    def source(self) -> Source:
        """The source's rows; of a stream, the first `preview_rows`."""
        config = self.recipe.dataset
        if self.mixture:
            return self.mixture.source
        if config.streaming:
            return streaming.preview(config, self.progress)
        return sources.load(config, self.progress)

    @property
    def coverage(self) -> str:
        """The rows that every figure covers."""
        rows = counted(self.after(0).size, "source row")
        if self.recipe.dataset.streaming:
            return f"the first {rows} of the stream"
        if self.source.reading.covers and not self.recipe.dataset.split:
            return self.source.reading.covers
        return "the only source row" if self.after(0).size == 1 else f"all {rows}"

    def after(self, count: int) -> Stage:
        """The rows after the first `count` steps."""
        if not self._stages:
            first = Stage.of_source(self.source)
            self._history.note_steps()
            self._stages[0] = first
        for index in range(count):
            if index + 1 not in self._stages:
                self._stages[index + 1] = self._step(index)
        return self._stages[count]

    @property
    def steps_done(self) -> int:
        """How many steps have their result, so that `after` gives it at once."""
        return max(list(self._stages), default=0)

    @property
    def has_rows(self) -> bool:
        """Whether reading `rows` would be immediate."""
        return "rows" in vars(self)

    def _step(self, index: int) -> Stage:
        config, before = self.recipe.steps[index], self._stages[index]
        if not config.enabled:
            return Stage(before.key, before.splits, repeatable=before.repeatable)
        with stepping.named(index, config.kind), naming_heavy_row(*before.splits.values()):
            step, notes = self.step(index)
            if isinstance(step, Edit) and step.row != NOWHERE and not before.find(step.row):
                notes += (f"An earlier step drops row {step.row}, so the edit changes nothing.",)
            ingredients = {"source": self.source.key, "input": before.key, "kind": config.kind, **step.ingredients()}
            key = cache.fingerprint(ingredients)
            miss: str | None = history.UNHASHABLE
            if step.repeatable:
                miss = self._miss(index, key, ingredients, before)
            stage = stepping.apply(key, step, before, progress=self.progress, executor=self.executor)
        notes = tuple(stepping.about(index, config.kind, note) for note in notes)
        return dataclasses.replace(stage, miss=miss, notes=notes, repeatable=before.repeatable and step.repeatable)

    def step(self, index: int) -> tuple[Step, tuple[str, ...]]:
        """A step ready to run on the source as it is now, and what the user should know about it."""
        step = steps.build(self.recipe.steps[index], allow_code=self.allow_code)
        if not isinstance(step, RecordStep):
            return step, ()
        followed = following.follow(step, self.records, source_changed=self._source_changed)
        return followed.step, followed.notes

    @lazy
    def records(self) -> Records:
        config, source = self.recipe.dataset, self.after(0)
        complete = not config.streaming or source.size < config.preview_rows
        return records.of_source(source, config.split, complete=complete, progress=self.progress)

    @property
    def _source_changed(self) -> bool:
        return has_changed(self.source.reading, self.recipe.dataset.digest)

    def keyed_step(self, kind: str, **settings: Any) -> StepConfig:
        """A new step. If it names rows, it means those that are at these positions now."""
        config = StepConfig.parse({"kind": kind, **settings})
        if not following.names_rows(config):
            return config
        return following.with_keys(config, self.records)

    @property
    def lacks_row_keys(self) -> bool:
        """Whether a step names rows by position alone, so that `keyed_recipe` has something to add."""
        naming = filter(following.names_rows, self.recipe.steps)
        return any(following.parse(config).without_keys for config in naming)

    def keyed_recipe(self) -> Recipe:
        """The recipe to store, in which every step that names rows can find them again."""
        recipe = self.recipe
        if self.mixture:
            pairs = zip(recipe.dataset.mix, self.mixture.origins, strict=True)
            mix = [source.replace(steps=origin.run.keyed_recipe().steps) for source, origin in pairs]
            recipe = recipe.edit("dataset", mix=mix)
        if not any(map(following.names_rows, recipe.steps)):
            return recipe
        return following.recipe_with_keys(recipe, self.records, source_changed=self._source_changed)

    def _miss(self, slot: int | None, key: str, ingredients: dict[str, Any], before: Stage) -> str | None:
        if not before.repeatable:
            return history.AFTER_UNHASHABLE
        return self._history.explain(slot, ingredients, hit=cache.has(key))

    @property
    def cleaned(self) -> Stage:
        """The rows after every step."""
        return self.after(len(self.recipe.steps))

    @lazy
    def rows(self) -> Stage:
        """The cleaned rows that are used, each once, in their final splits."""
        if self._uses is None:
            return self._split_rows
        return self._uses.without_unused(self._split_rows, self.progress)

    @lazy
    def repeated_rows(self) -> Stage:
        """As `rows`, but each as often as its source's weight says."""
        return self._with_repeats(self.rows)

    def _with_repeats(self, stage: Stage) -> Stage:
        return self._uses.with_repeats(stage, self.progress) if self._uses else stage

    @lazy
    def _uses(self) -> weights.Uses | None:
        """None if every row is used once."""
        config = self.recipe.dataset
        given = [source.weight for source in config.mix]
        if not (self._weighted and self.mixture) or set(given) == {1}:
            return None
        training = splits.training_split(self._split_rows.splits) or splits.TRAIN
        return weights.uses_of(self.mixture, given, self._split_rows, split=training, seed=config.seed)

    @lazy
    def _split_rows(self) -> Stage:
        return split_stage(self.cleaned, self.recipe.dataset, self.progress)

    @property
    def training_split(self) -> str | None:
        """None if neither the names nor the recipe say which it is."""
        return splits.training_split(self.rows.splits, self.recipe.dataset.train_split)

    def split_named(self, name: str | None) -> str:
        """`name` if there is such a split; by default the training split."""
        if name is not None and name in self.rows.splits:
            return name
        if name in (None, splits.TRAIN) and self.training_split:
            return self.training_split
        if name is None:
            raise splits.which_is_trained(self.rows.splits)
        raise unknown("split", name, self.rows.splits)

    def splits_to_fit(self) -> list[tuple[str, pa.Table]]:
        """Every split's rows for `Preset.fit`, which knows the training split by the name train."""
        training = self.training_split
        return [(splits.TRAIN if name == training else "held out", table) for name, table in self.rows.splits.items()]

    @lazy
    def profile(self) -> profiling.Profile:
        """What the cleaned rows look like, from which presets and columns are suggested."""
        table = self.cleaned.table
        if self.mixture and ORIGIN in table.column_names:
            # It would pass for a label.
            table = table.drop_columns([ORIGIN])
        return profiling.Profile(table)

    @property
    def verdict(self) -> suggestion.Verdict:
        """The preset that suits the cleaned rows, or why none does."""
        if self.mixture and self.mixture.task:
            return self.mixture.verdict(self.cleaned.table.column_names)
        return suggestion.judge(self.profile)

    @property
    def asked_preset(self) -> PresetConfig:
        """The preset's settings before any is suggested. A mixture has settled its task and columns already."""
        asked = self.recipe.preset or PresetConfig()
        if self.mixture:
            return self.mixture.preset_config(asked, self.cleaned.table.column_names)
        return asked

    @lazy
    def preset(self) -> presets.Preset:
        """The preset with its tokenizer, columns and label names settled."""
        if self.recipe.preset is None:
            raise WallEError("No preset is chosen, so nothing is tokenized.", "Choose one (--preset auto).")
        self.progress("Loading the tokenizer", None)
        preset = self.unfitted_preset()
        chosen = [name for names in preset.columns.values() for name in column_names(names)]
        require_same_classes([table.schema for table in self.rows.splits.values()], chosen)
        with naming_heavy_row(*self.rows.splits.values()):
            preset.fit(self.splits_to_fit())
        return preset

    @property
    def preset_config(self) -> PresetConfig:
        """The preset's settings with what was left open filled in, without loading a tokenizer.

        Until one is loaded, a suggested tokenizer may still give way to the next suggestion.
        """
        if self._built_config is not None:
            return self._built_config
        return suggestion.settle(self.asked_preset, self.profile)

    def unfitted_preset(self) -> presets.Preset:
        """As `preset`, before it has learnt the label names."""
        preset = suggestion.build(self.asked_preset, self.profile, only_local=self.recipe.dataset.only_local)
        preset.chosen_padding_side = self.recipe.batching.padding_side
        self._built_config = preset.config
        return preset

    @lazy
    def tokens(self) -> Stage:
        """The preset's columns, with each row's position in `rows` as `__at__`."""
        ingredients = self._token_ingredients()
        key = cache.fingerprint(ingredients)
        miss = self._miss(None, key, ingredients, self.cleaned)
        stage = tokenizing.apply(key, self.preset, self.rows, progress=self.progress, executor=self.executor)
        stage = tokenizing.pack(self.preset, self._with_repeats(stage))
        return dataclasses.replace(stage, miss=miss)

    def _token_ingredients(self) -> dict[str, Any]:
        return {"source": self.source.key, "input": self.rows.key, **self.preset.ingredients()}

    @property
    def tokens_ready(self) -> bool:
        """Whether reading `tokens` would be immediate."""
        return "tokens" in vars(self) or cache.has(cache.fingerprint(self._token_ingredients()))

    def examples(self, split: str, positions: Array, *, source_columns: bool = True) -> pa.Table:
        """Tokenized rows as a training script gets them."""
        return self.with_source(split, gather(self.tokens.splits[split], positions), source_columns)

    def with_source(self, split: str, tokens: pa.Table, source_columns: bool = True) -> pa.Table:
        """Tokenized rows of `split`, beside the columns that they came from."""
        return tokenizing.with_source_columns(
            self.preset, tokens, partial(gather_or_slice, self.rows.splits[split]), source_columns
        )

    def source_rows(self, rows: Array | list[int]) -> pa.Table:
        """Rows as they were read, by their numbers."""
        return gather(self.after(0).table, rows)

    def dropped(self, *, tokenized: bool) -> pa.Table:
        """Every dropped row's position, code and reason."""
        stages = [self.after(count + 1) for count in range(len(self.recipe.steps))]
        stages.append(self.rows)
        if tokenized:
            stages.append(self.tokens)
        return ledger.concatenated([stage.dropped for stage in stages]).sort_by(ROW)

    def why_empty(self, split: str) -> str:
        """The commonest reason why a split has no rows, or no examples."""
        if self.rows.sizes[split]:
            dropped, rows = self.tokens.dropped, self.rows.splits[split][ROW]
            culprit = f"The {self.preset.task.name} preset drops"
        else:
            source = self.after(0)
            dropped, rows = self.dropped(tokenized=False), source.splits.get(split, source.table)[ROW]
            culprit = "The steps drop"
        reasons = ledger.tally(dropped.filter(np.isin(dropped[ROW], rows)))
        if not reasons:
            return "The source has too few for it."
        _, reason, count = reasons[0]
        return f"{culprit} them. The commonest reason, for {count:,} of {len(rows):,}: {reason}."

    def notices(self) -> list[str]:
        """What the user should know about how the rows were read, changed and split."""
        if self.mixture:
            notices = self.mixture.notices()
        else:
            notices = reading_notices(self.source.reading, self.recipe.dataset.digest)
        for count in range(1, len(self.recipe.steps) + 1):
            notices += self.after(count).notes
        return [*notices, *self.rows.notes]
