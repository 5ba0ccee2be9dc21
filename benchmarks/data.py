"""Generated text with the statistics that matter to a tokenizer: Zipf-distributed words and a long tail of new ones."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BERT = "google-bert/bert-base-uncased"
GPT2 = "openai-community/gpt2"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 300_000
CORE_VOCABULARY = 10_000
LABELS = ("business", "science", "sport", "world")
BLOCK_ROWS = 20_000
WORDS_OF_A_CLASS, FIRST_TELLING_WORD = 20, 2000


@cache
def _words() -> pa.Array:
    """Commonest first: the whole words that GPT-2 knows, then compounds, numbers and accented words."""
    from huggingface_hub import hf_hub_download

    known = json.loads(Path(hf_hub_download(GPT2, "tokenizer.json")).read_bytes())["model"]["vocab"]
    words = [w[1:] for w in sorted(known, key=known.get) if w[0] == "Ġ" and w[1:].isascii() and w[1:].isalpha()]
    common, draw = len(words), np.random.default_rng(0)
    for a, b, kind in draw.integers(0, [common, common, 10], (VOCABULARY - common, 3)).tolist():
        shapes = (f"{a}.{b % 100}", f"{words[a]}é{words[b][-2:]}", f"{words[a]}-{words[b]}", f"{words[a]}’s")
        words.append(shapes[kind] if kind < len(shapes) else words[a] + words[b].lower())
    return pa.array(words)


@cache
def _shares() -> np.ndarray:
    """Zipf's law in two regimes: frequency falls with the rank, and past a core vocabulary with its square."""
    ranks = np.arange(1, VOCABULARY + 1)
    total = np.cumsum(1 / ranks / np.maximum(ranks / CORE_VOCABULARY, 1))
    return total / total[-1]


def texts(count: int, mean_words: int, draw: np.random.Generator) -> pa.Array:
    offsets = np.cumsum([0, *draw.integers(max(mean_words // 4, 1), mean_words * 7 // 4 + 1, count)], dtype=np.int32)
    ranks = np.searchsorted(_shares(), draw.random(offsets[-1]))
    marks = pa.array([".", ",", ""]).take(np.minimum(draw.integers(0, 16, offsets[-1]), 2))
    words = pc.binary_join_element_wise(_words().take(ranks), marks, "")
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ")


def labelled(path: Path, rows: int, mean_words: int = 52) -> Path:
    """JSON Lines with an id, a text, a label and a score. The default makes a row about 300 bytes."""
    draw = np.random.default_rng(1)
    with path.open("w", encoding="utf-8") as file:
        for start, count in _blocks(rows):
            # No generated word needs escaping.
            cells = zip(texts(count, mean_words, draw).to_pylist(), draw.random(count).tolist(), strict=True)
            file.writelines(
                f'{{"id": {at}, "text": "{text}", "label": "{LABELS[int(score * 1e6) % 4]}", "score": {score:.4f}}}\n'
                for at, (text, score) in enumerate(cells, start)
            )
    return path


def on_topics(path: Path, rows: int, *, classes: int, telling_words: int = 4, mean_words: int = 16) -> Path:
    """Labelled texts that can be learnt: each ends in a few words of its class, which shares half with the next."""
    draw = np.random.default_rng(3)
    with path.open("w", encoding="utf-8") as file:
        for _, count in _blocks(rows):
            labels = draw.integers(0, classes, count)
            offsets = draw.integers(0, WORDS_OF_A_CLASS, (telling_words, count))
            ranks = FIRST_TELLING_WORD + labels * WORDS_OF_A_CLASS // 2 + offsets
            parts = [texts(count, mean_words, draw), *(_words().take(each) for each in ranks)]
            cells = zip(pc.binary_join_element_wise(*parts, " ").to_pylist(), labels.tolist(), strict=True)
            file.writelines(f'{{"text": "{text}", "label": "class {label}"}}\n' for text, label in cells)
    return path


def conversations(path: Path, rows: int) -> Path:
    """One to three exchanges each; one in four has a system prompt."""
    draw = np.random.default_rng(2)
    with path.open("w", encoding="utf-8") as file:
        for _, count in _blocks(rows):
            asked, answered = (iter(texts(count * 4, words, draw).to_pylist()) for words in (25, 90))
            for exchanges, system in draw.integers([1, 0], [4, 4], (count, 2)).tolist():
                turns = [] if system else [{"role": "system", "content": next(asked)}]
                for _ in range(exchanges):
                    turns.append({"role": "user", "content": next(asked)})
                    turns.append({"role": "assistant", "content": next(answered)})
                file.write(json.dumps({"messages": turns}, ensure_ascii=False) + "\n")
    return path


def _blocks(rows: int) -> Iterator[tuple[int, int]]:
    return ((start, min(BLOCK_ROWS, rows - start)) for start in range(0, rows, BLOCK_ROWS))
