"""Tokens as chips, linked to the characters that they came from."""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import groupby, pairwise

from wall_e_core.explore.tokens import RowView, SequenceView, Token
from wall_e_core.presets import Preset
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.ui.text import Html, box, count, escape, join, tag, visible

MAX_TOKENS = 20_000
KINDS = ("trained", "masked", "special", "unknown", "cut")
MAX_SEQUENCES = 50
BLOCK = 150
MAX_STRETCHES = 200
# Where a group of tokens starts and ends in the text, its name, and its fate.
Mark = tuple[int, int, str, str]


def row_markup(view: RowView, preset: Preset, sources: list[tuple[str, str]]) -> Html:
    """`sources` are the row's strings with their columns; they are shown too if a template was applied."""
    parts, seen = [], set[str]()
    for index, sequence in enumerate(view.sequences[:MAX_SEQUENCES]):
        groups = _groups(sequence.tokens[:MAX_TOKENS])
        marks = [m for i, group in enumerate(groups) if (m := _mark(group, f"{index}-{i}"))]
        seen.update(kind for token in sequence.tokens for kind in _kinds(token))
        rendered = box("Rendered template" if sources else "Text", _linked(sequence.text, 0, marks))
        texts = (
            tag("div", box("Source", _sources(sequence, sources, marks)), rendered, kind="we-sides")
            if sources
            else rendered
        )
        chips = _blocks([_chip(group, f"{index}-{i}", preset) for i, group in enumerate(groups)], "<hr>")
        body = [_strip(groups, index), texts if sequence.text else "", tag("div", chips, kind="we-tokens")]
        unfolded = index == 0 or len(view.sequences) == 2 or any(t.answer and not t.special for t in sequence.tokens)
        parts.append(tag("details", tag("summary", _heading(sequence)), *body, open="" if unfolded else None))
    if len(view.sequences) > MAX_SEQUENCES:
        parts.append(tag("div", f"The first {MAX_SEQUENCES} of {len(view.sequences):,} are drawn.", kind="we-muted"))
    key = [tag("span", kind, kind=f"tk {kind}") for kind in KINDS if kind in seen]
    labelled = any(token.label is not None for sequence in view.sequences for token in sequence.tokens[:1])
    reading = f"Under each token: its id{', then its label' * labelled}. Hover to find it in the text."
    return join([tag("div", *key, tag("span", reading, kind="we-muted"), kind="we-legend"), *parts])


def _heading(sequence: SequenceView) -> Html:
    tokens = sequence.tokens
    figures = [count(len(tokens), "token")]
    figures += [
        f"{n:,} {kind}" for kind in ("trained", "unknown", "cut") if (n := sum(kind in _kinds(t) for t in tokens))
    ]
    figures += [f"the first {MAX_TOKENS:,} are drawn"] * (len(tokens) > MAX_TOKENS)
    return tag(
        "div", tag("b", sequence.name.capitalize()), tag("span", f"  {', '.join(figures)}", kind="we-muted we-text")
    )


def _fate(token: Token) -> str:
    trained = token.label not in (None, IGNORE) or (token.answer and not token.special)
    return "cut" if token.cut else "trained" if trained else "" if token.label is None else "masked"


def _strip(groups: list[list[Token]], index: int) -> Html:
    """The whole sequence at a glance, as a long one's trained or cut part is out of sight. A click goes there."""
    stretches = [(fate, list(run)) for fate, run in groupby(enumerate(groups), lambda pair: _fate(pair[1][0]))]
    if len(groups) < 40 or not 1 < len(stretches) <= MAX_STRETCHES:
        return Html()
    drawn = []
    for fate, run in stretches:
        size = sum(len(group) for _, group in run)
        label = f"{size:,} {fate or 'kept'}"
        drawn.append(
            tag("span", label, kind=f"tk {fate}", style=f"flex:{size}", title=label, data_to=f"{index}-{run[0][0]}")
        )
    return tag("div", *drawn, kind="we-strip")


