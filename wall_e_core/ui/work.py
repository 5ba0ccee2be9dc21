"""A progress bar with a Cancel button, for work that turns out to be long.

A click makes Streamlit interrupt the script at its next update, and finished shards are cached, so no thread is needed.
"""

import time
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.ui import text

QUIET_SECONDS = 0.5


class Cancelled(WallEError):
    """The user stopped this work, and has not asked for it again."""


@dataclass
class _Bar:
    slot: Any
    started: float = field(default_factory=time.monotonic)
    drawn: float = 0
    label: str = ""
    parts: tuple[Any, Any] | None = None


def begin() -> None:
    st.session_state["bar"] = _Bar(st.empty())


def end() -> None:
    if bar := st.session_state.pop("bar", None):
        bar.slot.empty()


def resume() -> None:
    st.session_state.pop("cancelled", None)


def report(label: str, share: float | None) -> None:
    if st.session_state.get("cancelled") == label:
        raise Cancelled(f"Cancelled: {label}.", "What was finished is kept.")
    bar, now = st.session_state.get("bar"), time.monotonic()
    if bar is None:
        return
    changed, bar.label = bar.label != label, label
    # Work that cannot say how far it is will not call again, so it is shown at once.
    if not (changed and share is None) and (now - bar.started < QUIET_SECONDS or now - bar.drawn < 0.1):
        return
    if bar.parts is None:
        with bar.slot.container(key="work"):
            bar.parts = st.empty(), st.empty()
            st.button("Cancel", on_click=lambda: st.session_state.update(cancelled=bar.label))
    bar.drawn = now
    bar.parts[0].html(text.tag("div", text.clip(label, 80), "…" if share is None else f": {share:.0%}"))
    bar.parts[1].progress(min(max(share or 0.0, 0.0), 1.0))
