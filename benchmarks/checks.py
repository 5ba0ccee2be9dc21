"""What checking a million short rows costs, against tokenizing them."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import data
from benchmarks.measure import COMMAND, process, under
from wall_e_core.checks import run_checks
from wall_e_core.checks.recipes import subject_of
from wall_e_core.checks.rules import RULES, repeats
from wall_e_core.checks.runner import examine
from wall_e_core.config.recipe import Recipe
from wall_e_core.pipeline import Run
from wall_e_core.tokens import loading

FULL_SIZE = 1_000_000
SMALL_ROWS = 3000
TOKENIZER = "google-bert/bert-base-uncased"


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    rows = max(int(FULL_SIZE * scale), 400)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as work, mock.patch.dict(os.environ, WALL_E_HOME=work):
        # Importing torch and the model class costs the same for ten rows, so it is done first.
        run_checks(_run(Path(work), 200))
        whole, quarter = _run(Path(work), rows), _run(Path(work), rows // 4)
        first = _first_finding(_run(Path(work), rows + 1))
        tokenizing = _timed(lambda: whole.tokens)
        subjects = subject_of(whole), subject_of(quarter)
        rest = [rule for rule in RULES if rule is not repeats.near_duplicates]
        checking = _timed(lambda: examine(subjects[0], rest))
        examine(subjects[1], rest)
        near, fewer = (_timed(lambda s=subject: examine(s, [repeats.near_duplicates])) for subject in subjects)  # type: ignore[misc]
    small = data.labelled(folder / "small.jsonl", SMALL_ROWS, mean_words=12)
    command = (COMMAND, "check", small, "--preset", "classification", "--tokenizer", TOKENIZER, "--fail-on", "never")
    once, again = process(folder, *command), process(folder, *command, after=command)
    return {
        f"The first finding, {rows:,} short rows": under(first, 3, " s"),
        f"wall-e check, {SMALL_ROWS:,} rows": f"{once.seconds:.1f} s, and {again.seconds:.1f} s when repeated",
        f"All checks but near-duplicates, {rows:,} short rows": (
            f"{checking:.1f} s, {checking / tokenizing:.1f} times the tokenizing ({tokenizing:.1f} s)"
        ),
        f"Near-duplicates, {rows:,} short rows": f"{near:.1f} s; a quarter of the rows {fewer:.1f} s",
    }


def _run(folder: Path, rows: int) -> Run:
    """Loaded, not yet tokenized: labelled texts of 6 to 20 words, one in a hundred a repeat and one a near copy."""
    vocabulary = loading.load(TOKENIZER).hf.get_vocab()
    words = np.array(sorted((word for word in vocabulary if word.isascii() and word.isalpha()), key=vocabulary.get))
    chance = np.random.default_rng(0)
    ends = np.cumsum(chance.integers(6, 21, rows)).tolist()
    drawn = words.astype(object)[(len(words) * chance.random(ends[-1]) ** 3).astype(int)].tolist()
    texts = [" ".join(drawn[start:end]).capitalize() + "." for start, end in zip([0, *ends], ends, strict=False)]
    for row in range(100, rows, 100):
        texts[row], texts[row - 1] = texts[row - 100 + 4], "So " + texts[row - 50]
    path = folder / f"{rows}.parquet"
    pq.write_table(pa.table({"text": texts, "label": np.arange(rows) % 4}), path)
    loaded = Run(Recipe.parse({"dataset": {"path": str(path)}, "preset": {"tokenizer": TOKENIZER}}))
    _ = loaded.preset
    return loaded


def _first_finding(loaded: Run) -> float:
    start, heard = time.perf_counter(), []
    run_checks(loaded, lambda code, findings: heard.append((time.perf_counter(), findings)))
    return next(moment for moment, findings in heard if findings) - start


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