def _groups(tokens: list[Token]) -> list[list[Token]]:
    """A character that spans tokens stays in one chip."""
    groups: list[list[Token]] = []
    for token in tokens:
        if groups and not token.text:
            groups[-1].append(token)
        else:
            groups.append([token])
    return groups


def _kinds(token: Token) -> list[str]:
    return [kind for kind in (_fate(token), "special" * token.special, "unknown" * token.unknown) if kind]


def _blocks(pieces: list[str], line_end: str) -> Html:
    """Markup in blocks, cut at line ends where possible. The browser lays out only the blocks that are in sight."""
    blocks, start = [], 0
    for end, piece in enumerate(pieces, 1):
        if end == len(pieces) or end - start >= (BLOCK if piece.endswith(line_end) else 4 * BLOCK):
            blocks.append(f'<div class="we-block">{"".join(pieces[start:end])}</div>')
            start = end
    return Html("".join(blocks) if len(blocks) > 1 else "".join(pieces))


def _chip(group: list[Token], name: str, preset: Preset) -> str:
    """Written out rather than through `tag`, as this runs for thousands of tokens."""
    names, first = preset.label_names or (), group[0]
    labels = [names[t.label] if 0 <= t.label < len(names) else str(t.label) for t in group if t.label is not None]
    kinds = " ".join(dict.fromkeys([kind for token in group for kind in _kinds(token)]))
    ids = " ".join([str(token.id) + "✂" * (token.cut and not first.cut) for token in group])
    title = _escaped(" ".join([token.piece for token in group]))
    below = f"<small>{ids}</small>" + (f"<small>{_escaped(' '.join(labels))}</small>" if labels else "")
    chip = f'<span class="tk {kinds}" data-g="{name}" title="{title} {kinds}">{_spelled(first.text)}{below}</span>'
    return chip + "<hr>" * first.text.endswith("\n")


@lru_cache(maxsize=1 << 15)
def _escaped(text: str) -> str:
    return escape(text)


@lru_cache(maxsize=1 << 15)
def _spelled(text: str) -> str:
    return escape(visible(text))


def _mark(group: list[Token], name: str) -> Mark | None:
    spans = [token.span for token in group if token.span]
    return (spans[0][0], spans[-1][1], name, _fate(group[0])) if spans else None


def _linked(text: str, base: int, marks: list[Mark]) -> Html:
    """`text`, which starts at `base` in the sequence's, with each group's characters wrapped."""
    first = bisect_right(marks, base, key=lambda mark: mark[1])
    last = bisect_left(marks, base + len(text), key=lambda mark: mark[0])
    parts, at = [], 0
    for mark, following in pairwise([*marks[first:last], None]):
        assert mark
        # Where two overlap, as after a lone ▁, the later one gets the characters.
        start, end = max(mark[0] - base, at), min(mark[1], following[0] if following else mark[1]) - base
        if end > start:
            span = f'<span data-g="{mark[2]}" class="{mark[3]}">{_escaped(text[start:end])}</span>'
            parts.append(_escaped(text[at:start]) + span)
            at = end
    return _blocks([*parts, escape(text[at : at + 200_000])], "\n</span>")


def _sources(sequence: SequenceView, sources: list[tuple[str, str]], marks: list[Mark]) -> Html:
    """Finding a string in the rendering only places the hover; it has no part in the labels."""
    parts, cursor = [], 0
    for column, source in sources:
        core = source.strip()
        at = sequence.text.find(core, cursor)
        at = sequence.text.find(core) if at < 0 else at
        cursor = max(cursor, at + len(core))
        lead, _, trail = source.partition(core)
        parts.append(
            tag(
                "div",
                tag("span", f"{column}: ", kind="we-muted"),
                join([lead, _linked(core, at, marks), trail]) if at >= 0 else source,
            )
        )
    return join(parts)
