"""A tokenizer that was used before comes from the cache, and is the same tokenizer."""

import json
import subprocess
import sys

import pytest
from exporting import files_of
from helpers import BERT, CHAT, EXAMPLES, GPT2, example

from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.tokens import loading
from wall_e_core.tokens.kept import KeptTokenizer
from wall_e_core.tokens.tokenizer import Tokenizer

EXPORT_AND_LIST_IMPORTS = """
import sys
from wall_e_core import Recipe, export_dataset
recipe = Recipe.parse({"dataset": {"path": "sample:intents"}, "preset": {"tokenizer": sys.argv[1]}})
export_dataset(recipe, sys.argv[2])
print(sorted({"torch", "transformers", "datasets"} & set(sys.modules)))
"""

pytestmark = pytest.mark.usefixtures("no_tokenizer_in_memory")


def load_anew(name):
    loading._from_hub.cache_clear()
    loading._from_folder.cache_clear()
    return loading.load(str(name))


@pytest.fixture
def folder(tmp_path):
    loading.save_portably(loading.train(("the cat sat", "the cat")), tmp_path / "own")
    return tmp_path / "own"


@pytest.mark.parametrize("preset", [name for name in EXAMPLES if name != "pretokenized"])
def test_every_preset_builds_the_same_rows_from_it(preset):
    run = Run(example(preset))
    name = run.preset.tokenizer.name
    kept = load_anew(name)
    assert isinstance(kept, KeptTokenizer)
    built = []
    for tokenizer in (kept, Tokenizer(run.preset.tokenizer.hf, name)):
        fresh = type(run.preset)(run.preset.config, tokenizer)
        fresh.fit(run.splits_to_fit())
        built.append(fresh.encode(run.rows.table).data)
    assert built[0].equals(built[1])
    assert "hf" not in vars(kept)


@pytest.mark.parametrize("name", [BERT, GPT2, CHAT])
def test_it_answers_as_transformers_does(name):
    load_anew(name)
    kept = load_anew(name)
    real = Tokenizer(kept.hf, name)
    assert (kept.fingerprint, kept.limits, kept.special_ids) == (real.fingerprint, real.limits, real.special_ids)
    ids = [0, 1, 2, 101, 5000, kept.traits.size - 1]
    assert kept.pieces(ids) == kept.hf.convert_ids_to_tokens(ids)


def test_an_edit_is_seen_even_by_a_tokenizer_that_was_read_before_it(folder):
    load_anew(folder)
    before = load_anew(folder)
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"eos_token": "<mask>"}))
    assert load_anew(folder).traits.eos_token == "<mask>"
    with pytest.raises(WallEError, match="has changed since it was read"):
        before.configured()


def imports_of_an_export(tokenizer, out):
    command = [sys.executable, "-c", EXPORT_AND_LIST_IMPORTS, tokenizer, out]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_an_export_then_imports_neither_transformers_nor_datasets(tmp_path):
    load_anew(BERT)
    assert imports_of_an_export(BERT, tmp_path / "out") == "[]"


def test_nor_does_one_that_carries_its_tokenizer(folder, tmp_path):
    loading.save_portably(load_anew(folder), tmp_path / "first")
    assert imports_of_an_export(folder, tmp_path / "out") == "[]"
    uncached = Tokenizer(load_anew(folder).hf, "any")
    loading.save_portably(uncached, tmp_path / "expected")
    assert files_of(tmp_path / "out/tokenizer") == files_of(tmp_path / "expected")


def test_the_carried_copy_follows_an_edit_that_changes_no_id(folder, tmp_path):
    loading.save_portably(load_anew(folder), tmp_path / "before")
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_max_length": 77}))
    loading.save_portably(load_anew(folder), tmp_path / "after")
    assert load_anew(tmp_path / "after").max_length == 77
