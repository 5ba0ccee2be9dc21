"""Which labels are probably wrong.

A linear model scores each row without having seen it. Its scores are then read as a mixture: a label either follows
from the text, or is a slip. Fitting that mixture gives the share of slips, and each row's probability of being one, so
the list can end where its expected F1 is highest, and not at a fixed share.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special
from sklearn.svm import LinearSVC

from wall_e_core.contents.ngrams import Ngrams
from wall_e_core.storage.tables import Array, sample_positions

FOLDS = 5
# With few rows, it pays to keep fewer of them from each model, and there is time for more models.
FEW_ROWS, FOLDS_OF_FEW_ROWS = 5000, 10
# No row is listed with less doubt, so that clean data gets a short list or none.
LEAST_DOUBT = 0.25
# What the models learn from is bounded in rows, in characters, and in characters times classes, which sets the time.
MOST_ROWS, MOST_CHARACTERS, MOST_WORK = 50_000, 4_000_000, 150_000_000
MOST_NGRAMS, MOST_WEIGHTS = 60_000, 4_000_000
BLOCK_ROWS, COMPARED_ROWS_AT_ONCE = 5000, 100
# Enough to tell the usual length of a text.
MEASURED_ROWS = 500
# Of the time. The rest goes to scoring every row.
FITTING_SHARE = 0.7
REGULARISATION = 0.3
# Among few classes, slips add up and blunt the models. If there are many, they learn again without the doubtful rows.
FEW_CLASSES, MANY_SLIPS, DISTRUSTED = 3, 0.04, 0.5
MOST_SLIPS = 0.45
# A weak model fits many slips as well as none. This prior, of 5% on average, settles that for few.
SLIPS_PENALTY = 20
# And a few sure misses fit a blunt model as well as a few slips. A gamma prior settles that for slips.
USUAL_SHARPNESS, SHARPNESS_PRIOR = 12, 4
# With two classes, a blunter model than this would explain any number of slips away.
LEAST_SHARPNESS, MOST_SHARPNESS = 2.5, 50
# A class's own rate of slips is pulled towards the common one, as if this many more slips had been seen.
PRIOR_SLIPS = 10
# To count as better than chance, the mean recall must beat it by this much, and by three standard errors.
LEAST_LEAD = 0.05
SIMILAR_ROWS = 3

Read = Callable[[Array], list[str]]
Advance = Callable[[float], None]


@dataclass(frozen=True)
class LabelVerdict:
    """Arrays have one value for each row."""

    predicted: Array
    likelier: Array
    """The best class other than the row's own."""
    doubt: Array
    """The probability that the label is wrong."""
    recall: float
    """The mean over the classes of the share of their rows that the model gets right."""
    beats_chance: bool
    learnt_from: int

    @property
    def ranked(self) -> Array:
        """The doubtful rows, the most doubtful first."""
        order = np.argsort(-self.doubt, kind="stable")
        expected_slips = self.doubt[order].cumsum()
        expected_f1 = 2 * expected_slips / (np.arange(1, len(order) + 1) + expected_slips[-1])
        best = order[: expected_f1.argmax() + 1]
        return best[self.doubt[best] >= LEAST_DOUBT]


