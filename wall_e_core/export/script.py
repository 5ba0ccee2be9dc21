"""The script that loads an export. Every name from the data goes in through `repr`.

It runs on datasets 3.6 and transformers 4.57 as well as on today's.
"""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.recipe import Recipe
from wall_e_core.presets import Preset
from wall_e_core.storage.values import column_names
from wall_e_core.tokens.packed import collate_packed
from wall_e_core.tokens.tokenizer import TRAINED

FILE = "load_export.py"
TEXT_FORMATS = ("jsonl", "csv")
CARD = 'card = json.loads((HERE / "dataset_card.json").read_text(encoding="utf-8"))["provenance"]'
FROM_CARD = '''columns = card["features"]
# A datasets without the Json feature gives such values as JSON text.
features = datasets.Features.from_dict(columns if hasattr(datasets, "Json") else card["stored_features"])


def typed(value, feature):
    """A value from a text file, in the form that its feature takes."""
    kind = feature.get("_type")
    if value is None:
        return None
    if not isinstance(kind, str):
        return {{key: typed(value[key], inner) for key, inner in feature.items()}}
    if kind == "Json":
        return json.dumps(value, ensure_ascii=False)
    if "feature" in feature:
        return [typed(item, feature["feature"]) for item in value]
    if feature.get("dtype", "").startswith("duration"):
        return pandas.Timedelta(value)
    if feature.get("dtype", "").startswith(("time32", "time64")):
        return datetime.time.fromisoformat(value)
    return value


{reading}
    values = {{key: [typed(row[key], feature) for row in rows] for key, feature in columns.items()}}
    for key in columns:
        # datasets would take these for signed numbers, which may not hold them.
        if features[key] == datasets.Value("uint64"):
            values[key] = pyarrow.array(values[key], "uint64")
    return datasets.Dataset.from_dict(values, features=features)


data = datasets.DatasetDict({{name: read(name) for name in {names!r}}})'''
JSONL_ROWS = """def read(name):
    with (HERE / "dataset" / f"{name}.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]"""
CSV_ROWS = """def cell(text, feature):
    dtype = feature["dtype"] if feature.get("_type") == "Value" else "json"
    if text is None or not dtype.startswith(("json", "int", "uint", "bool", "float")):
        return text
    return float(text) if dtype.startswith("float") else json.loads(text)


def read(name):
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(columns, "string"),
        null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False,
    )
    header = csv.ReadOptions(column_names=list(columns), skip_rows_after_names=1, block_size=1 << 28)
    layout = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    table = csv.read_csv(HERE / "dataset" / f"{name}.csv", header, layout, as_text)
    rows = [{key: cell(text, columns[key]) for key, text in row.items()} for row in table.to_pylist()]"""
DECODE_JSON = """# The files hold JSON text in {names!r}. A datasets without the Json feature leaves it so.
if hasattr(datasets, "Json"):
    data = data.cast(datasets.Features.from_dict(card["features"]))"""
PRINT_DATA = """
if __name__ == "__main__":
    print(data)"""
PRINT_BATCH = """
# Trainer(model, args, train_dataset=train, data_collator=collator) drops the other columns itself.
inputs = train.select_columns({inputs!r})

if __name__ == "__main__":
    batch = collator([inputs[i] for i in range(min({size}, len(inputs)))])
    print({{name: getattr(value, "shape", None) for name, value in batch.items()}})"""


@dataclass(frozen=True)
class Files:
    """What the script has to load. Splits and columns go by their names in the files."""

    format: str
    splits: list[str]
    """Those that have rows."""
    whole: bool
    training: str | None
    inputs: list[str]
    """The columns that go to the collator."""
    json_as_text: tuple[str, ...]


def carries_tokenizer(preset: Preset | None) -> bool:
    """A tokenizer that is not on the Hub travels with the export."""
    return bool(
        preset
        and preset.tokenizer_or_none
        and (preset.tokenizer_or_none.name == TRAINED or Path(preset.tokenizer_or_none.name).is_absolute())
    )


