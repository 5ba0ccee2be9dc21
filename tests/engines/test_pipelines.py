"""Each engine against made-up tokenizers that reach the options real ones leave alone."""

import json
import random

import pytest
from engines.cases import awkward, built, byte_level, class_probe, differences, needs_gigatoken, probing
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

from wall_e_core.tokens.engines import choose, giga, words
from wall_e_core.tokens.engines.patterns import PATTERNS

ENGINES = [pytest.param(giga, marks=needs_gigatoken, id="gigatoken"), pytest.param(words, id="words")]
SEEDS = 200
ATOMS = ["a", "b", "A", " ", "  ", "\n", "\xa0", "<", ">", "_", "é", "e\u0301", "中", "▁"]


@pytest.mark.parametrize("module", ENGINES)
@pytest.mark.parametrize("pattern", ["gpt2", *PATTERNS])
def test_every_known_pattern(module, pattern):
    backend = byte_level(pattern, nfc=pattern.startswith("qwen"))
    backend.add_special_tokens(["<|im_end|>"])
    assert differences(built(module, backend), backend, awkward(1500, ["<|im_end|>"])) == []


@needs_gigatoken
def test_gigatoken_and_the_reference_class_characters_alike():
    """Fails when either library moves to another Unicode version. Later planes hold no letters."""
    points = [chr(point) for point in range(0x34000) if not 0xD800 <= point < 0xF900]
    # Pairs keep the rows few, and only a row with a disputed character escapes the comparison.
    texts = [probing(a) + probing(b) for a, b in zip(points[::2], points[1::2], strict=True)]
    # This pattern tells the most classes apart.
    backend = class_probe("o200k")
    assert differences(built(giga, backend), backend, texts) == []


def add_random_tokens(backend, draw):
    """Add tokens that overlap each other, with every mix of flags, and give texts full of them."""
    contents = sorted({"".join(draw.choices(ATOMS, k=draw.randint(1, 3))) for _ in range(draw.choice((0, 1, 2, 5)))})
    for content in contents:
        flags = {flag: draw.random() < 0.2 for flag in ("lstrip", "rstrip", "single_word")}
        # The reference itself crashes when such a token is swallowed by the one before it.
        flags["lstrip"] &= not content.isspace()
        backend.add_tokens([AddedToken(content, normalized=draw.random() < 0.4, special=draw.random() < 0.5, **flags)])
    backend.encode_special_tokens = draw.random() < 0.2
    return ["".join(draw.choices([*ATOMS, *"ab " * 3, *contents], k=draw.randint(0, 14))) for _ in range(150)]


def random_bpe(draw):
    """Merges in any order, bytes left out, and entries that no merge leads to."""
    tokens, merges = ["a", "b", "Ġ"], []
    for _ in range(30):
        pair = (draw.choice(tokens), draw.choice(tokens))
        if len("".join(pair)) < 8:
            merges.append(pair)
            tokens.append("".join(pair))
    alphabet = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - set(draw.choice(["", ">Ã"])))
    vocab = list(dict.fromkeys([*alphabet, *tokens, "abab", "Ġbab", *draw.choice([[], ["  ", " a", "中"]])]))
    for shuffled in (vocab, merges):
        if draw.random() < 0.3:
            draw.shuffle(shuffled)
    return models.BPE({token: i for i, token in enumerate(vocab)}, merges, ignore_merges=draw.random() < 0.4)


def trained(model, trainer, normalizer, pre_tokenizer):
    backend = Tokenizer(model)
    backend.normalizer, backend.pre_tokenizer = normalizer, pre_tokenizer or pre_tokenizers.Metaspace()
    backend.train_from_iterator([text[:40] for text in awkward(300) + ATOMS * 20], trainer)
    return backend


def word_piece(normalizer, pre_tokenizer):
    trainer = trainers.WordPieceTrainer(vocab_size=900, special_tokens=["[UNK]"], show_progress=False)
    return trained(models.WordPiece(unk_token="[UNK]"), trainer, normalizer, pre_tokenizer)


