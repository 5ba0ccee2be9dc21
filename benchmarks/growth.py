"""Whole exports of ten times the rows, columns, turns or text: time should grow in step, and memory hardly at all."""

import json
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measure import COMMAND, megabytes, process, under

ROWS = 1_000_000
# Short rows keep the disk small, and are the harder case: whatever is kept per row weighs more.
WORDS = 8
CASES = {
    "Split": (),
    "Split and tokenized": ("--preset", "classification", "--tokenizer", data.GPT2),
    "Streamed and split to Parquet": ("--stream", "--format", "parquet"),
}


def _wide(columns: int) -> list[dict[str, object]]:
    texts = data.texts(100, WORDS, np.random.default_rng(0)).to_pylist()
    return [
        {"text": text, "label": row % 2} | {f"c{column}": row * column for column in range(columns)}
        for row, text in enumerate(texts)
    ]


def _talkative(turns: int) -> list[dict[str, object]]:
    texts = data.texts(turns, WORDS, np.random.default_rng(0)).to_pylist()
    messages = [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]
    return [{"id": row, "messages": messages} for row in range(200)]


def _long(characters: int) -> list[dict[str, object]]:
    """Chinese has no spaces, so XLM-R's engine finds nowhere to cut it."""
    points = np.random.default_rng(0).integers(0x4E00, 0x5A00, characters, np.uint32)
    return [{"text": points.tobytes().decode("utf-32-le"), "label": 0}, {"text": "短", "label": 1}]


CLASSIFY = ("--preset", "classification", "--column", "text=text", "--column", "label=label", "--tokenizer")
# The smaller size, what makes the rows, and the options.
DIMENSIONS = {
    "columns": (300, _wide, (*CLASSIFY, data.BERT)),
    "turns": (100, _talkative, ("--preset", "sft", "--tokenizer", data.CHAT)),
    "characters": (1_300_000, _long, (*CLASSIFY, "FacebookAI/xlm-roberta-base")),
}


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    counts = [int(ROWS * scale), int(ROWS * scale) * 10]
    sources = [data.labelled(folder / f"{count}.jsonl", count, WORDS) for count in counts]
    figures = {"Data": " and ".join(f"{n:,} rows, {megabytes(path)}" for n, path in zip(counts, sources, strict=True))}
    for case, options in CASES.items():
        small, large = (
            process(folder, COMMAND, "export", source, "out", "--split-ratios", "0.9,0.1", "--json", *options)
            for source in sources
        )
        if [sum(json.loads(each.output)["card"]["size"].values()) for each in (small, large)] != counts:
            raise RuntimeError(f"{case}: rows are missing from the export.")
        growth = under(large.seconds / small.seconds, 11, "x")
        figures[f"{case}, time"] = f"{small.seconds:.1f} s, then {large.seconds:.1f} s: {growth}"
        if small.memory:
            growth = under(large.memory / small.memory, 2, "x")
            figures[f"{case}, peak RssAnon"] = (
                f"{small.memory / 1e6:.0f} MB, then {large.memory / 1e6:.0f} MB: {growth}"
            )
    return figures | _other_ways_to_grow(folder, scale)


def _other_ways_to_grow(folder: Path, scale: float) -> dict[str, str]:
    figures = {}
    for unit, (size, rows_of, options) in DIMENSIONS.items():
        sizes = [max(int(size * scale), 1) * factor for factor in (1, 10)]
        measured = []
        for each in sizes:
            source = folder / f"{unit}-{each}.jsonl"
            with source.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows_of(each))
            measured.append(process(folder, COMMAND, "export", source, "out", *options))
        small, large = measured
        figures[f"{sizes[0]:,}, then {sizes[1]:,} {unit}"] = (
            f"{small.seconds:.1f} s, then {large.seconds:.1f} s: {under(large.seconds / small.seconds, 11, 'x')}; "
            f"peak RssAnon {large.memory / 1e6:.0f} MB"
        )
    return figures
