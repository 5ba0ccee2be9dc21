"""Rules about what the model is taught to give."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core import suggestion
from wall_e_core.batching.problems import Fix
from wall_e_core.checks.rule import Fault, Skip, counted, listed, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head
from wall_e_core.presets.chat_guess import verdict_column
from wall_e_core.presets.multi_label import flags_in
from wall_e_core.presets.multiple_choice import choices_in
from wall_e_core.presets.shard import Shard
from wall_e_core.storage.tables import Array

# Fewer letters than this are a code or a unit, which no translation changes.
MIN_COPIED_LETTERS = 4
MAX_NAME_WORDS = 4
MAX_UNSPACED_NAME_LETTERS = 6


@rule(
    "unused-label",
    "rows",
    "error",
    "warning",
    effect="The model never sees what the column says, so it may learn another task than the data is for.",
    advice="Choose the preset or the role that uses the column. If it is not needed, remove it in a step.",
)
def unused_label(subject: Subject) -> Iterator[Fault]:
    """A column that looks like a target or a preference, and that the chosen preset does not use.
    An error if answers that it marks as bad are trained on."""
    if subject.preset is None or subject.tokenized is None or subject.pretokenized:
        raise Skip("No preset was chosen to pick columns from this data.")
    unused = suggestion.unused_targets(subject.profile, subject.preset)
    verdict = verdict_column(subject.profile)
    # The rare bad answer may be in no sampled row, so a verdict that never varies there is read too.
    if verdict and verdict.name not in subject.used_columns and subject.columns("messages", "completion"):
        unused = [name for name in unused if name != verdict.name]
        rows = subject.rows[subject.scan_column(verdict.name, lambda column: flags_in(column) == 0)]
        yield Fault(
            "error",
            rows,
            f"{verdict.name} marks the answer as bad in {counted(rows)}, "
            f"which the {subject.preset.task.name} preset trains on.",
            (verdict.name,),
            "drop",
            effect="The model learns to give the answers that were rejected.",
            advice="Use the unpaired-preference preset, or drop these rows.",
        )
    if unused:
        summary = f"The {subject.preset.task.name} preset does not use {listed(unused)}."
        yield Fault("warning", subject.rows[:0], summary, tuple(unused), without_rows=True)


def is_name_or_number(text: str) -> bool:
    """Whether it would rightly stay the same in a translation.

    >>> [is_name_or_number(text) for text in ("New York", "12.5 km", "It rains.", "今天下了很大的雨")]
    [True, True, False, False]
    """
    letters = [character for character in text if character.isalpha()]
    if len(letters) < MIN_COPIED_LETTERS:
        return True
    words = [word for word in text.split() if re.search(r"[^\W\d]", word)]
    has_case = any(letter.isupper() or letter.islower() for letter in letters)
    if not has_case:
        return len(letters) <= MAX_UNSPACED_NAME_LETTERS
    return len(words) == 1 or (len(words) <= MAX_NAME_WORDS and not any(word.islower() for word in words))


def _copies(shard: Shard) -> Array:
    source = pc.utf8_trim_whitespace(shard.text("source", required=False))
    target = pc.utf8_trim_whitespace(shard.text("target", required=False, first_of_list=True))
    same = np.array(pc.equal(source, target))
    for position in np.flatnonzero(same):
        same[position] = not is_name_or_number(source[position].as_py())
    return same


@rule(
    "copied-target",
    "rows",
    "warning",
    effect="A translator learns to hand its input back; even a few such rows make it do so on unfamiliar text.",
    advice="Drop these rows. In a task such as correction, where a copy can be right, accept the finding.",
)
def copied_target(subject: Subject) -> Iterator[Fault]:
    """The target equals the source. A name or a number alone is fine."""
    if not {"source", "target"} <= subject.roles.keys():
        raise Skip("The data has no source and target.")
    rows = subject.rows[subject.scan(_copies)]
    source, target = subject.roles["source"], subject.roles["target"]
    yield Fault("warning", rows, f"{target} is a copy of {source} in {counted(rows)}.", (source, target), "drop")


def _repeats_a_choice(shard: Shard) -> Array:
    """Case is kept, as it can be what a question is about."""
    repeats = []
    for choices in choices_in(shard.table, shard.columns["choices"]):
        filled = [" ".join(choice.split()) for choice in choices if choice.strip()]
        repeats.append(len(set(filled)) < len(filled))
    return np.array(repeats, bool)


@rule(
    "repeated-choice",
    "rows",
    "warning",
    effect="Both get the same score. If it is the answer, the loss cannot fall below 0.69; if not, the row is easier.",
    advice="Replace the repeated choice, or drop these rows.",
)
def repeated_choice(subject: Subject) -> Iterator[Fault]:
    """One choice occurs twice in a row."""
    if "choices" not in subject.roles:
        raise Skip("The data holds no choices.")
    rows = subject.rows[subject.scan(_repeats_a_choice)]
    yield Fault("warning", rows, f"A choice occurs twice in {counted(rows)}.", subject.columns("choices"), "drop")


def _has_line_break(column: pa.Array) -> Array:
    return np.asarray(pc.match_substring(column.cast(pa.string()), "\n").fill_null(False))


@rule(
    "no-line-breaks",
    "rows",
    "note",
    effect="The model never learns to write a line break, and never sees one line follow another.",
    advice="If the lines belong together, as in a dialogue or a poem, read by paragraph (--read text_unit=paragraph).",
)
def no_line_breaks(subject: Subject) -> Iterator[Fault]:
    """A text file that is read by line for a causal language model, so that no line break is trained."""
    if not subject.read_by_line or subject.head is not Head.CAUSAL_LM or "text" not in subject.roles:
        raise Skip("No language model is trained on the lines of a text file.")
    name = subject.roles["text"]
    # Whoever set the unit has thought about it, and a step may have joined the lines.
    if subject.recipe.dataset.read.text_unit or subject.scan_column(name, _has_line_break).any():
        return
    fix = None
    if not subject.recipe.steps:
        by_paragraph = subject.recipe.dataset.read.replace(text_unit="paragraph")
        fix = Fix.setting("Read by paragraph", subject.recipe, "dataset", read=by_paragraph)
    summary = f"Each of the {counted(subject.rows, 'line')} is a text of its own, so no line break is ever trained."
    yield Fault("note", subject.rows[:0], summary, (name,), fix, without_rows=True)
