"""Byte-level BPE through gigatoken, with the rows it would get wrong left to the reference."""

import importlib.metadata
import json
import re
import threading
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers.pre_tokenizers import ByteLevel

from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import regex_literal
from wall_e_core.tokens.engines.arrays import id_lists, routed, utf8
from wall_e_core.tokens.engines.base import Spec, is_failure, parts
from wall_e_core.tokens.engines.patterns import pattern_of
from wall_e_core.tokens.engines.reference import Reference

# The only release the differential tests speak for.
VERSION = "0.10.0"
# gigatoken remembers every word it has seen. A fresh start after this much text keeps its memory bounded.
RESTART_BYTES = 192 << 20
# It takes some 30 bytes for each byte of a word. In a huge text, an excerpt is searched for a break this often.
BREAK_EVERY, EXCERPT_CHARACTERS = 2_000_000, 2000

# The letters, marks and numbers that Unicode 17 added or moved. gigatoken knows that version and the reference only
# 16, so they end words in different places.
_UNICODE_17 = """
    0295 088F 0C5C 0CDC 1ACF-1ADD 1AE0-1AEB A7CE-A7CF A7D2 A7D4 A7F1 10940-10959 10EC5-10EC7 10EFA-10EFB 11B60-11B67
    11DB0-11DDB 11DE0-11DE9 16EA0-16EB8 16EBB-16ED3 16FF2-16FF6 187F8-187FF 18D09-18D1E 18D80-18DF2 1E6C0-1E6DE
    1E6E0-1E6F5 1E6FE-1E6FF 2B73A-2B73F 2CEA2-2CEAD 323B0-33479
"""
# The same as the inside of an RE2 character class.
_DISPUTED = "".join(re.sub(r"[0-9A-F]+", r"\\x{\g<0>}", _UNICODE_17).split())
# By byte value: whether one of them starts with it in UTF-8. No range of them spans two such bytes.
_DISPUTED_LEADS = np.isin(
    np.arange(256), [chr(int(point, 16)).encode()[0] for point in re.findall(r"\w+", _UNICODE_17)]
)
_FIRST_LEAD_BYTE = 0xC2


def build(spec: Spec, reference: Reference) -> "Gigatoken | None":
    if not _is_served(spec):
        return None
    try:
        if importlib.metadata.version("gigatoken") != VERSION:
            return None
        return Gigatoken(spec, reference)
    except BaseException as error:
        # No wheel for this platform, or a vocabulary that gigatoken refuses.
        if is_failure(error):
            return None
        raise


def _is_served(spec: Spec) -> bool:
    model = spec["model"]
    options = ("dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix")
    return (
        model["type"] == "BPE"
        and not any(model[option] for option in options)
        and pattern_of(spec) is not None
        and [step["type"] for step in parts(spec["normalizer"])] in ([], ["NFC"])
    )


