"""The rule that trains a small model to find labels that do not fit their text."""

from collections.abc import Iterator

import numpy as np

from wall_e_core.checks import classes, identity
from wall_e_core.checks.review import Confusion, LabelReview, Suggestion
from wall_e_core.checks.rule import MAX_LISTED, Fault, Skip, counted, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.storage.tables import Array, gather

LEAST_ROWS = 50
# A class with fewer rows can't be in every fold.
LEAST_OF_A_CLASS = 5
MOST_CLASSES = 1000
# Below this mean recall, the summary warns of the model.
WEAK_RECALL = 0.7
NOT_ASKED = "It trains a small model, so it runs only when asked (--deep)."
LISTED_CONFUSIONS, NAMED_CONFUSIONS = 10, 3


def _judged_positions(subject: Subject, labels: classes.Labels) -> Array:
    """Those with a text, and a class that is common enough to learn."""
    unlabelled = subject.shared(classes.unlabelled) | subject.shared(classes.placeholders)
    usable = subject.shared(identity.filled) & ~unlabelled
    sizes = np.bincount(labels.codes[usable], minlength=len(labels.names))
    is_common = sizes >= LEAST_OF_A_CLASS
    positions = np.flatnonzero(usable & is_common[labels.codes])
    if len(positions) < LEAST_ROWS or not 2 <= is_common.sum() <= MOST_CLASSES:
        raise Skip(
            f"Learning the labels takes {LEAST_ROWS} rows, in 2 to {MOST_CLASSES:,} classes of "
            f"at least {LEAST_OF_A_CLASS} rows each."
        )
    return positions


def _confusions(given: Array, predicted: Array, names: list[str]) -> tuple[Confusion, ...]:
    """
    >>> _confusions(np.array([0, 1, 2, 2]), np.array([1, 0, 2, 1]), ["a", "b", "c"])[0]
    Confusion(classes=('a', 'b'), count=2)
    """
    pairs = np.sort(np.stack([given, predicted], axis=1)[given != predicted], axis=1)
    distinct, counts = np.unique(pairs, axis=0, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:LISTED_CONFUSIONS]
    return tuple(Confusion((names[distinct[at, 0]], names[distinct[at, 1]]), int(counts[at])) for at in commonest)


@rule(
    "likely-wrong-label",
    "rows",
    "note",
    effect="The model learns from the mistakes, and is marked wrong where it is right.",
    advice="Review them: these are a small model's suggestions, and some will be wrong.",
)
def likely_wrong_label(subject: Subject) -> Iterator[Fault]:
    """A class that a model, trained on the other rows, finds unlikely for the text. Only with `--deep`."""
    labels = subject.shared(classes.read)
    if labels is None or not labels.single or subject.pretokenized:
        raise Skip("The data is not texts with one class each.")
    if not subject.recipe.checks.deep:
        raise Skip(NOT_ASKED)
    # scikit-learn takes a second to import, which no other check should pay.
    from wall_e_core.contents.doubts import Judge
    from wall_e_core.contents.ngrams import texts_of

    positions = _judged_positions(subject, labels)
    codes, given = np.unique(labels.codes[positions], return_inverse=True)
    names = [labels.shown(labels.names[code]) for code in codes]

    def read(at: Array) -> list[str]:
        return texts_of(gather(subject.table, positions[at]), subject.input_columns)

    judge = Judge(read, given, identity.first_of(subject.shared(identity.same_text)[positions]), subject.advance)
    verdict = judge.verdict()
    if verdict is None or not verdict.beats_chance:
        raise Skip(
            "A model of character n-grams does no better than chance on these labels, so it can't tell which are wrong."
        )
    rows = subject.rows[positions]
    ranked = verdict.ranked[~np.isin(rows[verdict.ranked], subject.reviewed_rows())]
    listed = ranked[:MAX_LISTED]
    suggestions = tuple(
        Suggestion(
            row=int(rows[at]),
            label=names[given[at]],
            likelier=names[verdict.likelier[at]],
            doubt=round(float(verdict.doubt[at]), 3),
            similar=tuple(rows[similar].tolist()),
        )
        for at, similar in zip(listed, judge.similar(listed), strict=True)
    )
    confusions = _confusions(given, verdict.predicted, names)
    review = LabelReview(labels.column, subject.input_columns, tuple(names), suggestions, confusions)
    confused = [f"{' and '.join(each.classes)} ({each.count:,})" for each in review.confusions[:NAMED_CONFUSIONS]]
    summary = (
        f"The {labels.column} of {counted(ranked)} looks wrong, of {len(rows):,} judged. A model that learnt from "
        f"{counted(verdict.learnt_from)} agrees with {verdict.recall:.0%} of a class's labels on average, where "
        f"chance gives {1 / len(names):.0%}. Most confused: {'; '.join(confused)}."
    )
    if verdict.recall < WEAK_RECALL:
        summary += " With so little agreement, many of these may be the model's own mistakes."
    yield Fault("note", rows[ranked], summary, (labels.column,), review=review)
