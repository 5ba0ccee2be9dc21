"""Each engine against the tokenizers people use."""

import pyarrow as pa
import pytest
from engines.cases import GIGATOKEN, awkward, built, differences, needs_gigatoken

from wall_e_core.tokens.engines import choose, giga, words

BYTE_LEVEL = ["openai-community/gpt2", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]
OTHERS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]


def texts_for(backend):
    return awkward(2000, [token.content for token in backend.get_added_tokens_decoder().values()])


@needs_gigatoken
@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_gigatoken_gives_the_same_ids(real, name):
    encoder = choose(real(name))
    assert differences(encoder, real(name), texts_for(real(name))) == []
    assert encoder.name == GIGATOKEN


@pytest.mark.parametrize("name", BYTE_LEVEL + OTHERS)
def test_the_word_cache_gives_the_same_ids(real, name):
    assert differences(built(words, real(name)), real(name), texts_for(real(name))) == []


@needs_gigatoken
def test_chat_text_stays_on_gigatoken_and_a_byte_without_a_token_does_not(real, monkeypatch):
    backend = real(BYTE_LEVEL[2])
    engine, sent = built(giga, backend), []
    encode = engine._reference.encode
    monkeypatch.setattr(engine._reference, "encode", lambda texts: sent.extend(texts.to_pylist()) or encode(texts))
    chat = "<|im_start|>user\nWhat's 2 + 2? 你好 😀<|im_end|>\n<|im_start|>assistant\n4<|im_end|>\n"
    assert differences(engine, backend, [chat, "", "!\x04!", chat, "\ua7ce's", ""]) == []
    assert sorted(sent) == ["!\x04!", "\ua7ce's"]


def test_bert_is_cut_at_spaces_punctuation_and_ideographs_but_not_in_a_special_token(real):
    engine = built(words, real(OTHERS[0]))
    engine.encode(pa.array(["Hello, world.  中文[SEP] world"]))
    assert [word.decode() for word in engine._places] == ["Hello", ",", " world", ".", "  中", "文", "[SEP]"]