def collated_columns(tokens: pa.Table) -> list[str]:
    """The columns of the preset's output that a collator can take."""
    fields = [tokens.field(name) for name in column_names(tokens)]
    return [field.name for field in fields if not re.search("string|json|struct|binary", str(field.type))]


def script(files: Files, recipe: Recipe | None, preset: Preset | None) -> str:
    lines = ['"""Load this export. Import `data` from here, or run it to see a first batch."""', ""]
    lines += [*_imports(files, preset), "", "HERE = Path(__file__).resolve().parent", *_loading(files), _train(files)]
    ending = PRINT_DATA
    if recipe and preset:
        lines += ["", *_tokenizer(recipe, preset)]
        if preset.task.trainer:
            lines += ["", *preset.trainer_settings()]
        else:
            lines += _collator(recipe, preset)
            if files.training in files.splits:
                ending = PRINT_BATCH.format(inputs=files.inputs, size=recipe.batching.batch_size)
    return "\n".join([*lines, ending, ""])


def _imports(files: Files, preset: Preset | None) -> list[str]:
    standard, others = ["from pathlib import Path"], ["import datasets"]
    if files.format in TEXT_FORMATS:
        standard = ["import datetime", "import json", *standard]
        others += ["import pandas", "import pyarrow"]
    elif files.json_as_text:
        standard = ["import json", *standard]
    if preset:
        others.append("import transformers")
    if files.format == "csv":
        others.append("from pyarrow import csv")
    return [*standard, "", *others]


def _loading(files: Files) -> list[str]:
    if files.format in TEXT_FORMATS:
        reading = JSONL_ROWS if files.format == "jsonl" else CSV_ROWS
        return [CARD, FROM_CARD.format(reading=reading, names=files.splits)]
    if files.format == "parquet":
        lines = ["data = datasets.load_dataset(str(HERE))"]
    elif files.whole:
        lines = ['data = datasets.DatasetDict(train=datasets.load_from_disk(str(HERE / "dataset")))']
    else:
        lines = ['data = datasets.load_from_disk(str(HERE / "dataset"))']
    if files.json_as_text:
        lines += [CARD, DECODE_JSON.format(names=list(files.json_as_text))]
    return lines


def _train(files: Files) -> str:
    if files.training is None:
        return f"# No name says which split is for training. Take yours from data: {files.splits!r}."
    if files.training not in files.splits:
        return f"# The training split, {files.training!r}, has no rows."
    return f"train = data[{files.training!r}]"


def _tokenizer(recipe: Recipe, preset: Preset) -> list[str]:
    if not preset.tokenizer_or_none:
        return []
    where = f"{preset.tokenizer_or_none.name!r}, revision={preset.tokenizer_or_none.revision!r}"
    if carries_tokenizer(preset):
        where = 'HERE / "tokenizer"'
    lines = [f"tokenizer = transformers.AutoTokenizer.from_pretrained({where})"]
    if preset.borrows_pad:
        lines.append("tokenizer.pad_token = tokenizer.eos_token")
    if recipe.batching.padding_side:
        lines.append(f"tokenizer.padding_side = {recipe.batching.padding_side!r}")
    return lines


def _collator(recipe: Recipe, preset: Preset) -> list[str]:
    collator = COLLATORS[collator_name(recipe, preset.collator)]
    if collator.callable == collate_packed.__name__:
        note = "# Keep the model's use_cache off, or the packed examples attend to one another."
        return ["", "", inspect.getsource(collate_packed), "", note, "collator = collate_packed"]
    line = f"collator = {collator.module}.{collator.callable}"
    if collator.is_class:
        arguments = [f"{name}={value!r}" for name, value in collator.arguments(recipe).items()]
        if collator.pads:
            arguments.insert(0, "tokenizer")
        line += f"({', '.join(arguments)})"
    if collator.module == "transformers":
        return [line]
    return [f"import {collator.module}", line]
