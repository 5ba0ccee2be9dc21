"""The one way out for text that comes from data. Streamlit reads most strings as Markdown and fetches their images."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

import streamlit as st

from wall_e_core.errors import WallEError

ASSETS = Path(__file__).parent / "assets"
Tone = Literal["note", "warning", "error", "done"]
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
WHITESPACE = {" ": "·", "\n": "↵", "\t": "→", "\r": "␍", "\xa0": "⍽", "\u3000": "□"}
TONES = {"note": "Note", "warning": "Warning", "error": "Error", "done": "Done"}


class Html(str):
    """Markup that we built. Any other string is escaped on its way out."""


def escape(value: object) -> Html:
    if isinstance(value, Html):
        return value
    pictured = CONTROL.sub(lambda found: chr(0x2400 + min(ord(found[0]), 0x21)), str(value).replace("\r\n", "\n"))
    return Html(html.escape(pictured))


def tag(name: str, *children: object, kind: str = "", **attributes: object) -> Html:
    """An element of class `kind`. In attribute names, `_` stands for `-`."""
    given = {"class": kind or None, **attributes}
    written = "".join(f' {key.replace("_", "-")}="{html.escape(str(v))}"' for key, v in given.items() if v is not None)
    return Html(f"<{name}{written}>{join(children)}</{name}>")


def join(parts: Iterable[object]) -> Html:
    return Html("".join(map(escape, parts)))


def visible(text: str) -> str:
    """With whitespace and other invisible characters spelled out."""
    return "".join(WHITESPACE.get(char) or (char if char.isprintable() else f"U+{ord(char):04X}") for char in text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit + 8 else f"{text[:limit]}… (+{len(text) - limit:,})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def draw(*parts: object) -> None:
    st.html(tag("div", *parts))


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


def note(message: object, *details: object, tone: Tone = "note") -> None:
    lines = (tag("div", detail) for detail in details if detail)
    role = "alert" if tone == "error" else "status"
    draw(tag("div", tag("b", f"{TONES[tone]}: "), message, *lines, kind=f"we-note {tone}", role=role))


def error(problem: WallEError) -> None:
    # The page has a control for what a terminal does with a flag.
    note(problem.problem, re.sub(r" \(--[^)]*\)", "", problem.next_step), tone="error")


def chips(items: Iterable[object]) -> Html:
    return join(tag("span", item, kind="we-chip") for item in items)


def figures(values: Mapping[str, object]) -> None:
    cells = (
        tag("div", tag("span", name, kind="we-muted"), tag("b", f"{v:,}" if isinstance(v, int) else v))
        for name, v in values.items()
    )
    draw(tag("div", *cells, kind="we-figures"))


def facts(values: Mapping[str, object]) -> Html:
    return tag(
        "dl", *(join([tag("dt", name), tag("dd", v, kind="we-text")]) for name, v in values.items()), kind="we-facts"
    )


def box(title: object, *body: object, kind: str = "") -> Html:
    return tag("div", tag("small", title), tag("div", *body, kind="we-text"), kind=f"we-box {kind}")


def table(header: Iterable[object], rows: Iterable[Iterable[object] | Html]) -> Html:
    """A row is its cells, or a finished `tr`."""
    body = (row if isinstance(row, Html) else tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    head = tag("tr", *(tag("th", title) for title in header))
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body), kind="we-table"), kind="we-scroll")
