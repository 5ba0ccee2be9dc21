"""One row, drawn for its task."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from wall_e_core.explore.summary import charted
from wall_e_core.explore.view import View
from wall_e_core.layouts import source_of
from wall_e_core.presets.base import column_names
from wall_e_core.presets.question_answering import first_answer
from wall_e_core.storage import values
from wall_e_core.storage.text import show
from wall_e_core.tokens.messages import BadConversation, Message, conversation, side, with_system_prompt
from wall_e_core.ui import task_cases
from wall_e_core.ui.cells import PLAIN, diff, marked, turn_keys, whole
from wall_e_core.ui.task_cases import Cells
from wall_e_core.ui.text import Html, box, facts, join, kinds, tag

# These are listed under the picture, which does not show them.
UNDRAWN_ROLES = ("tools", "answer_start", "review", "chat_template_kwargs")
# In a task that has no picture of its own, these stand out from the other columns.
TEXT_ROLES = ("text", "text_pair", "context", "question")
# A diff of two languages marks everything. It helps where more than this is copied, as in a missed translation.
COPIED_SHARE = 0.4


def case(
    row: pa.Table, preset: str | None, columns: dict[str, Any], view: View = PLAIN, faulty: Iterable[str] = ()
) -> Html:
    """The task's columns as a picture, then the rest. `faulty` columns are framed."""
    fields = values.fields(row.schema)
    names = {role: chosen for role, chosen in columns.items() if _has(row, chosen)}
    cells = {role: _cell(row, chosen) for role, chosen in names.items()}
    picture = _picture(preset, cells, names, view)
    used = [name for role, chosen in names.items() if role not in UNDRAWN_ROLES for name in column_names(chosen)]
    drawn = used if picture else []

    # What a layout reads, or a name picks out of a list, stands in the place of its source.
    picked = [name for name in used if name not in fields and not picture]
    hidden = [*drawn, *map(source_of, [*drawn, *picked])]
    rest = [name for name in charted(row.schema) if not any(values.is_within(name, each) for each in hidden)]
    plain = {name: _plain(values.first_value(row, name), fields.get(name), view) for name in [*picked, *rest]}
    framed = [box(f"{name}: at fault", plain.pop(name), kind="fault") for name in faulty if name in plain]
    if drawn_at_fault := [name for name in faulty if name in drawn]:
        picture = tag("div", tag("small", f"{', '.join(drawn_at_fault)}: at fault"), picture, kind="we-box fault")
    inputs = [names[role] for role in TEXT_ROLES if names.get(role) in plain]
    boxed = [box(name, plain.pop(name)) for name in dict.fromkeys(inputs)]
    return join([picture, *framed, *boxed, facts(plain)])


def plain_case(row: pa.Table) -> Html:
    return case(row, preset=None, columns={})


def _picture(preset: str | None, cells: Cells, names: Cells, view: View) -> Html:
    if preset not in DRAWERS:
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
    return join(tag("div", tag("b", f"{turn[speaker]}: "), whole(turn.get(words), view=view)) for turn in value)


def _cell(row: pa.Table, chosen: str | tuple[str, ...]) -> Any:
    """For a role with several columns, the list of their values."""
    if not isinstance(chosen, str):
        return [values.first_value(row, name) for name in chosen]
    return _with_class_names(values.first_value(row, chosen), values.fields(row.schema).get(chosen))


def _has(row: pa.Table, chosen: str | tuple[str, ...]) -> bool:
    names = column_names(chosen)
    return bool(names) and all(any(values.is_within(name, column) for column in row.column_names) for name in names)


def _with_class_names(value: Any, field: pa.Field | None) -> Any:
    names = values.class_names(field) if field else None
    if not (names and isinstance(value, list)):
        return value
    return [names[item] if isinstance(item, int) and 0 <= item < len(names) else item for item in value]


def _turns(messages: list[Message], view: View) -> Html:
    return join(_turn(message, view) for message in messages)


def _turn(message: Message, view: View) -> Html:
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
    return box(message.role, *parts, kind=message.role)


def _chat(cells: Cells, names: Cells, view: View) -> Html:
    return _turns(conversation(cells), view)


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
    lost, gained = (marked(worse, view), marked(better, view)) if view.search else diff(worse, better)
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
    for word, label in zip_longest(_items(cells["words"]), _items(cells["tags"]), fillvalue=missing):
        above = "(no word)" if word is missing else show(word)
        below = "(no tag)" if label is missing else label
        is_tagged = below != "O"
        small = tag("small", below if is_tagged else "")
        drawn.append(tag("span", marked(above, view), small, kind=kinds("we-word", tagged=is_tagged)))
    return box(f"{names['words']}, with {names['tags']} (O is not shown)", *drawn)


def _items(value: Any) -> list[Any]:
    return value.split() if isinstance(value, str) else list(value)


def _answer(cells: Cells, names: Cells, view: View) -> Html:
    context = str(cells["context"])
    answer, start = first_answer(cells["answers"])
    if start is None:
        start = cells.get("answer_start")
    start = context.find(answer) if start is None else int(start)
    passage = marked(context, view)
    if answer and start >= 0:
        end = start + len(answer)
        span = tag("ins", tag("b", context[start:end]))
        passage = join([marked(context[:start], view), span, marked(context[end:], view)])
    question = box(names["question"], whole(cells["question"], view=view))
    return join([question, box(names["context"], passage), box(names["answers"], answer or tag("i", "no answer"))])


DRAWERS: dict[str | None, Callable[[Cells, Cells, View], Html]] = {
    "sft": _chat,
    "preference": _preference,
    "unpaired-preference": _judged,
    "prompt-only": _chat,
    "embedding": task_cases.contrasted,
    "multiple-choice": task_cases.choices,
    "seq2seq": _pair,
    "token-classification": _entities,
    "question-answering": _answer,
}
