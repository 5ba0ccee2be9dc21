"""Which tokens of a sequence a finding is about. Only the rows on show are searched, so a check pays nothing."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wall_e_core.checks import Finding, sequences
from wall_e_core.checks.rules import prompts, specials
from wall_e_core.explore.tokens import Token
from wall_e_core.presets import Head, Preset
from wall_e_core.tokens.ragged import IGNORE, Ragged

Places = Sequence[int]


class Sought(NamedTuple):
    code: str
    """The finding's."""
    image_token: int | None = None
    """The id that stands for part of an image, in a traced model that has one."""


def _is_trained(token: Token) -> bool:
    return token.label not in (None, IGNORE)


def _kept(tokens: list[Token]) -> list[int]:
    """Neither cut nor padding."""
    return [place for place, token in enumerate(tokens) if not (token.cut or token.hidden)]


def _ids(tokens: list[Token]) -> Ragged:
    return Ragged.from_lists([[token.id for token in tokens]])


def _cut(tokens: list[Token], preset: Preset) -> Places:
    if preset.task.passes_through:
        # What another tool cut is gone.
        return _kept(tokens)[-1:]
    return [place for place, token in enumerate(tokens) if token.cut]


def _cut_answer(tokens: list[Token], preset: Preset) -> Places:
    return [place for place, token in enumerate(tokens) if token.cut and _is_trained(token)]


def _last_word(tokens: list[Token], preset: Preset) -> Places:
    """Where the end token should have come."""
    trained = [place for place in _kept(tokens) if _is_trained(tokens[place])]
    return [place for place in trained if tokens[place].text.strip()][-1:]


def _unknown(tokens: list[Token], preset: Preset) -> Places:
    return [place for place, token in enumerate(tokens) if token.unknown]


def _holes(tokens: list[Token], preset: Preset) -> Places:
    kept = _kept(tokens) or [0]
    return [place for place in range(kept[0], kept[-1]) if tokens[place].hidden]


def _doubled(tokens: list[Token], preset: Preset) -> Places:
    kept = _kept(tokens)
    ends = [pair for pair in (kept[:2], kept[-2:]) if len(pair) == 2 and tokens[pair[0]].special]
    return [place for first, second in ends if tokens[first].id == tokens[second].id for place in (first, second)]


def _specials_inside(tokens: list[Token], preset: Preset) -> Places:
    """In a conversation: an end of a turn that follows another. Otherwise any that is not at either end."""
    places = [place for place in _kept(tokens) if tokens[place].special]
    if preset.task.head is not Head.CAUSAL_LM:
        return places[1:-1]
    return [first for first, second in pairwise(places) if tokens[first].id == tokens[second].id]


def _trained_padding(tokens: list[Token], preset: Preset) -> Places:
    pad = preset.padding_tokenizer().pad_token_id if preset.tokenizer_or_none else None
    trained = [place for place, token in enumerate(tokens) if _is_trained(token)]
    if outside := [place for place in trained if tokens[place].hidden]:
        return outside
    pads = [place for place in trained if tokens[place].label == pad]
    if pads and pad == preset.tokenizer.traits.eos_token_id:
        # The first of a run is the real end.
        return [place for place in pads if place and tokens[place - 1].label == pad]
    return pads


def _shifted(tokens: list[Token], preset: Preset) -> Places:
    return [place for place, token in enumerate(tokens) if _is_trained(token) and token.label != token.id]


def _trained_prompt(tokens: list[Token], preset: Preset) -> Places:
    marks = prompts.marks_of(preset)
    places = np.flatnonzero(~prompts.in_answers(_ids(tokens), marks)).tolist()
    return [place for place in places if _is_trained(tokens[place]) and tokens[place].id not in marks.ends]


def _empty_turn(tokens: list[Token], preset: Preset) -> Places:
    empty = specials.assistant_turn(preset.tokenizer, "")
    starts = sequences.occurrences(_ids(tokens), empty).tolist()
    return [start + offset for start in starts for offset in range(len(empty))]


def _past_the_model(tokens: list[Token], preset: Preset) -> Places:
    return [place for place, token in enumerate(tokens) if not token.cut][preset.tokenizer.limits.positions :]


def _past_the_vocabulary(tokens: list[Token], preset: Preset) -> Places:
    known = range(preset.tokenizer.limits.embeddings)
    return [
        place
        for place, token in enumerate(tokens)
        if token.id not in known or (_is_trained(token) and token.label not in known)
    ]


def _tagged_opening(tokens: list[Token], preset: Preset) -> Places:
    return [place for place in _kept(tokens)[:1] if tokens[place].special and _is_trained(tokens[place])]


def _masked(tokens: list[Token], preset: Preset) -> Places:
    return [place for place in _kept(tokens) if tokens[place].label == IGNORE]


FINDERS: dict[str, Callable[[list[Token], Preset], Places]] = {
    "attention-holes": _holes,
    "double-special-token": _doubled,
    "eos-not-trained": _last_word,
    "id-out-of-vocabulary": _past_the_vocabulary,
    "labels-overwritten": _masked,
    "labels-shifted": _shifted,
    "no-trained-tokens": _cut_answer,
    "padding-in-labels": _trained_padding,
    "prompt-trained": _trained_prompt,
    "too-long-for-model": _past_the_model,
    "truncated": _cut,
    "unknown-tokens": _unknown,
    "special-token-in-text": _specials_inside,
    "tag-count-mismatch": _tagged_opening,
    "template-drops-content": _empty_turn,
}
# Unless another tool made the tokens, these show best in the row itself.
IN_THE_TEXT = ("special-token-in-text", "tag-count-mismatch", "template-drops-content")
# These are about a row's tokens as a whole.
UNPLACED = ("no-exact-mask", "no-pad-token", "packing-leak")


def shows(finding: Finding, preset: Preset) -> bool:
    """Whether the finding's rows are better shown as tokens than as cells."""
    if finding.code in IN_THE_TEXT:
        return preset.task.passes_through
    if finding.code == "words-lost":
        return "input_ids" in finding.columns
    return finding.code in (*FINDERS, *UNPLACED, "image-tokens")


def places(sought: Sought, tokens: list[Token], preset: Preset) -> set[int]:
    if sought.code == "image-tokens":
        return {place for place, token in enumerate(tokens) if token.id == sought.image_token}
    if sought.code in FINDERS:
        return set(FINDERS[sought.code](tokens, preset))
    return set()
