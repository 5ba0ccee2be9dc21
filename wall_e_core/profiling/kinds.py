"""How much it matters that a preset leaves a column out."""

import re
from enum import Enum, auto

import pyarrow as pa

from wall_e_core.layouts import Form
from wall_e_core.profiling import vocabulary
from wall_e_core.profiling.column import FEW_ROWS, MOSTLY, ColumnProfile
from wall_e_core.profiling.media import media_in
from wall_e_core.storage import values

# A field in fewer rows than this is a remark on some, not a part of the task.
SPARSE_SHARE = 0.2
MAX_HEADING_BYTES = 150
CODE = re.compile(
    r"""(?ix)
    \w+://\S+ | \S+@\S+\.\w+        # a link or an address
    | <?urn:\S+
    | (?=\S*\d)[0-9a-f-]{8,}        # a hash or a UUID
    | \d{4}[-/]\d\d[-/]\d\d.{0,24}  # a date, perhaps with a time
    | \d\d?[/.]\d\d?[/.]\d{2,4}.{0,16}
    | [a-z_-]*\d[\w.:/-]*           # a serial number such as q17
    """
)


class Kind(Enum):
    BOOKKEEPING = auto()
    """Ids, dates, counts, provenance, and columns that are empty or never vary."""
    HEADING = auto()
    """A title over a longer text."""
    DETAIL = auto()
    """A name or number that describes a row. It could be the label of data that has no other."""
    TARGET = auto()
    """Named as something to learn: a label, a score, an answer or a preference."""
    CONTENT = auto()
    """Free text, or what holds it."""
    MEDIA = auto()


def kind_of(column: ColumnProfile) -> Kind:
    """The kind of a column that has no fields of its own.

    >>> def kind(name, *cells):
    ...     return kind_of(ColumnProfile(name, pa.field(name, pa.json_()), list(cells))).name
    >>> kind("created_at", "May 1", "May 2"), kind("reward", 0.1, 0.7), kind("x", "It rains a lot.", "We eat at six.")
    ('BOOKKEEPING', 'TARGET', 'CONTENT')
    """
    if media_in(column):
        return Kind.MEDIA
    if _is_a_constant_verdict(column):
        return Kind.TARGET
    if not column.filled_share or column.is_constant or column.is_identifier:
        return Kind.BOOKKEEPING
    if column.turns:
        return Kind.CONTENT
    if _is_target(column):
        return Kind.TARGET
    if _is_metadata(column):
        return Kind.BOOKKEEPING
    if _is_named_as_content(column):
        return Kind.CONTENT
    if column.is_wordy and not _holds_classes(column) and not _holds_codes(column):
        if column.is_called(vocabulary.HEADING) and column.length < MAX_HEADING_BYTES:
            return Kind.HEADING
        return Kind.CONTENT if column.filled_share >= SPARSE_SHARE else Kind.DETAIL
    if has_bookkeeping_name(column) or _holds_codes(column):
        return Kind.BOOKKEEPING
    if column.is_called(vocabulary.HEADING) and not column.is_label:
        return Kind.HEADING
    return Kind.DETAIL


def _is_a_constant_verdict(column: ColumnProfile) -> bool:
    """Bad answers must not pass for ones to imitate, nor a stream whose good ones come first."""
    if not (column.is_constant and column.mostly(bool) and column.is_called(vocabulary.GOODNESS)):
        return False
    return not column.values[0] or column.key in ("label", "kto_tag")


def _is_target(column: ColumnProfile) -> bool:
    if column.is_called(vocabulary.BOOKKEEPING_SCORE, vocabulary.ABOUT_A_LABEL, vocabulary.BOOKKEEPING_START):
        return False
    if column.adapted(Form.SPANS):
        return column.filled_share >= SPARSE_SHARE
    if values.class_names(column.field) and not column.is_called(vocabulary.TOPIC, vocabulary.DOUBTFUL):
        return not has_bookkeeping_name(column)
    if column.has_label_name or column.is_called(vocabulary.SCORE, vocabulary.PREFERENCE, vocabulary.ANSWER):
        return True
    # As TriviaQA's answer.value.
    holder = vocabulary.snake_case(column.name.rpartition(".")[0])
    return bool(vocabulary.ANSWER.search(holder)) and not has_bookkeeping_name(column)


def _is_named_as_content(column: ColumnProfile) -> bool:
    if column.is_called(vocabulary.CHOICE, vocabulary.CHOICES):
        return not column.is_flag
    if column.is_called(vocabulary.FOCUS):
        return not column.is_flag and column.filled_share >= SPARSE_SHARE
    is_named = column.is_called(vocabulary.ASKED, vocabulary.REASONING) and not has_bookkeeping_name(column)
    # A setting such as reasoning_effort is no reasoning.
    return is_named and column.is_text and (column.is_called(vocabulary.ASKED) or column.is_wordy)


def _is_metadata(column: ColumnProfile) -> bool:
    return any(vocabulary.METADATA.search(vocabulary.snake_case(part)) for part in column.name.split("."))


def has_bookkeeping_name(column: ColumnProfile) -> bool:
    return column.is_called(vocabulary.BOOKKEEPING, vocabulary.BOOKKEEPING_START, vocabulary.BOOKKEEPING_SCORE)


def _holds_classes(column: ColumnProfile) -> bool:
    """One class or a list of them, even if their names have several words."""
    if column.is_called(vocabulary.DOUBTFUL) and column.length < MAX_HEADING_BYTES:
        return True
    if column.is_text_list:
        return column.is_called(vocabulary.TOPIC) or column.key == "keywords"
    return column.is_label


def _holds_codes(column: ColumnProfile) -> bool:
    """Values that tell rows apart and say nothing else."""
    if column.is_label:
        return False
    if pa.types.is_temporal(column.field.type):
        return True
    if column.numbers:
        unique = column.distinct == len(column.present)
        counts_up = column.numbers == sorted(column.numbers)
        return unique and not column.has_fractions and (counts_up or len(column.present) >= FEW_ROWS)
    codes = sum(isinstance(value, str) and bool(CODE.fullmatch(value)) for value in column.present)
    return codes >= MOSTLY * len(column.present)
