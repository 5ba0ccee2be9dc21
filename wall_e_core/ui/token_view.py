"""A row's tokens: as text to read with the trained parts marked, or as chips linked to their characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, zip_longest

from wall_e_core.explore.tokens import RowView, SequenceView, Token
from wall_e_core.presets import Preset
from wall_e_core.storage.text import counted
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.ui.faulty_tokens import Sought, places
from wall_e_core.ui.text import Html, box, escape, join, muted, tag, visible

MAX_TOKENS = 20_000
MAX_SEQUENCES = 50
MAX_UNTOKENIZED_CHARACTERS = 200_000
KINDS = ("trained", "masked", "special", "unknown", "hidden", "cut")
KEYS = {"hidden": "hidden by the attention mask"}
# Pieces of markup in a block, which ends at the next line end, or else at the most.
BLOCK, MOST_IN_A_BLOCK = 150, 600
# A strip is drawn for a sequence that may not fit its pane, unless its stretches would be too thin to see.
STRIP_FROM_TOKENS, MAX_STRETCHES = 40, 200
# About as many fit across a strip. A stretch shows as much of its label as it has room for.
STRIP_CHARACTERS = 70


@dataclass(slots=True)
class TokenGroup:
    """One token, or those that share a character."""

    name: str
    tokens: list[Token]
    is_faulty: bool = False

    @property
    def fate(self) -> str:
        return _fate(self.tokens[0])

    @property
    def kinds(self) -> str:
        kinds = " ".join(dict.fromkeys(kind for token in self.tokens for kind in _kinds(token)))
        return f"{kinds} fault" if self.is_faulty else kinds

    @property
    def span(self) -> tuple[int, int] | None:
        spans = [token.span for token in self.tokens if token.span]
        return (spans[0][0], spans[-1][1]) if spans else None


@dataclass(frozen=True, slots=True)
class Mark:
    """The characters of a group in the sequence's text."""

    start: int
    end: int
    group: TokenGroup


def row_markup(
    view: RowView, preset: Preset, sources: list[tuple[str, str]], *, chips: bool = False, fault: Sought | None = None
) -> Html:
    """`sources` are the row's strings with their columns, given if a template was applied. Only chips show them.

    The text opens on the first trained token, or on the first that has the `fault`.
    """
    sequences = view.sequences[:MAX_SEQUENCES]
    faults = [places(fault, sequence.tokens, preset) if fault else set() for sequence in sequences]
    unfolded = [index for index, faulty in enumerate(faults) if faulty][:2] or _unfolded(sequences)
    parts = [_legend(sequences, chips=chips, decoded=preset.tokenizer_or_none is not None, has_fault=any(faults))]
    for index, sequence in enumerate(sequences):
        groups = _groups(sequence.tokens[:MAX_TOKENS], prefix=str(index), faulty=faults[index])
        body = _linked_chips(sequence, groups, preset, sources) if chips else _reading(sequence, groups, preset)
        is_open = "" if index in unfolded else None
        parts.append(tag("details", tag("summary", _heading(sequence)), _strip(groups), body, open=is_open))
    if len(view.sequences) > MAX_SEQUENCES:
        parts.append(muted(f"The first {MAX_SEQUENCES} of {len(view.sequences):,} are drawn."))
    return tag("div", *parts, style=f"--sequences:{max(len(unfolded), 1)}")


def _unfolded(sequences: list[SequenceView]) -> list[int]:
    """The windows that hold the answer; else both of a pair, or the first of many."""
    answering = [index for index, each in enumerate(sequences) if _holds_answer(each)]
    return answering or ([0, 1] if len(sequences) == 2 else [0])


def _holds_answer(sequence: SequenceView) -> bool:
    return any(token.answer and not token.special for token in sequence.tokens)


def _legend(sequences: list[SequenceView], *, chips: bool, decoded: bool, has_fault: bool) -> Html:
    tokens = [token for sequence in sequences for token in sequence.tokens]
    present = {kind for token in tokens for kind in _kinds(token)}
    keys = [tag("span", KEYS.get(kind, kind), kind=f"tk {kind}") for kind in KINDS if kind in present]
    if has_fault:
        keys.insert(0, tag("span", "at fault", kind="tk fault"))
    if not decoded:
        hint = "These are ids. Choose their tokenizer to read them."
    elif not chips:
        hint = "Hover over a token for its id."
    elif any(token.label is not None for token in tokens):
        hint = "Under each token: its id, then its label."
    else:
        hint = "Under each token: its id."
    return tag("div", *keys, muted(hint), kind="we-legend")


