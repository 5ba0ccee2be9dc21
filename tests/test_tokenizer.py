"""Loading a tokenizer, and what it takes from the private parts of transformers and tokenizers."""

import subprocess
import sys

import pytest
from helpers import BERT, CHAT, GPT2, REPOSITORY, T5

from wall_e_core.tokens.loading import load


def test_loading_needs_no_earlier_import():
    script = f"from wall_e_core.tokens.loading import load; print(load({BERT!r}).hf.cls_token)"
    result = subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, text=True)
    assert result.stdout.strip() == "[CLS]", result.stderr


def test_a_configured_tokenizer_leaves_the_shared_one_alone():
    tokenizer = load(GPT2)
    padding = tokenizer.configured(pad_token=tokenizer.hf.eos_token, padding_side="left")
    assert padding.pad({"input_ids": [[7], [7, 8]]})["input_ids"] == [[tokenizer.hf.eos_token_id, 7], [7, 8]]
    assert (tokenizer.hf.pad_token, tokenizer.hf.padding_side) == (None, "right")
    assert padding.backend_tokenizer is tokenizer.hf.backend_tokenizer


@pytest.mark.parametrize(("name", "expected"), [(GPT2, True), (CHAT, True), (BERT, False), (T5, False)])
def test_byte_level_is_read_from_the_state_of_the_pre_tokenizer(name, expected):
    assert load(name).is_byte_level is expected
