"""The card's language and licence, chosen from the Hub's own values. Any other can be typed, and is flagged."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from wall_e_core.export import hub_values
from wall_e_core.ui import forms, text


def languages(metadata: dict[str, Any], change: Callable[[list[str]], None]) -> None:
    names = hub_values.usual_languages()
    chosen = list(dict.fromkeys(hub_values.listed_languages(metadata.get("language"))))

    def choose(picked: list[str]) -> None:
        change([language for typed in picked for language in hub_values.listed_languages(typed)])

    forms.bound(
        st.multiselect,
        "Language",
        chosen,
        choose,
        options=[*names, *(language for language in chosen if language not in names)],
        format_func=lambda code: f"{names[code]} ({code})" if code in names else code,
        accept_new_options=True,
        filter_mode="contains",
        select_all=False,
        placeholder="Choose or type",
    )


def licence(metadata: dict[str, Any], change: Callable[[str], None]) -> None:
    given = metadata.get("license") or ""
    chosen = ", ".join(map(str, given)) if isinstance(given, list) else str(given)
    forms.bound(
        st.selectbox,
        "Licence",
        chosen or None,
        lambda name: change(name or ""),
        options=list(dict.fromkeys(filter(None, [*hub_values.LICENSES, chosen]))),
        index=None,
        accept_new_options=True,
        filter_mode="contains",
        placeholder="Choose or type",
    )


def notices(metadata: dict[str, Any]) -> None:
    for notice in hub_values.of(metadata).notices:
        text.note(notice, tone="warning")
