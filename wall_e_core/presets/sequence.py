"""Token sequences before they are cut, which the export, the token view and the planner all start from."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.frame import Frame
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate


@dataclass
class Sequences:
    """One sequence for each example of a shard: one or two texts inside a frame of special tokens."""

    name: str
    frame: Frame
    bodies: list[Ragged]
    texts: list[pa.Array]
    """What each body was encoded from: a string, or a list of words."""
    limit: int
    labels: Ragged | None = None
    """For the first body, if the tokens are labelled."""
    trains_head: bool = False
    trains_tail: bool = False
    skipped: Array | None = None
    """For a window, the tokens of the last text that come before it."""

    @property
    def lengths(self) -> Array:
        return self.frame.size + np.sum([body.lengths for body in self.bodies], axis=0)  # type: ignore[no-any-return]

    @property
    def labels_are_ids(self) -> bool:
        return self.labels is self.bodies[0] and self.trains_head and self.trains_tail

    def kept(self, side: str) -> list[tuple[Array, Array]]:
        """For each body, where the part that fits starts and how long it is."""
        room = self.limit - self.frame.size
        if room < len(self.bodies):
            raise WallEError(
                f"A length of {self.limit} leaves no room for text beside {self.frame.size} special tokens.",
                "Raise it.",
            )
        sizes = [body.lengths for body in self.bodies]
        counts = [np.minimum(sizes[0], room)] if len(sizes) == 1 else _longest_first(sizes[0], sizes[1], room)
        if side == "left":
            return [(size - count, count) for size, count in zip(sizes, counts, strict=True)]
        return [(np.zeros_like(count), count) for count in counts]

    def ids(self, side: str | None) -> Ragged:
        """With special tokens, cut from `side`; uncut for None."""
        return self._framed(self._cut(self.bodies, side), self.frame.specials)

    def type_ids(self, side: str) -> Ragged | None:
        if self.frame.types is None:
            return None
        counts = [count for _, count in self.kept(side)]
        if not any(self.frame.text_types) and not any(map(any, self.frame.types)):
            return Ragged.filled(0, self.frame.size + np.sum(counts, axis=0), np.int8)
        bodies = [Ragged.filled(kind, count) for kind, count in zip(self.frame.text_types, counts, strict=False)]
        types = self._framed(bodies, self.frame.types)
        return types.with_values(types.values.astype(np.int8))

    def label_ids(self, side: str | None) -> Ragged | None:
        if self.labels is None:
            return None
        head, tail = self.frame.specials
        if not self.trains_head:
            head = (IGNORE,) * len(head)
        if not self.trains_tail:
            tail = (IGNORE,) * len(tail)
        return self._framed(self._cut([self.labels], side), (head, tail))

    def _cut(self, bodies: list[Ragged], side: str | None) -> list[Ragged]:
        if not side:
            return bodies
        return [body.window(*part) for body, part in zip(bodies, self.kept(side), strict=True)]

    def _framed(self, bodies: list[Ragged], around: tuple[tuple[int, ...], ...]) -> Ragged:
        parts = [Ragged.repeated(around[0], len(bodies[0]))]
        for body, after in zip(bodies, around[1:], strict=True):
            parts += [body, Ragged.repeated(after, len(body))]
        return concatenate(parts)


def _longest_first(first: Array, second: Array, room: int) -> list[Array]:
    """As the tokenizer cuts a pair: the longer text gives way first, and gets the odd token."""
    short = np.minimum(np.minimum(first, second), room // 2)
    long = np.minimum(np.maximum(first, second), room - short)
    first_is_long = first > second
    return [np.where(first_is_long, long, short), np.where(first_is_long, short, long)]