class Gigatoken:
    name = f"gigatoken {VERSION}"
    longest_text = 16 << 20

    def __init__(self, spec: Spec, reference: Reference) -> None:
        self._reference = reference
        self._needs_nfc = bool(parts(spec["normalizer"]))
        self._lock = threading.Lock()

        plain, unusual = _sort_added_tokens(spec, reference)
        self._unusual_tokens = "|".join(map(regex_literal, unusual))

        ids = [*spec["model"]["vocab"].values(), *(token["id"] for token in spec["added_tokens"])]
        self._first_stand_in = max(ids) + 1
        model = _adapted(spec["model"], self._first_stand_in)
        given = spec | {"normalizer": None, "added_tokens": plain, "model": model}
        self._json = json.dumps(given)
        self._start()

    def _start(self) -> None:
        import gigatoken

        self._tokenizer: Any = gigatoken.Tokenizer.from_json(self._json)
        self._bytes_seen: int = 0

    def encode(self, texts: pa.Array) -> pa.ListArray:
        return routed(texts, self._is_unusual(texts), self._encode_usual, self._reference.encode)

    def _is_unusual(self, texts: pa.Array) -> Array:
        unusual = np.zeros(len(texts), bool)
        if self._unusual_tokens:
            unusual |= np.asarray(pc.match_substring_regex(texts, self._unusual_tokens))
        # Finding the few rows that could hold a disputed character is far quicker than searching them all.
        data, bounds = utf8(texts)
        high = np.flatnonzero(data >= _FIRST_LEAD_BYTE)
        rows = np.unique(np.searchsorted(bounds, high[_DISPUTED_LEADS[data[high]]], side="right") - 1)
        unusual[rows] |= np.asarray(pc.match_substring_regex(texts.take(rows), f"[{_DISPUTED}]"))
        for row in np.flatnonzero(np.diff(bounds) > self.longest_text).tolist():
            unusual[row] |= self._may_hold_a_huge_word(texts[row].as_py())
        if self._needs_nfc:
            # The two libraries normalize by different Unicode versions. Both leave alone what is NFC already.
            rows = np.flatnonzero(~np.asarray(pc.string_is_ascii(texts)))
            changed = [not unicodedata.is_normalized("NFC", text) for text in texts.take(rows).to_pylist()]
            unusual[rows[changed]] = True
        return unusual

    def _may_hold_a_huge_word(self, text: str) -> bool:
        words_of = self._reference.tokenizer.pre_tokenizer.pre_tokenize_str
        starts = range(0, len(text) - EXCERPT_CHARACTERS, BREAK_EVERY)
        return any(len(words_of(text[start : start + EXCERPT_CHARACTERS])) < 2 for start in starts)

    def _encode_usual(self, texts: pa.Array) -> pa.ListArray:
        documents = texts.cast(pa.binary()).to_pylist()
        with self._lock:
            ragged = self._tokenizer.encode_batch(documents).layout
            self._bytes_seen += texts.nbytes
            # A huge text comes alone, and the rest of its way needs the memory that its words take here.
            is_huge = len(texts) == 1 and texts.nbytes > self.longest_text
            if is_huge or self._bytes_seen > RESTART_BYTES:
                self._start()
        flat = np.asarray(ragged.content.data).view(np.int32)
        bounds = np.asarray(ragged.offsets.data)
        ids = id_lists(flat, bounds)
        stand_ins = np.flatnonzero(flat >= self._first_stand_in)
        if not len(stand_ins):
            return ids
        # The rows with a byte that the vocabulary lacks.
        lacking = np.zeros(len(texts), bool)
        lacking[np.searchsorted(bounds, stand_ins, side="right") - 1] = True
        return routed(texts, lacking, lambda _: ids.filter(~lacking), self._reference.encode)


def _adapted(model: Spec, first_stand_in: int) -> Spec:
    """The model with exactly the tokens that are spelled in the byte alphabet, and one for every byte."""
    alphabet = set(ByteLevel.alphabet())
    vocab, merges = model["vocab"], model["merges"]
    if not alphabet.issuperset("".join(vocab)):
        # No merge leads to such an entry in the reference, but gigatoken would take "  " for "ĠĠ".
        vocab = {token: number for token, number in vocab.items() if alphabet.issuperset(token)}
        merges = [pair for pair in merges if "".join(pair) in vocab]
    # SmolLM2 lacks some bytes, which the reference skips. A stand-in's id gives away the rows that hold one.
    stand_ins = {byte: number for number, byte in enumerate(sorted(alphabet - vocab.keys()), first_stand_in)}
    return model | {"vocab": vocab | stand_ins, "merges": merges}


def _sort_added_tokens(spec: Spec, reference: Reference) -> tuple[list[Spec], list[str]]:
    """The added tokens that one search for the leftmost, longest match finds rightly, and the text of the others."""
    tokens, normalizer = spec["added_tokens"], reference.tokenizer.normalizer
    # The reference takes these out first, and only then looks for the normalized ones.
    first = [token["content"] for token in tokens if not token["normalized"]]
    openings = {content[:length] for content in first for length in range(1, len(content) + 1)}
    prefix_space = parts(spec["pre_tokenizer"])[-1]["add_prefix_space"]

    plain, unusual = [], []
    for token in tokens:
        text = token["content"]
        if token["normalized"] and normalizer is not None:
            text = normalizer.normalize_str(text)
        runs_into_another = token["normalized"] and (
            any(text[start:] in openings for start in range(1, len(text))) or any(other in text for other in first)
        )
        # Under `split_special_tokens` it is plain text.
        ignored = token["special"] and reference.tokenizer.encode_special_tokens
        # Its match depends on its neighbours.
        conditional = token["lstrip"] or token["rstrip"] or token["single_word"]
        # gigatoken would also find it where the space is the one put before a text.
        false_start = prefix_space and text.startswith(" ")
        if runs_into_another or ignored or conditional or false_start or text != token["content"]:
            unusual.append(text)
        else:
            plain.append(token)
    return plain, unusual
