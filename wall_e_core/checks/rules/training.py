"""The rule that there is something to train on."""

from collections.abc import Iterator

import numpy as np

from wall_e_core.checks.rule import Fault, counted, require_training_split, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW, WHOLE


@rule(
    "no-training-rows",
    "rows",
    "error",
    effect="Training fails at its first step, or learns from a small and lopsided part of the data.",
    advice="Mend the commonest reason: often a wrong column, task, length or step.",
)
def no_training_rows(subject: Subject) -> Iterator[Fault]:
    """The training split is empty, or the preset drops over half of it."""
    split = require_training_split(subject)
    name = "the data" if split == WHOLE else split
    rows = subject.rows[subject.in_train]
    if not len(rows):
        yield Fault("error", rows, f"{name} has no rows. {subject.why_empty(split)}", without_rows=True)
        return
    if not subject.tokenized:
        return
    dropped = subject.tokenized.stage.dropped
    dropped = dropped.filter(np.isin(dropped[ROW], rows))
    if dropped.num_rows > len(rows) / 2:
        _, reason, count = ledger.tally(dropped)[0]
        summary = (
            f"Only {len(rows) - dropped.num_rows:,} of the {counted(rows)} of {name} can be trained on. "
            f"The commonest reason, in {counted(count)}: {reason}."
        )
        yield Fault("error", np.asarray(dropped[ROW]), summary, subject.used_columns)
