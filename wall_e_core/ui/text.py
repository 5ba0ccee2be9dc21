"""The one way out for text that comes from data. Streamlit reads most strings as Markdown and fetches their images."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import words

ASSETS = Path(__file__).parent / "assets"
Tone = Literal["note", "warning", "error", "done"]
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# Unicode has a picture for each control character, in their order, with that of DEL after the space's.
CONTROL_PICTURES = 0x2400
DEL_PICTURE = "\u2421"
WHITESPACE = {" ": "·", "\n": "↵", "\t": "→", "\r": "␍", "\xa0": "⍽", "\u3000": "□"}
CODE = re.compile(r"`([^`\n]+)`")
# Saying how much was left out takes about this many characters itself.
CLIP_SLACK = 8


class Html(str):
    """Markup that we built. Any other string is escaped on its way out."""


def escape(value: object) -> Html:
    if isinstance(value, Html):
        return value
    return Html(html.escape(CONTROL.sub(_picture, str(value).replace("\r\n", "\n"))))


def _picture(control: re.Match[str]) -> str:
    return DEL_PICTURE if control[0] == "\x7f" else chr(CONTROL_PICTURES + ord(control[0]))


def tag(name: str, *children: object, kind: str = "", **attributes: object) -> Html:
    """An element of class `kind`. In attribute names, `_` stands for `-`. One that is None is left out.

    >>> tag("b", "1 < 2", kind="sum", data_row=3, title=None)
    '<b class="sum" data-row="3">1 &lt; 2</b>'
    """
    written = ""
    for key, value in {"class": kind or None, **attributes}.items():
        if value is not None:
            written += f' {key.replace("_", "-")}="{html.escape(str(value))}"'
    return Html(f"<{name}{written}>{join(children)}</{name}>")


def kinds(*always: str, **when: object) -> str:
    """
    >>> kinds("row", open=True, ticked=False)
    'row open'
    """
    return " ".join([*always, *(name for name, applies in when.items() if applies)])


def join(parts: Iterable[object]) -> Html:
    return Html("".join(map(escape, parts)))


def muted(*parts: object) -> Html:
    return tag("span", *parts, kind="we-muted")


def message(written: object) -> Html:
    """One of the core's messages, as a page shows it.

    >>> message("Run `hf auth login`, or replace it (--overwrite).")
    'Run <code>hf auth login</code>, or replace it.'
    """
    if isinstance(written, Html):
        return written
    pieces = CODE.split(words.plain(str(written)))
    return join(tag("code", piece) if index % 2 else piece for index, piece in enumerate(pieces))


def visible(text: str) -> str:
    """With whitespace and other invisible characters spelled out."""
    return "".join(map(_visible_character, text))


def _visible_character(character: str) -> str:
    if character in WHITESPACE:
        return WHITESPACE[character]
    return character if character.isprintable() else f"U+{ord(character):04X}"


def clip(text: str, limit: int) -> str:
    if len(text) <= limit + CLIP_SLACK:
        return text
    return f"{text[:limit]}… (+{len(text) - limit:,})"


def draw(*parts: object, width: Literal["stretch", "content"] = "stretch") -> None:
    st.html(tag("div", *parts), width=width)


def draw_live(markup: Html, key: str, on_pick: Callable[[str], None] | None = None) -> None:
    """Like `draw`, with linked hovering over `data-g`, and clicks on `data-pick` passed to `on_pick`."""
    script = (ASSETS / "live.js").read_text(encoding="utf-8")
    mount = st.components.v2.component("live", html='<div class="we-live"></div>', js=script, isolate_styles=False)

    def picked() -> None:
        if on_pick and (value := st.session_state[key].get("pick")):
            on_pick(value)

    mount(data=str(markup), key=key, on_pick_change=picked)


def caption(*parts: object) -> None:
    draw(tag("div", *parts, kind="we-muted"))


def note(first: object, *details: object, tone: Tone = "note", reveal: bool = False) -> None:
    """`reveal` scrolls it into sight."""
    lines = [tag("div", message(detail)) for detail in details if detail]
    role = "alert" if tone == "error" else "status"
    kind = kinds("we-note", tone, reveal=reveal)
    draw(tag("div", tag("b", f"{tone.title()}: "), message(first), *lines, kind=kind, role=role))


def error(problem: WallEError, *, reveal: bool = False) -> None:
    note(problem.problem, problem.next_step, tone="error", reveal=reveal)


def working(title: str) -> None:
    """Holds the place of something that is being worked out."""
    hint = muted("It goes on if you leave this page. The sidebar shows how far it is.")
    draw(tag("div", tag("b", f"{title}…"), hint, kind="we-working", role="status"))


def progress(doing: str, share: float | None) -> Html:
    if share is None:
        return tag("div", muted(doing), tag("div", tag("i"), kind="we-progress unknown"))
    share = min(max(share, 0.0), 1.0)
    bar = tag("div", tag("i", style=f"width:{share:.0%}"), kind="we-progress")
    return tag("div", muted(f"{doing}: {share:.0%}" if doing else f"{share:.0%}"), bar)


def badge(tone: str) -> Html:
    return tag("span", tone.title(), kind=f"we-badge {tone}")


def key(label: object, kind: str) -> Html:
    """An entry of a picture's legend."""
    return tag("span", tag("i", kind=f"we-key {kind}"), label)


def link(label: object, pick: str, title: str | None = None) -> Html:
    """For `draw_live`."""
    return tag("button", label, kind="we-link", data_pick=pick, title=title)


def entry(title: object, detail: object, *, pick: str, is_open: bool = False, quiet: bool = False) -> Html:
    """For `draw_live`: a line of a list whose chosen entry opens beside it."""
    kind = kinds("we-entry", open=is_open, quiet=quiet)
    current = "true" if is_open else None
    return tag("button", title, muted(detail), kind=kind, data_pick=pick, aria_current=current, data_first=current)


def pane(*parts: object, above: float, kind: str = "", stay: object = None) -> Html:
    """Scrolls within what the window leaves after `above` rem. It keeps its place while `stay` is the same."""
    return tag("div", *parts, kind=f"we-pane {kind}", style=f"--above:{above}rem", data_stay=stay, tabindex=0)


def title(*parts: object) -> None:
    draw(tag("div", *parts, kind="we-title", role="heading", aria_level=2))


def chips(items: Iterable[object]) -> Html:
    return join(tag("span", item, kind="we-chip") for item in items)


def figures(values: Mapping[str, object]) -> None:
    cells = []
    for name, value in values.items():
        shown = f"{value:,}" if isinstance(value, int) else value
        cells.append(tag("div", muted(name), tag("b", shown)))
    draw(tag("div", *cells, kind="we-figures"))


def facts(values: Mapping[str, object]) -> Html:
    pairs = [join([tag("dt", name), tag("dd", value, kind="we-text")]) for name, value in values.items()]
    return tag("dl", *pairs, kind="we-facts")


def box(title: object, *body: object, kind: str = "") -> Html:
    return tag("div", tag("small", title), tag("div", *body, kind="we-text"), kind=f"we-box {kind}")


def table(header: Iterable[object], rows: Iterable[Iterable[object] | Html], kind: str = "we-scroll") -> Html:
    """A row is its cells, or a finished `tr`."""
    body = []
    for row in rows:
        body.append(row if isinstance(row, Html) else tag("tr", *(tag("td", cell) for cell in row)))
    head = tag("thead", tag("tr", *(tag("th", title) for title in header)))
    return tag("div", tag("table", head, tag("tbody", *body), kind="we-table"), kind=kind)
