"""The length planner: what any length would cost, over every row."""

import math
from functools import partial

import numpy as np
import pyarrow.compute as pc
import streamlit as st

from wall_e_core.explore.length_planner import LengthCost, Planner
from wall_e_core.pipeline import Run, Stage
from wall_e_core.presets import Preset
from wall_e_core.presets.task import Head
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.text import counted
from wall_e_core.ui import charts, forms, needs, page, state, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import preset as preset_section
from wall_e_core.ui.sections import rows

LEAST_LENGTH = 4
SLIDER_STOPS = 128
LISTED_REASONS = 8


def is_wanted(run: Run) -> bool:
    """Whether every row is tokenized already, or may be."""
    return needs.is_small(run) or state.choices().tokenize_all or run.tokens_ready


def draw(run: Run) -> None:
    with page.part():
        if not is_wanted(run):
            text.note(f"The planner needs every row's length. Tokenizing {run.coverage} is done once.")
            st.button("Tokenize every row", type="primary", on_click=partial(state.choose, tokenize_all=True))
        elif needs.tokens().tokens.lengths.num_rows:
            _plan(run)
    preset_section.length_settings(run, run.preset.task, per_row=2, limit=run.preset.length.max_length)


@remembered
def _planner(tokens: Stage, preset: Preset, side: str | None) -> Planner:
    return Planner(tokens.lengths, preset, side)


@remembered
def _percentiles(tokens: Stage, preset: Preset, side: str | None) -> dict[int, int]:
    return _planner(tokens, preset, side).percentiles()


@remembered
def _stops(tokens: Stage, preset: Preset, side: str | None) -> list[int]:
    """Evenly over the lengths that most rows have, then the suggested one and the longest."""
    planner = _planner(tokens, preset, side)
    top = max(charts.useful_top(planner.lengths), LEAST_LENGTH + 1)
    # A power of two gives round lengths.
    step = 2 ** max(math.ceil(math.log2(top / SLIDER_STOPS)), 0)
    stops = {*range(step, top + step, step), planner.suggested(), int(planner.lengths.max())}
    return [length for length in stops if length >= LEAST_LENGTH]


def _plan(run: Run) -> None:
    preset, policy = run.preset, run.preset.length
    side = state.choices().side if preset.task.head is Head.SEQ2SEQ_LM else None
    planner, marks = _planner(run.tokens, preset, side), _percentiles(run.tokens, preset, side)
    with page.toolbar("lengths"):
        spread = f" median {marks[50]:,}, 99% within {marks[99]:,}, longest {marks[100]:,}"
        text.draw(text.tag("b", "Lengths:"), text.muted(spread))
        if side:
            switch = partial(st.segmented_control, options=["source", "target"], label_visibility="collapsed")
            forms.bound(switch, "Side", side, lambda name: state.choose(side=name), required=True)
    if not len(planner.lengths):
        return
    setting = "max_target_length" if side == "target" else "max_length"
    current = policy.target_limit if side == "target" else policy.max_length
    tried = state.choices().tried_lengths
    length = tried.get(setting, current)
    text.draw(charts.length_histogram({"rows": planner.lengths}, limit=length, height=84))
    stops = sorted({*_stops(run.tokens, preset, side), current, length})

    def slide(chosen: int) -> None:
        state.choose(tried_lengths={**tried, setting: chosen})

    forms.bound(st.select_slider, "Try a length", length, slide, options=stops)
    # Both sides of a text-to-text row decide what becomes of it.
    whole = _planner(run.tokens, preset, None)
    limits = (policy.max_length, length) if side == "target" else (length, policy.max_target_length)
    cost = whole.cost(*limits)
    text.figures(_cost_figures(cost, whole))
    with page.toolbar("use-length"):
        if not preset.task.passes_through:
            # A block's length has nothing to do with the rows'.
            suggested = None if policy.packs else planner.suggested()
            _length_buttons(setting, current=current, tried=length, suggested=suggested)
        for label, listed in (("Show long rows", cost.rows_cut), ("Show dropped rows", cost.rows_dropped)):
            if len(listed):
                st.button(label, on_click=rows.show_rows, args=(listed,), size="small")


def _length_buttons(setting: str, *, current: int, tried: int, suggested: int | None) -> None:
    use = partial(preset_section.change, setting)
    if tried not in (current, suggested):
        page.button(f"Use {tried:,}", partial(use, tried), type="primary", size="small")
    if suggested and suggested != current:
        about = "It holds 99% of the sequences whole."
        page.button(f"Use the suggested {suggested:,}", partial(use, suggested), help=about, size="small")


def _cost_figures(cost: LengthCost, whole: Planner) -> dict[str, object]:
    policy = whole.preset.length
    if policy.packs:
        return {"Rows over one block": len(cost.rows_cut)}
    shown: dict[str, object] = {}
    if policy.windows:
        shown["In windows"] = len(cost.rows_cut)
    elif policy.overlong == "truncate":
        shown["Rows cut"] = len(cost.rows_cut)
    shown["Dropped"] = len(cost.rows_dropped)
    shown["Tokens lost"] = cost.tokens_lost
    if whole.labelled.any():
        shown["Trained lost"] = cost.trained_lost
    return shown


def account(run: Run) -> None:
    """What became of every row, once all are tokenized."""
    if not run.tokens_ready:
        return
    tokens = run.tokens
    kept = run.rows.size - tokens.dropped.num_rows
    examples = counted(tokens.size, "example")
    read = counted(run.rows.size, "row")
    text.caption(f"Over {run.coverage}, in every split: {read} in, {kept:,} kept, giving {examples}.")
    for notice in tokens.notes:
        text.note(notice, tone="warning")
    for dropped in (True, False):
        entries = tokens.ledger.filter(pc.equal(tokens.ledger["dropped"], dropped))
        for index, (_, reason, count) in enumerate(ledger.tally(entries)[:LISTED_REASONS]):
            listed = np.asarray(entries.filter(pc.equal(entries["reason"], reason))[ROW])
            with page.toolbar(f"reason-{dropped}-{index}"):
                if dropped:
                    text.note(f"{reason}: {counted(count, 'row')} dropped.", tone="warning")
                else:
                    text.note(f"{reason}: {counted(count, 'row')}, still trained on.")
                st.button("Show them", key=f"ledger-{dropped}-{index}", on_click=rows.show_rows, args=(listed,))
