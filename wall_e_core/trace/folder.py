"""A trace folder, and reading it. Nothing in it is ever run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pydantic

from wall_e_core.config import samples
from wall_e_core.config.formats import TRACE_FILE, trace_rows_file
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError, first_line
from wall_e_core.pipeline import Run
from wall_e_core.presets import Head
from wall_e_core.presets.pretokenized import Pretokenized
from wall_e_core.recorder.facts import Facts, SplitFacts
from wall_e_core.sources import traces
from wall_e_core.storage.paths import confined

TOKENIZER_FOLDER = "tokenizer"
# The column that holds a row's place in the script's own dataset.
DATASET_INDEX = "dataset_index"
BATCHES = pa.schema(
    {
        "indices": pa.list_(pa.int64()),
        # In the split's table of rows.
        "positions": pa.list_(pa.int64()),
        # These three are JSON, as a collator may give anything.
        "rows": pa.large_string(),
        "tensors": pa.large_string(),
        "problems": pa.large_string(),
    }
)
ORDER = pa.schema({"epoch": pa.int32(), "indices": pa.list_(pa.int64())})


@dataclass
class Manifest(Facts):
    """trace.json: what the recorder saw, and what was made of it."""

    format_version: int = 0
    program: str | None = None
    """The command's first word. Its arguments are not stored."""
    covers: str = ""
    head: Head | None = None
    token_column: str | None = None
    """The column of token ids, if the batches have one."""
    has_pairs: bool = False
    flattens: bool = False
    """Whether the collator lays a batch's rows end to end."""
    has_config: bool = False


def batches_file(split: int) -> str:
    return f"batches-{split}.arrow"


def order_file(split: int) -> str:
    return f"order-{split}.arrow"


@dataclass(frozen=True)
class Trace:
    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return pydantic.TypeAdapter(Manifest).validate_python(traces.manifest(self.folder))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise traces.damaged(self.folder / TRACE_FILE, f"{where}: {first['msg']}") from None

    def split(self, name: str) -> SplitFacts:
        return self.manifest.splits[self._number(name)]

    def rows(self, split: str) -> pa.Table:
        return self._table(trace_rows_file(self._number(split)))

    def batches(self, split: str) -> pa.Table:
        return self._table(batches_file(self._number(split)), BATCHES)

    def order(self, split: str) -> pa.Table:
        """A row for each batch of each epoch whose order is known."""
        return self._table(order_file(self._number(split)), ORDER)

    def _number(self, split: str) -> int:
        return [facts.name for facts in self.manifest.splits].index(split)

    def _table(self, name: str, schema: pa.Schema | None = None) -> pa.Table:
        file = traces.own_file(self.folder, name)
        try:
            table = pa.ipc.open_file(pa.memory_map(str(file))).read_all()
            table.validate(full=True)
        except (OSError, pa.ArrowException) as error:
            raise traces.damaged(file, first_line(error)) from error
        if schema is not None and not table.schema.equals(schema):
            raise traces.damaged(file, "it has other columns than a trace's")
        return table

    def completed(self, recipe: Recipe) -> Recipe:
        """The recipe with the preset and tokenizer that show this trace's tokens."""
        manifest = self.manifest
        if manifest.token_column is None:
            return recipe.replace(preset=None)
        chosen = recipe.preset.tokenizer if recipe.preset else None
        if chosen == str(self.folder / TOKENIZER_FOLDER):
            # The folder may have been traced into again, this time without a tokenizer.
            chosen = None
        return recipe.edit(
            "preset",
            name=Pretokenized.task.name,
            tokenizer=chosen or self._tokenizer(recipe),
            columns={"input_ids": manifest.token_column},
            model_head=manifest.head and manifest.head.value,
            pad_with_eos=False,
        )

    def _tokenizer(self, recipe: Recipe) -> str | None:
        if sample := samples.named(recipe.dataset.path):
            return sample.tokenizer
        folder = self.folder / TOKENIZER_FOLDER
        return str(folder) if (folder / "tokenizer_config.json").is_file() else None


def named_by(recipe: Recipe) -> Trace | None:
    """The trace that a recipe shows. With a preset that tokenizes anew, its rows are only data."""
    path = recipe.dataset.path
    if not isinstance(path, str) or (recipe.preset and recipe.preset.name not in ("auto", Pretokenized.task.name)):
        return None
    if sample := samples.named(path):
        return Trace(traces.SAMPLE) if sample.is_trace else None
    try:
        folder = confined(path)
        return Trace(folder) if traces.is_trace(folder) else None
    except (WallEError, OSError, ValueError):
        # It is no path that may be opened, which loading the source explains.
        return None


def completed(recipe: Recipe) -> Recipe:
    """Any other recipe than a trace's stays as it is."""
    trace = named_by(recipe)
    return trace.completed(recipe) if trace else recipe


def first_rows(run: Run) -> dict[str, int]:
    """The source row at which each loaded split starts."""
    starts, start = {}, 0
    for name, table in run.source.splits.items():
        starts[name] = start
        start += table.num_rows
    return starts
