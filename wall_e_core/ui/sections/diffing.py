"""Comparing the open data with another source, recipe, export or trace."""

import math
from functools import partial
from typing import Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.diff import Diff, compare
from wall_e_core.diff.comparison import KINDS
from wall_e_core.diff.figures import in_words
from wall_e_core.diff.rows import RowPair, as_words
from wall_e_core.diff.versions import Version
from wall_e_core.pipeline import Run
from wall_e_core.storage.text import show
from wall_e_core.ui import cells, forms, page, state, tab, text, waiting
from wall_e_core.ui.choices import Comparison
from wall_e_core.ui.sections import other_source, similar

PAGE_ROWS = 8
SHOWN_CHANGES = 200


def _change(**changes: Any) -> None:
    """Any other change than turning to a row starts at the first."""
    current = state.choices().comparison
    assert current
    state.choose(comparison=current.replace(**{"index": 0, **changes}))


def draw(run: Run) -> None:
    chosen = state.choices().comparison
    if chosen is None:
        label = "Compare with a source, recipe, export or trace: a path or Hub id"
        other_source.picker(label, "Compare", lambda other: state.choose(comparison=Comparison(other=other)))
        text.caption("You will see the rows that were added, removed and changed, and what that did to the whole.")
        return
    with page.toolbar("comparison", align="bottom"):
        other_controls = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", width="content")
        st.button("Compare with other data", on_click=partial(state.choose, comparison=None))
    with page.part():
        other = _other_run(chosen.other)
        with other_controls:
            _controls(run, other, chosen)
        old, new = (other, run) if chosen.other_is_old else (run, other)
        _result(_compared(old, new, chosen.key), chosen)


def _other_run(recipe: Recipe) -> Run:
    here = tab.current()
    kept = here.compared_run
    if kept is None or kept.recipe != recipe or kept.is_stale:
        kept = here.compared_run = state.fresh_run(recipe)
    waiting.prepare("Reading the other data", recipe, lambda: kept.rows)
    return kept


@waiting.long_work("Comparing")
def _compared(old: Run, new: Run, key: str | None) -> Diff:
    return compare(old, new, key=key)


def _controls(run: Run, other: Run, chosen: Comparison) -> None:
    names = {True: other.source.reading.name, False: f"The open data, {run.source.reading.name}"}
    older = partial(st.selectbox, options=list(names), format_func=names.get, width=340)
    forms.bound(older, "The old version", chosen.other_is_old, lambda is_old: _change(other_is_old=is_old))
    shared = [name for name in run.profile.columns if name in other.rows.table.column_names]
    options = [name for name in dict.fromkeys([*shared, chosen.key]) if name]
    keys = partial(st.selectbox, options=options, index=None, placeholder="their content", width=240)
    forms.bound(keys, "Pair the rows by", chosen.key, lambda name: _change(key=name))


def _result(found: Diff, chosen: Comparison) -> None:
    counts, *more = found.summary()
    text.draw(text.tag("b", counts), " ", " ".join(more))
    if found.notes:
        text.note(*found.notes)
    kinds = [kind for kind in KINDS if found.count(kind)]
    if kinds:
        _rows(found, chosen.replace(kind=chosen.kind if chosen.kind in kinds else kinds[0]))
    for title, changes in found.figures.items():
        if changes:
            lines = [[change.what, in_words(change.old), in_words(change.new)] for change in changes[:SHOWN_CHANGES]]
            text.draw(text.table([title.title(), "Old", "New"], lines))
        if len(changes) > SHOWN_CHANGES:
            text.caption(f"And {len(changes) - SHOWN_CHANGES:,} more.")


def _rows(found: Diff, chosen: Comparison) -> None:
    count = found.count(chosen.kind)
    index = min(chosen.index, count - 1)
    start = index - index % PAGE_ROWS
    pairs = {at: found.open(chosen.kind, at) for at in range(start, min(start + PAGE_ROWS, count))}
    left, right = st.columns([1, 2], gap="medium")
    with left:
        kinds = {kind: f"{kind.title()} {found.count(kind):,}" for kind in KINDS if found.count(kind)}
        switch = partial(st.segmented_control, options=list(kinds), format_func=kinds.get, required=True)
        forms.bound(switch, "Rows", chosen.kind, lambda kind: _change(kind=kind), label_visibility="collapsed")
        entries = [text.entry(pair.title, "", pick=str(at), is_open=at == index) for at, pair in pairs.items()]
        text.draw_live(text.join(entries), "compared-rows", lambda pick: _change(index=int(pick)))
        pages = math.ceil(count / PAGE_ROWS)
        forms.pager("compared-page", start // PAGE_ROWS + 1, pages, lambda at: _change(index=(at - 1) * PAGE_ROWS))
    with right:
        open_row = pairs[index].new_row if chosen.other_is_old else pairs[index].old_row
        if open_row is not None:
            similar.button(open_row)
        for difference in pairs[index].first_differences:
            text.draw(text.tag("b", difference))
        text.draw(text.pane(*_side_by_side(found, pairs[index]), above=19))


def _readable(version: Version, row: dict[str, Any] | None) -> dict[str, Any]:
    return {name: as_words(version, name, cell) or cell for name, cell in (row or {}).items()}


def _side_by_side(found: Diff, pair: RowPair) -> list[text.Html]:
    """The columns that differ come first, and masks last."""
    old, new = _readable(found.old, pair.old), _readable(found.new, pair.new)
    names = dict.fromkeys([*pair.differing, *old, *new])
    lines = []
    for name in sorted(names, key=lambda name: name.endswith("attention_mask")):
        if name in pair.differing:
            before, after = cells.diff(show(old[name]), show(new[name]))
            boxes = [text.box(f"{name}, old", before), text.box(f"{name}, new", after)]
        elif name in old and name in new:
            boxes = [text.box(f"{name}, in both", cells.whole(old[name]))]
        elif name in old:
            boxes = [text.box(f"{name}, only in the old", cells.whole(old[name]))]
        else:
            boxes = [text.box(f"{name}, only in the new", cells.whole(new[name]))]
        lines.append(text.tag("div", *boxes, kind="we-sides"))
    return lines
