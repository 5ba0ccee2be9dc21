"""One huge record beside a few short ones: every use of it should stay under 2 GB, or refuse it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.measure import call, under

BYTES = 40_000_000
SHORT_BYTES, SHORT_ROWS = 200, 3
TARGET_GB = 2
T5, XLM = "google-t5/t5-small", "FacebookAI/xlm-roberta-base"
# In the file, with their punctuation.
WORD_BYTES, TAGGED_WORD_BYTES, TURN_BYTES = 4.5, 12, 440

Row = dict[str, Any]
Writer = Callable[[int], str]


def english(size: int) -> str:
    sentences = data.texts(int(size / WORD_BYTES / 8) + 2, 8, np.random.default_rng(size))
    return " ".join(sentences.to_pylist())[:size].strip()


def chinese(size: int) -> str:
    """Sentences of about twenty characters, and no spaces."""
    draw = np.random.default_rng(size)
    points = draw.integers(0x4E00, 0x5A00, size // 3, np.uint32)
    points[draw.random(len(points)) < 0.05] = ord("。")
    return points.tobytes().decode("utf-32-le")


def emoji(size: int) -> str:
    """English with one emoji, which makes Python take four bytes for each character."""
    return f"{english(size - 5)} 😀"


def _turns(*texts: str) -> list[Row]:
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]


def _many_turns(write: Writer, size: int) -> Row:
    text, count = write(size), 2 * max(size // TURN_BYTES // 2, 1)
    step = len(text) // count
    return {"messages": _turns(*(text[turn * step : (turn + 1) * step] for turn in range(count)))}


def _tagged(write: Writer, size: int) -> Row:
    words = write(int(size * WORD_BYTES / TAGGED_WORD_BYTES)).split()
    return {"tokens": words, "ner_tags": ["B-PER"] + ["O"] * (len(words) - 1)}


def _question(write: Writer, size: int) -> Row:
    context = f"{write(size)} Ada"
    return {"question": "Who?", "context": context, "answers": {"text": ["Ada"], "answer_start": [len(context) - 3]}}


# Each makes a row of about so many bytes.
SHAPES: dict[str, Callable[[Writer, int], Row]] = {
    "text": lambda write, size: {"text": write(size)},
    "labelled text": lambda write, size: {"text": write(size), "label": size % 2},
    "unused list": lambda write, size: {"text": write(40), "label": size % 2, "words": write(size // 2).split()},
    "text with classes": lambda write, size: {"text": write(size), "labels": ["a", "b"][size % 2 :]},
    "text with spans": lambda write, size: {"text": write(size), "spans": [{"start": 0, "end": 3, "label": "PER"}]},
    "list of words": _tagged,
    "passage": _question,
    "choices": lambda write, size: {"question": write(size), "choices": ["a", "b", "c", "d"], "label": size % 4},
    "translation": lambda write, size: {"source": write(size // 2), "target": write(size // 2 + 3)},
    "pair": lambda write, size: {"anchor": write(size // 2), "positive": write(size // 2 + 3)},
    "turn": lambda write, size: {"messages": _turns("Go on", write(size))},
    "many turns": _many_turns,
    "completion": lambda write, size: {"prompt": "Go on: ", "completion": write(size)},
    "rated completion": lambda write, size: {"prompt": "Go on: ", "completion": write(size), "label": size % 2 == 0},
    "two answers": lambda write, size: {"prompt": "Go", "chosen": write(size // 2), "rejected": write(size // 2 + 3)},
    "prompt": lambda write, size: {"prompt": write(size)},
    "ids": lambda write, size: {"input_ids": np.random.default_rng(size).integers(1000, 30_000, size // 7).tolist()},
}


@dataclass(frozen=True)
class Case:
    preset: str
    shape: str
    write: Writer
    tokenizer: str
    settings: Row = field(default_factory=dict)

    def source(self, path: Path, size: int) -> Path:
        sizes = [size, *range(SHORT_BYTES, SHORT_BYTES + SHORT_ROWS)]
        with path.open("w", encoding="utf-8") as file:
            for each in sizes:
                print(json.dumps(SHAPES[self.shape](self.write, each), ensure_ascii=False), file=file)
        return path

    def recipe(self, source: Path) -> Row:
        preset = {"name": self.preset, "tokenizer": self.tokenizer, **self.settings}
        return {"dataset": {"path": str(source)}, "preset": preset}


CASES = (
    Case("classification", "labelled text", chinese, XLM),
    Case("classification", "labelled text", emoji, XLM),
    Case("classification", "unused list", english, XLM),
    Case("masked-lm", "text", chinese, data.BERT),
    Case("causal-lm", "text", chinese, data.GPT2, {"pack": True}),
    Case("seq2seq", "translation", english, T5),
    Case("token-classification", "list of words", english, data.BERT),
    Case("token-classification", "list of words", english, XLM),
    Case("question-answering", "passage", english, data.BERT),
    Case("sft", "turn", chinese, data.CHAT),
    Case("sft", "many turns", english, data.CHAT),
    Case("preference", "two answers", english, data.CHAT),
)


def uses(settings: Row) -> dict[str, Callable[[], object]]:
    from wall_e_core import api
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.explore.tokens import view_row
    from wall_e_core.pipeline import Run

    # Otherwise each window of a passage would repeat the whole, which is refused.
    recipe = Recipe.parse(settings).edit("export", source_columns=settings["preset"]["name"] != "question-answering")
    run = Run(recipe)
    return {
        "inspect": lambda: api.inspect_dataset(recipe),
        "export": lambda: api.export_dataset(recipe, "out"),
        "check": lambda: api.check_dataset(recipe),
        "batch": lambda: api.preview_batch(recipe),
        "token view": lambda: view_row(run.preset, run.source_rows([0])),
    }


def refused_uses(settings: Row) -> list[str]:
    from wall_e_core.errors import WallEError

    refused = []
    for name, use in uses(settings).items():
        try:
            use()
        except WallEError:
            refused.append(name)
    return refused


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    size = max(int(BYTES * scale), SHORT_BYTES)
    figures = {"Data": f"a record of {size / 1e6:g} MB, through inspect, export, check, batch and the token view"}
    for case in CASES:
        measured = call(folder, refused_uses, case.recipe(case.source(folder / "rows.jsonl", size)))
        figure = f"{measured.seconds:.0f} s, peak RssAnon {under(measured.memory / 1e9, TARGET_GB, ' GB')}"
        if measured.result:
            figure += f"; refused by {', '.join(measured.result)}"
        figures[f"{case.preset}, {case.shape} in {case.write.__name__.title()}, {case.tokenizer}"] = figure
    return figures
