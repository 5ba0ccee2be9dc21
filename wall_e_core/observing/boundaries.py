"""Where one text ends and the next begins, in a row that packs several."""

from collections.abc import Sequence


def text_starts(positions: Sequence[int] | None, mask: Sequence[int] | None) -> list[int]:
    """The places after the first at which the position ids start again, or the mask numbers a new text.

    >>> text_starts([0, 1, 2, 0, 1, 0, 0], None), text_starts(None, [1, 1, 2, 2, 3, 0])
    ([3], [2, 4])
    """
    if mask is not None and max(mask, default=0) > 1:
        changes = [place for place in range(1, len(mask)) if mask[place - 1] != mask[place]]
        # A change to or from 0 is the edge of the padding.
        return [place for place in changes if mask[place - 1] > 0 and mask[place] > 0]
    if positions is None:
        return []
    starts = []
    for place in range(1, len(positions) - 1):
        # Padding also has low positions, but they do not count up.
        starts_again = positions[place - 1] > positions[place] == positions[place + 1] - 1
        if starts_again and (mask is None or (mask[place - 1] and mask[place])):
            starts.append(place)
    return starts
