"""Every figure and mark about a batch is true."""

import ast
import json
import re

import pytest
import tokenizers
import transformers
from helpers import BERT, CHAT, GPT2, T5, example, hf_tokenizer, run_rows, tokens_of
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.batching import Loader, trial
from wall_e_core.batching.forward import parse
from wall_e_core.errors import WallEError
from wall_e_core.observing import sizes
from wall_e_core.pipeline import Run
from wall_e_core.tokens import loading
from wall_e_core.ui import tensor_view


def picture_of(name, run, start=0):
    markup = tensor_view.numbers(Loader(run).batch(), run.preset, tensor_view.Zoom(position=start))
    return "".join(re.findall(f'data-tensor="{name}".*?</(?:tr|div)>', markup))


def test_a_target_is_not_hatched_by_the_sources_mask(tmp_path):
    rows = [{"source": "one two three four", "target": "un"}, {"source": "one", "target": "one two three four"}]
    run = run_rows(tmp_path, rows, "seq2seq", T5, columns={"source": "source", "target": "target"})
    tensors = Loader(run).batch().tensors
    assert tensors["labels"].shape == tensors["input_ids"].shape
    assert picture_of("input_ids", run).count('class="pad"') == 3
    assert picture_of("labels", run).count('class="pad"') == 0
    assert picture_of("labels", run).count('class="ignored"') == int((tensors["labels"] == -100).sum())


def test_later_positions_of_a_shorter_tensor_are_not_its_first(tmp_path):
    rows = [{"source": "one " * 200, "target": "deux"}]
    run = run_rows(tmp_path, rows, "seq2seq", T5, columns={"source": "source", "target": "target"})
    assert "ends before these positions, at 1" in picture_of("labels", run, start=128)
    assert picture_of("input_ids", run, start=128).count("<td") == tensor_view.ZOOM_POSITIONS
    assert picture_of("input_ids", run, start=192).count("<td") == 201 - 192


def test_fixed_padding_goes_on_the_chosen_side():
    right = Run(example("classification", padding="fixed", max_length=20))
    texts = right.rows.table["text"].to_pylist()
    assert right.tokens.size == len(texts)
    left = right.for_recipe(right.recipe.edit("batching", padding_side="left"))
    expected = hf_tokenizer(BERT)(texts, padding="max_length", max_length=20, truncation=True, padding_side="left")
    assert [row["input_ids"] for row in tokens_of(left)] == expected["input_ids"]


def test_answer_positions_follow_left_padding():
    recipe = example("question-answering", padding="fixed", max_length=90)
    spans = [
        [row["input_ids"][row["start_positions"] : row["end_positions"] + 1] for row in tokens_of(Run(each))]
        for each in (recipe, recipe.edit("batching", padding_side="left"))
    ]
    assert spans[0] == spans[1]


def test_a_row_that_is_flagged_and_then_dropped_is_not_counted_as_kept(tmp_path):
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": "look", "arguments": {}}]}
    rows = [{"messages": [{"role": "user", "content": "word " * size}, call]} for size in (1, 300)]
    entries = run_rows(tmp_path, rows, "sft", CHAT, max_length=100).tokens.ledger.to_pylist()
    assert sorted((entry["__row__"], entry["dropped"]) for entry in entries) == [(0, False), (1, True)]


def test_a_label_that_lands_in_kwargs_gives_no_loss():
    forward = "def forward(self, input_ids, attention_mask, label=None, **kwargs)"
    step = trial.try_step(Loader(Run(example("classification").edit("batching", forward=forward))))
    assert "did not return a loss" in step.error and "lands in **kwargs" in step.explanation


def checkpoint(folder, model_type, **settings):
    """A real tokenizer that states no length, beside another architecture's config."""
    hf_tokenizer(GPT2).save_pretrained(folder)
    file = folder / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"model_max_length": int(1e30)}))
    transformers.AutoConfig.for_model(model_type, **settings).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("model_type", ["gemma3", "qwen3_5", "llama4", "deepseek_v3", "gpt_oss"])
def test_todays_architectures_take_a_step(tmp_path, model_type):
    recipe = example("causal-lm", tokenizer=checkpoint(tmp_path, model_type), max_length=8)
    step = trial.try_step(Loader(Run(recipe.edit("batching", batch_size=2))))
    assert step.error is None and step.loss > 0 and "Llama" not in step.model.replace("Llama4", "")


def test_a_badly_shrunk_model_is_not_blamed_on_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "HEAD_SIZES", (16,))
    recipe = example("causal-lm", tokenizer=checkpoint(tmp_path, "deepseek_v3"), max_length=8)
    with pytest.raises(WallEError, match="says nothing about your batch"):
        trial.try_step(Loader(Run(recipe)))


@given(st.lists(st.booleans(), max_size=5), st.booleans())
def test_a_signature_is_written_back_as_valid_python(required, takes_kwargs):
    parameters = [f"p{i}" if needed else f"p{i}=0" for i, needed in enumerate(required)]
    pasted = parse(f"def forward(self, a=1, *, z=2, {', '.join([*parameters, '**kw' if takes_kwargs else 'y=3'])})")
    ast.parse(f"{pasted}: ...")
    assert parse(str(pasted)) == pasted


def test_the_default_length_fits_the_models_positions(tmp_path):
    run = Run(example("seq2seq", tokenizer=checkpoint(tmp_path, "bart", max_position_embeddings=1024)))
    assert run.preset.tokenizer.max_length is None
    assert run.preset.length.max_length == 1024


@pytest.mark.parametrize("byte_level", [True, False])
def test_byte_level_is_found_among_many_pre_tokenizers(tmp_path, byte_level):
    kinds = tokenizers.pre_tokenizers
    backend = tokenizers.Tokenizer.from_str(hf_tokenizer(GPT2).backend_tokenizer.to_str())
    splits = [kinds.Split(re.escape(f"ByteLevel{i}"), "isolated") for i in range(7)]
    backend.pre_tokenizer = kinds.Sequence([*splits, kinds.ByteLevel() if byte_level else kinds.Whitespace()])
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(tmp_path)
    assert loading.load(str(tmp_path)).is_byte_level == byte_level
