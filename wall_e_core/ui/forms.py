"""Widgets that show the recipe's value and write back to it, drawn from the settings' own types."""

import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import streamlit as st
import yaml

from wall_e_core.config.base import Settings
from wall_e_core.errors import WallEError
from wall_e_core.ui.page import guarded

AUTO = "auto"
MAX_RANGE = 100_000
Change = Callable[[str, Any], object]


def bound(
    widget: Callable[..., Any], label: str, value: Any, change: Callable[[Any], object], key: str = "", **options: Any
) -> None:
    """A widget that always shows `value`, so that undo, links and one-click fixes move it too."""
    key = f"field-{key or label}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    widget(label, key=key, on_change=lambda: guarded(change, st.session_state[key]), **options)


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
    shown = [name for name in names if _widget_kind(model, name) != "hidden"]
    wide = [name for name in shown if _widget_kind(model, name) == "code" or _base_type(model, name)[0] is dict]
    narrow = [name for name in shown if name not in wide]
    rows = [narrow[start : start + per_row] for start in range(0, len(narrow), per_row)]
    for row in [*rows, *([name] for name in wide)]:
        for name, column in zip(
            row, st.columns(1 if row[0] in wide else per_row, vertical_alignment="bottom"), strict=False
        ):
            with column:
                _field(
                    model, name, values, partial(change, name), f"{key}-{name}", choices or {}, (hints or {}).get(name)
                )


def _widget_kind(model: type[Settings], name: str) -> str | None:
    extra = model.model_fields[name].json_schema_extra
    return str(extra["widget"]) if isinstance(extra, dict) else None


def _base_type(model: type[Settings], name: str) -> tuple[Any, tuple[Any, ...], bool]:
    """The setting's type without None, that type's arguments, and whether None is allowed."""
    kind: Any = model.model_fields[name].annotation
    optional = typing.get_origin(kind) in (types.UnionType, typing.Union)
    kind = typing.get_args(kind)[0] if optional else kind
    return typing.get_origin(kind) or kind, typing.get_args(kind), optional


def _field(
    model: type[Settings],
    name: str,
    values: Mapping[str, Any],
    change: Callable[[Any], object],
    key: str,
    choices: Mapping[str, list[Any]],
    hint: Any,
) -> None:
    field, special = model.model_fields[name], _widget_kind(model, name)
    kind, arguments, optional = _base_type(model, name)
    value = values.get(name, None if field.is_required() else field.get_default(call_default_factory=True))
    unset = (
        AUTO
        if hint is None
        else f"{AUTO}: {hint!r}"
        if isinstance(hint, str) and not hint.isprintable()
        else f"{AUTO}: {hint}"
    )
    draw = partial(bound, label=name.replace("_", " ").capitalize(), key=key, help=field.description)
    listed = (
        list(arguments)
        if kind is Literal
        else [True, False]
        if kind is bool and optional
        else choices.get(name, choices.get(special or ""))
    )
    if kind is tuple and listed is not None:
        draw(
            st.multiselect,
            value=list(value or ()),
            change=change,
            options=list(dict.fromkeys([*listed, *(value or ())])),
        )
    elif listed is not None:
        options = listed if value is None or value in listed else [*listed, value]
        draw(
            st.selectbox,
            value=value,
            change=change,
            options=options,
            index=None if optional or value is None else 0,
            placeholder=unset if hint is not None else "Choose",
        )
    elif kind is bool:
        draw(st.checkbox, value=value, change=change)
    elif kind in (int, float):
        extra = {"value": None} if optional or value is None else {}
        number = partial(
            st.number_input, step=1 if kind is int else 0.05, placeholder=unset if hint is not None else "", **extra
        )
        draw(number, value=value if value is None else kind(value), change=change)
    elif kind is dict:
        shown = yaml.safe_dump(value, allow_unicode=True, sort_keys=False) if value else ""
        draw(
            st.text_area,
            value=shown,
            change=lambda typed: change(_mapping(typed, arguments[1] is str)),
            placeholder="name: value",
        )
    elif kind is tuple:
        draw(
            st.text_input,
            value=", ".join(map(str, value or ())),
            change=lambda typed: change(_numbers(typed)),
        )
    else:
        widget = st.text_area if special == "code" else st.text_input
        draw(
            widget,
            value=value or "",
            change=lambda typed: change(typed or None if optional else typed),
            placeholder=unset if hint is not None else None,
        )


def _numbers(typed: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", part) for part in typed.replace(",", " ").split()]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(0 < len(each) <= MAX_RANGE for each in ranges):
        raise WallEError("That is not a list of rows.", f"Write it as 1, 5-9, with up to {MAX_RANGE:,} in a range.")
    return [number for each in ranges for number in each]


def _mapping(typed: str, all_text: bool) -> dict[str, Any]:
    try:
        found = yaml.load(typed, yaml.BaseLoader if all_text else yaml.SafeLoader) or {}
    except yaml.YAMLError:
        found = None
    if not isinstance(found, dict):
        raise WallEError("That is not a list of names and values.", "Write one `name: value` on each line.")
    return found
