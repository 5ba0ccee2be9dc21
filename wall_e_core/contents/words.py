"""The words that tell a group of texts from the others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from wall_e_core.storage.tables import Array

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Python does not count the vowel signs of Indic scripts, or combining accents, as letters.
MARKS = "\u0300-\u036f\u0900-\u0963\u0971-\u0dff"
WORD = re.compile(rf"(?:[^\W\d_{UNSPACED}]|[{MARKS}]){{2,30}}")
UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{2,}}")
CHINESE_PARTICLES = re.compile("[的了是在和吗呢]")
# Without spaces, any stretch of these lengths may be a word.
STRETCHES = (2, 3, 4)
# What is left of "didn't" and its like.
STOP_WORDS = ENGLISH_STOP_WORDS | {"didn", "doesn", "don", "hasn", "haven", "isn", "wasn", "ll", "ve", "did", "does"}
TELLING_WORDS = 8
CANDIDATES = 200
# A stretch is part of a longer word if that accounts for this share of its uses.
PART_OF_LONGER = 0.7


def _words(text: str) -> Iterator[str]:
    """
    >>> list(_words("The fee: 我的手续费"))
    ['fee', '手续', '续费', '手续费']
    """
    yield from (word for word in WORD.findall(text.lower()) if word not in STOP_WORDS)
    for run in UNSPACED_RUN.findall(CHINESE_PARTICLES.sub(" ", text)):
        for length in STRETCHES:
            yield from (run[start : start + length] for start in range(len(run) - length + 1))


def telling_words(texts: Sequence[str], groups: Array) -> list[tuple[str, ...]]:
    """For each group, counted from 0: words that many of its texts have, and few others.

    >>> import numpy as np
    >>> telling_words(["my lost card", "a card, lost", "card 手续费", "有手续费 card"], np.array([0, 0, 1, 1]))
    [('lost',), ('手续费',)]
    """
    within = [Counter[str]() for _ in range(groups.max() + 1)]
    overall = Counter[str]()
    for text, group in zip(texts, groups, strict=True):
        words = set(_words(text))
        within[group].update(words)
        overall.update(words)
    telling = []
    for group, counts in enumerate(within):
        share = (groups == group).mean()
        # The word's part in how far the group's vocabulary diverges from the whole's.
        scores = {word: count * log(count / overall[word] / share) for word, count in counts.items() if count > 1}
        ranked = sorted((word for word in scores if scores[word] > 0), key=lambda word: (-scores[word], word))
        telling.append(_distinct(ranked[:CANDIDATES], counts))
    return telling


def _distinct(ranked: list[str], counts: Counter[str]) -> tuple[str, ...]:
    """The best words, without fragments of others or mere variants of them."""
    chosen: list[str] = []
    for word in ranked:
        longer = [other for other in ranked if word in other and other != word]
        if UNSPACED_RUN.match(word) and any(counts[other] >= PART_OF_LONGER * counts[word] for other in longer):
            continue
        if not any(_overlap(word, other) for other in chosen):
            chosen.append(word)
        if len(chosen) == TELLING_WORDS:
            break
    return tuple(chosen)


def _overlap(word: str, other: str) -> bool:
    if UNSPACED_RUN.match(word):
        return any(word[start : start + 2] in other for start in range(len(word) - 1))
    return word.startswith(other) or other.startswith(word)