def whole_text_bpe(scheme):
    """As in Llama 2 and Mistral: trained on words, run on whole texts."""
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=["<unk>"], limit_alphabet=80, show_progress=False)
    spec = json.loads(trained(models.BPE(unk_token="<unk>", fuse_unk=True), trainer, None, None).to_str())
    model = spec["model"]
    model["byte_fallback"] = True
    for token in ["▁▁", *(f"<0x{byte:02X}>" for byte in range(0xF0))]:
        model["vocab"][token] = len(model["vocab"])
    model["merges"].insert(0, ["▁", "▁"])
    spec["pre_tokenizer"] |= {"prepend_scheme": scheme, "split": False}
    return Tokenizer.from_str(json.dumps(spec))


def digits_first():
    backend = byte_level()
    steps = [pre_tokenizers.Digits(individual_digits=True), backend.pre_tokenizer]
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return backend


def served_and_equal(module, backends):
    served = 0
    for seed, make in enumerate(backends):
        draw = random.Random(seed)
        backend = make(draw)
        texts = add_random_tokens(backend, draw)
        if engine := built(module, backend):
            served += 1
            assert differences(engine, backend, texts) == [], f"seed {seed}"
    return served


@pytest.mark.parametrize("module", ENGINES)
def test_random_byte_level_vocabularies_and_added_tokens(module):
    def make(draw):
        pattern = draw.choice(["gpt2", "gpt2", "llama3", "o200k"])
        space = pattern == "gpt2" and draw.random() < 0.5
        return byte_level(pattern, prefix_space=space, nfc=draw.random() < 0.3, model=random_bpe(draw))

    assert served_and_equal(module, [make] * SEEDS) > SEEDS * 0.8


WORD_PIPELINES = {
    "bert": lambda: word_piece(normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()),
    "bert, ideographs joined": lambda: word_piece(
        normalizers.BertNormalizer(clean_text=False, handle_chinese_chars=False, lowercase=False),
        pre_tokenizers.BertPreTokenizer(),
    ),
    "decomposed": lambda: word_piece(
        normalizers.Sequence([normalizers.NFD(), normalizers.NFKD(), normalizers.StripAccents()]),
        pre_tokenizers.Whitespace(),
    ),
    "composed": lambda: word_piece(
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()]),
        pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation(), pre_tokenizers.Digits()]
        ),
    ),
    "metaspace": lambda: word_piece(None, pre_tokenizers.Metaspace(prepend_scheme="first")),
    "whole text, first": lambda: whole_text_bpe("first"),
    "whole text, always": lambda: whole_text_bpe("always"),
    "whole text, never": lambda: whole_text_bpe("never"),
}


@pytest.mark.parametrize("name", WORD_PIPELINES)
def test_word_pipelines_with_random_added_tokens(name):
    backend = WORD_PIPELINES[name]()
    assert differences(built(words, backend), backend, awkward(1000)) == []
    saved = backend.to_str()
    assert served_and_equal(words, [lambda _: Tokenizer.from_str(saved)] * (SEEDS // 4)) > SEEDS // 12


def test_digits_before_byte_level_is_for_the_word_cache():
    backend = digits_first()
    encoder = choose(backend)
    assert differences(encoder, backend, awkward(1500)) == []
    assert encoder.name == "word cache"


def joins_words():
    backend = Tokenizer(models.BPE({"<unk>": 0, "a": 1, "▁": 2, "a▁": 3}, [("a", "▁")], unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    return backend


def added_phrase():
    backend = WORD_PIPELINES["bert"]()
    backend.add_tokens(["New York"])
    return backend


@pytest.mark.parametrize(
    "make",
    [
        lambda: byte_level(r"\w+ \w+|."),
        lambda: byte_level(model=models.BPE({"a": 0}, [], dropout=0.5)),
        lambda: word_piece(normalizers.Replace("a b", "c"), pre_tokenizers.Whitespace()),
        joins_words,
        added_phrase,
    ],
    ids=["unknown pattern", "dropout", "replacement", "merge across a space", "normalized token with a space"],
)
def test_other_pipelines_get_the_reference(make):
    assert choose(make()).name == "reference"
