"""What the trainers' exports share.

Wherever a trainer takes tokens, it gets ours, so that it cannot render, mask or cut the rows in a way of its own.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from wall_e_core.errors import WallEError
from wall_e_core.export import formats
from wall_e_core.export.portable import stored_form
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import TRAINED

FOLDER = "trainer"
# The names that every trainer understands.
TRAIN, VALIDATION = "train", "validation"
VALIDATION_WORDS = ("val", "dev", "eval")
YOUR_MODEL = "YOUR_MODEL"
CONFIG_HEADER = "# The data's settings are from the recipe. Choose the learning rate, epochs and adapters yourself.\n"


@dataclass(frozen=True)
class Training:
    """A run, as a trainer sees it."""

    run: Run
    splits: dict[str, str]
    """Under TRAIN, and perhaps VALIDATION, the run's name for that split."""

    @staticmethod
    def of(run: Run) -> "Training":
        if run.preset.tokenizer.name == TRAINED:
            raise WallEError(f"No model has the tokenizer {TRAINED}.", "Choose the tokenizer of the model to train.")
        train = run.split_named(None)
        if not run.tokens.sizes[train]:
            raise WallEError(f"The training split has no examples. {run.why_empty(train)}", "Change the recipe.")
        held_out = [name for name, size in run.tokens.sizes.items() if name != train and size]
        held_out.sort(key=lambda name: not name.lower().startswith(VALIDATION_WORDS))
        return Training(run, dict(zip((TRAIN, VALIDATION), [train, *held_out], strict=False)))

    @property
    def preset(self) -> Preset:
        return self.run.preset

    @property
    def has_pairs(self) -> bool:
        return bool(self.preset.task.sides)

    @property
    def own_template(self) -> str | None:
        """The recipe's chat template, if it is not the tokenizer's."""
        template = self.preset.config.options.get("chat_template")
        return None if template in (None, "none") else str(template)

    @property
    def local_folder(self) -> Path | None:
        """The tokenizer's folder, unless it is on the Hub."""
        path = Path(self.preset.tokenizer.name)
        return path if path.is_absolute() else None

    def model(self, out: Path) -> str:
        """The model whose tokenizer made the ids, as the config in `out` names it."""
        if self.local_folder is None:
            return self.preset.tokenizer.name
        if not (self.local_folder / "config.json").is_file() or self.local_folder.drive != out.drive:
            return YOUR_MODEL
        return Path(os.path.relpath(self.local_folder, out / FOLDER)).as_posix()

    def examples(self, split: str, *, packed: bool = True) -> Iterator[pa.Table]:
        tokens = self.run.tokens
        splits = tokens.splits if packed else tokens.unpacked or tokens.splits
        return shards(splits[self.splits[split]])

    def model_inputs(self, examples: pa.Table, side: str = "") -> dict[str, pa.Array]:
        """Ids, mask and labels without padding, since every trainer pads its own batches."""
        prefix = f"{side}_" if side else ""
        labels = f"{prefix}labels"
        if labels == self.preset.task.target:
            labels = self.preset.label_column
        columns = {"input_ids": Ragged.from_arrow(examples[f"{prefix}input_ids"])}
        columns["labels"] = Ragged.from_arrow(examples[labels])
        if self.preset.length.fixed_padding:
            mask = Ragged.from_arrow(examples[f"{prefix}attention_mask"])
            attended = mask.values != 0
            columns = {name: Ragged(rows.values[attended], mask.count(attended)) for name, rows in columns.items()}
        columns["attention_mask"] = Ragged.filled(1, columns["labels"].lengths, np.int8)
        return {prefix + name: rows.to_arrow() for name, rows in columns.items()}

    def stored_rows(self, split: str) -> Iterator[dict[str, Any]]:
        """Of pairs: the prompt and the answers as the preset has written them."""
        for table in self.examples(split):
            texts = [name for name in table.column_names if not name.endswith(("_ids", "_mask", "_labels"))]
            yield from values.to_rows(table.select([name for name in texts if name != self.preset.label_column]))

    def differences(self) -> list[str]:
        """Those that hold for every trainer."""
        batching, found = self.run.recipe.batching, []
        if self.preset.length.fixed_padding or self.preset.padding_side == "left":
            found.append("The trainer pads each batch itself, on the right, whatever the recipe says of padding.")
        if batching.collator or batching.sampler != "random":
            found.append("The trainer has its own collator and sampler, so the recipe's are not carried over.")
        if self.local_folder and not (self.local_folder / "config.json").is_file():
            found.append(f"The tokenizer's folder holds no model. In the config, put yours in place of {YOUR_MODEL}.")
        return found


@dataclass(frozen=True, kw_only=True)
class Handover:
    title: str
    command: str
    """To run in the export's folder `FOLDER`."""
    config_file: str
    config: Callable[[Path], dict[str, Any]]
    """Takes the export's folder."""
    write_data: Callable[[Path], None]
    gets: str
    """What the trainer is given, in a sentence."""
    differences: list[str]
    """Where the trainer will do otherwise than Wall-E showed, or has not been tried."""
    remarks: list[str] = field(default_factory=list)

    def config_text(self, out: Path) -> str:
        return CONFIG_HEADER + yaml.safe_dump(self.config(out), allow_unicode=True, sort_keys=False)

    def write(self, place: Path, out: Path) -> None:
        """`place` is to become the export `out`."""
        folder = place / FOLDER
        folder.mkdir()
        self.write_data(folder)
        write_text(folder / self.config_file, self.config_text(out))
        blocks = [f"# Training with {self.title}", "In this folder, run:", f"```sh\n{self.command}\n```", self.gets]
        write_text(folder / "README.md", "\n\n".join([*blocks, *self.differences, *self.remarks]) + "\n")


def output_folder(out: Path) -> str:
    """Beside the export, so that replacing the export can never touch a trained model."""
    return f"../../{out.name}-model"


def write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    remaining = iter(tables)
    first = next(remaining)
    formats.write_parquet(path, stored_form(first.schema), chain([first], remaining))


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(map(formats.json_line, rows))
