"""Which of the data's columns a reading leaves unexplained."""

import re
from typing import Any

from wall_e_core.layouts import source_of
from wall_e_core.presets.base import Preset, column_names
from wall_e_core.presets.guess import Guess
from wall_e_core.presets.task import Task
from wall_e_core.profiling import ColumnProfile, Kind, Profile, vocabulary
from wall_e_core.storage.text import strings_in
from wall_e_core.storage.values import is_within
from wall_e_core.suggestion import doubts

WEIGHTY = (Kind.CONTENT, Kind.TARGET, Kind.MEDIA)
COMPARED_ROWS = 50
MIN_COPIED_SHARE = 0.8
NOT_A_LETTER = re.compile(r"[\W_]+")


def unexplained(profile: Profile, guess: Guess, task: Task) -> list[ColumnProfile]:
    """The columns that the guess neither reads nor knows, and that hold something of their own or raise a doubt."""
    used = [name for chosen in guess.columns.values() for name in column_names(chosen)]
    known = [source_of(name) for name in used] + [source_of(column.name) for column in guess.explained]
    spare = []
    for column in profile.leaves:
        if not any(is_within(name, column.name) or is_within(column.name, name) for name in known):
            spare.append(column)
    if not spare:
        return []
    read = [profile.column(name) for name in used]
    left = [column for column in spare if profile.kind(column) in WEIGHTY]
    left += doubts.about_values(profile, task, read, spare)
    own = {column for column in left if not _follows_from(column, read)}
    own.update(doubts.about_focus(profile, task, read, spare))
    return [column for column in spare if column in own]


def _follows_from(column: ColumnProfile, read: list[ColumnProfile]) -> bool:
    if column.is_label or column.is_flag:
        return any(other.is_label and _is_renamed(column, other) for other in read)
    if column.is_called(vocabulary.OTHER_FORM) and any(column.key.startswith(f"{other.key}_") for other in read):
        return True
    copies = []
    for row, cell in enumerate(column.values[:COMPARED_ROWS]):
        if own := _pieces(cell):
            copies.append(_is_copy(own, [piece for other in read for piece in _pieces(other.values[row])]))
    return bool(copies) and sum(copies) >= MIN_COPIED_SHARE * len(copies)


def _is_renamed(column: ColumnProfile, label: ColumnProfile) -> bool:
    """Whether each value of the label goes with one value of the column, as a class's name goes with its id."""
    pairs = {(str(a), str(b)) for a, b in zip(label.values, column.values, strict=True) if a is not None}
    return len(pairs) <= label.distinct < len(label.present)


def _pieces(cell: Any) -> list[str]:
    """The letters and digits of each text in a cell. Of a conversation, only what is said."""
    if isinstance(cell, list):
        cell = [turn.get("content", turn.get("value", turn)) if isinstance(turn, dict) else turn for turn in cell]
    pieces = (NOT_A_LETTER.sub("", text) for text in strings_in(cell, all_kinds=isinstance(cell, int | float)))
    return [piece for piece in pieces if piece]


def _is_copy(own: list[str], read: list[str]) -> bool:
    """Whether it is a part of what is read, or all of that put into a template.

    >>> _is_copy(["Why"], ["Why", "Because"]), _is_copy(["QWhyABecause"], ["Why", "Because"])
    (True, True)
    >>> _is_copy(["WhyBecause"], ["Why"])
    False
    """
    all_read, all_own = "".join(read), "".join(own)
    if all(piece in all_read for piece in own):
        return True
    return len(read) > 1 and all(piece in all_own for piece in read)


def unused_targets(profile: Profile, preset: Preset) -> list[str]:
    """The columns that look like targets, and for which a preset with these roles has no use."""
    own = type(preset).guess(profile)
    # What is usual beside the preset's own choice of columns need not be usual beside another.
    explained = own.explained if own.columns == preset.columns else ()
    left = unexplained(profile, Guess(preset.columns, explained=explained), preset.task)
    return [column.name for column in left if profile.kind(column) is Kind.TARGET or doubts.may_judge(column)]
