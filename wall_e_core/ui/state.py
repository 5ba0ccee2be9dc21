"""A tab's recipe and its place in the data. Both are mirrored in the URL, so a reload or a link restores them."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.ui import snapshots

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run

T = TypeVar("T")
PLACES = ("r", "split", "row", "view", "page", "batch", "epoch")
MEMO_SIZE = 48


def follow_url() -> None:
    """Take over whatever the URL says that we did not write there: a reload, a link, the back button."""
    written = st.session_state.get("written", {})
    given = {name: st.query_params[name] for name in PLACES if name in st.query_params}
    _places().update({name: value for name, value in given.items() if value != written.get(name)})
    if place("r") and recipe() is None:
        move(r=None)
        flash(WallEError("The work that this link points to is not on this machine.", "Load the data again."))


def write_url() -> None:
    if st.query_params.to_dict() != _places():
        st.query_params.from_dict(_places())
    st.session_state["written"] = dict(_places())


def _places() -> dict[str, str]:
    places: dict[str, str] = st.session_state.setdefault("places", {})
    return places


def place(name: str) -> str | None:
    return _places().get(name)


def number(name: str, default: int = 0) -> int:
    text = place(name) or ""
    return int(text) if text.isdecimal() and len(text) < 18 else default


def move(**places: object) -> None:
    """Set places; None clears one."""
    for name, value in places.items():
        if value is None:
            _places().pop(name, None)
        else:
            _places()[name] = str(value)


def recipe() -> Recipe | None:
    saved = _snapshot()
    return memo(("recipe", place("r")), lambda: Recipe.parse(saved["recipe"])) if saved and "recipe" in saved else None


def _snapshot() -> dict[str, Any] | None:
    name = place("r")
    return memo(("snapshot", name), lambda: snapshots.read(name)) if name else None


def update(new: Recipe) -> None:
    if new != recipe():
        move(r=snapshots.save({"recipe": new.model_dump(mode="json"), "previous": place("r")}))


def edit(section: str, **changes: Any) -> None:
    update(run().recipe.edit(section, **changes))


def apply(change: Callable[[Recipe], Recipe]) -> None:
    update(change(run().recipe))


def start(new: Recipe) -> None:
    """Open other data. If it does not load, the current work stays."""
    candidate = _fresh_run(new)
    _ = candidate.source
    move(**dict.fromkeys(PLACES[1:]))
    update(new)
    _keep(candidate)


def attempt(new: Recipe, needs: Callable[["Run"], object]) -> None:
    """Change the recipe only if `needs` can be computed for it."""
    candidate = run_for(new)
    needs(candidate)
    update(new)
    _keep(candidate)


def can_undo() -> bool:
    return bool((_snapshot() or {}).get("previous"))


def undo() -> None:
    move(r=(_snapshot() or {}).get("previous"))


def run() -> "Run":
    current = recipe()
    if current is None:
        raise WallEError("No data is loaded.", "Start on the Load page.")
    return _keep(run_for(current))


def catch_up_with_source() -> None:
    """Read the source again if it was saved again, after tying any bare positions to the rows that they mean now."""
    current = recipe()
    if current is None:
        return
    # The page will say what is wrong with the recipe.
    with contextlib.suppress(WallEError):
        keyed = memo(("keyed", place("r")), lambda: _with_keys(current))
        if keyed != current:
            previous = (_snapshot() or {}).get("previous")
            move(r=snapshots.save({"recipe": keyed.model_dump(mode="json"), "previous": previous}))
    if run().is_stale:
        forget_run()


def _with_keys(current: Recipe) -> Recipe:
    from wall_e_core.pipeline import following

    naming = (following.parse(step) for step in current.steps if following.names_rows(step))
    return run().keyed_recipe() if any(step.without_keys for step in naming) else current


def forget_run() -> None:
    st.session_state.pop("run", None)


def run_for(new: Recipe) -> "Run":
    """A run that shares with the current one whatever the change leaves valid."""
    kept: Run | None = st.session_state.get("run")
    if kept is None:
        return _fresh_run(new)
    return kept.for_recipe(new)


def _fresh_run(new: Recipe) -> "Run":
    from wall_e_core.pipeline import Run
    from wall_e_core.ui import work

    return Run(new, progress=work.report, allow_code=allows_code())


def _keep(kept: "Run") -> "Run":
    st.session_state["run"] = kept
    return kept


def allows_code() -> bool:
    return bool(os.environ.get("WALL_E_ALLOW_CODE"))


def split() -> str:
    """The split on show."""
    names, wanted = list(run().rows.splits), place("split")
    if wanted is not None and wanted in names:
        return wanted
    return run().training_split or names[0]


def memo(key: object, compute: Callable[[], T]) -> T:
    """A result kept for this tab, while it is among those used last."""
    kept: dict[str, Any] = st.session_state.setdefault("memo", {})
    name = repr(key)
    value: T = kept.pop(name) if name in kept else compute()
    kept[name] = value
    for stale in list(kept)[:-MEMO_SIZE]:
        kept.pop(stale, None)
    return value


def choice(key: object, start: Callable[[], T]) -> T:
    """Something that the user chose but the recipe does not hold. Unlike a memo, it is never forgotten."""
    kept: dict[str, Any] = st.session_state.setdefault("choices", {})
    if repr(key) not in kept:
        kept[repr(key)] = start()
    value: T = kept[repr(key)]
    return value


def flash(error: WallEError) -> None:
    """Show an error at the top of the next page drawn."""
    st.session_state["flash"] = error
