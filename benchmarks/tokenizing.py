"""Tokenizing and exporting a classification set, against plain `datasets` code that gives the same ids."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measure import COMMAND, call, faster, megabytes, process, timed

ROWS = 500_000
SMALL_ROWS = 3000
MAX_LENGTH = 512


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    source = data.labelled(folder / "rows.jsonl", int(ROWS * scale))
    small = data.labelled(folder / "small.jsonl", SMALL_ROWS, mean_words=12)
    figures = {"Data": f"{int(ROWS * scale):,} rows, {megabytes(source)}"}
    for name in (data.BERT, data.GPT2, data.CHAT):
        # This one goes first, as it also downloads the tokenizer.
        stage = call(folder, our_stage, source, name).result
        options = ("--preset", "classification", "--tokenizer", name, "--max-length", MAX_LENGTH)
        first_use = (COMMAND, "export", "sample:intents", "first", *options)
        export = process(folder, COMMAND, "export", source, "out", *options, after=first_use)
        little = process(folder, COMMAND, "export", small, "out", *options, after=first_use)
        importing = process(folder, sys.executable, "-c", "from transformers import AutoTokenizer")
        figures[f"{name}, export of {SMALL_ROWS:,} rows"] = faster(little.seconds, importing.seconds, "the import", 2)
        # The baseline is most of this benchmark's time, so only one tokenizer also gets a process for each core.
        counts = (None, os.cpu_count()) if name == data.BERT else (None,)
        plain = {count: call(folder, plain_export, source, name, count) for count in counts}
        if any(each.result["ids"] != stage["ids"] for each in plain.values()):
            raise RuntimeError(f"The ids of {name} differ from those of datasets.")
        whole = {count: each.seconds - each.result["checking"] for count, each in plain.items()}
        mapped = {count: each.result["map"] for count, each in plain.items()}
        for title, ours, theirs, target in (
            ("tokenizing stage", stage["stage"], mapped, 10),
            ("whole export", export.seconds, whole, 12),
        ):
            best = min(theirs, key=theirs.__getitem__)
            tuned = f"; {theirs[best] / ours:.1f}x at its best num_proc ({best} of {counts})" if counts[1:] else ""
            figures[f"{name}, {title}"] = faster(ours, theirs[None], "datasets", target) + tuned
        figures[f"{name}, bare engine ({stage['engine']})"] = faster(stage["bare"], mapped[None], "datasets")
    return figures


def our_stage(source: str, name: str) -> dict[str, Any]:
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.pipeline import Run
    from wall_e_core.storage.tables import shards
    from wall_e_core.tokens import engines

    preset = {"name": "classification", "tokenizer": name, "max_length": MAX_LENGTH}
    job = Run(Recipe.parse({"dataset": {"path": source}, "preset": preset}))
    tokenizer = job.preset.tokenizer
    stage = timed(lambda: job.tokens)
    # A new engine, so that it remembers no word. Building it is not counted.
    engine = engines.choose(tokenizer.backend)
    used = engine.name
    texts = [shard["text"].combine_chunks() for shard in shards(job.rows.table)]
    bare = timed(lambda: [len(engine.encode(each)) for each in texts])
    if used not in job.tokens.engines:
        used += ", which the stage did not use"
    return {"stage": stage, "bare": bare, "engine": used, "ids": _hash(job.tokens.table)}


def plain_export(source: str, name: str, num_proc: int | None) -> dict[str, Any]:
    import datasets
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    rows = datasets.load_dataset("json", data_files=source, split="train")
    start = time.perf_counter()
    tokens = rows.map(
        lambda batch: tokenizer(batch["text"], truncation=True, max_length=MAX_LENGTH),
        batched=True,
        remove_columns=["text"],
        num_proc=num_proc,
    )
    mapped = time.perf_counter() - start
    tokens.save_to_disk("out")
    start = time.perf_counter()
    ids = _hash(tokens.data.table)
    return {"map": mapped, "ids": ids, "checking": time.perf_counter() - start}


def _hash(table: Any) -> str:
    from wall_e_core.export.digest import ContentHash

    content = ContentHash()
    content.update("", table.select(["input_ids"]))
    return content.hexdigest()
