"""Choosing an engine, checking it and doing without it."""

import importlib.metadata
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from engines.cases import GIGATOKEN, awkward, built, class_probe, differences, needs_gigatoken
from tokenizers import pre_tokenizers

from wall_e_core.tokens.engines import EngineMismatch, choose, giga, words
from wall_e_core.tokens.engines.checked import Checked
from wall_e_core.tokens.engines.reference import Reference

TEXTS = awkward(1500)
LARGE = pa.array(TEXTS)
ENGINES = [pytest.param(giga, marks=needs_gigatoken, id="gigatoken"), pytest.param(words, id="words")]


@pytest.fixture
def backend():
    return class_probe("gpt2")


class Faulty:
    name = "faulty"
    longest_text = 1 << 20

    def __init__(self, encode):
        self.encode = encode


def with_engine(backend, encode):
    return Checked(Reference(backend), [lambda spec, reference: Faulty(encode)])


def test_the_reference_can_be_forced(backend):
    encoder = choose(backend, "reference")
    assert (encoder.name, encoder.engine_for(LARGE)) == ("reference", "reference")
    assert differences(encoder, backend, TEXTS) == []


def test_a_small_batch_builds_no_engine(backend):
    builds = []
    encoder = Checked(Reference(backend), [lambda *given: builds.append(1) or words.build(*given)])
    assert differences(encoder, backend, TEXTS[:20]) == []
    assert (encoder.engine_for(LARGE[:20]), builds) == ("reference", [])
    assert differences(encoder, backend, TEXTS) == []
    assert (encoder.engine_for(LARGE), builds) == ("word cache", [1])


@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_truncation_and_padding_are_neither_used_nor_changed(backend, engine):
    expected = [encoding.ids for encoding in backend.encode_batch(TEXTS)]
    backend.enable_truncation(2)
    encoder = choose(backend, engine)
    backend.enable_padding(length=9)
    assert encoder.encode(LARGE).to_pylist() == expected
    assert encoder.encode(LARGE[:300]).to_pylist() == expected[:300]
    assert backend.truncation["max_length"] == 2


@pytest.mark.parametrize("module", ENGINES)
def test_slices_and_empty_input(backend, module):
    engine, reference = built(module, backend), Reference(backend)
    empty = [pa.array(texts, pa.string()) for texts in ([], [""], ["", ""], ["", "a", ""], [" "])]
    for texts in [LARGE[700:900], LARGE[5:5], *empty]:
        assert engine.encode(texts).equals(reference.encode(texts))


@pytest.mark.parametrize("module", ENGINES)
def test_threads_share_an_engine_that_keeps_starting_afresh(backend, module, monkeypatch):
    monkeypatch.setattr(giga, "RESTART_BYTES", 5000)
    monkeypatch.setattr(words, "MAX_WORDS", 500)
    monkeypatch.setattr(words, "SLICE_BYTES", 1000)
    engine = built(module, backend)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda start: engine.encode(LARGE[start : start + 200]), range(0, len(LARGE), 200)))
    assert pa.concat_arrays(pieces).equals(Reference(backend).encode(LARGE))


def test_an_encoder_can_go_to_another_process(backend):
    backend.add_special_tokens(["the"])
    backend.encode_special_tokens = True
    encoder = choose(backend)
    ids = encoder.encode(LARGE)
    assert ids.to_pylist() == [encoding.ids for encoding in backend.encode_batch(TEXTS)]
    assert pickle.loads(pickle.dumps(encoder)).encode(LARGE).equals(ids)


def test_a_pre_tokenizer_written_in_python_gets_the_reference(backend):
    class AtLetterE:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: piece.split("e", "removed"))

    backend.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(AtLetterE())
    encoder = choose(backend)
    assert encoder.engine_for(LARGE) == "reference"
    assert differences(encoder, backend, TEXTS[:100]) == []


@pytest.mark.parametrize("texts", [LARGE, pa.array(["a word " * 20_000])], ids=["many rows", "one long row"])
def test_wrong_ids_are_caught(backend, texts):
    reference = Reference(backend)
    assert with_engine(backend, reference.encode).encode(texts).equals(reference.encode(texts))
    shouting = with_engine(backend, lambda texts: reference.encode(pc.ascii_upper(texts)))
    with pytest.raises(EngineMismatch, match=r"faulty engine and the Hugging Face tokenizer gave different ids"):
        shouting.encode(texts)


def test_a_lost_row_is_caught(backend):
    with pytest.raises(EngineMismatch, match="rows for"):
        with_engine(backend, lambda texts: Reference(backend).encode(texts[1:])).encode(LARGE)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (ValueError, EngineMismatch),
        (type("PanicException", (BaseException,), {}), EngineMismatch),
        (KeyboardInterrupt, KeyboardInterrupt),
    ],
)
def test_a_crash_is_a_mismatch_and_an_interrupt_is_not(backend, error, raised):
    def crash(texts):
        raise error("out of range")

    with pytest.raises(raised, match="out of range"):
        with_engine(backend, crash).encode(LARGE)


@needs_gigatoken
@pytest.mark.parametrize("fault", ["not installed", "does not import", "other version"])
def test_without_the_right_gigatoken_the_word_cache_takes_over(backend, monkeypatch, fault):
    assert choose(backend).name == GIGATOKEN
    version = importlib.metadata.version
    if fault == "not installed":
        monkeypatch.setattr(importlib.metadata, "version", lambda name: version(f"absent-{name}"))
    elif fault == "does not import":
        monkeypatch.setitem(sys.modules, "gigatoken", None)
    else:
        monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.11.0")
    encoder = choose(backend)
    assert differences(encoder, backend, TEXTS) == []
    assert encoder.engine_for(LARGE) == "word cache"


def test_importing_loads_nothing_heavy():
    code = "import sys, wall_e_core.tokens.engines; print({'torch', 'transformers', 'gigatoken'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
