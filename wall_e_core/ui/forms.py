"""Widgets that show the recipe's value and write back to it, drawn from the settings' own types."""

import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import streamlit as st
import yaml

from wall_e_core.config.base import Settings
from wall_e_core.errors import WallEError
from wall_e_core.ui import page, tab, words

MAX_RANGE = 100_000
FLOAT_STEP = 0.05
PAGER_NUMBERS, PAGER_BUTTON_WIDTH = 5, 34
Change = Callable[[str, Any], object]


def bound(
    widget: Callable[..., Any], label: str, value: Any, change: Callable[[Any], object], key: str = "", **options: Any
) -> None:
    """A widget that always shows `value`, so that undo, links and one-click fixes move it too."""
    if tab.current().drawing.in_closed_menu:
        # The browser ignores new values for it there, and would later report the old one as the user's choice.
        return
    key = f"field-{key or label}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    with page.controls(key) as control:
        widget(label, key=key, on_change=lambda: page.guarded(control, change, st.session_state[key]), **options)


@dataclass(frozen=True)
class _Setting:
    name: str
    label: str
    about: str | None
    type: Any
    """Without its arguments, and without None."""
    arguments: tuple[Any, ...]
    optional: bool
    default: Any
    widget: str | None
    """The kind of widget that the setting asks for, if it does."""

    @property
    def is_wide(self) -> bool:
        return self.widget == "code" or self.type is dict


def _setting(model: type[Settings], name: str) -> _Setting:
    field = model.model_fields[name]
    annotation: Any = field.annotation
    optional = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    if optional:
        annotation = typing.get_args(annotation)[0]
    extra = field.json_schema_extra
    return _Setting(
        name=name,
        label=field.title or words.setting(name, getattr(model, "kind", None)),
        about=words.plain(model.about(name) or "") or None,
        type=typing.get_origin(annotation) or annotation,
        arguments=typing.get_args(annotation),
        optional=optional,
        default=None if field.is_required() else field.get_default(call_default_factory=True),
        widget=str(extra["widget"]) if isinstance(extra, dict) else None,
    )


def pager(key: str, number: int, pages: int, change: Callable[[int], object]) -> None:
    """Page numbers, from 1."""

    def widget(label: str, **options: Any) -> None:
        # Left to find its own width, it hides some of the numbers. The arrows and a margin take three places.
        width = PAGER_BUTTON_WIDTH * (min(pages, PAGER_NUMBERS) + 3)
        st.pagination(pages, max_visible_pages=PAGER_NUMBERS, width=width, **options)

    if pages > 1:
        bound(widget, key, number, change)


def fields(
    model: type[Settings],
    values: Mapping[str, Any],
    names: Iterable[str],
    change: Change,
    *,
    key: str,
    per_row: int = 3,
    choices: Mapping[str, list[Any]] | None = None,
    hints: Mapping[str, Any] | None = None,
) -> None:
    """A widget for each named setting. `choices` are by setting or by kind of widget; `hints` say what unset means."""
    offered, hinted = choices or {}, hints or {}

    def draw(setting: _Setting) -> None:
        _field(
            setting,
            value=values.get(setting.name, setting.default),
            change=partial(change, setting.name),
            key=f"{key}-{setting.name}",
            offered=offered.get(setting.name, offered.get(setting.widget or "")),
            hint=hinted.get(setting.name),
        )

    settings = [_setting(model, name) for name in names]
    narrow = [each for each in settings if not each.is_wide and each.widget != "hidden"]
    for start in range(0, len(narrow), per_row):
        with page.controls(f"{key}-{narrow[start].name}-row"):
            columns = st.columns(per_row, vertical_alignment="bottom", gap="xsmall")
            for setting, column in zip(narrow[start:], columns, strict=False):
                with column:
                    draw(setting)
    for setting in settings:
        if setting.is_wide:
            draw(setting)


def _field(
    setting: _Setting, value: Any, change: Callable[[Any], object], key: str, offered: list[Any] | None, hint: Any
) -> None:
    draw = partial(bound, label=setting.label, key=key, help=setting.about)
    unset = _placeholder(hint)
    may_be_unset = setting.optional or value is None
    in_words: Callable[[Any], str] = str
    if setting.type is Literal:
        offered, in_words = list(setting.arguments), partial(words.option, setting.name)
    elif setting.type is bool and setting.optional:
        offered, in_words = [True, False], words.value

    if setting.type is tuple and offered is not None:
        chosen = list(value or ())
        options = list(dict.fromkeys([*offered, *chosen]))
        draw(st.multiselect, value=chosen, change=change, options=options, placeholder=unset or "Choose")
    elif offered is not None:
        if value is not None and value not in offered:
            offered = [*offered, value]
        # Only a select box that starts with no choice can be cleared.
        select = partial(st.selectbox, options=offered, format_func=in_words, index=None if may_be_unset else 0)
        draw(select, value=value, change=change, placeholder=unset or "Choose")
    elif setting.type is bool:
        draw(st.checkbox, value=value, change=change)
    elif setting.type in (int, float):
        number = partial(st.number_input, step=1 if setting.type is int else FLOAT_STEP, placeholder=unset)
        if may_be_unset:
            number = partial(number, value=None)
        draw(number, value=None if value is None else setting.type(value), change=change)
    elif setting.type is dict:
        shown = yaml.safe_dump(value, allow_unicode=True, sort_keys=False) if value else ""
        parse = partial(_mapping, all_text=setting.arguments[1] is str)
        draw(st.text_area, value=shown, change=lambda typed: change(parse(typed)), placeholder="name: value")
    elif setting.type is tuple:
        draw(st.text_input, value=", ".join(map(str, value or ())), change=lambda typed: change(_numbers(typed)))
    else:
        widget = st.text_area if setting.widget == "code" else st.text_input
        emptied = None if setting.optional else ""
        draw(widget, value=value or "", change=lambda typed: change(typed or emptied), placeholder=unset)


def _placeholder(hint: Any) -> str | None:
    return None if hint is None else f"auto: {words.value(hint)}"


def _numbers(typed: str) -> list[int]:
    """
    >>> _numbers("1, 5-7")
    [1, 5, 6, 7]
    """
    numbers: list[int] = []
    for part in typed.replace(",", " ").split():
        ends = re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", part)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= MAX_RANGE:
            advice = f"Write it as 1, 5-9, with up to {MAX_RANGE:,} in a range."
            raise WallEError("That is not a list of rows.", advice)
        numbers += span
    return numbers


def _mapping(typed: str, *, all_text: bool) -> dict[str, Any]:
    try:
        parsed = yaml.load(typed, yaml.BaseLoader if all_text else yaml.SafeLoader) or {}
    except yaml.YAMLError:
        parsed = None
    if not isinstance(parsed, dict):
        raise WallEError("That is not a list of names and values.", "Write one `name: value` on each line.")
    return parsed
