"""Rules about labels."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import classes
from wall_e_core.checks.rule import Fault, Severity, Skip, any_value, counted, listed, require_training_split, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.config.splits import is_named_for_training
from wall_e_core.presets.labels import INTEGER
from wall_e_core.presets.multi_label import flags_in
from wall_e_core.presets.task import Head, LabelKind
from wall_e_core.presets.unpaired_preference import kto_weights
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import WHOLE, Array

# How many times rarer than the commonest class.
RARE, VERY_RARE = 10, 20
MAX_CHANCE_OF_ONE_CLASS = 0.001


@rule(
    "missing-label",
    "rows",
    "error",
    "note",
    effect="A null label stops the collator, and -1 stops the loss or is learnt as a class of its own.",
    advice="Label these rows, or drop them.",
)
def missing_label(subject: Subject) -> Iterator[Fault]:
    """A label that is null, blank, NaN or a placeholder -1. A note if a whole test split hides its labels."""
    columns = subject.columns("label", "tags")
    if not columns:
        raise Skip("The data has no label column.")
    null, minus = subject.shared(classes.unlabelled).copy(), subject.shared(classes.placeholders).copy()
    for name, inside in subject.splits.items():
        is_lone_test_split = not is_named_for_training(name) and minus.all()
        is_held_out = name != subject.train_name or is_lone_test_split
        if is_held_out and not subject.split_by_ratios and (null | minus)[inside].all():
            summary = f"No row of {name} has a label, as is usual in a hidden test split."
            effect, advice = "No loss or metric can be computed on it.", "Evaluate on another split."
            yield Fault("note", subject.rows[inside], summary, columns, effect=effect, advice=advice)
            null[inside] = minus[inside] = False
    labels = subject.shared(classes.read)
    several = subject.label_kind is LabelKind.SEVERAL_CLASSES
    if several and labels and not set(labels.names) <= {"0", "1", "true", "false"}:
        summary = f"{columns[0]} is absent in {counted(int(null.sum()))}, which is read as no class applying."
        effect, advice = "These rows count against every class.", "Drop them if they were simply never labelled."
        yield Fault("note", subject.rows[null], summary, columns, "drop", effect=effect, advice=advice)
        return
    for at, what, marks in ((null, "null or blank", None), (minus, "-1", any_value(["-1"]))):
        rows = subject.rows[at]
        yield Fault("error", rows, f"{listed(columns)} is {what} in {counted(rows)}.", columns, "drop", marks=marks)


@rule(
    "label-out-of-range",
    "rows",
    "error",
    "warning",
    "note",
    effect="The loss stops with an index error; on a GPU, with a device-side assert.",
    advice="Number the classes from 0 without gaps, and correct or drop stray labels.",
)
def label_out_of_range(subject: Subject) -> Iterator[Fault]:
    """A class id outside its ClassLabel or its choices, or ids that do not run from 0, such as 1 and 2 for two classes.
    A note if the preset renumbers them."""
    if subject.head is Head.MULTIPLE_CHOICE and subject.columns("label"):
        if subject.pretokenized:
            yield _beyond_choices(subject)
        return
    labels = classes.required(subject)
    hidden = subject.shared(classes.placeholders).any()
    numbers = [number for number in labels.numbers or () if not (hidden and number == -1)]
    count = len(labels.declared or ()) or max(len(numbers), 2)
    outside = [number for number in numbers if not 0 <= number < count]
    if not outside or (subject.label_kind is LabelKind.SEVERAL_CLASSES and not labels.declared):
        return
    strays = outside if labels.declared else _far_from_the_rest(numbers, count)
    wrong = strays or outside
    names = [name for name in labels.names if INTEGER.fullmatch(name) and int(name) in wrong]
    rows = subject.rows[labels.holding(names, len(subject.rows))]
    verb = "occurs" if len(names) == 1 else "occur"
    summary = (
        f"{labels.column} has {count} classes, whose ids would be 0 to {count - 1}, "
        f"but {listed(wrong)} {verb} in {counted(rows)}."
    )
    # Otherwise there is only a gap, which may be a class that these rows happen to lack.
    is_surely_wrong = bool(strays) or numbers[0] < 0 or numbers == list(range(1, count + 1))
    severity: Severity
    effect = None
    if labels.declared or subject.pretokenized:
        severity = "error" if is_surely_wrong else "warning"
    elif subject.tokenized:
        severity = "warning" if strays else "note"
        summary += " The preset renumbers the classes from 0."
        effect = "Each value becomes a class, and predicted ids differ from the numbers in the source."
    else:
        severity = "warning" if is_surely_wrong else "note"
    fix: Literal["drop"] | None = "drop" if strays else None
    yield Fault(severity, rows, summary, (labels.column,), fix, marks=labels.marks(names), effect=effect)


def _far_from_the_rest(numbers: list[int], count: int) -> list[int]:
    """The few ids that lie far outside 0 to `count`. If most do, the classes are simply numbered in another way.

    >>> _far_from_the_rest([0, 1, 99], 3), _far_from_the_rest([100, 200, 300], 3)
    ([99], [])
    """
    far = [number for number in numbers if not -count <= number < 2 * count]
    return far if len(far) < len(numbers) / 2 else []


def _beyond_choices(subject: Subject) -> Fault:
    (name,), (ids,) = subject.columns("label"), subject.columns("input_ids")
    rows = subject.rows[:0]
    if values.is_number(subject.table.field(name).type):
        answers = np.asarray(subject.table[name].fill_null(0))
        choices = np.asarray(pc.list_value_length(values.column(subject.table, ids)).fill_null(1))
        rows = subject.rows[(answers < 0) | (answers >= choices)]
    return Fault("error", rows, f"{name} is not the number of a choice in {counted(rows)}.", (name,), "drop")


@rule(
    "label-mapping",
    "rows",
    "error",
    "warning",
    "note",
    effect="One class has two numbers, so the model is trained or scored against the wrong class.",
    advice="Keep the class names, and number them once for every split, as the presets do.",
)
def label_mapping(subject: Subject) -> Iterator[Fault]:
    """Splits that number their classes differently, or would if each were encoded alone;
    one class spelt in two ways."""
    labels = classes.required(subject)
    yield from _declared_differently(subject, labels)
    yield from _named_differently(subject, labels)
    yield from _spelt_differently(subject, labels)
    if labels.numbers is None and not subject.split_by_ratios and not subject.tokenized:
        yield from _numbered_alone(subject, labels)


def _spelt_differently(subject: Subject, labels: classes.Labels) -> Iterator[Fault]:
    counts = labels.counts()
    spellings = defaultdict[str, list[str]](list)
    for name in sorted(counts, key=lambda name: -counts[name]):
        # Case tells tags apart in some schemes.
        ignores_case = labels.single and len(name) > 1
        plain = name.casefold() if ignores_case else name
        spellings[" ".join(plain.split())].append(name)
    usual_of = {name: names[0] for names in spellings.values() for name in names[1:]}
    if not usual_of:
        return
    pairs = listed((f"{name!r} beside {usual!r}" for name, usual in usual_of.items()), most=3)
    fix = None
    if labels.single and labels.column in subject.table.column_names:
        step = subject.new_step("map-labels", column=labels.column, mapping=usual_of)
        fix = Fix.step("Merge the spellings", subject.recipe, step)
    yield Fault(
        "warning",
        subject.rows[labels.holding(list(usual_of), len(subject.rows))],
        f"One class is spelt in two ways: {pairs}.",
        (labels.column,),
        fix,
        marks=labels.marks(usual_of),
        effect="Each spelling becomes a class of its own.",
        advice="Map the spellings to one.",
    )


def _declared_differently(subject: Subject, labels: classes.Labels) -> Iterator[Fault]:
    fields = {name: values.fields(table.schema).get(labels.column) for name, table in subject.final.splits.items()}
    declared = {name: field and values.class_names(field) for name, field in fields.items()}
    usual = declared[subject.reference_split] or []
    for split, names in declared.items():
        moved = [i for i, name in enumerate(names or ()) if usual and usual[i : i + 1] != [name]]
        if names and moved:
            name = names[moved[0]]
            there = f"is {usual.index(name)}" if name in usual else "does not exist"
            at = subject.splits[split] & labels.holding([str(i) for i in moved], len(subject.rows))
            summary = f"{name!r} is {moved[0]} in {split}, but {there} in {subject.reference_split}."
            yield Fault("error", subject.rows[at], summary, (labels.column,))


def _named_differently(subject: Subject, labels: classes.Labels) -> Iterator[Fault]:
    """A column that names each id in train must name it alike in the other splits."""
    if not (labels.single and labels.numbers and len(subject.splits) > 1) or subject.split_by_ratios:
        return
    for naming in subject.profile.columns.values():
        if not (naming.is_label and naming.mostly(str)) or naming.name in subject.used_columns:
            continue
        named = sql.first_equal(subject.table, [naming.name])
        pairs = {
            split: np.unique(np.column_stack([named, labels.codes])[inside], axis=0)
            for split, inside in subject.splits.items()
        }
        one_to_one = {split for split, both in pairs.items() if _is_one_to_one(both)}
        if subject.reference_split not in one_to_one or len(pairs[subject.reference_split]) < 2:
            continue
        usual = np.full(len(named), -1)
        usual[pairs[subject.reference_split][:, 0]] = pairs[subject.reference_split][:, 1]
        wrong = (usual[named] >= 0) & (usual[named] != labels.codes)
        wrong &= ~(subject.shared(classes.unlabelled) | subject.shared(classes.placeholders))
        for split in (split for split in subject.splits if split in one_to_one):
            if len(at := np.flatnonzero(wrong & subject.splits[split])):
                name = values.column(subject.table.slice(at[0], 1), naming.name)[0].as_py()
                here, there = (labels.names[code] for code in (labels.codes[at[0]], usual[named[at[0]]]))
                summary = (
                    f"Going by {naming.name}, {name!r} is {here} in {split}, but {there} in {subject.reference_split}."
                )
                yield Fault("error", subject.rows[at], summary, (labels.column, naming.name))


def _is_one_to_one(pairs: Array) -> bool:
    """Whether no name, and no id, is in more than one of the distinct pairs."""
    names, ids = pairs.T
    return len(set(names)) == len(set(ids)) == len(pairs)


def _numbered_alone(subject: Subject, labels: classes.Labels) -> Iterator[Fault]:
    orders = {
        split: sorted(n for n, count in labels.counts(at).items() if count) for split, at in subject.splits.items()
    }
    usual = {name: index for index, name in enumerate(orders[subject.reference_split])}
    for split, names in orders.items():
        if moved := [name for index, name in enumerate(names) if usual.get(name, index) != index]:
            rows = subject.rows[subject.splits[split] & labels.holding(moved, len(subject.rows))]
            summary = (
                f"The splits hold different classes. Numbered one by one, as class_encode_column does, {moved[0]!r} "
                f"would be {usual[moved[0]]} in {subject.reference_split} and {names.index(moved[0])} in {split}."
            )
            yield Fault("note", rows, summary, (labels.column,), marks=labels.marks(moved))


@rule(
    "class-imbalance",
    "rows",
    "warning",
    "note",
    effect="The model seldom or never predicts such a class, and accuracy hides it.",
    advice="Add examples, merge or weight the classes, stratify the split, and watch each class's recall.",
)
def class_imbalance(subject: Subject) -> Iterator[Fault]:
    """A class that is absent from train, or at least 20 times rarer than the commonest (10 times: a note).
    Also another split that holds one class alone, as a file sorted by label gives without shuffling;
    and good and bad answers in numbers that need weights."""
    if subject.conversational and subject.columns("label"):
        yield from _unequal_verdicts(subject)
        return
    labels, size = classes.required(subject), len(subject.rows)
    train = require_training_split(subject)
    if not subject.in_train.any():
        raise Skip(f"{train} has no rows.")
    counts = labels.counts(subject.in_train)
    if subject.shared(classes.placeholders).any():
        counts.pop("-1")
    if absent := [name for name, count in counts.items() if not count]:
        summary = f"{train} has no row of {listed(map(labels.shown, absent))}."
        rows = subject.rows[labels.holding(absent, size)]
        yield Fault("warning", rows, summary, (labels.column,), marks=labels.marks(absent))
    counts = {name: count for name, count in counts.items() if count}
    # Most tags are O, and most of several labels are off: neither is a fault.
    if not labels.single or not counts:
        return
    yield from _splits_of_one_class(subject, labels)
    commonest = max(counts, key=counts.__getitem__)
    if len(counts) == 1 and not absent and counts[commonest] > 1:
        summary = f"Every training row is of one class, {labels.shown(commonest)}."
        yield Fault("warning", subject.rows[subject.in_train], summary, (labels.column,))
    if rare := sorted((name for name in counts if counts[name] * RARE <= counts[commonest]), key=counts.__getitem__):
        severity: Severity = "warning" if counts[rare[0]] * VERY_RARE <= counts[commonest] else "note"
        figures = listed(f"{labels.shown(name)} has {counts[name]:,}" for name in rare)
        summary = f"{labels.shown(commonest)} has {counted(counts[commonest], 'training row')}, while {figures}."
        yield Fault(severity, subject.rows[labels.holding(rare, size) & subject.in_train], summary, (labels.column,))


def _splits_of_one_class(subject: Subject, labels: classes.Labels) -> Iterator[Fault]:
    labelled = ~subject.shared(classes.placeholders)
    everywhere = labels.counts(labelled)
    for split, inside in subject.splits.items():
        present = {name: count for name, count in labels.counts(inside & labelled).items() if count}
        if split == subject.train_name or len(present) != 1:
            continue
        ((name, count),) = present.items()
        # A few rows, or a class that is nearly everything, may be alone by chance.
        chance = (everywhere[name] / sum(everywhere.values())) ** count
        is_in_order = subject.split_by_ratios and not subject.recipe.dataset.shuffle
        if count < 2 or chance == 1 or not (is_in_order or chance < MAX_CHANCE_OF_ONE_CLASS):
            continue
        fix = Fix.setting("Shuffle before splitting", subject.recipe, "dataset", shuffle=True) if is_in_order else None
        yield Fault(
            "warning",
            subject.rows[inside],
            f"Every row of {split} is of one class, {labels.shown(name)}.",
            (labels.column,),
            fix,
            effect="Scores on that split say nothing about the other classes.",
            advice="Shuffle or stratify before splitting: the rows may be sorted by their label.",
        )


def _unequal_verdicts(subject: Subject) -> Iterator[Fault]:
    train, columns = require_training_split(subject), subject.columns("label")
    verdicts = subject.scan_column(columns[0], flags_in)
    good, bad = (subject.rows[subject.in_train & (verdicts == value)] for value in (1, 0))
    name = "The data" if train == WHOLE else train
    summary = f"{name} has {counted(good, 'good answer')} and {counted(bad, 'bad one')}."
    rarer, commoner = sorted((good, bad), key=len)
    if not len(rarer):
        effect = "With one kind alone, KTO has nothing to set it against."
        advice = "Add the other kind, or use the sft preset."
        yield Fault("warning", commoner, summary, columns, effect=effect, advice=advice)
    elif weights := kto_weights(len(good), len(bad)):
        settings = ", ".join(f"{name}={weight}" for name, weight in weights.items())
        effect, advice = "The commoner kind outweighs the other in the loss.", f"Give KTOConfig {settings}."
        severity: Severity = "warning" if len(rarer) * VERY_RARE <= len(commoner) else "note"
        yield Fault(severity, rarer, summary, columns, effect=effect, advice=advice)
