"""Choosing a batch, and looking at it."""

import contextlib
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from wall_e_core.batching import Batch, Loader
from wall_e_core.batching.problems import Problem
from wall_e_core.config.collators import COLLATORS
from wall_e_core.config.recipe import BatchConfig, PresetConfig, Recipe
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.text import counted
from wall_e_core.trace.batches import Batches
from wall_e_core.ui import forms, page, sheets, state, tensor_view, text, waiting, words
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import checking, rows
from wall_e_core.ui.tensor_view import ZOOM_POSITIONS, Zoom

MAX_EPOCH = 1000
LISTED_BATCHES = 40
LISTED_ROWS = 5
# Zooming in leaves a little of what comes before the click in sight.
POSITIONS_BEFORE_A_CLICK = 2
FEWEST_POSITIONS = 6


@remembered
def _loader(run: Run, split: str, recipe: Recipe) -> Loader:
    return Loader(run, split, recipe)


def loader_for(run: Run, collator: str | None = None) -> Loader:
    recipe = run.recipe.edit("batching", collator=collator) if collator else run.recipe
    return _loader(run, state.split(), recipe)


def place(loader: Batches) -> tuple[int, int]:
    """The batch and the epoch on show."""
    link = state.link()
    # A trace holds the batches of its first epoch alone.
    last_epoch = MAX_EPOCH if isinstance(loader, Loader) else 0
    return min(link.batch or 0, max(loader.count - 1, 0)), min(link.epoch or 0, last_epoch)


def chosen_batch(loader: Batches) -> Batch:
    """The first is slow, as it imports torch, and a masking collator replays the batches before."""
    index, epoch = place(loader)
    tokens = loader.run.tokens if loader.run.recipe.preset else None
    identity = (loader.run, tokens, loader.split, index, epoch)
    return waiting.result("Collating", identity, partial(loader.batch, index, epoch))


def change(name: str, value: Any) -> None:
    state.edit("batching", **{name: value})


def collator_title(name: str) -> str:
    return COLLATORS[name].title if name in COLLATORS else name


def controls(run: Run, loader: Loader) -> None:
    config, (_, epoch) = run.recipe.batching, place(loader)
    name = config.collator or loader.collator_name
    number = partial(st.number_input, min_value=0, step=1)
    with page.toolbar("batching", align="bottom"):
        forms.bound(number, "Batch size", config.batch_size, partial(change, "batch_size"), width=85)
        picker = partial(st.selectbox, options=list(dict.fromkeys([*COLLATORS, name])), format_func=collator_title)
        forms.bound(picker, "Collator", name, partial(change, "collator"))
        with page.menu("More", ":material/tune:"):
            _settings(run, name, epoch)
        batch_picker(loader)


def batch_picker(loader: Batches) -> None:
    """By its number, or by a row that it holds. It goes in a toolbar."""
    index, epoch = place(loader)
    number = partial(st.number_input, min_value=0, step=1)

    def step_to(other: int) -> partial[None] | None:
        return partial(_show_batch, other) if 0 <= other < loader.count else None

    forms.bound(number, f"Batch (of {loader.count:,})", index, _show_batch, key="batch", width=110)
    page.stepper("batch", step_to(index - 1), step_to(index + 1), size=None)
    holding = partial(number, value=None, width=112)
    forms.bound(holding, "Batch holding row", state.choices().marked_row, partial(_mark, loader, epoch))


def _show_batch(index: int) -> None:
    state.move(batch=index)
    state.choose(zoom_sequence=None, zoom_position=0)


def _settings(run: Run, collator: str, epoch: int) -> None:
    """Without those that this collator has no use for."""
    names = [] if run.recipe.dataset.streaming else ["sampler"]
    if collator in COLLATORS and COLLATORS[collator].pads:
        names += ["padding_side", "pad_to_multiple_of"]
    if collator in COLLATORS and COLLATORS[collator].masks:
        names.append("mlm_probability")
    config = dict(run.recipe.batching)
    hints = {"padding_side": run.preset.padding_side}
    forms.fields(BatchConfig, config, names, change, key="batching", hints=hints)
    number = partial(st.number_input, min_value=0, step=1)
    with page.toolbar("epoch-and-seed"):
        forms.bound(number, "Epoch", epoch, lambda chosen: state.move(epoch=chosen), max_value=MAX_EPOCH)
        reseed = partial(state.edit, "dataset")
        forms.bound(number, "Seed", run.recipe.dataset.seed, lambda seed: reseed(seed=seed), help="Also of the split.")
    forms.fields(
        PresetConfig,
        dict(run.preset.config),
        ["label_name"],
        lambda name, value: state.edit("preset", **{name: value}),
        key="batching",
        per_row=1,
        hints={"label_name": run.preset.task.target},
    )
    forms.fields(BatchConfig, config, ["drop_last", "remove_unused_columns"], change, key="batching", per_row=2)


def _mark(loader: Batches, epoch: int, row: int | None) -> None:
    if row is not None:
        batches = loader.batches_holding(row, epoch)
        if not batches:
            why = "It is in another split, was dropped, or is in a last batch that is left out."
            raise WallEError(f"No batch of this split holds row {row}.", why)
        _show_batch(batches[0])
    state.choose(marked_row=row)


