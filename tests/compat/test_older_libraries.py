"""Exports open where people train. `make test-compat` builds an environment for each requirements file here."""

import json
import subprocess

import pytest
from exporting import FORMATS, export, rows_of, streamed
from helpers import BERT, CHAT, EXAMPLES, GPT2, REPOSITORY, example, hf_tokenizer, recipe_for, write_jsonl

from wall_e_core.batching import Loader
from wall_e_core.pipeline import Run
from wall_e_core.presets import PRESETS

# Each with its release of datasets.
ENVIRONMENTS = {"datasets-3.6": "3.6.0", "llamafactory": "4.0.0"}
# One process opens every export, as importing the libraries takes longer than all the rest.
OPEN_ALL = """
import json, runpy, sys
from pathlib import Path
import datasets

found = {"version": datasets.__version__}
for folder in sorted(Path(sys.argv[1]).glob("*/data")):
    script = runpy.run_path(str(folder / "load_export.py"), run_name="__main__")
    seen = found[folder.parent.name] = {"script": list(script["train"])}
    seen["batch"] = {name: value.tolist() for name, value in script.get("batch", {}).items()}
    seen["classes"] = getattr(script["train"].features.get("label"), "names", None)
    if list(folder.glob("dataset/*.parquet")):
        seen["plain"] = list(datasets.load_dataset(str(folder))["train"])
    elif list(folder.glob("dataset/*.arrow")):
        seen["plain"] = list(datasets.load_from_disk(str(folder / "dataset")))
Path(sys.argv[2]).write_text(json.dumps(found))
"""


def call(arguments):
    return {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "find", "arguments": arguments}}]}


TOOL_CALLS = [
    {"messages": [{"role": "user", "content": "Weather in Oslo?"}, call({"city": "Oslo"})], "meta": {"k": [{"a": 1}]}},
    {"messages": [{"role": "user", "content": "A third of one?"}, call({"x": 1 / 3})], "meta": {"k": []}},
]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Each recipe by the name of its export's parent folder. The exports themselves are all called data."""
    root = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WALL_E_HOME", str(root / "home"))
        recipes = {name: example(name).edit("export", format=FORMATS[i % 4]) for i, name in enumerate(EXAMPLES)}
        calls = recipe_for(write_jsonl(root / "calls.jsonl", TOOL_CALLS), "sft", CHAT)
        for format in FORMATS:
            recipes[f"calls as {format}"] = calls.edit("export", format=format)
            recipes[f"classes as {format}"] = example("classification").edit("export", format=format)
        recipes["calls streamed"] = streamed(calls)
        recipes["pairs"] = example("preference").edit("export", format="arrow")
        recipes["pairs streamed"] = streamed(example("preference"))
        recipes["trained tokenizer"] = example("sft", tokenizer="trained-on-data")
        for preset, name in (("classification", BERT), ("causal-lm", GPT2), ("sft", CHAT)):
            hf_tokenizer(name).save_pretrained(root / f"own-{preset}")
            recipes[f"{preset} with its own tokenizer"] = example(preset, tokenizer=str(root / f"own-{preset}"))
        recipes = {name: recipe.edit("batching", sampler="sequential") for name, recipe in recipes.items()}
        for name, recipe in recipes.items():
            export(recipe, root / name / "data")
        yield root, recipes


@pytest.fixture(scope="module", params=ENVIRONMENTS)
def opened(request, exports, tmp_path_factory):
    scratch = tmp_path_factory.mktemp(request.param)
    python = REPOSITORY / ".venv/compat" / request.param / "bin/python"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_DATASETS_CACHE", str(scratch))
        done = subprocess.run([python, "-c", OPEN_ALL, exports[0], scratch / "found"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads((scratch / "found").read_bytes())
    assert found.pop("version") == ENVIRONMENTS[request.param]
    assert found.keys() == exports[1].keys()
    return found


def test_every_export_gives_its_own_rows(opened, exports):
    for name, seen in opened.items():
        expected = rows_of(exports[0] / name / "data")["all"]
        for rows in (seen["script"], seen.get("plain", seen["script"])):
            assert [decoded(row, like) for row, like in zip(rows, expected, strict=True)] == expected, name


def decoded(row, like):
    """A row in which turns that came as JSON text are objects again."""
    turns = [name for name, value in like.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return row | {name: [json.loads(turn) if isinstance(turn, str) else turn for turn in row[name]] for name in turns}


def test_the_script_gives_the_batch_that_the_preview_shows(opened, exports):
    for name, recipe in exports[1].items():
        if not PRESETS[recipe.preset.name].task.trainer:
            shown = Loader(Run(recipe)).batch().tensors
            assert opened[name]["batch"] == {key: tensor.tolist() for key, tensor in shown.items()}, name


@pytest.mark.parametrize("name", ["pairs", "pairs streamed"])
def test_plain_turns_need_no_decoding(opened, exports, name):
    assert opened[name]["plain"] == rows_of(exports[0] / name / "data")["all"]


@pytest.mark.parametrize("format", FORMATS)
def test_class_names_survive(opened, exports, format):
    assert opened[f"classes as {format}"]["classes"] == Run(example("classification")).preset.label_names
