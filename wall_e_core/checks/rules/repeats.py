"""Rules about rows that repeat each other."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import against, classes, conversations, identity, leaks, page, similarity
from wall_e_core.checks.rule import (
    MAX_LISTED,
    Fault,
    Match,
    Severity,
    Skip,
    counted,
    listed,
    paired,
    require_training_split,
    rule,
    share,
    together,
)
from wall_e_core.checks.subject import Subject
from wall_e_core.errors import WallEError
from wall_e_core.presets.task import LabelKind, RoleKind
from wall_e_core.storage import sql
from wall_e_core.storage.tables import Array, gather

SHORT_LINE = 25
ANSWERS_ALIKE = similarity.THRESHOLD / 2
# When more rows than this are alike, that is how the data was made, and dropping them would gut it.
MOST_DROPPED = 0.2
ALIKE = f"{similarity.THRESHOLD:.0%}"


def _source_split(subject: Subject) -> Array:
    """Copies in different splits of the source are leakage, not duplicates."""
    return np.repeat(np.arange(len(subject.cleaned.splits)), list(subject.cleaned.sizes.values()))


@rule(
    "duplicate-rows",
    "rows",
    "warning",
    "note",
    effect="Repeated rows weigh more than the others, are memorised sooner, and leak across a random split.",
    advice="Keep one of each, unless the repeats are meant as weights.",
)
def duplicate_rows(subject: Subject) -> Iterator[Fault]:
    """A row whose input and target repeat an earlier row of its split, as text or as token ids.
    A note for short lines of plain text, such as headings."""
    first = subject.shared(identity.same_input)
    at = identity.in_groups(first, subject.shared(identity.filled))
    others = identity.same_values(subject, at, _compared_beside_input(subject))
    original = at[identity.first_of(first[at], _source_split(subject)[at], others)]
    is_copy = at != original
    at, original = at[is_copy], original[is_copy]
    if not len(at):
        return
    rows, columns = subject.rows[at], subject.used_columns
    partners = paired(rows, subject.rows[original])
    verb = "repeats" if len(at) == 1 else "repeat"
    summary = f"{counted(at)} ({share(len(at), len(first))}) {verb} an earlier row."
    text = subject.shared(identity.same_text)
    only_by_ids = at[text[at] != text[original]]
    if len(only_by_ids):
        summary += f" In {counted(only_by_ids)} the text differs, but the tokenizer gives the same ids."
    if _are_short_lines(subject, at):
        advice = "Short lines repeat in any running text. If that is what this is, read it by paragraph or pack it."
        yield Fault("note", rows, summary, columns, partners=partners, advice=advice)
        return
    # The step cannot see ids or run on a stream, and it would also remove repeated empty rows.
    step_misses_some = len(only_by_ids) or subject.pretokenized or subject.recipe.dataset.streaming
    if step_misses_some or not subject.shared(identity.filled).all():
        yield Fault("warning", rows, summary, columns, "drop", partners=partners)
    else:
        fix = Fix.step("Remove the repeats", subject.recipe, subject.new_step("deduplicate", columns=list(columns)))
        yield Fault("warning", rows, summary, columns, fix, partners=partners)


def _compared_beside_input(subject: Subject) -> tuple[str, ...]:
    if subject.conversational:
        # A conversation's input is only a digest of its columns, so those are compared as well.
        return subject.used_columns
    names = [name for name in subject.used_columns if name not in subject.input_columns]
    if subject.pretokenized:
        names += [name for name in ("start_positions", "end_positions") if name in subject.table.column_names]
    return tuple(names)


def _are_short_lines(subject: Subject, at: Array) -> bool:
    is_running_text = subject.predicts_tokens and not subject.pretokenized and not subject.roles_of(RoleKind.ANSWER)
    if not is_running_text:
        return False
    sizes = np.asarray(pc.binary_length(subject.shared(identity.input_texts)["0"]))
    return bool(np.median(sizes[at]) < SHORT_LINE)


@rule(
    "near-duplicates",
    "rows",
    "note",
    effect="They add little that is new, and flatter the score if a split separates them.",
    advice="Read some. Drop copies; keep pairs whose small difference is the point.",
)
def near_duplicates(subject: Subject) -> Iterator[Fault]:
    """A row whose every text shares at least 75% of its character n-grams with an earlier row of its split."""
    if subject.pretokenized:
        raise Skip("Token ids are only compared exactly.")
    first, split = subject.shared(identity.same_input), _source_split(subject)
    distinct = identity.first_of(first, split) == np.arange(len(first))
    partner = np.full(len(first), -1)
    for among in (distinct & (split == number) for number in range(split.max() + 1)):
        partner = np.maximum(partner, subject.shared(leaks.index).match(among, among, subject.advance, earlier=True))
    at = np.flatnonzero(partner >= 0)
    # Prompts from one template look alike; their answers tell them apart.
    if len(at) and (answers := _answers(subject)) is not None:
        at = at[similarity.overlap(answers, at, partner[at]) >= ANSWERS_ALIKE]
    summary = (
        f"The input of {counted(at)} ({share(len(at), len(first))}) is at least {ALIKE} the same as an earlier row's."
    )
    partners = paired(subject.rows[at], subject.rows[partner[at]])
    few = len(at) <= len(first) * MOST_DROPPED
    yield Fault("note", subject.rows[at], summary, subject.input_columns, "drop" if few else None, partners=partners)


def _answers(subject: Subject) -> pa.Table | None:
    if "target" in subject.roles:
        return identity.as_texts(subject, subject.table, subject.columns("target"))
    if subject.conversational:
        return subject.shared(conversations.read).texts.select(["answered"])
    return None


@rule(
    "conflicting-labels",
    "rows",
    "warning",
    "note",
    effect="The model is pulled both ways on one input, and cannot be right on all of these rows.",
    advice="Decide on one label for each input, or drop them all.",
)
def conflicting_labels(subject: Subject) -> Iterator[Fault]:
    """One input with different labels. A note for scores, which raters seldom give alike."""
    columns = subject.columns("label", "tags", "spans")
    if not columns or subject.predicts_tokens:
        raise Skip("The data has no label column.")
    first = subject.shared(identity.same_input)
    labelled = ~(subject.shared(classes.unlabelled) | subject.shared(classes.placeholders))
    at = identity.in_groups(first, subject.shared(identity.filled) & labelled)
    label = identity.same_values(subject, at, columns, as_sets=subject.label_kind is LabelKind.SEVERAL_CLASSES)
    head = identity.first_of(first[at])
    differs = label != label[head]
    # A row that agrees with its group's first is paired with one that does not.
    opposed = np.full(len(at), -1)
    opposed[head[differs]] = np.flatnonzero(differs)
    is_contested = opposed[head] >= 0
    rows, others = (
        subject.rows[at[is_contested]],
        subject.rows[at[np.where(differs, head, opposed[head])[is_contested]]],
    )
    severity: Severity = "note" if subject.label_kind is LabelKind.SCORE else "warning"
    summary = f"{counted(int((opposed >= 0).sum()), 'input')} with more than one label, in {counted(rows)}."
    yield Fault(severity, rows, summary, columns, "drop", partners=paired(rows, others))


@rule(
    "split-leakage",
    "rows",
    "warning",
    "note",
    effect="The model is scored on inputs that it was trained on, so the score is too good.",
    advice="Remove these rows from train, or keep copies on one side of the split.",
)
def split_leakage(subject: Subject) -> Iterator[Fault]:
    """A training input that is also, exactly or nearly, in another split or in the evaluation set.
    A note for near copies across the recipe's own split, and where only one of the input's columns matches."""
    others = subject.shared(against.evaluation_sets)
    if len(subject.splits) == 1 and not others:
        raise Skip("There is one split, and no evaluation set is named.")
    require_training_split(subject)
    for other in others:
        if not against.is_comparable(subject, other):
            raise WallEError(
                f"{other.name} can't be compared with these rows: both must hold text, or both token ids.",
                "Name another evaluation set, or check the data before it is tokenized.",
            )
    across = list(_across_splits(subject)) if len(subject.splits) > 1 else []
    outside = [fault for other in others for fault in _in_evaluation_set(subject, other)]
    if not subject.split_by_ratios or subject.recipe.dataset.streaming:
        yield from across + outside
        return
    cure = functools.cache(lambda rows: leaks.cure(subject, also_drop=np.array(rows, np.int64)))
    for fault in across + outside:
        # A note's fix deals with the warning too, but not the other way round.
        included = [each for each in outside if each.severity in ("warning", fault.severity)]
        rows = tuple(row for each in included for row in each.rows.tolist())
        yield dataclasses.replace(fault, fix=cure(rows))


def _across_splits(subject: Subject) -> Iterator[Fault]:
    found = leaks.find(subject, train=subject.in_train, held_out=~subject.in_train)
    leaked = found.partner >= 0
    kinds: dict[Severity, Array] = {"warning": leaked}
    if subject.split_by_ratios and not subject.recipe.dataset.streaming:
        copies = found.exact | _equal_but_for_case(subject, found.partner)
        kinds = {"warning": copies, "note": leaked & ~copies}
    for severity, which in kinds.items():
        at = np.flatnonzero(which)
        if not len(at):
            continue
        partners = found.partner[at]
        where = " or ".join(name for name, inside in subject.splits.items() if inside[partners].any())
        summary = f"The input of {counted(at)} of {subject.train_name} is also in {where}: {_how(found.exact[at])}."
        rows = subject.rows[at]
        yield Fault(
            severity, rows, summary, subject.input_columns, "drop", partners=paired(rows, subject.rows[partners])
        )


def _equal_but_for_case(subject: Subject, partner: Array) -> Array:
    """Where a row's input differs from its partner's only in case and spacing."""
    at, equal = np.flatnonzero(partner >= 0), np.zeros(len(partner), bool)
    if len(at):
        pairs = gather(subject.table, np.concatenate([at, partner[at]]))
        own, partners = np.split(sql.first_equal(pairs, subject.input_columns, loose=True), 2)
        equal[at] = own == partners
    return equal


def _how(exact: Array) -> str:
    """
    >>> _how(np.array([True, True, False]))
    '2 exactly, 1 at least 75% the same'
    """
    kinds = []
    if exact.any():
        kinds.append(f"{exact.sum():,} exactly")
    if not exact.all():
        kinds.append(f"{(~exact).sum():,} at least {ALIKE} the same")
    return ", ".join(kinds)


def _in_evaluation_set(subject: Subject, other: Subject) -> Iterator[Fault]:
    for overlap in against.overlaps(subject, other):
        rows, at = subject.rows[overlap.positions], overlap.their_positions[:MAX_LISTED]
        cells = page.examples(other.table, np.unique(at).tolist())
        matches = {}
        for row, their_row, columns in zip(rows.tolist(), other.rows[at].tolist(), overlap.their_columns, strict=False):
            matches[row] = Match(other.name, their_row, columns, cells[their_row])
        first = matches[int(rows[0])]
        theirs = listed(map(together, dict.fromkeys(overlap.their_columns)))
        summary = (
            f"The {together(overlap.columns)} of {counted(rows)} is also in {theirs} of {other.name}: "
            f"{_how(overlap.exact)}. Row {rows[0]} matches its row {first.row}: {first.excerpt!r}."
        )
        columns = tuple(name for name in overlap.columns if name in subject.table.column_names)
        severity: Severity = "note" if overlap.is_partial else "warning"
        yield Fault(severity, rows, summary, columns, "drop", matches=matches)
