"""Columns of names or numbers whose values show that they are more than a description of the row."""

from wall_e_core.presets.task import Head, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Kind, Profile, vocabulary
from wall_e_core.profiling.column import MAX_WORD_BYTES, MOSTLY
from wall_e_core.profiling.kinds import SPARSE_SHARE
from wall_e_core.storage.text import strings_in

# A rating has no more steps than 0 to 10.
MAX_RATING_STEPS = 11
# Longer than the name of a category: a rule, a persona or a question that many rows share.
MIN_SENTENCE_BYTES = 25
STANCES = frozenset({"against", "favor", "favour", "pro", "con", "oppose"})
VERDICTS = frozenset(
    """
    yes no good bad up down pass fail passed failed accept reject accepted rejected chosen approved
    correct incorrect right wrong safe unsafe positive negative success failure like dislike
    """.split()  # noqa: SIM905
)
Profiles = list[ColumnProfile]


def about_values(profile: Profile, task: Task, read: Profiles, spare: Profiles) -> Profiles:
    """Those of the `spare` columns that hold more input, or a judgement of what is `read`."""
    spare = [column for column in spare if _varies(column)]
    details = [column for column in spare if profile.kind(column) is Kind.DETAIL and not _describes(column)]
    found = [column for column in details if _holds_text(column)] + _unnamed_choices(details, read)
    if not any(column.is_wordy for column in read):
        # Where the input is a word or a molecule, another such column is as likely to be input.
        found += [column for column in details if column.is_text and not column.is_label]
    if _takes_every_row_as_good(task):
        found += [column for column in details if _is_rating(column)]
        found += [column for column in spare if _is_verdict(column) or column.is_called(vocabulary.TARGET_LANGUAGE)]
    return found


def about_focus(profile: Profile, task: Task, read: Profiles, spare: Profiles) -> Profiles:
    """Those that say what a label is about. They count even if they only repeat a part of the text."""
    if task.head is not Head.SEQUENCE_CLASSIFICATION:
        return []
    spare = [column for column in spare if column.is_text and _varies(column)]
    return [column for column in spare if _is_focus(profile, column, read) or _is_debated(column, read)]


def may_judge(column: ColumnProfile) -> bool:
    """Whether it could say how good a row's answer is."""
    return not column.is_called(vocabulary.CHOICE) and (_is_rating(column) or _is_verdict(column))


def _takes_every_row_as_good(task: Task) -> bool:
    has_answers = bool(task.roles_of(RoleKind.ANSWER)) or task.head is Head.TEXT_ENCODING
    return has_answers and not task.roles_of(RoleKind.LABEL)


def _varies(column: ColumnProfile) -> bool:
    return column.filled_share >= SPARSE_SHARE and not column.is_constant


def _describes(column: ColumnProfile) -> bool:
    return column.is_called(vocabulary.TOPIC, vocabulary.DOUBTFUL, vocabulary.KEYWORDS)


def _holds_text(column: ColumnProfile) -> bool:
    """Lists of names or objects, and sentences that repeat as classes do."""
    if items := column.parsed.items:
        return any(strings_in(items))
    return column.is_wordy and column.length >= MIN_SENTENCE_BYTES


def _unnamed_choices(details: Profiles, read: Profiles) -> Profiles:
    """Columns of names, if there is one for each value of a label that is a letter or a digit."""
    names = [column for column in details if column.is_text and not column.is_label]
    places = [column for column in read if column.is_label and column.length <= 1]
    return names if any(len(names) >= label.distinct > 1 for label in places) else []


def _is_focus(profile: Profile, column: ColumnProfile, read: Profiles) -> bool:
    """A few words out of each row's text, which its label may be about."""
    if column.is_called(vocabulary.FOCUS):
        return True
    if column.length > MAX_WORD_BYTES or profile.kind(column) not in (Kind.DETAIL, Kind.CONTENT):
        return False
    if column.is_label or column.is_called(vocabulary.KEYWORDS):
        return False
    inside = 0
    for row, cell in enumerate(column.values):
        inside += bool(cell) and any(str(cell).lower() in str(text.values[row]).lower() for text in read)
    return inside >= MOSTLY * len(column.present)


def _is_debated(column: ColumnProfile, read: Profiles) -> bool:
    """What a stance is taken on."""
    return column.is_called(vocabulary.DEBATED) and any(map(_is_stance, read))


def _is_stance(column: ColumnProfile) -> bool:
    return column.is_label and ("stance" in column.key or bool(_lowered(column) & STANCES))


def _is_rating(column: ColumnProfile) -> bool:
    """Beside an answer to imitate, a flag or a number on a scale may say that it is a bad one."""
    return column.is_flag or column.has_fractions or (bool(column.numbers) and column.distinct <= MAX_RATING_STEPS)


def _is_verdict(column: ColumnProfile) -> bool:
    if column.is_flag:
        return column.is_called(vocabulary.REVIEW)
    return column.is_label and len(_lowered(column) & VERDICTS) >= 2


def _lowered(column: ColumnProfile) -> set[str]:
    return {spelling.lower() for spelling in column.spellings}
