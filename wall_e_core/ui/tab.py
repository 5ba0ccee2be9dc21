"""Everything that the server holds for one browser tab."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import streamlit as st

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.ui.link import Link

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run


@dataclass
class Refusal:
    """Why an action changed nothing. It stays on show until the next action."""

    error: WallEError
    control: str | None = None
    """The control, or group of them, beside which it belongs."""
    shown: bool = False


@dataclass
class StepDraft:
    """A step that is being added or edited."""

    index: int
    kind: str
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class CellDraft:
    """A cell that is being edited."""

    row: int
    column: str
    text: str = ""
    turns: list[dict[str, Any]] | None = None
    """In place of the text, for a conversation."""


@dataclass
class Ticks:
    """The ticked rows of Explore's table."""

    among: object = None
    """Stands for the rows that could be ticked. When they change, the ticks are cleared."""
    rows: set[int] = field(default_factory=set)


@dataclass
class Drawing:
    """What lasts for one run of the script."""

    pages: dict[str, Any] = field(default_factory=dict)
    page: str = ""
    group: str | None = None
    """The group of controls that is being drawn."""
    in_closed_menu: bool = False
    awaited: set[str] = field(default_factory=set)
    """The work that was seen running. The page is drawn again when any of it ends."""
    interims: dict[str, object] = field(default_factory=dict)
    """What was drawn of running work, by its key. The page is drawn again when there is more."""
    failures: dict[str, WallEError] = field(default_factory=dict)
    """By the key of the work, so that the page and the sidebar don't each run what fails."""
    explained: list[WallEError] = field(default_factory=list)
    refusal_is_drawn: bool = False
    pending_is_drawn: bool = False
    source_is_checked: bool = False


@dataclass
class Tab:
    """Only `link` outlives a reload. What must do so too belongs in `Choices`."""

    link: Link = field(default_factory=Link)
    address: dict[str, str] = field(default_factory=dict)
    """The query that was last written to the address bar."""
    run: "Run | None" = None
    compared_run: "Run | None" = None
    memory: dict[str, Any] = field(default_factory=dict)
    """The results of `remembered` functions."""
    lasting_failures: dict[str, WallEError] = field(default_factory=dict)
    """By the key of the work, which is not run again at every click."""
    drawing: Drawing = field(default_factory=Drawing)

    acting: str | None = None
    """The control whose action is running."""
    refusal: Refusal | None = None
    redrawn_by_work: bool = False
    """Whether the end of some work, and not the user, started this drawing."""
    next_page: str | None = None

    opened_given_source: bool = False
    loads: int = 0
    uploads: int = 0
    hub_retries: int = 0
    """These three go into keys, so that counting one up starts its widget or look-up afresh."""

    step_draft: StepDraft | None = None
    cell_draft: CellDraft | None = None
    filter_draft: dict[str, Any] = field(default_factory=lambda: {"test": "equals"})
    ticks: Ticks = field(default_factory=Ticks)
    earlier_presets: dict[str, PresetConfig] = field(default_factory=dict)
    """The settings of each preset that was tried on this data."""


def current() -> Tab:
    if "tab" not in st.session_state:
        st.session_state["tab"] = Tab()
    tab: Tab = st.session_state["tab"]
    return tab
