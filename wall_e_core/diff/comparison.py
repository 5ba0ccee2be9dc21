"""Which rows were added, removed and changed, and what that did to the whole."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from wall_e_core.diff import cells, figures, traced
from wall_e_core.diff.cells import Hashed
from wall_e_core.diff.figures import Change, changes
from wall_e_core.diff.matching import UNPAIRED, Pairing, combined, is_unique
from wall_e_core.diff.resembling import pair_resembling
from wall_e_core.diff.rows import RowPair, holds_tokens, row_pair
from wall_e_core.diff.versions import Version, is_token_ids, versions_of
from wall_e_core.errors import WallEError, unknown
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import counted

Kind = Literal["changed", "added", "removed"]
KINDS: tuple[Kind, ...] = ("changed", "added", "removed")
LISTED_ROWS = 1000
# Of the changed rows, `to_dict` opens this many to say where their tokens first differ.
OPENED_ROWS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Diff:
    """Rows are given by their positions in each version's table."""

    old: Version
    new: Version
    compared: list[Hashed]
    added: Array
    removed: Array
    changed: Array
    """A line for each row: its old position and its new."""
    unchanged: int
    moved: int
    """How many of the rows that both have are in another split now."""
    not_covered: int
    """Rows of one version that the other may have too, beyond the part of it that was read or recorded."""
    figures: dict[str, list[Change]]
    """Under splits, columns, classes, lengths and findings."""
    notes: list[str]

    def count(self, kind: Kind) -> int:
        return len(getattr(self, kind))

    @property
    def changed_columns(self) -> dict[str, int]:
        """In how many rows each column differs."""
        old, new = self.changed.T
        counts = {column.name: int((column.old[old] != column.new[new]).sum()) for column in self.compared}
        return {name: count for name, count in counts.items() if count}

    def summary(self) -> list[str]:
        counts = f"{len(self.added):,} added, {len(self.removed):,} removed, {len(self.changed):,} changed"
        sentences = [f"Rows: {counts}, {self.unchanged:,} unchanged."]
        if differing := self.changed_columns:
            sentences.append(f"Changed: {', '.join(f'{name} in {count:,}' for name, count in differing.items())}.")
        if self.moved:
            sentences.append(f"In another split now: {self.moved:,}.")
        if self.not_covered:
            sentences.append(f"Without a partner, perhaps because only a part is compared: {self.not_covered:,}.")
        names = [column.name for column in self.compared]
        if set(names) != {*self.old.columns, *self.new.columns}:
            sentences.append(f"Rows are compared in the columns that both have: {', '.join(names)}.")
        return sentences

    def open(self, kind: Kind, index: int) -> RowPair:
        if kind == "added":
            return row_pair(self.old, self.new, None, int(self.added[index]), differing=[])
        if kind == "removed":
            return row_pair(self.old, self.new, int(self.removed[index]), None, differing=[])
        old, new = self.changed[index].tolist()
        differing = [column.name for column in self.compared if column.old[old] != column.new[new]]
        return row_pair(self.old, self.new, old, new, differing)

    def to_dict(self) -> dict[str, Any]:
        """What `wall-e diff --json` prints."""
        old, new = self.changed[:LISTED_ROWS].T
        with_tokens = self.old.has_tokens and self.new.has_tokens
        opened = [self.open("changed", index) for index in range(min(len(old), OPENED_ROWS)) if with_tokens]
        return {
            "old": self.old.name,
            "new": self.new.name,
            "added": len(self.added),
            "removed": len(self.removed),
            "changed": len(self.changed),
            "unchanged": self.unchanged,
            "moved": self.moved,
            "not_covered": self.not_covered,
            "compared": [column.name for column in self.compared],
            "changed_columns": self.changed_columns,
            "rows": {
                "added": self.new.numbers(self.added[:LISTED_ROWS]),
                "removed": self.old.numbers(self.removed[:LISTED_ROWS]),
                "changed": [list(pair) for pair in zip(self.old.numbers(old), self.new.numbers(new), strict=True)],
            },
            "first_differences": [
                {"old_row": pair.old_row, "new_row": pair.new_row, **asdict(difference)}
                for pair in opened
                for difference in pair.first_differences
            ],
            **{title: [asdict(change) for change in listed] for title, listed in self.figures.items()},
            "notes": self.notes,
        }


