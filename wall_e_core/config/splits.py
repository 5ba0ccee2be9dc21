"""The one rule that says which split is trained on."""

import re
from collections.abc import Iterable

from wall_e_core.errors import WallEError, unknown

TRAIN = "train"
TRAINING_WORDS = frozenset({"train", "training"})


def is_named_for_training(name: str) -> bool:
    """True of train_sft and auxiliary_train, but not of constrained."""
    return not TRAINING_WORDS.isdisjoint(re.findall(r"[a-z]+", name.lower()))


def training_split(splits: Iterable[str], chosen: str | None = None) -> str | None:
    """The split to train on, or None if nothing settles it.

    That is the only split; else the `chosen` one; else train; else the only one named for training.

    >>> training_split(["test_sft", "train_sft"])
    'train_sft'
    >>> training_split(["train_sft", "train_gen"]) is None
    True
    """
    names = list(splits)
    if len(names) == 1:
        return names[0]
    if chosen is not None:
        if chosen not in names:
            raise unknown("split", chosen, names)
        return chosen
    if TRAIN in names:
        return TRAIN
    candidates = [name for name in names if is_named_for_training(name)]
    return candidates[0] if len(candidates) == 1 else None


def which_is_trained(splits: Iterable[str]) -> WallEError:
    """The question to ask when `training_split` has no answer."""
    return WallEError(
        f"Which split is for training? The names don't say: {', '.join(splits)}.",
        "Name the training split (--set dataset.train_split=NAME).",
    )


def streamed_split(splits: Iterable[str], chosen: str | None, notes: list[str]) -> str:
    """The split that a stream reads when it is given several. The choice is added to `notes`."""
    names = list(splits)
    split = training_split(names, chosen)
    if split is None:
        raise WallEError(
            "A stream reads one split, and the names don't say which is for training.",
            f"Choose from: {', '.join(names)}.",
        )
    if len(names) > 1:
        notes.append(f"The stream reads {split}. The source's splits are {', '.join(names)}.")
    return split
