"""Whatever `AutoTokenizer` loads from the Hub, Wall-E loads; and it says why when that can't."""

import io
import json
import re
import tomllib

import pytest
import sentencepiece
from helpers import REPOSITORY

from wall_e_core.errors import WallEError
from wall_e_core.presets import PRESETS
from wall_e_core.tokens import loading

NAME = "acme/small"
TEXTS = [f"the {animal} sleeps {n} hours" for animal in ("cat", "dog", "heron") for n in range(30)]

pytestmark = pytest.mark.usefixtures("no_tokenizer_in_memory")


@pytest.fixture(scope="module")
def like_mt5():
    """As google/mt5-small has them: no tokenizer.json. This also lacks tokenizer_config.json, as BART does."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS), model_writer=model, vocab_size=30, pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    config = {"model_type": "mt5", "tokenizer_class": "T5Tokenizer"}
    return {"spiece.model": model.getvalue(), "config.json": json.dumps(config)}


def test_a_tokenizer_that_has_only_a_sentencepiece_model(hub, like_mt5):
    commit = hub.add(NAME, like_mt5)
    tokenizer = loading.load(NAME)
    expected = sentencepiece.SentencePieceProcessor(model_proto=like_mt5["spiece.model"]).encode(TEXTS[0])
    assert tokenizer.hf(TEXTS[0])["input_ids"] == [*expected, 1]
    assert tokenizer.revision == commit


def test_what_sentencepiece_models_need_is_required():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for lines in (project["dependencies"], (REPOSITORY / "requirements.txt").read_text().splitlines()):
        assert {"sentencepiece", "protobuf"} <= {re.split(r"[<>=]", line)[0] for line in lines}


def test_bart_has_no_tokenizer_config():
    assert loading.load("facebook/bart-large-cnn").hf("Hello")["input_ids"] == [0, 31414, 2]


@pytest.mark.parametrize("name", sorted({name for preset in PRESETS.values() for name in preset.task.tokenizers}))
def test_every_suggested_tokenizer_loads(name):
    try:
        tokenizer = loading.load(name)
    except loading.NoSuchTokenizer:
        pytest.skip(f"This mirror of the Hub lacks {name}.")
    assert "hello" in tokenizer.hf.decode(tokenizer.hf("hello")["input_ids"])


def test_an_expired_token_is_named_and_a_download_still_opens(hub, like_mt5, monkeypatch):
    hub.add(NAME, like_mt5)
    size = len(loading.load(NAME).hf)
    loading._from_hub.cache_clear()
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert len(loading.load(NAME).hf) == size
    with pytest.raises(WallEError, match=r"did not accept your token.*expired"):
        loading.load("acme/other")


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_missing_tokenizer(hub, is_mirror):
    hub.is_mirror = is_mirror
    hub.add("acme/weights", {"model.safetensors": "x"})
    for name in ("acme/none", "acme/weights"):
        with pytest.raises(loading.NoSuchTokenizer):
            loading.load(name)


def test_other_failures_are_told_apart(hub, like_mt5):
    hub.add(NAME, like_mt5)
    hub.add("acme/gated", like_mt5, gated=True)
    hub.add("acme/broken", {"config.json": '{"model_type": "mt5"}', "tokenizer.json": "{"})
    for name, revision, message in [
        ("acme/gated", None, "tokenizer acme/gated is gated"),
        (NAME, "old", "no such revision"),
        ("acme/broken", None, "could not be loaded"),
    ]:
        with pytest.raises(WallEError, match=message):
            loading.load(name, revision)
    hub.rate_limit(requests=1, seconds=200)
    with pytest.raises(loading.TokenizerUnreachable, match=r"rate limit.*A token raises"):
        loading.load(NAME)