@dataclass(frozen=True)
class _Noise:
    sharpness: float
    """Turns scores into log-probabilities."""
    slips: Array
    """For each class, the probability that a row of another class is given it."""

    def shares(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """How likely each label is as the truth, and as a slip."""
        belief = special.softmax(scores * self.sharpness, axis=1)[np.arange(len(labels)), labels]
        kept = np.maximum(1 - (self.slips.sum() - self.slips[labels]), 1 - MOST_SLIPS)
        return belief * kept, (1 - belief) * self.slips[labels]

    def doubt(self, scores: Array, labels: Array) -> Array:
        true, slipped = self.shares(scores, labels)
        return np.asarray(slipped / (true + slipped))

    @staticmethod
    def fit(scores: Array, labels: Array) -> "_Noise":
        sizes = np.bincount(labels, minlength=scores.shape[1]) + 1
        noise = _Noise._fit_to(scores, labels, sizes / sizes.sum())
        seen = np.bincount(labels, noise.doubt(scores, labels), len(sizes))
        others = sizes.sum() - sizes
        rates = (seen + PRIOR_SLIPS) / (others + PRIOR_SLIPS / noise.slips)
        return _Noise._fit_to(scores, labels, rates / rates.sum())

    @staticmethod
    def _fit_to(scores: Array, labels: Array, proportions: Array) -> "_Noise":
        """The likeliest sharpness and share of slips, if slips fall on the classes in these proportions."""
        spread = proportions / (1 - proportions.min())

        def surprise(guess: Array) -> float:
            sharpness, share = np.exp(guess)
            true, slipped = _Noise(sharpness, share * spread).shares(scores, labels)
            prior = SHARPNESS_PRIOR * (np.log(sharpness) - sharpness / USUAL_SHARPNESS) - SLIPS_PENALTY * share
            return float(-np.log(true + slipped).sum() - prior)

        bounds = np.log([(LEAST_SHARPNESS, MOST_SHARPNESS), (1e-4, MOST_SLIPS)])
        sharpness, share = np.exp(optimize.minimize(surprise, np.log([6, 0.05]), bounds=bounds, tol=1e-6).x)
        return _Noise(sharpness, share * spread)


@dataclass(frozen=True)
class _Model:
    weights: Array
    """N-grams by classes."""
    biases: Array

    @staticmethod
    def fit(vectors: sparse.csr_matrix, labels: Array, classes: int) -> "_Model":
        # A class that this fold lacks gets the score of a sure miss.
        weights, biases = np.zeros((vectors.shape[1], classes), np.float32), np.full(classes, -1.0)
        if len(np.unique(labels)) < 2:
            return _Model(weights, biases)
        svm = LinearSVC(C=REGULARISATION, dual=True, tol=0.1, random_state=0).fit(vectors, labels)
        # Of two classes, scikit-learn scores only the second.
        signs = np.array([-1, 1]) if len(svm.classes_) == 2 else 1
        weights[:, svm.classes_] = svm.coef_.T * signs
        biases[svm.classes_] = svm.intercept_ * signs
        return _Model(weights, biases)


class Judge:
    """`read` gives the texts of some rows. `labels` count from 0. `copies` has each row's first equal row."""

    def __init__(self, read: Read, labels: Array, copies: Array, advance: Advance) -> None:
        self.read, self.labels, self.advance = read, labels, advance
        self.classes = int(labels.max()) + 1
        affordable = self._affordable_rows()
        self.sample = sample_positions(len(labels), affordable, seed=0)
        self.fold_count = FOLDS
        if len(labels) <= min(FEW_ROWS, affordable * FOLDS / FOLDS_OF_FEW_ROWS):
            self.fold_count = FOLDS_OF_FEW_ROWS
        # A copy in another fold would vouch for its original's label.
        self.folds = _stratified_folds(labels, self.fold_count)[copies]
        texts = read(self.sample)
        self.ngrams = Ngrams.fit(texts, most=min(MOST_NGRAMS, MOST_WEIGHTS // self.classes))
        self.vectors = self.ngrams.vectors(texts) if len(self.ngrams.buckets) else None

    def _affordable_rows(self) -> int:
        some = self.read(sample_positions(len(self.labels), MEASURED_ROWS, seed=0))
        length = max(sum(map(len, some)) / len(some), 1)
        return int(min(MOST_ROWS, MOST_CHARACTERS / length, MOST_WORK / length / self.classes))

    def verdict(self) -> LabelVerdict | None:
        """None if the texts have nothing in common to learn from."""
        if self.vectors is None:
            return None
        labels = self.labels[self.sample]
        models, noise, first_doubt = self._fit(trusted=np.ones(len(labels), bool))
        if self.classes <= FEW_CLASSES and first_doubt.mean() > MANY_SLIPS:
            models, noise, _ = self._fit(trusted=first_doubt < DISTRUSTED)
        size = len(self.labels)
        predicted, likelier, doubt = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
        for start in range(0, size, BLOCK_ROWS):
            self.advance(FITTING_SHARE + (1 - FITTING_SHARE) * start / size)
            at = np.arange(start, min(start + BLOCK_ROWS, size))
            scores = _scores(models, self.ngrams.vectors(self.read(at)), self.folds[at])
            predicted[at], doubt[at] = scores.argmax(axis=1), noise.doubt(scores, self.labels[at])
            scores[np.arange(len(at)), self.labels[at]] = -np.inf
            likelier[at] = scores.argmax(axis=1)
        # Neither a label that the model would choose too, nor a class that it has hardly met, is for it to doubt.
        is_known = np.bincount(labels, minlength=self.classes) >= FOLDS
        doubt[(predicted == self.labels) | ~is_known[self.labels]] = 0
        recall, beats_chance = _skill(self.labels, predicted)
        return LabelVerdict(predicted, likelier, doubt, recall, beats_chance, learnt_from=len(self.sample))

    def _fit(self, *, trusted: Array) -> tuple[list[_Model], _Noise, Array]:
        """A model for each fold, learnt from the sample's `trusted` rows, and each sampled row's doubt under them."""
        assert self.vectors is not None
        labels, folds = self.labels[self.sample], self.folds[self.sample]
        models = []
        for fold in range(self.fold_count):
            self.advance(FITTING_SHARE * fold / self.fold_count)
            taught = trusted & (folds != fold)
            models.append(_Model.fit(self.vectors[taught], labels[taught], self.classes))
        scores = _scores(models, self.vectors, folds)
        noise = _Noise.fit(scores, labels)
        return models, noise, np.where(scores.argmax(axis=1) == labels, 0, noise.doubt(scores, labels))

    def similar(self, rows: Array) -> list[Array]:
        """For each of `rows`, the most similar others among those that the models learnt from."""
        assert self.vectors is not None
        found = []
        for start in range(0, len(rows), COMPARED_ROWS_AT_ONCE):
            self.advance(start / len(rows))
            block = rows[start : start + COMPARED_ROWS_AT_ONCE]
            likeness = (self.vectors @ self.ngrams.vectors(self.read(block)).T.toarray()).T
            for row, scores in zip(block, likeness, strict=True):
                scores[self.sample == row] = 0
                best = np.argpartition(-scores, SIMILAR_ROWS)[:SIMILAR_ROWS]
                best = best[np.argsort(-scores[best])]
                found.append(self.sample[best[scores[best] > 0]])
        return found


def _stratified_folds(labels: Array, count: int) -> Array:
    """
    >>> sorted(_stratified_folds(np.array([0, 1] * 5), count=5)[::2].tolist())
    [0, 1, 2, 3, 4]
    """
    shuffled = np.random.default_rng(0).permutation(len(labels))
    folds = np.empty(len(labels), np.int8)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return folds


def _scores(models: list[_Model], vectors: sparse.csr_matrix, folds: Array) -> Array:
    """Each row's scores from the model that was not given its fold."""
    scores = np.empty((len(folds), len(models[0].biases)))
    for fold, model in enumerate(models):
        scores[folds == fold] = vectors[folds == fold] @ model.weights + model.biases
    return scores


def _skill(labels: Array, predicted: Array) -> tuple[float, bool]:
    sizes = np.bincount(labels)
    recall = float((np.bincount(labels, labels == predicted) / sizes).mean())
    chance = 1 / len(sizes)
    error = np.sqrt((chance * (1 - chance) / sizes).sum()) / len(sizes)
    return recall, recall > chance + max(LEAST_LEAD, 3 * error)
