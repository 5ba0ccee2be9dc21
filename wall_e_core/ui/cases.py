"""One row, drawn for its task."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from wall_e_core.explore.summary import charted
from wall_e_core.explore.view import View
from wall_e_core.layouts import source_of
from wall_e_core.presets.base import column_names
from wall_e_core.presets.question_answering import first_answer
from wall_e_core.storage import values
from wall_e_core.storage.excerpts import NOT_SHOWN, shown_values
from wall_e_core.storage.text import show
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side, with_system_prompt
from wall_e_core.ui import task_cases
from wall_e_core.ui.cells import PLAIN, diff, marked, spoken, turn_keys, whole
from wall_e_core.ui.task_cases import FAULTY, Cells
from wall_e_core.ui.text import Html, box, facts, join, kinds, tag, visible

# These are listed under the picture, which does not show them.
UNDRAWN_ROLES = ("tools", "answer_start", "review", "chat_template_kwargs")
# In a task that has no picture of its own, these stand out from the other columns.
TEXT_ROLES = ("text", "text_pair", "context", "question")
# A diff of two languages marks everything. It helps where more than this is copied, as in a missed translation.
COPIED_SHARE = 0.4


@dataclass(frozen=True)
class Spot:
    """Where a finding's fault is in one row."""

    columns: tuple[str, ...] = ()
    pattern: str = ""
    """In RE2, for its characters."""
    items: frozenset[int] = frozenset()
    """The positions of its words, spans or turns."""
    alike: pa.Table | None = None
    """A row that has much the same in these columns."""
    as_stored: bool = False
    """Whether the task's picture would hide it."""


def case(
    row: pa.Table, preset: str | None, columns: dict[str, Any], view: View = PLAIN, spot: Spot | None = None
) -> Html:
    """The task's columns as a picture, then the rest. The columns of `spot` are framed, and the rest of it marked."""
    spot = spot or Spot()
    if spot.alike is not None:
        return _compared(row, spot.alike, spot.columns)
    faulty, marking = spot.columns, View(search=spot.pattern, regex=True) if spot.pattern else view
    fields = values.fields(row.schema)
    names = {role: chosen for role, chosen in columns.items() if _has(row, chosen)}
    cells = {role: _cell(row, chosen) for role, chosen in names.items()}
    titles = {role: source_of(chosen) if isinstance(chosen, str) else chosen for role, chosen in names.items()}
    picture = Html() if spot.as_stored else _picture(preset, cells | {FAULTY: spot.items}, titles, marking)
    used = [name for role, chosen in names.items() if role not in UNDRAWN_ROLES for name in column_names(chosen)]
    drawn = used if picture else []

    # What a layout reads, or a name picks out of a list, stands in the place of its source.
    picked = [name for name in used if name not in fields and not picture]
    hidden = [*drawn, *map(source_of, [*drawn, *picked])]
    rest = [name for name in charted(row.schema) if not any(values.is_within(name, each) for each in hidden)]
    plain, framed = {}, []
    for name in [*picked, *rest]:
        value, field = _shown(row, name), fields.get(name)
        if any(values.is_within(name, each) or values.is_within(source_of(each), name) for each in faulty):
            framed.append(box(f"{name}: at fault", _plain(value, field, marking), kind="fault"))
        else:
            plain[name] = _plain(value, field, view)
    if drawn_at_fault := [source_of(name) for name in faulty if name in drawn]:
        picture = tag("div", tag("small", f"{', '.join(drawn_at_fault)}: at fault"), picture, kind="we-box fault")
    inputs = [names[role] for role in TEXT_ROLES if names.get(role) in plain]
    boxed = [box(name, plain.pop(name)) for name in dict.fromkeys(inputs)]
    return join([picture, *framed, *boxed, facts(plain)])