def _heading(sequence: SequenceView) -> Html:
    tokens = sequence.tokens
    figures = [counted(len(tokens), "token")]
    for kind in ("trained", "unknown", "hidden", "cut"):
        if number := sum(kind in _kinds(token) for token in tokens):
            figures.append(f"{number:,} {kind}")
    if sequence.answer:
        start, end = sequence.answer
        holds = "the answer" if _holds_answer(sequence) else "no answer here, so"
        figures.append(f"{holds}: start {start}, end {end}")
    if len(tokens) > MAX_TOKENS:
        figures.append(f"the first {MAX_TOKENS:,} are drawn")
    return tag("div", tag("b", sequence.name.capitalize()), " ", muted(", ".join(figures)))


def _fate(token: Token) -> str:
    if token.cut:
        return "cut"
    if token.label not in (None, IGNORE) or (token.answer and not token.special):
        return "trained"
    return "kept" if token.label is None else "masked"


def _kinds(token: Token) -> list[str]:
    kinds = [_fate(token)]
    if token.special:
        kinds.append("special")
    if token.unknown:
        kinds.append("unknown")
    if token.hidden:
        kinds.append("hidden")
    return kinds


def _groups(tokens: list[Token], prefix: str, faulty: Collection[int]) -> list[TokenGroup]:
    groups: list[TokenGroup] = []
    for place, token in enumerate(tokens):
        if groups and not token.text:
            groups[-1].tokens.append(token)
        else:
            groups.append(TokenGroup(f"{prefix}-{len(groups)}", [token]))
        groups[-1].is_faulty |= place in faulty
    return groups


def _strip(groups: list[TokenGroup]) -> Html:
    """The whole sequence at a glance, as a long one's trained or cut part is out of sight. A click goes there."""
    stretches = [list(stretch) for _, stretch in groupby(groups, lambda group: group.fate)]
    if len(groups) < STRIP_FROM_TOKENS or not 1 < len(stretches) <= MAX_STRETCHES:
        return Html()
    drawn, total = [], sum(len(group.tokens) for group in groups)
    for stretch in stretches:
        first, size = stretch[0], sum(len(group.tokens) for group in stretch)
        about, room = f"{size:,} {first.fate}", STRIP_CHARACTERS * size / total
        label = next((each for each in (about, f"{size:,}") if len(each) <= room), "")
        drawn.append(tag("span", label, kind=f"tk {first.fate}", style=f"flex:{size}", title=about, data_to=first.name))
    return tag("div", *drawn, kind="we-strip")


def _marks(groups: list[TokenGroup]) -> list[Mark]:
    """Where two overlap, as after a lone ▁, the later one gets the characters."""
    located = [(group, span) for group in groups if (span := group.span)]
    marks, done = [], 0
    for (group, (start, end)), following in zip_longest(located, located[1:]):
        if following:
            end = min(end, following[1][0])
        start = max(start, done)
        done = max(end, start)
        marks.append(Mark(start, done, group))
    return marks


def _opening(groups: list[TokenGroup]) -> TokenGroup | None:
    faulty = (group for group in groups if group.is_faulty)
    return next(chain(faulty, (group for group in groups if group.fate == "trained")), None)


# The next three write their markup out rather than through `tag`, as they run for thousands of tokens.
def _reading(sequence: SequenceView, groups: list[TokenGroup], preset: Preset) -> Html:
    """The text as it was tokenized. Tokens that have no characters in it are spelled out."""
    marks = {mark.group.name: mark for mark in _marks(groups)}
    opening = _opening(groups)
    # Without a tokenizer there are only ids, which would run together.
    between = "" if preset.tokenizer_or_none else " "
    pieces, done = [], 0
    for group in groups:
        gap, shown = between, group.tokens[0].text
        if mark := marks.get(group.name):
            gap, shown, done = sequence.text[done : mark.start], sequence.text[mark.start : mark.end], mark.end
        ids = " ".join(str(token.id) for token in group.tokens)
        first = " data-first" if group is opening else ""
        kinds = group.kinds
        attributes = f'class="{kinds}" data-g="{group.name}" title="{ids}: {kinds}"{first}'
        label = _class_name(group.tokens[0], preset.label_names or ())
        below = f"<sub>{_escaped(label)}</sub>" if label not in (None, "O") else ""
        pieces.append(f"{_escaped(gap)}<span {attributes}>{_escaped(shown)}{below}</span>")
    if marks:
        pieces.append(escape(sequence.text[done : done + MAX_UNTOKENIZED_CHARACTERS]))
    return tag("div", _blocks(pieces, "\n</span>"), kind="we-reading we-text", tabindex=0)


