"""One row, drawn for its task. Nothing in it can make the browser fetch anything."""

import base64
import difflib
import io
import re
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from wall_e_core.explore.view import View
from wall_e_core.presets.question_answering import first_answer
from wall_e_core.storage import values
from wall_e_core.storage.text import show
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side
from wall_e_core.ui.text import Html, box, clip, facts, join, tag

MAX_CHARACTERS = 50_000
MAX_DIFF_WORDS = 3000
PLAIN = View()
Cells = dict[str, Any]


def marked(text: str, view: View, limit: int = MAX_CHARACTERS) -> Html:
    """The text with the search's matches marked. A short excerpt starts near the first."""
    pieces = view.marked(text)
    if len(pieces) > 1 and not pieces[0][1] and len(pieces[0][0]) > limit // 2:
        pieces[0] = ("…" + pieces[0][0][-limit // 4 :], False)
    shown, left = [], limit
    for piece, hit in pieces:
        if left > 0:
            shown.append(tag("mark", piece[:left]) if hit else piece[:left])
        left -= len(piece)
    return join([*shown, f"… (+{-left:,})" * (left < 0)])


def cell(value: Any, field: pa.Field | None, view: View = PLAIN, limit: int = MAX_CHARACTERS) -> Html:
    if value is None or value == "":
        return tag("span", "null" if value is None else "empty", kind="we-null")
    names = values.class_names(field) if field else None
    if names and isinstance(value, int) and 0 <= value < len(names):
        return marked(f"{names[value]} ({value})", view, limit)
    if limit < MAX_CHARACTERS:
        return _thumbnail(value, 64) or marked(_brief(value), view, limit)
    return _thumbnail(value, 256) or marked(show(value), view, limit)


def _brief(value: Any) -> str:
    """For a table's cell: turns as "speaker: words", which spends no room on keys and quotes."""
    turns = value if isinstance(value, list) else [value]
    if turns and all(isinstance(turn, dict) for turn in turns):
        said = [(t.get("role", t.get("from")), t.get("content", t.get("value"))) for t in turns]
        if all(isinstance(speaker, str) and isinstance(words, str) for speaker, words in said):
            return " ▸ ".join(f"{speaker}: {words}" for speaker, words in said)
    return show(value)


def _thumbnail(value: Any, size: int) -> Html | None:
    """Only from stored bytes: a path or URL stays text."""
    content = value.get("bytes") if isinstance(value, dict) else value
    if not isinstance(content, bytes):
        return None
    from PIL import Image

    try:
        image, small = (
            Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")),
            io.BytesIO(),
        )
        image.thumbnail((size, size))
        image.convert("RGBA").save(small, "PNG")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return tag("img", src="data:image/png;base64," + base64.b64encode(small.getvalue()).decode(), alt="The row's image")


def diff(before: str, after: str) -> tuple[Html, Html]:
    """Both texts, with what only one of them has marked."""
    a, b = (re.findall(r"[A-Za-z0-9À-ɏЀ-ӿ]+|.", clip(text, MAX_CHARACTERS), re.DOTALL) for text in (before, after))
    left, right = list[object](), list[object]()
    for change, i, j, k, m in difflib.SequenceMatcher(None, a[:MAX_DIFF_WORDS], b[:MAX_DIFF_WORDS]).get_opcodes():
        old, new = "".join(a[i:j]), "".join(b[k:m])
        left.append(old if change == "equal" or not old else tag("del", old))
        right.append(new if change == "equal" or not new else tag("ins", new))
    return join([*left, *a[MAX_DIFF_WORDS:]]), join([*right, *b[MAX_DIFF_WORDS:]])


def case(
    row: pa.Table, preset: str | None, columns: dict[str, Any], view: View = PLAIN, faulty: Iterable[str] = ()
) -> Html:
    """The task's columns as a picture, then the rest. `faulty` columns are framed."""
    known = values.fields(row.schema)
    single = {role: name for role, name in columns.items() if isinstance(name, str) and _has(row, name)}
    cells = {
        role: _named(values.to_values(values.column(row, name))[0], known.get(name)) for role, name in single.items()
    }
    try:
        picture = DRAWERS[preset](cells, single, view) if preset in DRAWERS else None
    except (BadConversation, KeyError, TypeError, ValueError, OverflowError):
        picture = None  # A malformed row is best shown as it is.
    drawn = {name for role, name in single.items() if role not in ("tools", "answer_start")} if picture else set()
    rest = [name for name, field in known.items() if not pa.types.is_struct(field.type)]
    rest = [name for name in rest if not any(name == d or name.startswith(f"{d}.") for d in drawn)]
    plain = {name: cell(values.to_values(values.column(row, name))[0], known[name], view) for name in rest}
    framed = [box(f"{name}: at fault", plain.pop(name), kind="fault") for name in faulty if name in plain]
    if picture and drawn & set(faulty):
        picture = tag("div", tag("small", f"{', '.join(drawn & set(faulty))}: at fault"), picture, kind="we-box fault")
    return join([picture or "", *framed, facts(plain)])


def _has(row: pa.Table, name: str) -> bool:
    return any(name == column or name.startswith(f"{column}.") for column in row.column_names)


def _named(value: Any, field: pa.Field | None) -> Any:
    names = values.class_names(field) if field else None
    return (
        [names[v] if isinstance(v, int) and 0 <= v < len(names) else v for v in value]
        if names and isinstance(value, list)
        else value
    )


def _turns(messages: list[Message], view: View) -> Html:
    drawn = []
    for message in messages:
        calls = [
            tag(
                "div",
                f"calls {c['function']['name']}(",
                marked(show(c["function"]["arguments"]), view),
                ")",
                kind="we-mono",
            )
            for c in message.tool_calls
        ]
        notes = {**message.extra, "reasoning": message.reasoning} if message.reasoning else message.extra
        extra = [tag("div", f"{key}: ", marked(show(value), view), kind="we-muted") for key, value in notes.items()]
        content = cell(message.content, None, view) if message.content or not calls else ""
        drawn.append(box(message.role, *extra, content, *calls, kind=message.role))
    return join(drawn)


def _chat(cells: Cells, names: Cells, view: View) -> Html:
    return _turns(conversation(cells), view)


def _preference(cells: Cells, names: Cells, view: View) -> Html:
    chosen, rejected = (side(cells[name], "assistant") for name in ("chosen", "rejected"))
    prompt = (
        chosen[:-1] if chosen[:-1] == rejected[:-1] and chosen[1:] else conversation(cells) if "prompt" in cells else []
    )
    skip = len(prompt) if prompt == chosen[:-1] else 0
    better, worse = ("\n\n".join(m.content or show(m.tool_calls) for m in turns[skip:]) for turns in (chosen, rejected))
    lost, gained = (marked(worse, view), marked(better, view)) if view.search else diff(worse, better)
    return join(
        [_turns(prompt, view), tag("div", box(names["chosen"], gained), box(names["rejected"], lost), kind="we-sides")]
    )


def _pair(cells: Cells, names: Cells, view: View) -> Html:
    source, target = cells["source"], cells["target"]
    texts = ["\n".join(map(show, value)) if isinstance(value, list) else value for value in (source, target)]
    shown: Iterable[Html] = [cell(text, None, view) for text in texts]
    # A diff of two languages marks everything. It helps where much is copied, as in a missed translation.
    if all(isinstance(text, str) and text for text in texts) and not view.search:
        words = [set(text.split()) for text in texts]
        shown = diff(*texts) if len(words[0] & words[1]) > 0.4 * max(map(len, words)) else shown
    return tag(
        "div",
        *(box(names[role], text) for role, text in zip(("source", "target"), shown, strict=True)),
        kind="we-sides",
    )


def _entities(cells: Cells, names: Cells, view: View) -> Html:
    words, tags = (
        value.split() if isinstance(value, str) else list(value) for value in (cells["words"], cells["tags"])
    )
    padded = zip(
        [*words, *["(no word)"] * (len(tags) - len(words))],
        [*tags, *["(no tag)"] * (len(words) - len(tags))],
        strict=True,
    )
    drawn = (
        tag("span", marked(show(w), view), tag("small", "" if t == "O" else t), kind="we-word" + " tagged" * (t != "O"))
        for w, t in padded
    )
    return box(f"{names['words']}, with {names['tags']} (O is not shown)", *drawn)


def _answer(cells: Cells, names: Cells, view: View) -> Html:
    context, (text, start) = str(cells["context"]), first_answer(cells["answers"])
    start = cells.get("answer_start") if start is None else start
    start = context.find(text) if start is None else int(start)
    parts = (
        (context[:start], context[start : start + len(text)], context[start + len(text) :])
        if text and start >= 0
        else (context, "", "")
    )
    passage = join([marked(parts[0], view), tag("ins", tag("b", parts[1])), marked(parts[2], view)])
    return join(
        [
            box(names["question"], cell(cells["question"], None, view)),
            box(names["context"], passage),
            box(names["answers"], text or tag("i", "no answer")),
        ]
    )


DRAWERS: dict[str | None, Callable[[Cells, Cells, View], Html]] = {
    "sft": _chat,
    "preference": _preference,
    "seq2seq": _pair,
    "token-classification": _entities,
    "question-answering": _answer,
}