def _compared(row: pa.Table, other: pa.Table, names: tuple[str, ...]) -> Html:
    """The named columns, with what the other row lacks marked, and then the rest."""
    boxes = []
    for name in names:
        own, others = (spoken(values.first_value(each, name), between="\n") for each in (row, other))
        how = "the same" if own == others else "the same but for what is marked"
        boxes.append(box(f"{name}: {how}", diff(others, own)[1], kind="fault"))
    fields, shown = values.fields(row.schema), [*names, *map(source_of, names)]
    rest = [name for name in charted(row.schema) if not any(values.is_within(name, each) for each in shown)]
    return join([*boxes, facts({name: _plain(_shown(row, name), fields[name], PLAIN) for name in rest})])


def plain_case(row: pa.Table) -> Html:
    return case(row, preset=None, columns={})


def _picture(preset: str | None, cells: Cells, names: Cells, view: View) -> Html:
    if preset not in DRAWERS or NOT_SHOWN in cells.values():
        return Html()
    try:
        return DRAWERS[preset](cells, names, view)
    except (BadConversation, KeyError, TypeError, ValueError, OverflowError):
        # A malformed row is best shown as it is.
        return Html()


def _plain(value: Any, field: pa.Field | None, view: View) -> Html:
    """Turns that hold nothing but a speaker and words get a line each."""
    keys = turn_keys(value)
    if keys is None or any(turn.keys() - set(keys) for turn in value):
        return whole(value, field, view)
    speaker, words = keys
    return join(
        tag("div", tag("b", marked(turn[speaker], view), ": "), whole(turn.get(words), view=view)) for turn in value
    )


def _cell(row: pa.Table, chosen: str | tuple[str, ...]) -> Any:
    """For a role with several columns, the list of their values."""
    if not isinstance(chosen, str):
        return [_shown(row, name) for name in chosen]
    return _with_class_names(_shown(row, chosen), values.fields(row.schema).get(chosen))


def _shown(row: pa.Table, name: str) -> Any:
    return shown_values(values.column(row, name))[0]


def _has(row: pa.Table, chosen: str | tuple[str, ...]) -> bool:
    names = column_names(chosen)
    return bool(names) and all(any(values.is_within(name, column) for column in row.column_names) for name in names)


def _with_class_names(value: Any, field: pa.Field | None) -> Any:
    names = values.class_names(field) if field else None
    if not (names and isinstance(value, list)):
        return value
    return [names[item] if isinstance(item, int) and 0 <= item < len(names) else item for item in value]


def _turns(messages: list[Message], view: View, lost: Collection[int] = ()) -> Html:
    return join(_turn(message, view, is_lost=index in lost) for index, message in enumerate(messages))


def _turn(message: Message, view: View, *, is_lost: bool) -> Html:
    notes = dict(message.extra)
    if message.reasoning:
        notes["reasoning"] = message.reasoning
    parts = []
    for key, value in notes.items():
        parts.append(tag("div", f"{key}: ", marked(show(value), view), kind="we-muted"))
    if message.content or not message.tool_calls:
        parts.append(whole(message.content, view=view))
    for call in message.tool_calls:
        name, arguments = call["function"]["name"], show(call["function"]["arguments"])
        parts.append(tag("div", f"calls {name}(", marked(arguments, view), ")", kind="we-mono"))
    title = tag("mark", f"{message.role}: the template does not write all of this") if is_lost else message.role
    return box(title, *parts, kind=message.role)


def _prompt(cells: Cells, names: Cells, view: View) -> Html:
    return _turns(conversation(cells), view, cells[FAULTY])


def _chat(cells: Cells, names: Cells, view: View) -> Html:
    is_answered = any(message.role == "assistant" for message in conversation(cells))
    gap = "" if is_answered else box("assistant", tag("mark", tag("i", "no such turn")), kind="assistant")
    return join([_prompt(cells, names, view), gap])


def _judged(cells: Cells, names: Cells, view: View) -> Html:
    return join([_chat(cells, names, view), task_cases.verdict(cells["label"], names["label"])])


