"""The script that loads an export. Every name from the data goes in through `repr`."""

import re
from pathlib import Path

import pyarrow as pa

from wall_e_core.config.recipe import Recipe
from wall_e_core.presets import Preset
from wall_e_core.presets.collators import COLLATORS, collator_name
from wall_e_core.storage.values import column_names
from wall_e_core.tokens.loading import TRAINED

FILE = "load_export.py"
FROM_CARD = '''card = json.loads((HERE / "dataset_card.json").read_text(encoding="utf-8"))
features = datasets.Features.from_dict(card["provenance"]["features"])
UNSIGNED = datasets.Value("uint64")


def typed(value, kind):
    """A value from a text file, in the form that its feature takes."""
    if value is None:
        return None
    if isinstance(kind, dict):
        return {{key: typed(value[key], inner) for key, inner in kind.items()}}
    if isinstance(kind, datasets.Json):
        return json.dumps(value, ensure_ascii=False)
    if hasattr(kind, "feature"):
        return [typed(item, kind.feature) for item in value]
    if kind.dtype.startswith("duration"):
        return pandas.Timedelta(value)
    return datetime.time.fromisoformat(value) if kind.dtype.startswith(("time32", "time64")) else value


{reading}
    columns = {{key: [typed(row[key], kind) for row in rows] for key, kind in features.items()}}
    # datasets would take these for signed numbers, which may not hold them.
    unsigned = {{key: pyarrow.array(columns[key], "uint64") for key in features if features[key] == UNSIGNED}}
    return datasets.Dataset.from_dict(columns | unsigned, features=features)


data = datasets.DatasetDict({{name: read(name) for name in {names!r}}})'''
JSONL_ROWS = """def read(name):
    with (HERE / "dataset" / f"{name}.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]"""
CSV_ROWS = """def cell(text, kind):
    dtype = kind.dtype if isinstance(kind, datasets.Value) else "json"
    if text is None or not dtype.startswith(("json", "int", "uint", "bool", "float")):
        return text
    return float(text) if dtype.startswith("float") else json.loads(text)


def read(name):
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(features, "string"),
        null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False,
    )
    header = csv.ReadOptions(column_names=list(features), skip_rows_after_names=1, block_size=1 << 28)
    layout = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    table = csv.read_csv(HERE / "dataset" / f"{name}.csv", header, layout, as_text)
    rows = [{key: cell(text, features[key]) for key, text in row.items()} for row in table.to_pylist()]"""


def carries_tokenizer(preset: Preset | None) -> bool:
    """A tokenizer that is not on the Hub travels with the export."""
    return bool(preset and preset.loaded and (preset.loaded.name == TRAINED or Path(preset.loaded.name).is_absolute()))


def collated_columns(tokens: pa.Table) -> list[str]:
    """The columns of the preset's output that a collator can take."""
    fields = [tokens.field(name) for name in column_names(tokens)]
    return [field.name for field in fields if not re.search("string|json|struct|binary", str(field.type))]


def script(
    recipe: Recipe | None, preset: Preset | None, format: str, splits: list[str], whole: bool, inputs: list[str]
) -> str:
    """`splits` are the file names of those that have rows; `inputs` are the columns that go to the collator."""
    is_text = format in ("jsonl", "csv")
    lines = ['"""Load this export. Import `data` from here, or run it to see a first batch."""', ""]
    lines += [*["import datetime", "import json"] * is_text, "from pathlib import Path", "", "import datasets"]
    lines += ["import pandas", "import pyarrow"] * is_text + ["import transformers"] * bool(preset)
    lines += ["from pyarrow import csv"] * (format == "csv")
    lines += ["", "HERE = Path(__file__).resolve().parent", _loading(format, splits, whole)]
    lines += ["# There are no training rows, so another split stands in for them."] * ("train" not in splits)
    lines += [f"train = data[{'train' if 'train' in splits else splits[0]!r}]"]
    if not (recipe and preset):
        return "\n".join([*lines, "", 'if __name__ == "__main__":', "    print(data)", ""])
    lines += ["", *_tokenizer(recipe, preset)]
    if preset.collator == "preference":
        mode = "keep_start" if preset.config.truncation_side == "right" else "keep_end"
        lines += ["", "# TRL's DPOTrainer tokenizes prompt, chosen and rejected itself. Give its DPOConfig these:"]
        lines += [f"dpo_settings = dict(max_length={preset.max_length}, truncation_mode={mode!r})"]
        return "\n".join([*lines, "", 'if __name__ == "__main__":', "    print(data)", ""])
    collator = COLLATORS[collator_name(recipe, preset)]
    arguments = ["tokenizer"] * collator.pads + [f"{k}={v!r}" for k, v in collator.arguments(recipe).items()]
    lines += [f"import {collator.module}"] * (collator.module != "transformers")
    lines += [f"collator = {collator.module}.{collator.callable}" + f"({', '.join(arguments)})" * collator.is_class]
    lines += ["", "# Trainer(model, args, train_dataset=train, data_collator=collator) drops the other columns itself."]
    lines += [f"inputs = train.select_columns({inputs!r})", "", 'if __name__ == "__main__":']
    lines += [f"    batch = collator([inputs[i] for i in range(min({recipe.batching.batch_size}, len(inputs)))])"]
    return "\n".join([*lines, '    print({name: getattr(value, "shape", None) for name, value in batch.items()})', ""])


def _loading(format: str, splits: list[str], whole: bool) -> str:
    if format == "arrow":
        loaded = 'datasets.load_from_disk(str(HERE / "dataset"))'
        return f"data = datasets.DatasetDict(train={loaded})" if whole else f"data = {loaded}"
    if format == "parquet":
        return "data = datasets.load_dataset(str(HERE))"
    return FROM_CARD.format(reading=JSONL_ROWS if format == "jsonl" else CSV_ROWS, names=splits)


def _tokenizer(recipe: Recipe, preset: Preset) -> list[str]:
    if not preset.loaded:
        return []
    where = f"{preset.loaded.name!r}, revision={preset.loaded.revision!r}"
    where = 'HERE / "tokenizer"' if carries_tokenizer(preset) else where
    lines = [f"tokenizer = transformers.AutoTokenizer.from_pretrained({where})"]
    lines += ["tokenizer.pad_token = tokenizer.eos_token"] * preset.borrows_pad
    return lines + [f"tokenizer.padding_side = {recipe.batching.padding_side!r}"] * bool(recipe.batching.padding_side)
