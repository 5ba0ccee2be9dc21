"""Pairing the old rows with the new, in rounds: each takes only the rows that the earlier ones left."""

import numpy as np

from wall_e_core.checks.sequences import MIX
from wall_e_core.diff.cells import NULL, Hashed
from wall_e_core.storage.tables import Array

UNPAIRED = -1


class Pairing:
    def __init__(self, old_rows: int, new_rows: int) -> None:
        self.partner = np.full(old_rows, UNPAIRED)
        """For each old position, the new one."""
        self._taken = np.zeros(new_rows, bool)

    @property
    def old_left(self) -> Array:
        return np.flatnonzero(self.partner == UNPAIRED)

    @property
    def new_left(self) -> Array:
        return np.flatnonzero(~self._taken)

    @property
    def is_settled(self) -> bool:
        return bool(self._taken.all() or (self.partner != UNPAIRED).all())

    def add(self, old: Array, new: Array) -> None:
        self.partner[old] = new
        self._taken[new] = True

    def by_equal(self, old_hashes: Array, new_hashes: Array) -> None:
        """The first old copy of a value goes with the first new one, and so on.

        >>> pairing = Pairing(3, 3)
        >>> pairing.by_equal(np.array([7, 7, 5], np.uint64), np.array([5, 9, 7], np.uint64))
        >>> pairing.partner.tolist()
        [2, -1, 0]
        """
        self._by_equal(self.old_left, self.new_left, old_hashes, new_hashes)

    def by_key(self, key: Hashed) -> None:
        old, new = self.old_left, self.new_left
        self._by_equal(old[key.old[old] != NULL], new[key.new[new] != NULL], key.old, key.new)

    def by_unique(self, column: Hashed) -> None:
        """A value that only one row of each version has tells which row it is."""
        old, new = self.old_left, self.new_left
        self._by_equal(old[is_unique(column.old)[old]], new[is_unique(column.new)[new]], column.old, column.new)

    def _by_equal(self, old: Array, new: Array, old_hashes: Array, new_hashes: Array) -> None:
        if not (len(old) and len(new)):
            return
        old = old[np.argsort(old_hashes[old], kind="stable")]
        new = new[np.argsort(new_hashes[new], kind="stable")]
        wanted, offered = old_hashes[old], new_hashes[new]
        earlier_copies = np.arange(len(old)) - np.searchsorted(wanted, wanted)
        places = np.searchsorted(offered, wanted) + earlier_copies
        found = (places < len(new)) & (offered[np.minimum(places, len(new) - 1)] == wanted)
        self.add(old[found], new[places[found]])


def is_unique(hashes: Array) -> Array:
    """Where a value is there once, and is not null.

    >>> is_unique(np.array([4, 6, 4, NULL], np.uint64)).tolist()
    [False, True, False, False]
    """
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.asarray(~np.isin(hashes, repeated) & (hashes != NULL))


def combined(columns: list[Array]) -> Array:
    """One hash of each row's cells."""
    result = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        result += column.astype(np.uint64, copy=False)
        result *= MIX
        result ^= result >> np.uint64(31)
    return result
