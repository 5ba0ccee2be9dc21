"""Windows, here made small, join up to the tokens of the whole text."""

import random

import pyarrow as pa
import pytest
from helpers import BERT, CHAT, GPT2

from wall_e_core.tokens import loading
from wall_e_core.tokens.engines import long_texts
from wall_e_core.tokens.engines.reference import Reference

PIECES = ["今天", "天气很好", "，", "。", "猫", " the", " harbour", "’s", " 🙂", "\n\n", "é", "2026", " "]
# Each is longer than a window, and is cut into tokens from its own start.
STUBBORN = ["a" * 1501, "1234567" * 200, " " * 1300, "ab" * 777]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(long_texts, "LONG_BYTES", 1000)
    monkeypatch.setattr(long_texts, "WINDOW", 601)
    monkeypatch.setattr(long_texts, "MARGIN", 60)


def made_up(seed, *stubborn):
    draw = random.Random(seed)
    pieces = draw.choices(PIECES, k=2000) + list(stubborn)
    draw.shuffle(pieces)
    return "".join(pieces)


@pytest.mark.parametrize("name", [BERT, GPT2, CHAT, "FacebookAI/xlm-roberta-base"])
def test_the_ids_are_those_of_the_whole(name):
    backend = loading.load(name).backend
    stubborn = [] if "xlm" in name else STUBBORN
    texts = pa.array(["short", made_up(0), "", made_up(1, *stubborn), made_up(2, *stubborn)])
    whole, in_windows = Reference(backend).encode(texts), Reference(backend, in_windows=True)
    assert in_windows.encode(texts).equals(whole)
    assert in_windows.encode_words(texts).equals(whole)
    assert len(list(long_texts.stretches(backend, made_up(0)))) > 5


def test_unknown_parts_are_found_in_every_window():
    text = made_up(3).replace("🙂", "🙂 ")
    assert list(loading.load(BERT).unknown_parts(text)).count("🙂") == text.count("🙂") > 50