def marked_row(loader: Batches) -> None:
    """Every batch that holds a window, or a piece, of the marked row."""
    row, (index, epoch) = state.choices().marked_row, place(loader)
    if row is None:
        return
    batches = loader.batches_holding(row, epoch)
    links = [text.link(each, str(each)) for each in batches[:LISTED_BATCHES]]
    if len(batches) > LISTED_BATCHES:
        links.append(text.muted(f"and {len(batches) - LISTED_BATCHES:,} more"))
    lead = f"Row {row} is in {counted(len(batches), 'batch')} of this epoch: "
    here = " It is framed below." if index in batches else ""
    text.draw_live(text.join([lead, *links, text.muted(here)]), "holding", lambda pick: _show_batch(int(pick)))


def zoom_for(loader: Batches, batch: Batch) -> Zoom:
    """Where the user clicked; else on the marked row."""
    chosen, drawn = state.choices(), sheets.sheets(batch, loader.preset)
    sequence, position = chosen.zoom_sequence, chosen.zoom_position
    if sequence is None:
        sequence, position = _start_of(chosen.marked_row, drawn)
    widest = max((sheet.width for sheet in drawn), default=0)
    position = min(position, max(widest - FEWEST_POSITIONS, 0))
    return Zoom(sequence=sequence, position=position, marked_row=chosen.marked_row)


def _start_of(row: int | None, drawn: list[sheets.Sheet]) -> tuple[int, int]:
    """The sequence and the position at which a row's inputs start; else the batch's first."""
    for inputs in drawn[:1]:
        for sequence in range(len(inputs.held)):
            if stretches := inputs.stretches_of(row, sequence):
                return sequence, stretches[0].start
    return 0, 0


def _picked(pick: str) -> None:
    if not pick.startswith("zoom:"):
        rows.follow(pick)
        return
    _, sequence, position = pick.split(":")
    state.choose(zoom_sequence=int(sequence), zoom_position=max(int(position) - POSITIONS_BEFORE_A_CLICK, 0))


def picture(loader: Batches, batch: Batch, zoom: Zoom, key: str = "own") -> None:
    if batch.tensors:
        text.draw_live(tensor_view.picture(batch, loader.preset, zoom), f"picture-{key}", _picked)
    else:
        text.caption("The collator failed, so there are no tensors.")


def numbers(loader: Batches, batch: Batch, zoom: Zoom, key: str = "own") -> None:
    if not batch.tensors:
        return
    widest = max((sheet.width for sheet in sheets.sheets(batch, loader.preset)), default=0)
    # These do for the keyboard what a click on the picture does.
    moves = []
    if zoom.position:
        earlier = max(zoom.position - ZOOM_POSITIONS, 0) + POSITIONS_BEFORE_A_CLICK
        moves.append(text.link("Earlier positions", f"zoom:{zoom.sequence}:{earlier}"))
    if zoom.position + ZOOM_POSITIONS < widest:
        later = zoom.position + ZOOM_POSITIONS + POSITIONS_BEFORE_A_CLICK
        moves.append(text.link("Later positions", f"zoom:{zoom.sequence}:{later}"))
    parts = [tensor_view.numbers(batch, loader.preset, zoom), text.tag("div", *moves), tensor_view.shapes(batch)]
    text.draw_live(text.join(parts), f"numbers-{key}", _picked)


def problems(found: list[Problem], *, with_fixes: bool = True) -> None:
    for index, problem in enumerate(found):
        raised = problem.error and text.tag("span", problem.error, kind="we-mono")
        text.note(problem.message, raised, problem.advice, tone="error" if problem.error else "warning")
        if problem.fix and with_fixes:
            fix = partial(state.apply, problem.fix.change)
            page.button(problem.fix.title, fix, key=page.once(f"fix-{index}"), type="primary", size="small")


def findings(run: Run, batch: Batch) -> None:
    """What the checks say of this batch's tokens, besides the problems that the batch shows by itself."""
    report = None
    with contextlib.suppress(waiting.StillWorking, WallEError):
        report = checking.report_if_wanted(run)
    shown = {problem.code for problem in batch.problems}
    held = [row for rows_held in sheets.rows_by_example(batch) for row in rows_held]
    for finding in report.findings if report else ():
        hit = np.intersect1d(finding.rows, held).tolist()
        is_open = finding.severity != "note" and not finding.accepted
        if hit and is_open and finding.stage != "rows" and finding.code not in shown:
            title = text.link(words.finding(finding.code), checking.name_of(finding))
            line = text.join([text.badge(finding.severity), " ", title, text.muted(_which_rows(hit))])
            text.draw_live(line, f"finding-{checking.name_of(finding)}", checking.open_finding)


def _which_rows(hit: list[int]) -> str:
    if len(hit) > LISTED_ROWS:
        return f"in {len(hit)} rows of this batch"
    noun = "row" if len(hit) == 1 else "rows"
    return f"in {noun} {', '.join(map(str, hit))}"
