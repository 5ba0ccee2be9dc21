"""Awkward texts and made-up tokenizers for the differential tests."""

import functools
import importlib.util
import json
import random
import string

import pyarrow as pa
import pytest
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from wall_e_core.tokens.engines import giga
from wall_e_core.tokens.engines.patterns import PATTERNS
from wall_e_core.tokens.engines.reference import Reference

GIGATOKEN = f"gigatoken {giga.VERSION}"
needs_gigatoken = pytest.mark.skipif(not importlib.util.find_spec("gigatoken"), reason="no wheel for this platform")

KINDS = {
    "spaces": [" ", " ", " ", " ", "  ", "   ", " " * 30, "\n", "\n\n", "\r\n", "\t", " \n ", "\r"],
    "rare spaces": [*"\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u180e\u2000\u2003\u200a\u200b\u2028\u2029\u202f\u205f\u3000▁"],
    "contractions": [
        "'s",
        "'t",
        "'re",
        "'ve",
        "'m",
        "'ll",
        "'d",
        "'S",
        "'LL",
        "'Re",
        "'",
        "''",
        "’s",
        "'ſ",
        "'l",
        "'K",
    ],
    "words": ["the", "The", "a", "I", "don", "HTTPServer", "unbelievable", "Straße", "naïve", "İstanbul", "ǅ", "ﬁ"],
    "scripts": [
        *[
            "中",
            "文字",
            "一",
            "䷀",
            "䶿",
            "鿿",
            "𠀀",
            "豈",
            "，",
            "。",
            "ひらがな",
            "ｶﾞ",
            "한국어",
            "\u1112\u1161\u11ab",
        ],
        *["привет", "ΟΔΟΣ", "ς", "مرحبا", "\u0600", "ﷺ", "שָׁלוֹם", "हिन्दी", "\u0d4e", "ภาษาไทย", "ʰ", "Ａ"],
    ],
    "marks": [
        "\u0301",
        "e\u0301",
        "\u0323\u0307",
        "\u0307\u0323",
        "\u0338",
        "\u0345",
        "\u3099",
        "\u093e",
        "´",
        "\u212b",
    ],
    "emoji": ["😀", "👩‍👩‍👧", "👍🏽", "🇩🇪", "❤️", "\u200d", "1️⃣", "🫠", "\U0001fae9"],
    "digits": ["0", "7", "42", "123", "1234567", "3.14", "٣", "²", "½", "Ⅷ", "１２"],
    "punctuation": [*string.punctuation, "...", "##", "//", "—", "«", "€", "<s", "|>"],
    "controls": [*"\x00\x01\x04\x06\x13\x1b\x7f\x80\xad\u200e\u202e\ufeff\ufffd\uffff\ue000\U000e0001\U0010ffff"],
    # From Unicode 13 to 17, and unassigned.
    "recent": [
        *"\u08be\u0870\u1ac1\U00011f04\U0001e4f0\u1c89\U00010d40\u088f\ua7ce\U000323b0\U00011de0\u0378\U00050000"
    ],
}


def awkward(count, extra=(), seed=0):
    """Seeded mixes of every kind above, and of `extra`, which is for a tokenizer's added tokens."""
    draw = random.Random(seed)
    kinds = [*KINDS.values(), *([list(extra)] if extra else [])]
    texts = ["", *(atom for kind in kinds for atom in kind), ""]
    texts += [atom * times for atom in ("a", "ab", "é", "中", "9", "!", " ", "\n") for times in (100, 101, 3000)]
    for _ in range(count):
        # A few kinds to a text, or nearly all would hold something that sends them to the reference.
        chosen = [KINDS["spaces"], KINDS["words"], *draw.sample(kinds, 3), *([kinds[-1]] if extra else [])]
        texts.append("".join(draw.choice(draw.choice(chosen)) for _ in range(draw.choice((2, 4, 8, 16, 60)))))
    return texts


def differences(engine, backend, texts):
    """The texts for which `engine` and the tokenizer itself disagree, shortest first."""
    ours = engine.encode(pa.array(texts, pa.string()))
    assert ours.type == pa.list_(pa.int32())
    right = backend.encode_batch_fast(texts, add_special_tokens=False)
    return sorted((text for text, a, b in zip(texts, ours.to_pylist(), right, strict=True) if a != b.ids), key=len)


def built(module, backend):
    """One engine by itself, with no sample check and no other engine behind it."""
    return module.build(json.loads(backend.to_str()), Reference(backend))


@functools.cache
def _pair_merges():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [(a, b) for a in alphabet for b in alphabet]
    random.Random(0).shuffle(merges)
    return models.BPE({token: i for i, token in enumerate([*alphabet, *map("".join, merges)])}, merges)


def byte_level(pattern="gpt2", *, prefix_space=False, nfc=False, model=None):
    """A tokenizer that merges any two bytes, so that a word boundary in the wrong place tends to change the ids."""
    backend = Tokenizer(model or _pair_merges())
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=prefix_space, use_regex=pattern == "gpt2")
    if pattern != "gpt2":
        split = pre_tokenizers.Split(Regex(PATTERNS.get(pattern, pattern)), "isolated")
        to_bytes = pre_tokenizers.Sequence([split, to_bytes])
    backend.pre_tokenizer = to_bytes
    backend.normalizer = normalizers.NFC() if nfc else None
    return backend


def class_probe(pattern, **options):
    """A tokenizer whose ids for `probing(character)` tell exactly which class the pattern put the character in."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = list(dict.fromkeys([*((a, b) for a in "a1!'" for b in alphabet), *((a, "A") for a in alphabet)]))
    vocab = {token: i for i, token in enumerate([*alphabet, *map("".join, merges)])}
    return byte_level(pattern, model=models.BPE(vocab, merges), **options)


def probing(character):
    return "a_A\n1_\n!!!_\nb'_b\n_Ab".replace("_", character)
