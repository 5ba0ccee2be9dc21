"""More pictures for `cases`: spans, choices, verdicts and contrasted texts."""

import string
from typing import Any

from wall_e_core.explore.view import View
from wall_e_core.presets.base import column_names
from wall_e_core.presets.entity_spans import entities_in
from wall_e_core.storage.text import show
from wall_e_core.ui.cells import marked, whole
from wall_e_core.ui.text import Html, box, facts, join, muted, tag

SHOWN_TEXTS = 8
VERDICTS = {"true": "✓ a good answer", "1": "✓ a good answer", "false": "✕ a bad answer", "0": "✕ a bad answer"}
# By role: the values, or the names of their columns.
Cells = dict[str, Any]
# Among the values: the positions of the words, spans or turns that a finding is about.
FAULTY = "faulty"


def spans(cells: Cells, names: Cells, view: View) -> Html:
    """The text with its entities marked. Those that overlap an earlier one, or lie outside it, are listed below."""
    text, entities = cells["text"], entities_in(cells["spans"])
    if not isinstance(text, str) or entities is None:
        return Html()
    pieces, strays, done = [], [], 0
    for index, entity in sorted(enumerate(entities), key=lambda each: (each[1].start, -each[1].end)):
        element = "mark" if index in cells[FAULTY] else "span"
        if not done <= entity.start < entity.end <= len(text):
            strays.append(tag("div", tag(element, f"{entity.label} at {entity.start} to {entity.end}")))
            continue
        inside = marked(text[entity.start : entity.end], view)
        pieces.append(marked(text[done : entity.start], view))
        label = entity.label
        if index in cells[FAULTY] and entity.text not in (None, text[entity.start : entity.end]):
            label += f", meant for “{entity.text}”"
        pieces.append(tag(element, inside, tag("small", marked(label, view)), kind="we-word tagged"))
        done = entity.end
    picture = box(f"{names['text']}, with {names['spans']}", *pieces, marked(text[done:], view))
    return join([picture, facts({"overlapping or outside": join(strays)}) if strays else ""])


def choices(cells: Cells, names: Cells, view: View) -> Html:
    if not isinstance(cells["choices"], list):
        return Html()
    asked = [box(names[role], whole(cells[role], view=view)) for role in ("context", "question") if role in cells]
    letters = [*string.ascii_uppercase, *[""] * len(cells["choices"])]
    lines = []
    first_letters: dict[str, str] = {}
    for letter, choice in zip(letters, cells["choices"], strict=False):
        words = " ".join(show(choice).split())
        first = first_letters.setdefault(words, letter)
        repeat = join([" ", tag("mark", f"the same as {first}")]) if words and first != letter else ""
        lines.append(tag("div", muted(f"{letter} "), whole(choice, view=view), repeat))
    offered = box(", ".join(column_names(names["choices"])), *lines)
    return join([*asked, offered, facts({names["label"]: whole(cells["label"], view=view)})])


def verdict(label: Any, name: str) -> Html:
    spelled = show(label).lower().removesuffix(".0")
    return facts({name: tag("b", VERDICTS.get(spelled, f"{show(label)}, which is neither good nor bad"))})


def contrasted(cells: Cells, names: Cells, view: View) -> Html:
    sides = []
    for role, sign in (("positive", "✓"), ("negative", "✕")):
        if role in cells:
            texts = _flattened(cells[role])
            lines = [tag("div", whole(text, view=view)) for text in texts[:SHOWN_TEXTS]]
            if len(texts) > SHOWN_TEXTS:
                lines.append(muted(f"and {len(texts) - SHOWN_TEXTS:,} more"))
            sides.append(box(f"{sign} {', '.join(column_names(names[role]))}", *lines))
    return join([box(names["anchor"], whole(cells["anchor"], view=view)), tag("div", *sides, kind="we-sides")])


def _flattened(value: Any) -> list[Any]:
    return [text for item in value for text in _flattened(item)] if isinstance(value, list) else [value]
