"""An example with its mask, and the same with gaps where the conversation's text goes."""

import bisect
import itertools
from dataclasses import dataclass
from typing import NamedTuple

from wall_e_core.tokens.chat.marks import PartKind, Rendering
from wall_e_core.tokens.tokenizer import Span


@dataclass(frozen=True)
class Difference:
    """Where the text before an answer parts from the prompt that the template gives at inference."""

    prompt: str
    training: str


@dataclass(frozen=True)
class Written:
    """Something that an example teaches, and where it is."""

    kind: PartKind
    span: Span


class Place(NamedTuple):
    """A position that holds whatever fills the gaps."""

    gaps_before: int
    characters_before: int
    """The template's own."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ExampleLayout:
    turns: int
    """How many of the conversation's turns it renders."""
    frame: list[str]
    """The template's text around the gaps."""
    gaps: list[int]
    """The number of the part that fills each."""
    edges: list[Place]
    """The start and the end of each trained span."""
    written: list[tuple[PartKind, Place, Place]]
    differences: list[Difference]

    @staticmethod
    def of(
        rendering: Rendering, *, turns: int, spans: list[Span], written: list[Written], differences: list[Difference]
    ) -> "ExampleLayout":
        occurrences = rendering.occurrences
        ends = [occurrence.end for occurrence in occurrences]
        filled = [0, *itertools.accumulate(occurrence.end - occurrence.start for occurrence in occurrences)]

        def place(at: int) -> Place:
            gaps = bisect.bisect_right(ends, at)
            return Place(gaps, at - filled[gaps])

        starts = [occurrence.start for occurrence in occurrences]
        frame = [rendering.text[a:b] for a, b in zip([0, *ends], [*starts, len(rendering.text)], strict=True)]
        return ExampleLayout(
            turns=turns,
            frame=frame,
            gaps=[occurrence.number for occurrence in occurrences],
            edges=[place(at) for span in spans for at in span],
            written=[(each.kind, place(each.span[0]), place(each.span[1])) for each in written],
            differences=differences,
        )


class Example:
    """One sequence to train on: a layout with its gaps filled."""

    def __init__(self, layout: ExampleLayout, fillings: list[str]) -> None:
        self.layout = layout
        self.fillings = fillings
        pieces = [""] * (len(layout.frame) + len(fillings))
        pieces[0::2] = layout.frame
        pieces[1::2] = fillings
        self.text = "".join(pieces)
        self._filled = [0, *itertools.accumulate(map(len, fillings))]

    @property
    def spans(self) -> list[Span]:
        """The characters that are trained."""
        edges = [self._position(place) for place in self.layout.edges]
        return list(zip(edges[0::2], edges[1::2], strict=True))

    @property
    def written(self) -> list[Written]:
        return [Written(kind, (self._position(a), self._position(b))) for kind, a, b in self.layout.written]

    def _position(self, place: Place) -> int:
        return place.characters_before + self._filled[place.gaps_before]
