"""The parts of the Batches page."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core.batching import Batch, Loader, padding, trial
from wall_e_core.batching.forward import parse
from wall_e_core.batching.problems import Problem
from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.recipe import BatchConfig, PresetConfig, Recipe
from wall_e_core.errors import WallEError
from wall_e_core.observing import fate
from wall_e_core.pipeline import Run
from wall_e_core.storage.tables import ROW
from wall_e_core.ui import charts, forms, page, state, tensor_view, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import rows


def loader_for(run: Run, collator: str | None = None) -> Loader:
    recipe = run.recipe.edit("batching", collator=collator) if collator else run.recipe
    return _loader(run, state.split(), recipe)


@remembered
def _loader(run: Run, split: str, recipe: Recipe) -> Loader:
    return Loader(run, split, recipe)


@remembered
def _strategies(run: Run, split: str, epoch: int) -> Any:
    return padding.strategies(Loader(run, split), epoch)


def _change(name: str, value: Any) -> None:
    state.edit("batching", **{name: value})


def _title(name: str) -> str:
    return COLLATORS[name].title


def controls(run: Run) -> None:
    config = run.recipe.batching
    first, second = st.columns(2)
    with first:
        names = ["batch_size"] if run.recipe.dataset.streaming else ["batch_size", "sampler"]
        forms.fields(BatchConfig, dict(config), names, _change, key="batching", per_row=2)
    with second:
        forms.bound(
            st.selectbox,
            "Collator",
            collator_name(run.recipe, run.preset.collator),
            partial(_change, "collator"),
            options=list(COLLATORS),
            format_func=_title,
        )
    with st.expander("Your forward(), the label's name, seed and padding"):

        def paste(code: str) -> None:
            _change("forward", str(parse(code)) if code.strip() else None)

        example = "def forward(self, input_ids, attention_mask, token_type_ids, label=None)"
        forms.bound(
            st.text_area,
            "Your model's forward()",
            config.forward or "",
            paste,
            placeholder=example,
            height=68,
            help="Only its signature is read. It is never run.",
        )
        left, right = st.columns(2)
        with left:
            forms.fields(
                PresetConfig,
                dict(run.preset.config),
                ["label_name"],
                lambda k, v: state.edit("preset", **{k: v}),
                key="batching",
                per_row=1,
                hints={"label_name": run.preset.task.target},
            )
        with right:
            forms.bound(
                st.number_input,
                "Seed",
                run.recipe.dataset.seed,
                lambda seed: state.edit("dataset", seed=seed),
                min_value=0,
                step=1,
                help="Also seeds the split.",
            )
        names = ["padding_side", "pad_to_multiple_of", "mlm_probability", "drop_last", "remove_unused_columns"]
        forms.fields(BatchConfig, dict(config), names, _change, key="batching")


def stepper(loader: Loader) -> tuple[int, int]:
    """The batch and epoch to show."""
    index, epoch = min(state.link().batch or 0, max(loader.count - 1, 0)), min(state.link().epoch or 0, 1000)

    def find() -> None:
        row, st.session_state["holding"] = st.session_state["holding"], None
        if row is not None and (found := loader.holding(row, epoch)) is None:
            raise WallEError(
                f"No batch of this split holds row {row}.",
                "It is in another split, was dropped, or falls to drop_last.",
            )
        state.move(batch=index if row is None else found)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        forms.bound(
            st.number_input,
            f"Batch (0 to {max(loader.count - 1, 0):,})",
            index,
            lambda n: state.move(batch=n),
            key="batch",
            min_value=0,
            step=1,
            width=170,
        )
        st.button("Next batch", on_click=state.move, kwargs={"batch": index + 1}, disabled=index + 1 >= loader.count)
        forms.bound(
            st.number_input,
            "Epoch",
            epoch,
            lambda n: state.move(epoch=n),
            min_value=0,
            max_value=1000,
            step=1,
            width=140,
        )
        st.number_input(
            "Batch holding row",
            min_value=0,
            value=None,
            step=1,
            width=160,
            key="holding",
            on_change=page.guarded,
            args=(None, find),
        )
    return index, epoch


def problems(found: list[Problem], key: str = "fix") -> None:
    for index, problem in enumerate(found):
        raised = problem.error and text.tag("span", problem.error, kind="we-mono")
        text.note(problem.message, raised, problem.advice, tone="error" if problem.error else "warning")
        if problem.fix:
            st.button(
                problem.fix.title,
                key=page.once(f"{key}-{index}"),
                on_click=state.apply,
                args=(problem.fix.change,),
                type="primary",
                icon=":material/build:",
            )


def three_steps(loader: Loader, batch: Batch) -> None:
    st.subheader("1. The sampler draws indices")
    text.draw(text.chips(f"{i} → row {row}" for i, row in zip(batch.indices[:256], batch.source_rows, strict=False)))
    order = {"random": "The order that Trainer draws with this seed.", "sequential": "In order."}
    grouped = (
        "Trainer's order in its first epoch. Later epochs also depend on the random numbers that dropout has used."
    )
    if loader.evaluating:
        order["sequential"] = "In order, as Trainer reads an evaluation split."
        grouped = "Trainer's order in every evaluation."
    text.caption(
        order.get(loader.config.sampler, grouped),
        " Each index is a position in this split, shown with its row in the source.",
    )

    st.subheader("2. The rows are fetched")
    examples = loader.examples(np.array(batch.indices)[: tensor_view.MAX_ROWS])

    def links(row: int) -> text.Html:
        targets = (("explore", f"row {row}", "Open its case"), ("tokenize", "tokens", "Open its token view"))
        return text.join(
            text.tag("button", label, kind="we-link", data_pick=f"{to}:{row}", title=title)
            for to, label, title in targets
        )

    numbered = examples.append_column(ROW, pa.array(batch.source_rows[: len(examples)]))
    text.draw_live(rows.rows_table(numbered, lead=links, one_line=True), "fetched", rows.follow)

    st.subheader("3. The collator makes tensors")
    start, width = 0, tensor_view.width(batch)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        others = [name for name in COLLATORS if name != loader.collator_name]
        other = st.selectbox(
            "Compare with another collator",
            others,
            index=None,
            format_func=_title,
            width=380,
            placeholder="On the same rows",
        )
        if width > tensor_view.COLUMNS:
            start = st.selectbox(
                "Positions",
                range(0, width, tensor_view.COLUMNS),
                format_func=lambda at: f"{at:,} to {min(at + tensor_view.COLUMNS, width) - 1:,}",
                width=200,
            )
    batches = [batch, loader_for(loader.run, other).collate(np.array(batch.indices))] if other else [batch]
    for side, (each, column) in enumerate(zip(batches, st.columns(len(batches)), strict=True)):
        with column:
            if other:
                text.draw(text.tag("b", each.collator))
                problems(each.problems if side else [], "other")
            if each.tensors:
                text.draw_live(tensor_view.tensors(each, loader.run.preset, start), f"tensors-{side}", rows.follow)
            else:
                text.caption("The collator failed, so there are no tensors.")


def column_fate(loader: Loader, batch: Batch) -> None:
    if not (batch.tensors and batch.fates):
        return
    with st.container(border=True):
        text.draw(tensor_view.fate_picture(batch, loader.forward))
        winner = fate.label_contest(loader.collation, loader.kept(batch.rows))
        contest = f" With both label and labels in a row, {winner}." if winner else ""
        text.caption(f"Found by running the collator. The signature is that of {loader.forward.owner}.{contest}")


def one_step(loader: Loader, index: int, epoch: int) -> None:
    st.subheader("Try one step")
    text.caption(
        "A real Trainer runs this batch through a shrunken model with random weights. Nothing large is downloaded."
    )
    if st.button("Try one step", icon=":material/play_arrow:"):
        try:
            result = trial.try_step(loader, index, epoch)
        except WallEError as error:
            return text.error(error)
        if result.error:
            text.note(text.tag("span", result.error, kind="we-mono"), result.explanation, tone="error")
        else:
            text.note(
                f"{result.model} took a step, with loss {result.loss:.4f}.",
                result.explanation,
                tone="warning" if result.explanation else "done",
            )
    return None


def padding_planner(loader: Loader, epoch: int) -> None:
    st.subheader("Padding over a whole epoch")
    found = _strategies(loader.run, loader.split, epoch)
    left, right = st.columns(2, vertical_alignment="center")
    with left:
        charts.share_bars({strategy.name: strategy.padding_share for strategy in found}, "padding")
    with right:
        lines = ([s.name, f"{s.padding_share:.1%}", f"{s.steps:,}", f"{s.largest_batch:,} positions"] for s in found)
        text.draw(text.table(["Padding", "Share", "Steps", "Largest batch"], lines))
    text.caption(f"For the inputs of this split, over {loader.run.coverage}, with a collator that pads.")
