"""One value, drawn whole or in brief. Nothing in it can make the browser fetch anything."""

import base64
import difflib
import io
import re
from typing import Any

import pyarrow as pa

from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.explore.view import View
from wall_e_core.storage import values
from wall_e_core.storage.text import show
from wall_e_core.ui.text import Html, clip, join, tag

MAX_CHARACTERS = 50_000
# Comparing takes quadratic time, so the words after these are shown unmarked.
MAX_DIFF_WORDS = 3000
# A word of an alphabet that uses spaces, or else one character.
DIFF_UNIT = re.compile(r"[A-Za-z0-9À-ɏЀ-ӿ]+|.", re.DOTALL)
IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
IMAGE_PIXELS, BRIEF_IMAGE_PIXELS = 256, 64
# The keys of a turn's speaker and of its words.
TURN_KEYS = (("role", "content"), ("from", "value"))
PLAIN = View()
# A search with this in it also marks the word that stands for a null.
BLANK = r"^\s*$"


def whole(value: Any, field: pa.Field | None = None, view: View = PLAIN) -> Html:
    special = _special(value, field, view) or _thumbnail(value, IMAGE_PIXELS)
    return special or marked(show(value), view)


def brief(value: Any, field: pa.Field | None, view: View, limit: int) -> Html:
    """For a table, which has no room for the keys and quotes of turns."""
    if special := _special(value, field, view) or _thumbnail(value, BRIEF_IMAGE_PIXELS):
        return special
    return marked(spoken(value, between=" ▸ "), view, limit)


def spoken(value: Any, *, between: str) -> str:
    """As text, in which turns read "speaker: words"."""
    turns = value if isinstance(value, list) else [value]
    if keys := turn_keys(turns):
        speaker, words = keys
        return between.join(f"{turn[speaker]}: {turn.get(words) or ''}" for turn in turns)
    return show(value)


def turn_keys(value: Any) -> tuple[str, str] | None:
    """If the value is a list of turns of plain text, the keys of their speakers and their words.

    >>> turn_keys([{"from": "human", "value": "Hi"}]), turn_keys(["Hi"])
    (('from', 'value'), None)
    """
    if not (isinstance(value, list) and value and all(isinstance(turn, dict) for turn in value)):
        return None
    for speaker, words in TURN_KEYS:
        have_speakers = all(isinstance(turn.get(speaker), str) for turn in value)
        are_text = all(isinstance(turn.get(words), str | None) for turn in value)
        if have_speakers and are_text and any(words in turn for turn in value):
            return speaker, words
    return None


def _special(value: Any, field: pa.Field | None, view: View) -> Html | None:
    """Null, a text with nothing to see, and a class that has a name."""
    if value is None or (isinstance(value, str) and not value.strip()):
        word = tag("span", {None: "null", "": "empty"}.get(value, "blank"), kind="we-null")
        return tag("mark", word) if BLANK in view.search else word
    names = values.class_names(field) if field else None
    if names and isinstance(value, int) and 0 <= value < len(names):
        return marked(f"{names[value]} ({value})", view)
    return None


def marked(text: str, view: View, limit: int = MAX_CHARACTERS) -> Html:
    """The text with the search's matches marked. A short excerpt starts near the first."""
    pieces = view.marked(hide_secrets(text))
    if len(pieces) > 1:
        lead, is_match = pieces[0]
        if not is_match and len(lead) > limit // 4:
            pieces[0] = ("…" + lead[-limit // 8 :], False)
    shown, room = [], limit
    for piece, is_match in pieces:
        if room > 0:
            shown.append(tag("mark", piece[:room]) if is_match else piece[:room])
        room -= len(piece)
    if room < 0:
        shown.append(f"… (+{-room:,})")
    return join(shown)


def _thumbnail(value: Any, size: int) -> Html | None:
    """Only from stored bytes: a path or URL stays text."""
    content = value.get("bytes") if isinstance(value, dict) else value
    if not isinstance(content, bytes):
        return None
    from PIL import Image

    small = io.BytesIO()
    try:
        image = Image.open(io.BytesIO(content), formats=IMAGE_FORMATS)
        image.thumbnail((size, size))
        image.convert("RGBA").save(small, "PNG")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return tag("img", src="data:image/png;base64," + base64.b64encode(small.getvalue()).decode(), alt="The row's image")


def diff(before: str, after: str) -> tuple[Html, Html]:
    """Both texts, with what only one of them has marked.

    >>> diff("an old oak", "an oak")
    ('an <del>old </del>oak', 'an oak')
    """
    old = DIFF_UNIT.findall(clip(hide_secrets(before), MAX_CHARACTERS))
    new = DIFF_UNIT.findall(clip(hide_secrets(after), MAX_CHARACTERS))
    matcher = difflib.SequenceMatcher(None, old[:MAX_DIFF_WORDS], new[:MAX_DIFF_WORDS])
    left, right = list[str](), list[str]()
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        lost, gained = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        left.append(tag("del", lost) if lost and change != "equal" else lost)
        right.append(tag("ins", gained) if gained and change != "equal" else gained)
    return join([*left, *old[MAX_DIFF_WORDS:]]), join([*right, *new[MAX_DIFF_WORDS:]])
