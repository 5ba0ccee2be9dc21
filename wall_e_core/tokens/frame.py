"""The special tokens that a tokenizer puts around texts."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Frame:
    """The special tokens before, between and after the texts of a sequence."""

    specials: tuple[tuple[int, ...], ...]
    """One more than there are texts."""
    types: tuple[tuple[int, ...], ...] | None = None
    """The token type ids of each group of specials."""
    text_types: tuple[int, ...] = (0, 0)

    @property
    def size(self) -> int:
        return sum(map(len, self.specials))


BARE = Frame(((), ()))


def probe_frame(hf: Any, texts: int, *, target: bool) -> Frame | None:
    """Found by asking the tokenizer, so whatever it adds is added. None if the texts can't be found in its answer."""
    probes = ["a", "b"][:texts]
    arguments = ("text_target", "text_pair_target") if target else ("text", "text_pair")
    framed = hf(**dict(zip(arguments, probes, strict=False)), return_token_type_ids=True)
    bodies = [hf(**{arguments[0]: probe}, add_special_tokens=False)["input_ids"] for probe in probes]
    ids, types = framed["input_ids"], framed["token_type_ids"]

    # The special tokens are in the gaps that the texts leave.
    gaps, text_types = [], []
    position = 0
    for body in bodies:
        start = _find(body, ids, start=position)
        if start is None:
            return None
        gaps.append(slice(position, start))
        text_types.append(types[start])
        position = start + len(body)
    gaps.append(slice(position, len(ids)))

    has_types = "token_type_ids" in hf.model_input_names and not target
    return Frame(
        specials=tuple(tuple(ids[gap]) for gap in gaps),
        types=tuple(tuple(types[gap]) for gap in gaps) if has_types else None,
        text_types=tuple(text_types),
    )


def _find(part: list[int], ids: list[int], *, start: int) -> int | None:
    """Where `part` next occurs in `ids`. An empty one never does."""
    if not part:
        return None
    for position in range(start, len(ids)):
        if ids[position : position + len(part)] == part:
            return position
    return None