def _chip(group: TokenGroup, preset: Preset) -> str:
    first, labels, ids = group.tokens[0], [], []
    for token in group.tokens:
        ids.append(f"{token.id}✂" if token.cut and not first.cut else str(token.id))
        if token.label is not None:
            labels.append(_class_name(token, preset.label_names or ()) or str(token.label))
    below = f"<small>{' '.join(ids)}</small>"
    if labels:
        below += f"<small>{_escaped(' '.join(labels))}</small>"
    title = f"{_escaped(' '.join(token.piece for token in group.tokens))} {group.kinds}"
    chip = f'<span class="tk {group.kinds}" data-g="{group.name}" title="{title}">{_spelled(first.text)}{below}</span>'
    return f"{chip}<hr>" if first.text.endswith("\n") else chip


def _linked(text: str, offset: int, marks: list[Mark]) -> Html:
    """`text`, which starts at `offset` in the sequence's, with each group's characters wrapped."""
    first = bisect_right(marks, offset, key=lambda mark: mark.end)
    last = bisect_left(marks, offset + len(text), key=lambda mark: mark.start)
    pieces, done = [], 0
    for mark in marks[first:last]:
        start, end = max(mark.start - offset, done), mark.end - offset
        if end > start:
            span = f'<span data-g="{mark.group.name}" class="{mark.group.fate}">{_escaped(text[start:end])}</span>'
            pieces.append(_escaped(text[done:start]) + span)
            done = end
    return _blocks([*pieces, escape(text[done : done + MAX_UNTOKENIZED_CHARACTERS])], "\n</span>")


def _class_name(token: Token, names: Sequence[str]) -> str | None:
    if token.label is not None and 0 <= token.label < len(names):
        return names[token.label]
    return None


def _linked_chips(
    sequence: SequenceView, groups: list[TokenGroup], preset: Preset, sources: list[tuple[str, str]]
) -> Html:
    marks, texts = _marks(groups), []
    if sequence.text and sources:
        texts.append(box("Source", _sources(sequence, sources, marks)))
    if sequence.text:
        texts.append(box("Rendered template" if sources else "Text", _linked(sequence.text, 0, marks)))
    chips = tag("div", _blocks([_chip(group, preset) for group in groups], "<hr>"), kind="we-tokens")
    return tag("div", tag("div", *texts, kind="we-sides"), chips, kind="we-linked")


def _sources(sequence: SequenceView, sources: list[tuple[str, str]], marks: list[Mark]) -> Html:
    """Finding a string in the rendering only places the hover; it has no part in the labels."""
    lines, cursor = [], 0
    for column, source in sources:
        core = source.strip()
        offset = sequence.text.find(core, cursor)
        if offset < 0:
            offset = sequence.text.find(core)
        shown: str = source
        if offset >= 0:
            lead, _, trail = source.partition(core)
            shown = join([lead, _linked(core, offset, marks), trail])
            cursor = max(cursor, offset + len(core))
        lines.append(tag("div", muted(f"{column}: "), shown))
    return join(lines)


def _blocks(pieces: list[str], line_end: str) -> Html:
    """Markup in blocks, cut at line ends where possible. The browser lays out only the blocks that are in sight."""
    if len(pieces) <= MOST_IN_A_BLOCK:
        return Html("".join(pieces))
    blocks, start = [], 0
    for end, piece in enumerate(pieces, start=1):
        enough = BLOCK if piece.endswith(line_end) else MOST_IN_A_BLOCK
        if end == len(pieces) or end - start >= enough:
            blocks.append(f'<div class="we-block">{"".join(pieces[start:end])}</div>')
            start = end
    return Html("".join(blocks))


@lru_cache(maxsize=1 << 15)
def _escaped(text: str) -> str:
    return escape(text)


@lru_cache(maxsize=1 << 15)
def _spelled(text: str) -> str:
    return escape(visible(text))
