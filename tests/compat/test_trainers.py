"""The command that an export gives trains on the tokens that were previewed."""

import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trl
import yaml
from exporting import export
from handing_over import CASES, ROWS, assert_trains_on_the_preview, config_of, recipe_of
from helpers import REPOSITORY, example, recipe_for, write_jsonl
from tracing import SCRIPTS, trace

from wall_e_core.api import as_recipe
from wall_e_core.pipeline import Run

LLAMA_FACTORY = REPOSITORY / ".venv/compat/llamafactory/bin"
AXOLOTL = REPOSITORY / ".venv/compat/axolotl"
# The schema passes over a key that it does not know, so what it kept is printed.
VALIDATE = """
import json, sys
from axolotl.utils.config import validate_config
from axolotl.utils.dict import DictDefault

configs = json.load(sys.stdin)
print(json.dumps([validate_config(DictDefault(config)).to_dict() for config in configs], default=str))
"""


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Saved by the older transformers, so that both releases read it."""
    assert LLAMA_FACTORY.exists(), "Run `make test-compat`, which builds the environment."
    folder = tmp_path_factory.mktemp("models") / "tiny-chat"
    subprocess.run([LLAMA_FACTORY / "python", SCRIPTS, "checkpoint", folder], check=True)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_trl(case, checkpoint, tmp_path):
    recipe = recipe_of(case, tmp_path, checkpoint)
    assert_trains_on_the_preview(recipe, "trl", tmp_path / "out", programs=Path(sys.executable).parent)


def test_trl_renders_pairs_with_tools_reasoning_and_variables_as_previewed(checkpoint, tmp_path):
    model = shutil.copytree(checkpoint, tmp_path / "thinking")
    shutil.copy(Path(trl.__file__).parent / "chat_templates/qwen3.jinja", model / "chat_template.jinja")
    function = {"name": "find", "description": "Finds a thing.", "parameters": {"type": "object", "properties": {}}}
    call = {"type": "function", "function": {"name": "find", "arguments": {"thing": "lamp"}}}
    rows = copy.deepcopy(ROWS["preference"])
    rows[0]["chosen"][0] |= {"content": "", "tool_calls": [call]}
    rows[0]["tools"] = [{"type": "function", "function": function}]
    rows[1]["chosen"][0]["reasoning_content"] = "It was there before."
    rows[1]["chat_template_kwargs"] = {"enable_thinking": True}
    settings = {"max_length": 1024, "chat_template_kwargs": {"enable_thinking": False}}
    recipe = recipe_for(write_jsonl(tmp_path / "pairs.jsonl", rows), "preference", str(model), **settings)
    assert_trains_on_the_preview(recipe, "trl", tmp_path / "out", programs=Path(sys.executable).parent)


@pytest.fixture
def path(tmp_path):
    # LLaMA-Factory imports this even for text, and the real one does not load beside a torch without CUDA.
    (tmp_path / "torchaudio.py").touch()
    return os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])


@pytest.mark.parametrize("case", ["chats", "packed chats", "packed text", "pairs"])
def test_llama_factory(case, checkpoint, tmp_path, path):
    recipe = recipe_of(case, tmp_path, checkpoint)
    assert_trains_on_the_preview(recipe, "llama-factory", tmp_path / "out", programs=LLAMA_FACTORY, PYTHONPATH=path)


@pytest.mark.parametrize(("case", "stage"), [("chats", "sft"), ("packed text", "pt"), ("pairs", "dpo")])
def test_llama_factory_reads_the_text_through_dataset_info(case, stage, checkpoint, tmp_path, path):
    recipe, out = recipe_of(case, tmp_path, checkpoint), tmp_path / "out"
    export(recipe, out, trainer="llama-factory")
    config = config_of(out) | {"template": "chatml", "stage": stage, "cutoff_len": 128, "packing": False}
    del config["tokenized_path"]
    (out / "trainer/own.yaml").write_text(yaml.safe_dump(config))
    done = trace(out / "trainer", LLAMA_FACTORY / "llamafactory-cli", "train", "own.yaml", PYTHONPATH=path)
    assert done.returncode in (0, 1), done.stderr
    traced = Run(as_recipe(out / "trainer/trace")).rows
    assert list(traced.sizes.values()) == list(Run(recipe).rows.sizes.values())
    assert all("near the" in text for text in traced.table["decoded"].to_pylist())


def holds(kept, given):
    if isinstance(given, dict):
        return all(holds(kept.get(key), value) for key, value in given.items())
    if isinstance(given, list):
        return all(holds(*pair) for pair in zip(kept, given, strict=True))
    return kept == given


def test_axolotls_schema_keeps_every_setting(checkpoint, tmp_path):
    recipes = [recipe_of(case, tmp_path, checkpoint) for case in CASES]
    recipes.append(example("causal-lm"))
    configs = []
    for number, recipe in enumerate(recipes):
        export(recipe, tmp_path / f"out-{number}", trainer="axolotl")
        configs.append(config_of(tmp_path / f"out-{number}"))
    environment = os.environ | {"PYTHONPATH": str(AXOLOTL), "AXOLOTL_DO_NOT_TRACK": "1"}
    command = [sys.executable, "-c", VALIDATE]
    done = subprocess.run(command, input=json.dumps(configs), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    for kept, given in zip(json.loads(done.stdout.splitlines()[-1]), configs, strict=True):
        assert [key for key, value in given.items() if not holds(kept.get(key), value)] == []
