"""Rules about rows that repeat each other."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import against, classes, conversations, identity, page, similarity
from wall_e_core.checks.rule import (
    MAX_LISTED,
    Found,
    Match,
    Severity,
    Skip,
    counted,
    listed,
    paired,
    require_training_split,
    rule,
    share,
)
from wall_e_core.checks.subject import Subject
from wall_e_core.errors import WallEError
from wall_e_core.storage import sql
from wall_e_core.storage.tables import Array, gather

SHORT_LINE = 25
ALIKE = f"{similarity.THRESHOLD:.0%}"


def _source_split(subject: Subject) -> Array:
    """Copies in different splits of the source are leakage, not duplicates."""
    return np.repeat(np.arange(len(subject.run.cleaned.splits)), list(subject.run.cleaned.sizes.values()))


def _index(subject: Subject) -> similarity.Index:
    return similarity.Index.of(subject.shared(identity.input_texts), subject.advance)


@rule(
    "duplicate-rows",
    "rows",
    "warning",
    "note",
    effect="Repeated rows weigh more than the others, are memorised sooner, and leak across a random split.",
    advice="Keep one of each, unless the repeats are meant as weights.",
)
def duplicate_rows(subject: Subject) -> Iterator[Found]:
    """A row whose input and target repeat an earlier row of its split, as text or as token ids.
    A note for short lines of plain text, such as headings."""
    first = subject.shared(identity.same_input)
    at = identity.in_groups(first, subject.shared(identity.filled))
    # A conversation's input is only a digest of its columns, so those are compared as well.
    chat = subject.conversational
    rest = tuple(name for name in subject.used_columns if chat or name not in subject.input_columns)
    rest += tuple(
        n for n in ("start_positions", "end_positions") if subject.foreign and n in subject.table.column_names
    )
    original = at[identity.first_of(first[at], _source_split(subject)[at], identity.same_values(subject, at, rest))]
    at, original = at[at != original], original[at != original]
    text = subject.shared(identity.same_text)
    by_ids = int((text[at] != text[original]).sum())
    summary = f"{counted(at)} ({share(len(at), len(first))}) {'repeats' if len(at) == 1 else 'repeat'} an earlier row."
    summary += f" In {by_ids:,} the text differs, but the tokenizer gives the same ids." if by_ids else ""
    step = Fix.step(
        "Remove the repeats", subject.recipe, subject.run.keyed_step("deduplicate", columns=list(subject.used_columns))
    )
    # The step would also remove repeated empty rows, and cannot see ids or run on a stream.
    exact = (
        not (by_ids or subject.foreign or subject.recipe.dataset.streaming) and subject.shared(identity.filled).all()
    )
    partners = paired(subject.rows[at], subject.rows[original])
    if len(at) and subject.task in ("causal-lm", "masked-lm"):
        sizes = np.asarray(pc.binary_length(subject.shared(identity.input_texts)["0"]))[at]
        if np.median(sizes) < SHORT_LINE:
            advice = "Short lines repeat in any running text. If that is what this is, read it by paragraph or pack it."
            yield Found("note", subject.rows[at], summary, subject.used_columns, partners=partners, advice=advice)
            return
    yield Found(
        "warning", subject.rows[at], summary, subject.used_columns, step if exact else "drop", partners=partners
    )


@rule(
    "near-duplicates",
    "rows",
    "note",
    effect="They add little that is new, and flatter the score if a split separates them.",
    advice="Read some. Drop copies; keep pairs whose small difference is the point.",
)
def near_duplicates(subject: Subject) -> Iterator[Found]:
    """A row whose every text shares at least 75% of its character n-grams with an earlier row of its split."""
    if subject.foreign:
        raise Skip("Token ids are only compared exactly.")
    first, split = subject.shared(identity.same_input), _source_split(subject)
    distinct = identity.first_of(first, split) == np.arange(len(first))
    partner = np.full(len(first), -1)
    for among in (distinct & (split == number) for number in range(split.max() + 1)):
        partner = np.maximum(partner, subject.shared(_index).match(among, among, subject.advance, earlier=True))
    at = np.flatnonzero(partner >= 0)
    # Prompts from one template look alike; their answers tell them apart.
    if len(at) and (subject.conversational or "target" in subject.roles):
        answers = (
            identity.as_texts(subject, subject.table, subject.columns("target"))
            if "target" in subject.roles
            else subject.shared(conversations.read).texts.select(["answered"])
        )
        at = at[similarity.overlap(answers, at, partner[at]) >= similarity.THRESHOLD / 2]
    summary = (
        f"The input of {counted(at)} ({share(len(at), len(first))}) is at least {ALIKE} the same as an earlier row's."
    )
    partners = paired(subject.rows[at], subject.rows[partner[at]])
    # When many rows are alike, that is how the data was made, and dropping them would gut it.
    few = len(at) <= len(first) / 5
    yield Found("note", subject.rows[at], summary, subject.input_columns, "drop" if few else None, partners=partners)


@rule(
    "conflicting-labels",
    "rows",
    "warning",
    "note",
    effect="The model is pulled both ways on one input, and cannot be right on all of these rows.",
    advice="Decide on one label for each input, or drop them all.",
)
def conflicting_labels(subject: Subject) -> Iterator[Found]:
    """One input with different labels. A note for scores, which raters seldom give alike."""
    columns = subject.columns("label", "tags")
    if not columns or (subject.head or "").endswith("LM"):
        raise Skip("The data has no label column.")
    first = subject.shared(identity.same_input)
    labelled = ~(subject.shared(classes.unlabelled) | subject.shared(classes.placeholders))
    at = identity.in_groups(first, subject.shared(identity.filled) & labelled)
    label = identity.same_values(subject, at, columns, as_sets=subject.task == "multi-label")
    head = identity.first_of(first[at])
    differs = label != label[head]
    # A row that agrees with its group's first is paired with one that does not.
    opposed = np.full(len(at), -1)
    opposed[head[differs]] = np.flatnonzero(differs)
    torn = opposed[head] >= 0
    rows, others = subject.rows[at[torn]], subject.rows[at[np.where(differs, head, opposed[head])[torn]]]
    severity: Severity = "note" if subject.task == "regression" else "warning"
    summary = f"{counted(int((opposed >= 0).sum()), 'input')} with more than one label, in {counted(rows)}."
    yield Found(severity, rows, summary, columns, "drop", partners=paired(rows, others))


@rule(
    "split-leakage",
    "rows",
    "warning",
    "note",
    effect="The model is scored on inputs that it was trained on, so the score is too good.",
    advice="Remove these rows from train, or keep copies on one side of the split.",
)
def split_leakage(subject: Subject) -> Iterator[Found]:
    """A training input that is also, exactly or nearly, in another split or in the evaluation set.
    A note for near copies across the recipe's own split, and where only one of the input's columns matches."""
    other = against.load(subject.run)
    if len(subject.splits) == 1 and other is None:
        raise Skip("There is one split, and no evaluation set is named.")
    require_training_split(subject)
    if other and not against.is_comparable(subject, Subject(other)):
        raise WallEError(
            f"{other.source.reading.name} can't be compared with these rows: both must hold text, or both token ids.",
            "Name another evaluation set, or check the data before it is tokenized.",
        )
    if len(subject.splits) > 1:
        yield from _across_splits(subject)
    if other:
        yield from _in_evaluation_set(subject, Subject(other))


def _across_splits(subject: Subject) -> Iterator[Found]:
    train = subject.in_train & subject.shared(identity.filled)
    partner = identity.partners(subject.shared(identity.same_input), train, ~subject.in_train)
    exact = partner >= 0
    if not subject.foreign:
        partner = np.maximum(partner, subject.shared(_index).match(train & ~exact, ~subject.in_train, subject.advance))
    leaked = partner >= 0

    def found(severity: Severity, which: Array, fix: Fix | None = None) -> Found:
        at = np.flatnonzero(which)
        where = " or ".join(name for name, inside in subject.splits.items() if inside[partner[at]].any())
        summary = f"The input of {counted(at)} of {subject.train_name} is also in {where}: {_how(exact[at])}."
        rows, partners = subject.rows[at], paired(subject.rows[at], subject.rows[partner[at]])
        movable = subject.dealt and not subject.recipe.dataset.streaming
        return Found(severity, rows, summary, subject.input_columns, fix if movable else "drop", partners=partners)

    if not subject.dealt or subject.recipe.dataset.streaming:
        yield found("warning", leaked)
        return
    # Dropping rows would deal the split afresh, and make new leaks.
    at, held = np.flatnonzero(leaked), np.zeros(len(leaked), bool)
    if len(at):
        pairs = gather(subject.table, np.concatenate([at, partner[at]]))
        held[at] = np.equal(*np.split(sql.first_equal(pairs, subject.input_columns, loose=True), 2))
    together = Fix.setting("Keep copies in one split", subject.recipe, "dataset", keep_together=subject.input_columns)
    cures = held[exact].all() and not subject.recipe.dataset.keep_together
    yield found("warning", exact | held, together if cures else None)
    yield found("note", leaked & ~exact & ~held)


def _how(exact: Array) -> str:
    near = int((~exact).sum())
    kinds = [f"{len(exact) - near:,} exactly"] * (near < len(exact)) + [f"{near:,} at least {ALIKE} the same"] * bool(
        near
    )
    return ", ".join(kinds)


def _in_evaluation_set(subject: Subject, other: Subject) -> Iterator[Found]:
    source = other.run.source.reading.name
    for overlap in against.overlaps(subject, other):
        rows, at = subject.rows[overlap.positions], overlap.their_positions[:MAX_LISTED]
        shown = page.examples(other.run, np.unique(at).tolist())
        matches = {}
        for row, their_row, column in zip(rows.tolist(), other.rows[at].tolist(), overlap.their_columns, strict=False):
            matches[row] = Match(source, their_row, column, shown[their_row])
        first = matches[int(rows[0])]
        summary = (
            f"The {overlap.column} of {counted(rows)} is also in {listed(dict.fromkeys(overlap.their_columns))} of "
            f"{source}: {_how(overlap.exact)}. Row {rows[0]} matches its row {first.row}: {first.excerpt!r}."
        )
        columns = tuple(name for name in overlap.column.split(" with ") if name in subject.table.column_names)
        yield Found("note" if overlap.is_partial else "warning", rows, summary, columns, "drop", matches=matches)
