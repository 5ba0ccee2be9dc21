"""Where a text can be cut so that encoding the pieces apart gives the ids of the whole."""

import string
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines.base import Spec, parts
from wall_e_core.tokens.engines.patterns import pattern_of

METASPACE = "▁"
# A run of these is never cut: patterns, merges and added tokens that strip their sides all treat it as a whole.
_BLANKS = "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + METASPACE
_BLANKS += "".join(map(chr, range(0x2000, 0x200B)))
# Unicode's Prepend class, which forms one grapheme with a following space. Precompiled works on graphemes.
_PREPENDS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e\U000110bd\U000110cd"
_PREPENDS += "\U000111c2\U000111c3\U000113d1\U0001193f\U00011941\U00011a3a\U00011d46\U00011f02"
_PREPENDS += "".join(map(chr, range(0x11A84, 0x11A8A)))
# U+4000 to U+9FFF start with these bytes. All are ideographs, but for the hexagrams, which start E4 B7.
_IDEOGRAPH_LEADS = bytes(range(0xE4, 0xEA))
_HEXAGRAMS = (0xE4, 0xB7)

# These keep a space, and carry nothing across it.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "StripAccents"}
_SPACE_DROPPERS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


@dataclass(frozen=True)
class Cuts:
    # By byte value: whether a piece may start with it.
    starts: bytes
    # By the two bytes on either side of a cut, and by the two before it: whether it is allowed.
    across: Array
    after: Array

    def find(self, data: Array, rows: Array) -> Array:
        """The bounds of the pieces of `data`, which include the bounds of its `rows`."""
        # `translate` is the quickest look-up for every byte.
        is_cut = np.frombuffer(bytearray(data.data).translate(self.starts), np.bool_)
        # The rules below look two bytes back.
        is_cut[:2] = False
        candidates = np.flatnonzero(is_cut)
        # Every two neighbouring bytes as one number, so that a rule is one look-up.
        pairs = np.ndarray(max(len(data) - 1, 0), ">u2", data, strides=(1,))
        allowed = self.across.ravel()[pairs[candidates - 1]] & self.after.ravel()[pairs[candidates - 2]]
        is_cut[candidates[~allowed]] = False
        leads = np.flatnonzero(data[:-1] == _HEXAGRAMS[0])
        hexagrams = leads[data[leads + 1] == _HEXAGRAMS[1]]
        is_cut[hexagrams] = False
        is_cut = np.append(is_cut, True)
        is_cut[rows] = True
        return np.flatnonzero(is_cut)

    def coarse(self, data: Array, size: int) -> list[int]:
        """Within one text, a cut about every `size` bytes, where there is one. Finding them all would take far more."""
        found = []
        for start in range(size, len(data), size):
            block = data[start : start + size]
            first = int(self.find(block, np.zeros(1, np.int64))[1])
            # Of a character at the block's end, too little is seen to judge it.
            if first < len(block) - 1:
                found.append(start + first)
        return found


def cuts_for(spec: Spec, tokenizer: Tokenizer) -> Cuts | None:
    """The cuts that are safe for this tokenizer, or None if it is not known to have any."""
    model = spec["model"]
    if model.get("dropout") or model.get("alpha") or not _ends_words_at_spaces(spec):
        return None
    added = spec["added_tokens"]
    # These are looked for in normalized text, so the bytes around a cut say nothing about them.
    hidden = [token for token in added if token["normalized"] and parts(spec["normalizer"])]
    for token in hidden:
        if token["lstrip"] or token["rstrip"] or " " in tokenizer.normalizer.normalize_str(token["content"]):
            return None
    starts = b" "
    if all(map(_is_plain_word, hidden)):
        starts += _lone_characters(spec)
    return Cuts(
        starts=bytes(byte in starts for byte in range(256)),
        across=_allowed_across(added),
        after=_allowed_after(),
    )


def _is_plain_word(token: Spec) -> bool:
    """Whether a cut at punctuation or an ideograph can neither split this added token nor change where it matches."""
    return token["content"].isascii() and token["content"].isalnum() and not token["single_word"]


def _allowed_across(added_tokens: list[Spec]) -> Array:
    """No cut goes inside an added token, or beside one that looks at its neighbours."""
    allowed = np.ones((256, 256), bool)
    for token in added_tokens:
        content = np.frombuffer(token["content"].encode(), np.uint8)
        allowed[content[:-1], content[1:]] = False
        if token["single_word"] or token["lstrip"]:
            allowed[:, content[0]] = False
        if token["single_word"] or token["rstrip"]:
            allowed[content[-1], :] = False
    return allowed


def _allowed_after() -> Array:
    """No cut goes after a character that belongs with what follows it."""
    allowed = np.ones((256, 256), bool)
    for character in _BLANKS + _PREPENDS:
        encoded = character.encode()
        if len(encoded) == 1:
            allowed[:, encoded[0]] = False
        else:
            allowed[encoded[-2], encoded[-1]] = False
    return allowed


def _ends_words_at_spaces(spec: Spec) -> bool:
    """Whether nothing in the pipeline looks across the start of a run of spaces."""
    normalizers = {step["type"] for step in parts(spec["normalizer"])}
    if pattern_of(spec):
        return normalizers <= {"NFC"}
    match parts(spec["pre_tokenizer"]):
        case [{"type": first}, *rest] if first in _SPACE_DROPPERS:
            return normalizers <= _LOCAL_NORMALIZERS and all(map(_ignores_position, rest))
        case [{"type": "Digits"}, {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False}]:
            return normalizers <= {"NFC"}
        case [{"type": "Metaspace", "replacement": mark, "split": split}] if mark == METASPACE:
            return not normalizers and (split or _never_merges_words(spec["model"]))
    return False


def _ignores_position(step: Spec) -> bool:
    return step["type"] in {"Digits", "Punctuation"} or step.get("prepend_scheme") in {"always", "never"}


def _never_merges_words(model: Spec) -> bool:
    """Whether BPE over a whole text, as in Llama 2, has no token that runs from a word into the next space."""
    if model["type"] != "BPE" or model["ignore_merges"]:
        return False
    if model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        return False
    # Without an unknown token, an unknown character vanishes and the spaces around it can merge.
    if model["unk_token"] is None or METASPACE not in model["vocab"]:
        return False
    return not any(METASPACE in token.lstrip(METASPACE) for token in model["vocab"])


def _lone_characters(spec: Spec) -> bytes:
    """The first bytes of characters that BERT makes a word of their own. Cutting there leaves fewer distinct pieces."""
    match parts(spec["normalizer"]), parts(spec["pre_tokenizer"]):
        case [{"type": "BertNormalizer", "handle_chinese_chars": chinese}], [{"type": "BertPreTokenizer"}]:
            return string.punctuation.encode() + (_IDEOGRAPH_LEADS if chinese else b"")
    return b""
