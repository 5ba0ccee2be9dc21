"""What changed in the data as a whole: columns, classes, lengths and findings."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks import run_checks, saved_result
from wall_e_core.diff.cells import class_names
from wall_e_core.diff.versions import Version, is_token_ids
from wall_e_core.storage import values
from wall_e_core.storage.tables import shards
from wall_e_core.storage.text import as_text
from wall_e_core.storage.values import type_name

# Checking takes far longer than comparing. Above this many rows, only an earlier check's result is used.
CHECKED_ROWS = 50_000


@dataclass(frozen=True)
class Change:
    """One figure in both versions. None where a version does not have it."""

    what: str
    old: str | int | float | None
    new: str | int | float | None


Figures = dict[str, str | int | float]


def changes(old: Figures, new: Figures) -> list[Change]:
    """Those that differ.

    >>> changes({"a": 1, "b": 2}, {"b": 2, "c": 3})
    [Change(what='a', old=1, new=None), Change(what='c', old=None, new=3)]
    """
    return [Change(what, old.get(what), new.get(what)) for what in old | new if old.get(what) != new.get(what)]


def in_words(figure: str | int | float | None) -> str:
    """
    >>> in_words(1200), in_words(None)
    ('1,200', '-')
    """
    if figure is None:
        return "-"
    return figure if isinstance(figure, str) else f"{figure:,}"


def columns(version: Version) -> Figures:
    return {name: type_name(version.table.field(name)) for name in version.columns}


def class_columns(version: Version) -> list[str]:
    """Those that are declared as classes, or hold the label of the preset that suits the rows."""
    names = [name for name in version.columns if class_names(version, name)]
    choice = version.run.verdict.recognised
    if names or choice is None:
        return names
    return [name for name in version.columns if name == choice.class_column]


def class_counts(version: Version, name: str) -> Figures:
    counts: Counter[str] = Counter()
    for shard in shards(version.table.select([name])):
        labels = pc.list_flatten(shard[0]) if values.is_list(shard[0].type) else shard[0]
        for counted in pc.value_counts(as_text(labels, version.table.field(name))).to_pylist():
            counts[counted["values"] or "(none)"] += counted["counts"]
    return {f"{name}: {label}": count for label, count in sorted(counts.items())}


def renumbered(old: Version, new: Version, name: str) -> list[Change]:
    """The classes that both versions have, under other ids."""
    old_ids, new_ids = ({label: at for at, label in enumerate(class_names(each, name) or ())} for each in (old, new))
    moved = [label for label in old_ids if new_ids.get(label, old_ids[label]) != old_ids[label]]
    return [Change(f"{name}: the id of {label}", old_ids[label], new_ids[label]) for label in moved]


def lengths(version: Version, name: str) -> Figures:
    """The mean and the longest, for text and for lists."""
    field = version.table.field(name)
    if values.is_text(field.type):
        measure, unit = pc.utf8_length, "characters"
    elif values.is_list(field.type):
        measure = pc.list_value_length
        unit = "tokens" if is_token_ids(field) and pa.types.is_integer(field.type.value_type) else "items"
    else:
        return {}
    measured = measure(version.table[name])
    if measured.null_count == len(measured):
        return {}
    return {
        f"{name}: mean {unit}": round(pc.mean(measured).as_py(), 1),
        f"{name}: most {unit}": pc.max(measured).as_py(),
    }


def findings(version: Version) -> Figures | None:
    """The rows of each finding. None if the data is large, and has not been checked."""
    found = saved_result(version.run)
    if found is None and version.run.rows.size <= CHECKED_ROWS:
        found = run_checks(version.run).for_card()
    if found is None:
        return None
    return {f"{finding['code']} ({finding['severity']})": finding["count"] for finding in found}
