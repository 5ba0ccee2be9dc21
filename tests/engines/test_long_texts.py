"""Parts and windows, here made small, join up to the tokens of the whole text."""

import random
from unittest.mock import Mock

import pyarrow as pa
import pytest
from helpers import BERT, CHAT, GPT2, T5

from wall_e_core.tokens import loading
from wall_e_core.tokens.engines import checked, choose, giga, long_texts
from wall_e_core.tokens.engines.arrays import IDS
from wall_e_core.tokens.engines.reference import Reference

XLM = "FacebookAI/xlm-roberta-base"
PIECES = ["今天", "天气很好", "，", "。", "猫", " the", " harbour", "’s", " 🙂", "\n\n", "é", "2026", " "]
# Each is longer than a window, and is cut into tokens from its own start.
STUBBORN = ["a" * 1501, "1234567" * 200, " " * 1300, "ab" * 777]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(long_texts, "LONG_BYTES", 1000)
    monkeypatch.setattr(long_texts, "WINDOW", 601)
    monkeypatch.setattr(long_texts, "MARGIN", 60)
    monkeypatch.setattr(giga.Gigatoken, "longest_text", 1200)
    monkeypatch.setattr(checked, "SMALL_BYTES", 0)


def made_up(seed, *stubborn):
    draw = random.Random(seed)
    pieces = draw.choices(PIECES, k=2000) + list(stubborn)
    draw.shuffle(pieces)
    return "".join(pieces)


def at_one_go(backend, texts):
    return pa.array([backend.encode(text, add_special_tokens=False).ids for text in texts.to_pylist()], IDS)


@pytest.mark.parametrize("name", [BERT, GPT2, CHAT, XLM])
def test_the_ids_are_those_of_the_whole(name):
    backend = loading.load(name).backend
    texts = pa.array(["short", made_up(0), "", made_up(1, *STUBBORN), made_up(2, *STUBBORN)])
    whole, in_windows = at_one_go(backend, texts), Reference(backend)
    assert in_windows.encode(texts).equals(whole)
    assert in_windows.encode_words(texts).equals(whole)
    assert len(list(long_texts.stretches(backend, made_up(0)))) > 5


@pytest.mark.parametrize("name", [BERT, GPT2, CHAT, T5])
def test_a_fast_engine_gets_a_long_text_in_parts(name):
    backend = loading.load(name).backend
    awkward = ["\u4dc0", "\x04", "\u0295", "[SEP]", "<|im_end|>", "</s>", "<mask>"] * 20
    texts = pa.array(["short", *(made_up(seed, *STUBBORN, *awkward) for seed in range(4)), ""])
    assert choose(backend).encode(texts).equals(at_one_go(backend, texts))


@pytest.mark.parametrize(("sentence", "in_windows"), [("今天天气很好。", False), ("今天天气很好", True)])
def test_a_text_without_spaces_leaves_the_quickest_engine_only_for_a_huge_word(monkeypatch, sentence, in_windows):
    pytest.importorskip("gigatoken")
    backend, texts = loading.load(GPT2).backend, pa.array([sentence * 600])
    ids_of = Mock(wraps=long_texts.ids_of)
    monkeypatch.setattr(long_texts, "ids_of", ids_of)
    monkeypatch.setattr(checked, "SAMPLE_ROW_BYTES", 100)
    monkeypatch.setattr(checked, "EXCERPT_CHARACTERS", 25)
    assert choose(backend).encode(texts).equals(at_one_go(backend, texts))
    assert ids_of.called == in_windows


@pytest.mark.parametrize("name", [BERT, GPT2, T5])
def test_tokens_are_placed_as_in_the_whole(name):
    tokenizer, texts = loading.load(name), ["short", made_up(4, *STUBBORN), ""]
    for tokens, (ids, offsets) in zip(tokenizer.located(texts), tokenizer.encode_with_offsets(texts), strict=True):
        assert (tokens.ids.tolist(), list(zip(tokens.starts, tokens.ends, strict=True))) == (ids, offsets)
    [(_, offsets)] = tokenizer.encode_with_offsets(texts[1:2])
    assert tokenizer.covered(texts[1], 700, 1500) == (offsets[700][0], offsets[1500][1])


@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_an_endless_word_of_a_unigram_model_is_refused_unless_only_its_start_is_used(monkeypatch, engine):
    monkeypatch.setattr(long_texts, "MAX_WINDOW_BYTES", 4000)
    backend = loading.load(XLM).backend
    encoder = choose(backend, engine)
    texts = pa.array(["".join(random.Random(0).choices(["今天", "天气很好", "。", "哈哈哈", "猫"], k=3000))])
    with pytest.raises(long_texts.UnbrokenText):
        encoder.encode(texts)
    [ours], [whole] = encoder.encode(texts, used=100).to_pylist(), at_one_go(backend, texts).to_pylist()
    assert (ours[:100], len(ours)) == (whole[:100], len(whole))


def test_unknown_parts_are_found_in_every_window():
    text = made_up(3).replace("🙂", "🙂 ")
    assert list(loading.load(BERT).unknown_parts(text)).count("🙂") == text.count("🙂") > 50
