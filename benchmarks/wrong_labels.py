"""How well labels that were changed at random are found, beside cleanlab.

`python -m benchmarks.wrong_labels SOURCE...` makes the same comparison on classification data of your own.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cleanlab.filter import find_label_issues
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import data
from wall_e_core.checks import classes
from wall_e_core.checks.recipes import subject_of
from wall_e_core.checks.rules.wrong_labels import likely_wrong_label
from wall_e_core.checks.runner import examine
from wall_e_core.checks.subject import Subject
from wall_e_core.config.recipe import Recipe
from wall_e_core.contents.ngrams import texts_of
from wall_e_core.pipeline import Run

ROWS = 2000
# One draw of a few dozen changes says little: its F1 can be 0.1 off the mean.
DRAWS = 5
CHANGED_SHARES = (0.03, 0.1, 0.2)
GENERATED = {
    "2 classes": {"classes": 2, "telling_words": 4},
    "20 classes": {"classes": 20, "telling_words": 4},
    "20 classes, faint": {"classes": 20, "telling_words": 2},
}
# cleanlab leaves the model to its user. It gets the best result of these strengths of regularisation.
INVERSE_PENALTIES = (1, 10, 100)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    figures = {}
    for name, shape in GENERATED.items():
        source = data.on_topics(folder / "clean.jsonl", max(int(ROWS * scale), 400), **shape)
        figures |= compare(folder, str(source), name, draws=max(int(DRAWS * scale), 1))
    return figures


def compare(folder: Path, source: str, name: str, *, draws: int = DRAWS) -> dict[str, str]:
    with mock.patch.dict(os.environ, WALL_E_HOME=str(folder / "home")):
        clean = _subject(source)
        texts, labels = texts_of(clean.table, clean.input_columns), classes.required(clean).codes
        figures = {}
        for share in CHANGED_SHARES:
            ours, theirs = [], []
            for seed in range(draws):
                noisy, is_changed = _with_changes(labels, share, seed)
                ours.append(_f1(_ours(folder, texts, noisy), is_changed))
                theirs.append([_f1(found, is_changed) for found in _cleanlabs(texts, noisy)])
            best = np.mean(theirs, axis=0).max()
            figures[f"F1, {name}, {share:.0%} changed"] = f"{np.mean(ours):.2f} against {best:.2f} for cleanlab"
    return figures


def _subject(source: str) -> Subject:
    return subject_of(Run(Recipe.parse({"dataset": {"path": source}, "preset": None, "checks": {"deep": True}})))


def _with_changes(labels: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    draw, count = np.random.default_rng(seed), labels.max() + 1
    is_changed = draw.permutation(len(labels)) < share * len(labels)
    others = (labels + draw.integers(1, count, len(labels))) % count
    return np.where(is_changed, others, labels), is_changed


def _ours(folder: Path, texts: list[str], labels: np.ndarray) -> np.ndarray:
    pq.write_table(pa.table({"text": texts, "label": labels}), folder / "noisy.parquet")
    is_listed = np.zeros(len(texts), bool)
    for finding in examine(_subject(str(folder / "noisy.parquet")), [likely_wrong_label]).findings:
        is_listed[finding.rows] = True
    return is_listed


def _cleanlabs(texts: list[str], labels: np.ndarray) -> list[np.ndarray]:
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True, dtype=np.float32)
    vectors = ngrams.fit_transform(texts)
    found = []
    for strength in INVERSE_PENALTIES:
        model = LogisticRegression(C=strength, max_iter=200)
        beliefs = cross_val_predict(model, vectors, labels, cv=FOLDS, method="predict_proba")
        found.append(find_label_issues(labels, beliefs, n_jobs=1))
    return found


def _f1(is_listed: np.ndarray, is_changed: np.ndarray) -> float:
    return 2 * (is_listed & is_changed).sum() / (is_listed.sum() + is_changed.sum())


if __name__ == "__main__":
    for given in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as work:
            for figure, value in compare(Path(work), given, Path(given).name).items():
                print(f"{figure}: {value}", flush=True)