def _preference(cells: Cells, names: Cells, view: View) -> Html:
    chosen, rejected = side(cells["chosen"], "assistant"), side(cells["rejected"], "assistant")
    if len(chosen) > 1 and chosen[:-1] == rejected[:-1]:
        prompt = with_system_prompt(chosen[:-1], cells.get("system"))
        chosen, rejected = chosen[-1:], rejected[-1:]
    else:
        prompt = conversation(cells) if "prompt" in cells else []
    better, worse = _said(chosen), _said(rejected)
    lost, gained = (whole(worse, view=view), whole(better, view=view)) if view.search else diff(worse, better)
    answers = tag("div", box(names["chosen"], gained), box(names["rejected"], lost), kind="we-sides")
    return join([_turns(prompt, view), answers])


def _said(turns: list[Message]) -> str:
    return "\n\n".join(turn.content or show(turn.tool_calls) for turn in turns)


def _pair(cells: Cells, names: Cells, view: View) -> Html:
    source, target = _lines(cells["source"]), _lines(cells["target"])
    if not view.search and _much_is_copied(source, target):
        left, right = diff(source, target)
    else:
        left, right = whole(source, view=view), whole(target, view=view)
    return tag("div", box(names["source"], left), box(names["target"], right), kind="we-sides")


def _lines(value: Any) -> Any:
    return "\n".join(map(show, value)) if isinstance(value, list) else value


def _much_is_copied(source: Any, target: Any) -> bool:
    if not (isinstance(source, str) and isinstance(target, str)):
        return False
    first, second = set(source.split()), set(target.split())
    return len(first & second) > COPIED_SHARE * max(len(first), len(second))


def _entities(cells: Cells, names: Cells, view: View) -> Html:
    if "spans" in cells:
        return task_cases.spans(cells, names, view)
    missing = object()
    drawn = []
    pairs = zip_longest(_items(cells["words"]), _items(cells["tags"]), fillvalue=missing)
    for index, (word, label) in enumerate(pairs):
        above = tag("i", "no word") if word is missing else _word(word, view)
        below = tag("i", "no tag") if label is missing else whole(label, view=view)
        is_faulty = index in cells[FAULTY] or missing in (word, label)
        small = tag("small", "" if label == "O" and not is_faulty else below)
        drawn.append(tag("mark" if is_faulty else "span", above, small, kind=kinds("we-word", tagged=label != "O")))
    return box(f"{names['words']}, with {names['tags']} (O is not shown)", *drawn)


def _word(word: Any, view: View) -> Html:
    is_invisible = isinstance(word, str) and not any(map(str.isprintable, word))
    return whole(visible(word) if is_invisible else word, view=view)


def _items(value: Any) -> list[Any]:
    return value.split() if isinstance(value, str) else list(value)


def _answer(cells: Cells, names: Cells, view: View) -> Html:
    context = str(cells["context"])
    answer, start = first_answer(cells["answers"])
    if start is None:
        start = cells.get("answer_start")
    start = context.find(answer) if start is None else int(start)
    passage, said = whole(context, view=view), marked(answer, view) or tag("i", "no answer")
    if answer.strip() and not 0 <= start < len(context):
        said = join([said, " ", tag("mark", "is not there" if start < 0 else f"starts at {start:,}, past the end")])
    elif answer:
        end = start + len(answer)
        is_right = context.startswith(answer, start)
        span = tag("ins" if is_right else "mark", tag("b", marked(context[start:end], view)))
        passage = join([marked(context[:start], view), span, marked(context[end:], view)])
    question = box(names["question"], whole(cells["question"], view=view))
    return join([question, box(names["context"], passage), box(names["answers"], said)])


DRAWERS: dict[str | None, Callable[[Cells, Cells, View], Html]] = {
    "sft": _chat,
    "preference": _preference,
    "unpaired-preference": _judged,
    "prompt-only": _prompt,
    "embedding": task_cases.contrasted,
    "multiple-choice": task_cases.choices,
    "seq2seq": _pair,
    "token-classification": _entities,
    "question-answering": _answer,
}
