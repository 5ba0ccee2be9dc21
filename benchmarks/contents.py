"""The first map, `check --deep`, and what the scans for sensitive values and benchmark items add to a check."""

import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import data
from benchmarks.measure import call, megabytes, under

MAP_TARGETS = {3000: 10, 1_000_000: 30}
DEEP_ROWS, DEEP_TARGET = 100_000, 120
CLASSES = 50
SCANNED = {"labelled texts": (data.labelled, 200_000), "conversations": (data.conversations, 20_000)}
BENCHMARK_ROWS = 1500
SCANS = {"sensitive values": ("personal-data", "secret"), "benchmark items": ("benchmark-overlap",)}
LEAST_ROWS = 1000


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    def scaled(rows: int) -> int:
        return max(int(rows * scale), LEAST_ROWS)

    figures = {}
    for rows, target in MAP_TARGETS.items():
        source = data.on_topics(folder / "topics.jsonl", scaled(rows), classes=CLASSES, mean_words=48)
        figures[f"First map of {scaled(rows):,} rows ({megabytes(source)})"] = _whole(folder, first_map, source, target)
    source = data.on_topics(folder / "deep.jsonl", scaled(DEEP_ROWS), classes=CLASSES, mean_words=48)
    figures[f"check --deep, {scaled(DEEP_ROWS):,} rows"] = _whole(folder, deep_check, source, DEEP_TARGET)

    benchmark = data.on_topics(folder / "benchmark.jsonl", BENCHMARK_ROWS, classes=CLASSES, mean_words=45)
    for name, (write, rows) in SCANNED.items():
        source = write(folder / "scanned.jsonl", scaled(rows))
        seconds = call(folder, check_in_parts, source, benchmark).result
        rest = seconds.pop("rest")
        each = ", ".join(f"{scan} {spent:.1f} s" for scan, spent in seconds.items())
        added = under(100 * sum(seconds.values()) / rest, 50, "%")
        figures[f"Scans, {scaled(rows):,} {name}"] = f"{each}, the rest {rest:.1f} s of processor time: {added}"
    for rows in (250_000, 1_000_000):
        source = data.labelled(folder / "scanned.jsonl", scaled(rows))
        peak = call(folder, scans_alone, source, benchmark).memory
        figures[f"Loading and scanning {megabytes(source)}"] = f"{peak / 1e6:.0f} MB of memory"
    return figures


def _whole(folder: Path, work: Callable[[str], float], source: Path, target: float) -> str:
    """From the start of a process, so with its imports and the reading of the file."""
    measured = call(folder, work, source)
    return (
        f"{under(measured.seconds, target)} ({measured.result:.1f} s of processor time, {measured.memory / 1e6:.0f} MB)"
    )


def _run(source: str, **sections: object):
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.pipeline import Run

    return Run(Recipe.parse({"dataset": {"path": source}, **sections}))


def first_map(source: str) -> float:
    from wall_e_core.explore import atlas
    from wall_e_core.explore.corpus import Corpus

    corpus = Corpus.of(_run(source))
    assert atlas.make(corpus, every_row=corpus.is_quick).topics
    return time.process_time()


def deep_check(source: str) -> float:
    from wall_e_core.checks import run_checks

    report = run_checks(_run(source, preset={"tokenizer": data.BERT}, checks={"deep": True}))
    assert "likely-wrong-label" not in report.skipped
    return time.process_time()


def check_in_parts(source: str, benchmark: str) -> dict[str, float]:
    """The rest is the tokenizing and the other rules, without the imports."""
    from wall_e_core.checks import run_checks
    from wall_e_core.checks.recipes import subject_of
    from wall_e_core.checks.rules import RULES
    from wall_e_core.checks.runner import examine

    run_checks(_run("sample:chat", preset={"tokenizer": data.CHAT}))
    job = _run(source, preset={"tokenizer": data.CHAT}, checks={"against": benchmark})
    _ = job.preset
    start = time.process_time()
    subject = subject_of(job)
    examine(subject, [rule for rule in RULES if not any(rule.code in codes for codes in SCANS.values())])
    seconds = {"rest": time.process_time() - start}
    for name, codes in SCANS.items():
        start = time.process_time()
        assert not examine(subject, [rule for rule in RULES if rule.code in codes]).skipped
        seconds[name] = time.process_time() - start
    return seconds


def scans_alone(source: str, benchmark: str) -> None:
    from wall_e_core.checks.recipes import subject_of
    from wall_e_core.checks.rules import RULES
    from wall_e_core.checks.runner import examine

    subject = subject_of(_run(source, preset=None, checks={"against": benchmark}))
    assert not examine(subject, [rule for rule in RULES if any(rule.code in codes for codes in SCANS.values())]).skipped
