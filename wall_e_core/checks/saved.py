"""Remembering a check: whole, so that a repeat is quick, and in brief, for an export's card."""

import importlib.metadata
import json
import pickle
from pathlib import Path
from typing import Any

from wall_e_core.checks import against
from wall_e_core.checks.report import Report
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage import cache

FILE = "findings.json"
REPORT = "report.pickle"
# Besides those that made the rows and tokens, these decide what a check finds.
CHECKING_LAYERS = ("checks", "batching", "observing", "config", "profiling", "suggestion")
LIBRARIES = ("transformers", "torch", "datasets", "numpy", "pydantic", "scikit-learn")


def save_report(run: Run, report: Report) -> None:
    def write(folder: Path) -> None:
        # A fix holds a function. The cache is the user's own, and the key ties it to this very code.
        (folder / REPORT).write_bytes(pickle.dumps(report))

    cache.entry(_report_key(run), write)


def saved_report(run: Run) -> Report | None:
    """That of an earlier check of the same data by the same recipe."""
    saved = cache.read(_report_key(run), REPORT)
    return None if saved is None else pickle.loads(saved)


def _report_key(run: Run) -> str:
    tokenizer = run.preset.tokenizer_or_none if run.recipe.preset else None
    return cache.fingerprint(
        _full_key(run),
        cache.code_version(*CHECKING_LAYERS),
        [importlib.metadata.version(name) for name in LIBRARIES],
        run.recipe.model_dump(mode="json"),
        run.source.key,
        run.source.reading.name,
        tokenizer.limits if tokenizer else None,
    )


def save_result(run: Run, report: Report) -> None:
    def write(folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(report.for_card()), encoding="utf-8")

    cache.entry(_full_key(run), write)
    cache.entry(_quick_key(run), lambda folder: None)


def saved_result(run: Run) -> list[dict[str, Any]] | None:
    """The card's findings from an earlier check of the same data and settings; None if there was none."""
    if not cache.has(_quick_key(run)):
        return None
    try:
        saved = cache.read(_full_key(run), FILE)
    except (WallEError, OSError):
        # The tokenizer or the evaluation set is gone, so nothing shows that the result still holds.
        return None
    if saved is None:
        return None
    accepts = run.recipe.checks.accepts
    return [finding | {"accepted": accepts(finding["code"], finding["severity"])} for finding in json.loads(saved)]


def _quick_key(run: Run) -> str:
    """What is known without loading a tokenizer. Its entry only says that looking further is worth it."""
    recipe = run.recipe
    batching = recipe.batching.model_dump(mode="json") if recipe.preset else None
    # Source columns reach a collator only if Trainer leaves them in.
    may_keep_columns = bool(recipe.batching.forward) or not recipe.batching.remove_unused_columns
    return cache.fingerprint(
        "checked",
        cache.code_version("checks", "batching", "observing"),
        run.rows.key,
        run.training_split,
        batching,
        may_keep_columns and recipe.export.source_columns,
        bool(recipe.checks.against),
        recipe.checks.deep,
    )


def _full_key(run: Run) -> str:
    tokens = None
    if run.recipe.preset:
        config = run.preset.config
        # The name matters beside the files: it leads to the model's limits.
        tokens = [run.preset.ingredients(), config.tokenizer]
    return cache.fingerprint(_quick_key(run), tokens, [other.rows.key for other in against.load(run)])