def compare(old_run: Run, new_run: Run, *, key: str | None = None) -> Diff:
    """Rows are paired by the column `key`, or else by their content. Their order does not count."""
    notes: list[str] = []
    old, new = traced.aligned(*versions_of(old_run, new_run), notes)
    shared = [name for name in old.columns if name in new.columns]
    if not shared:
        raise WallEError(
            f"{old.name} and {new.name} have no column in common.", "Compare recipes that rename the columns alike."
        )
    compared = [cells.hashed(name, old, new, new_run.progress) for name in shared]
    new_run.progress("Pairing the rows", None)
    whole = Hashed("", combined([each.old for each in compared]), combined([each.new for each in compared]))
    pairing = _paired_if_equal(old, new, whole)
    if key is None:
        _pair_by_content(pairing, old, new, compared, notes)
    else:
        pairing.by_key(_key(key, old, new, notes))
    olds = np.flatnonzero(pairing.partner != UNPAIRED)
    news = pairing.partner[olds]
    differs = whole.old[olds] != whole.new[news]
    added, removed = old.surely_lacks(new, pairing.new_left), new.surely_lacks(old, pairing.old_left)
    not_covered = len(pairing.old_left) + len(pairing.new_left) - len(added) - len(removed)
    for each in (old, new):
        if each.is_partial and (not_covered or not each.whole_splits):
            notes.append(f"Of {each.name}, the comparison covers {each.run.coverage}.")
    return Diff(
        old=old,
        new=new,
        compared=compared,
        added=added,
        removed=removed,
        changed=np.column_stack([olds[differs], news[differs]]),
        unchanged=int((~differs).sum()),
        moved=int((_split_ids(old, new, old)[olds] != _split_ids(old, new, new)[news]).sum()),
        not_covered=not_covered,
        figures=_figures(old, new, shared, notes),
        notes=notes,
    )


def _split_ids(old: Version, new: Version, version: Version) -> Array:
    """For each row of `version`, a number that equal splits share. All are 0 unless both versions have splits."""
    if len(old.stage.splits) == 1 or len(new.stage.splits) == 1:
        return np.zeros(version.table.num_rows, np.int8)
    names = list(old.stage.splits | new.stage.splits)
    return np.repeat([names.index(name) for name in version.stage.splits], list(version.stage.sizes.values()))


def _paired_if_equal(old: Version, new: Version, whole: Hashed) -> Pairing:
    pairing = Pairing(old.table.num_rows, new.table.num_rows)
    # Within each split first, or copies in two splits would seem to have changed places.
    pairing.by_equal(combined([whole.old, _split_ids(old, new, old)]), combined([whole.new, _split_ids(old, new, new)]))
    pairing.by_equal(whole.old, whole.new)
    return pairing


def _key(name: str, old: Version, new: Version, notes: list[str]) -> Hashed:
    for version in (old, new):
        if name not in values.fields(version.table.schema) or name in values.INTERNAL:
            error = unknown("column", name, version.columns)
            raise WallEError(f"{version.name}: {error.problem}", error.next_step)
    key = cells.hashed(name, old, new, new.run.progress)
    if unclear := int((~is_unique(key.old)).sum() + (~is_unique(key.new)).sum()):
        notes.append(f"In {counted(unclear)}, {name} is null or repeats. Rows with the same key are paired in order.")
    return key


def _pair_by_content(pairing: Pairing, old: Version, new: Version, compared: list[Hashed], notes: list[str]) -> None:
    """By the columns of text and lists, the largest first. A number may be an id that was given out afresh."""
    telling = [column for column in compared if all(_may_identify(each, column.name) for each in (old, new))]
    telling.sort(key=lambda column: (not is_token_ids(old.table.field(column.name)), -old.table[column.name].nbytes))
    for column in telling:
        if not pairing.is_settled:
            pairing.by_unique(column)
    if pairing.is_settled or not telling:
        return
    name = telling[0].name
    as_tokens = holds_tokens(old, name) and holds_tokens(new, name)
    if not pair_resembling(pairing, old, new, telling[0], as_tokens=as_tokens):
        notes.append("Too many rows differ to tell the edited ones from the new. Name a key column to pair them.")


def _may_identify(version: Version, name: str) -> bool:
    field = version.table.field(name)
    if holds_tokens(version, name):
        # A mask says little more than how long the row is.
        return is_token_ids(field)
    return values.is_text(field.type) or values.is_json(field.type) or field.type.num_fields > 0


def _figures(old: Version, new: Version, shared: list[str], notes: list[str]) -> dict[str, list[Change]]:
    class_columns = {*figures.class_columns(old), *figures.class_columns(new)}
    classes, lengths = [], []
    for name in shared:
        if name in class_columns:
            classes += changes(figures.class_counts(old, name), figures.class_counts(new, name))
            classes += figures.renumbered(old, new, name)
        elif not holds_tokens(old, name) or is_token_ids(old.table.field(name)):
            lengths += changes(figures.lengths(old, name), figures.lengths(new, name))
    has_splits = len(old.stage.splits) > 1 or len(new.stage.splits) > 1
    return {
        "splits": changes(dict(old.stage.sizes), dict(new.stage.sizes)) if has_splits else [],
        "columns": changes(figures.columns(old), figures.columns(new)),
        "classes": classes,
        "lengths": lengths,
        "findings": _finding_changes(old, new, notes),
    }


def _finding_changes(old: Version, new: Version, notes: list[str]) -> list[Change]:
    found = []
    for version in (old, new):
        try:
            counts = figures.findings(version)
        except WallEError as error:
            notes.append(f"Findings are not compared, as {version.name} cannot be checked. {error.problem}")
            return []
        if counts is None:
            notes.append(f"Findings are not compared: {version.name} is large and unchecked. Check both first.")
            return []
        found.append(counts)
    return changes(*found)
