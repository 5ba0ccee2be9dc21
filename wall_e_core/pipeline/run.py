"""One recipe, run as far as it is asked to go."""

import dataclasses
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core import presets, sources, steps
from wall_e_core.config import splits
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError, unknown
from wall_e_core.pipeline import history, stepping, tokenizing
from wall_e_core.pipeline.split import require_same_classes, split_stream, split_table
from wall_e_core.pipeline.stage import Executor, Stage, in_process, picked, stored
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Reading, Source
from wall_e_core.storage import cache, ledger
from wall_e_core.storage.rows import unify
from wall_e_core.storage.tables import ROW, WHOLE, Array, gather, numbered

SPLIT_SETTINGS = {"split_ratios", "shuffle", "seed", "stratify", "group", "keep_together", "type"}


class Run:
    """Each stage is computed when first read, or comes from the cache: source, steps, rows, tokens."""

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
        self._stages: list[Stage] = []
        if source:
            self.source = source

    @cached_property
    def source(self) -> Source:
        """The source's rows; of a stream, the first `preview_rows`."""
        config = self.recipe.dataset
        if not config.streaming:
            return sources.load(config, self.progress)
        stream, tables, count = sources.stream(config), [], 0
        for table in stream.tables():
            tables.append(table.slice(0, config.preview_rows - count))
            count += tables[-1].num_rows
            self.progress("Reading the stream", count / config.preview_rows)
            if count == config.preview_rows:
                break
        if not count:
            raise WallEError(f"{stream.reading.name} has no rows.", "Choose another source or split.")
        return Source(cache.fingerprint(stream.key, "first", count), {WHOLE: unify(tables)}, stream.reading)

    @property
    def coverage(self) -> str:
        """The rows that every figure covers."""
        rows = f"{self.after(0).size:,} source rows"
        return f"the first {rows} of the stream" if self.recipe.dataset.streaming else f"all {rows}"

    def after(self, count: int) -> Stage:
        """The rows after the first `count` steps."""
        if not self._stages:
            starts = np.cumsum([0, *(table.num_rows for table in self.source.splits.values())])
            tables = {n: numbered(t, int(at)) for (n, t), at in zip(self.source.splits.items(), starts, strict=False)}
            self._stages.append(Stage(self.source.key, tables))
        while len(self._stages) <= count:
            self._stages.append(self._step(len(self._stages) - 1))
        return self._stages[count]

    def _step(self, index: int) -> Stage:
        config, before = self.recipe.steps[index], self._stages[index]
        if not config.enabled:
            return Stage(before.key, before.splits)
        with stepping.named(index, config.kind):
            step = steps.build(config, allow_code=self.allow_code)
            ingredients = {"source": self.source.key, "input": before.key, "kind": config.kind, **step.ingredients()}
            key = cache.fingerprint(ingredients)
            miss = self._miss(index, key, ingredients)
            return dataclasses.replace(stepping.apply(key, step, before, self.progress, self.executor), miss=miss)

    def _miss(self, slot: object, key: str, ingredients: dict[str, Any]) -> str | None:
        return history.explain([self.recipe.dataset.path, slot], ingredients, cache.has(key))

    @property
    def cleaned(self) -> Stage:
        """The rows after every step."""
        return self.after(len(self.recipe.steps))

    @cached_property
    def rows(self) -> Stage:
        """The cleaned rows, in their final splits."""
        config, before = self.recipe.dataset, self.cleaned
        if not config.split_ratios:
            return Stage(before.key, before.splits)
        if len(before.splits) > 1:
            notice = f"The source already has the splits {', '.join(before.splits)}, so the ratios were not applied."
            return Stage(before.key, before.splits, notes=(notice,))

        def make() -> tuple[dict[str, Any], pa.Table]:
            parts = (split_stream if config.streaming else split_table)(before.table, config)
            tables = {name: picked(before.table, at, "Splitting", self.progress) for name, at in parts.items()}
            return tables, ledger.joined([])

        stage = stored(cache.fingerprint(before.key, config.model_dump(include=SPLIT_SETTINGS)), make)
        if len(stage.splits) < len(config.split_ratios):
            notice = (
                f"There are too few rows, or groups, for every split: only {', '.join(stage.splits)} could be made."
            )
            return dataclasses.replace(stage, notes=(notice,))
        return stage

    @property
    def training_split(self) -> str | None:
        """None if neither the names nor the recipe say which it is."""
        return splits.training_split(self.rows.splits, self.recipe.dataset.train_split)

    def split_named(self, name: str | None) -> str:
        """`name` if there is such a split; by default the training split."""
        if name is None or (name == splits.TRAIN and name not in self.rows.splits and self.training_split):
            if self.training_split is None:
                raise splits.which_is_trained(self.rows.splits)
            return self.training_split
        if name not in self.rows.splits:
            raise unknown("split", name, self.rows.splits)
        return name

    def splits_to_fit(self) -> list[tuple[str, pa.Table]]:
        """Every split's rows for `Preset.fit`, which knows the training split by the name train."""
        training = self.training_split
        return [(splits.TRAIN if name == training else "held out", table) for name, table in self.rows.splits.items()]

    @cached_property
    def profile(self) -> presets.Profile:
        """What the cleaned rows look like, from which presets and columns are suggested."""
        return presets.Profile(self.cleaned.table)

    @cached_property
    def preset(self) -> presets.Preset:
        """The preset with its tokenizer, columns and label names settled."""
        if self.recipe.preset is None:
            raise WallEError("No preset is chosen, so nothing is tokenized.", "Choose one, such as --preset auto.")
        self.progress("Loading the tokenizer", None)
        preset = presets.build(self.recipe.preset, self.profile, only_local=self.recipe.dataset.only_local)
        chosen = [name for names in preset.columns.values() for name in ([names] if isinstance(names, str) else names)]
        require_same_classes([table.schema for table in self.rows.splits.values()], chosen)
        preset.fit(self.splits_to_fit())
        return preset

    @cached_property
    def tokens(self) -> Stage:
        """The preset's columns, with each row's position in `rows` as `__at__`."""
        ingredients = self._token_ingredients()
        key = cache.fingerprint(ingredients)
        miss = self._miss("tokens", key, ingredients)
        stage = tokenizing.apply(key, self.preset, self.rows, self.progress, self.executor)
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
        return tokenizing.joined(self.preset, tokens, partial(gather, self.rows.splits[split]), source_columns)

    def source_rows(self, rows: Array | list[int]) -> pa.Table:
        """Rows as they were read, by their source positions."""
        return gather(self.after(0).table, rows)

    def dropped(self, *, tokenized: bool) -> pa.Table:
        """Every dropped row's position, code and reason."""
        stages = [self.after(count + 1) for count in range(len(self.recipe.steps))]
        return ledger.joined([stage.dropped for stage in stages + ([self.tokens] if tokenized else [])]).sort_by(ROW)

    def notices(self) -> list[str]:
        """What the user should know about how the rows were read and split."""
        return [*reading_notices(self.source.reading, self.recipe.dataset.digest), *self.rows.notes]


def reading_notices(reading: Reading, recorded: str | None) -> list[str]:
    """`recorded` is the digest that the source had when the recipe was exported."""
    notices = list(reading.notes)
    if reading.rejected_count:
        first = reading.rejected[0]
        lines = "1 line was" if reading.rejected_count == 1 else f"{reading.rejected_count:,} lines were"
        notices.append(f"{lines} set aside. The first is line {first.line} of {first.file}: {first.reason}")
    if recorded and reading.digest and recorded != reading.digest:
        # A large stream is known by a hash of its rows, and a file by one of its bytes.
        if recorded.startswith("xxh128:") == reading.digest.startswith("xxh128:"):
            notices.append(
                f"The source changed since this recipe was exported: it was {recorded}, now {reading.digest}."
            )
        else:
            notices.append("The source was read in another way when this recipe was exported, so it may have changed.")
    return notices
