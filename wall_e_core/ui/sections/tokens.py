"""The token view, the length planner and the comparison of tokenizers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st

from wall_e_core import suggestion
from wall_e_core.errors import WallEError
from wall_e_core.explore import length_planner as planner
from wall_e_core.explore.tokens import RowView, view_row
from wall_e_core.pipeline import Run, Stage
from wall_e_core.presets import Preset
from wall_e_core.presets.conversational import Conversational
from wall_e_core.storage import ledger, values
from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.text import show
from wall_e_core.ui import charts, forms, needs, page, state, text, token_view
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import preset as preset_section
from wall_e_core.ui.sections import rows

# Below this, the whole dataset takes about as long as a preview.
AUTOMATIC_BYTES = 4 << 20


def row_view(run: Run) -> None:
    wanted = state.link().row
    split, at = (wanted is not None and run.rows.find(wanted)) or (state.split(), 0)
    table = run.rows.splits[split]
    if not len(table):
        return text.note("This split has no rows.")
    number = table[ROW][at].as_py()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Tokens")
        for label, to in (("Previous", at - 1), ("Next", at + 1)):
            exists = 0 <= to < len(table)
            st.button(
                label,
                disabled=not exists,
                on_click=state.move,
                kwargs={"row": table[ROW][to].as_py() if exists else None},
            )
        forms.bound(
            st.number_input,
            "Source row",
            number,
            lambda row: _open(run, row),
            min_value=0,
            step=1,
            width=140,
            label_visibility="collapsed",
            icon=":material/tag:",
        )
        st.button(
            "Open in Explore",
            on_click=rows.follow,
            args=(f"explore:{number}",),
            type="tertiary",
            icon=page.PAGES["explore"].icon,
        )
    return draw_tokens(run, gather(table, [at]))


def _open(run: Run, row: int) -> None:
    if not run.rows.find(row):
        raise WallEError(f"Row {row} is not among the rows.", "It is past the end, or a step dropped it.")
    state.move(row=row)


@remembered
def _row_markup(stage: Stage, preset: Preset, number: int) -> tuple[RowView, text.Html]:
    place = stage.find(number)
    assert place
    row = gather(stage.splits[place[0]], [place[1]])
    view, sources = view_row(preset, row), list[tuple[str, str]]()
    if isinstance(preset, Conversational) and preset.template is not None:
        for name in preset.columns.values():
            sources += _strings(name, values.to_values(values.column(row, name))[0])
    return view, token_view.row_markup(view, preset, sources)


@remembered
def _planner_for(tokens: Stage, preset: Preset, part: str | None) -> tuple[planner.Planner, dict[int, int]]:
    made = planner.Planner(tokens.lengths, preset, part)
    return made, made.percentiles()


@remembered
def _sample_texts(run: Run) -> list[str]:
    return planner.sample_texts(run.preset, run.profile)


@remembered
def _fit(run: Run, name: str) -> planner.Fit:
    tokenizer = suggestion.load_tokenizer(name, run.profile, only_local=run.recipe.dataset.only_local)
    return planner.measure_fit(tokenizer, _sample_texts(run))


def draw_tokens(run: Run, row: pa.Table, key: str = "tokens") -> None:
    preset = run.preset
    view, markup = _row_markup(run.rows, preset, row[ROW][0].as_py())
    if view.dropped:
        text.note("This row is dropped.", f"{view.dropped}.", tone="warning")
    for flag in view.flags:
        text.note(f"{flag}.")
    if preset.task.head == "MaskedLM" and not preset.task.passes_through:
        text.caption("The collator hides other tokens in each batch. The Batches page shows which.")
    if preset.length.packs:
        text.caption("This is the row before packing. The Batches page shows the blocks.")
    text.draw_live(markup, key)
    for name, value in view.targets.items():
        text.draw(text.chips([f"{name} = {text.clip(show(value), 300)}", *_meaning(value, preset.label_names or [])]))


def _strings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.strip():
        yield name, value
    for item in value if isinstance(value, list) else ():
        yield from _strings(name, item)
    for key, item in value.items() if isinstance(value, dict) else ():
        if key not in ("role", "from", "type"):
            yield from _strings(str(value.get("role") or value.get("from") or name), item)


def _meaning(value: Any, names: list[str]) -> list[str]:
    if isinstance(value, list):
        return [name for name, on in zip(names, value, strict=False) if on]
    return [names[value]] if isinstance(value, int) and 0 <= value < len(names) else []


def whole_dataset(run: Run) -> None:
    st.subheader("Lengths")
    asked = state.choices().tokenize_all
    if not (asked or run.rows.table.nbytes < AUTOMATIC_BYTES or run.tokens_ready):
        text.caption(
            f"The planner needs every row's length. Tokenizing {run.coverage} is done once, and can be cancelled."
        )
        st.button(
            "Tokenize every row",
            type="primary",
            on_click=lambda: state.choose(tokenize_all=True),
        )
        return
    tokens = needs.tokens().tokens
    for notice in tokens.notes:
        text.note(notice, tone="warning")
    if tokens.lengths.num_rows:
        _planner(run)
    kept = run.rows.size - tokens.dropped.num_rows
    text.caption(
        f"Over {run.coverage}, in every split: {run.rows.size:,} rows in, {kept:,} kept, giving "
        f"{text.count(tokens.size, 'example')}."
    )
    for dropped, verb in ((True, "dropped"), (False, "kept, but")):
        entries = tokens.ledger.filter(pc.equal(tokens.ledger["dropped"], dropped))
        for index, (code, reason, count) in enumerate(ledger.tally(entries)[:8]):
            left, right = st.columns([6, 1], vertical_alignment="center")
            with left:
                text.note(
                    f"{text.count(count, 'row')} {verb}: {reason} ({code}).", tone="warning" if dropped else "note"
                )
            listed = np.asarray(entries.filter(pc.equal(entries["reason"], reason))[ROW])
            right.button("Show them", key=f"ledger-{dropped}-{index}", on_click=rows.show_rows, args=(listed,))


def _planner(run: Run) -> None:
    preset = run.preset
    part = (
        st.segmented_control("Side", ("source", "target"), default="source", required=True)
        if preset.task.head == "Seq2SeqLM"
        else None
    )
    setting = "max_target_length" if part == "target" else "max_length"
    current = (preset.length.max_target_length if part == "target" else None) or preset.length.max_length
    plan, marks = _planner_for(run.tokens, preset, part)
    chart = st.container()
    least, most = 4, max(marks[100], plan.suggested(), current * preset.length.packs, 8)
    length = st.slider(
        f"Try a {setting}", least, most, min(max(current, least), most), key=f"slider-{run.tokens.key}-{part}"
    )
    with chart:
        charts.length_histogram({"rows": plan.lengths}, "lengths", limit=length, marks=marks)
    # Both sides of a Seq2Seq row decide what becomes of it.
    whole, _ = _planner_for(run.tokens, preset, None)
    if part == "target":
        cost = whole.cost(preset.length.max_length, length)
    else:
        cost = whole.cost(length, preset.length.max_target_length)
    shown = _cost_figures(cost, whole)
    text.figures(shown | {"Median / p99 / longest": f"{marks[50]:,} / {marks[99]:,} / {marks[100]:,}"})
    with st.container(horizontal=True, vertical_alignment="center"):
        tried = {length: f"Use {length:,}"} if length != min(current, most) else {}
        # A block's length has nothing to do with the rows'.
        choices = tried | ({} if preset.length.packs else {plan.suggested(): f"Use the suggested {plan.suggested():,}"})
        for value, label in ({} if preset.task.passes_through else choices).items():
            st.button(
                label,
                on_click=state.edit,
                args=("preset",),
                kwargs={setting: value},
                disabled=value == current,
                help="The suggestion holds 99% of the sequences whole.",
            )
        st.button("Show these rows", on_click=rows.show_rows, args=(cost.rows_cut,), disabled=not len(cost.rows_cut))
        if len(cost.rows_dropped):
            st.button("Show the dropped rows", on_click=rows.show_rows, args=(cost.rows_dropped,))
        if not preset.task.passes_through:
            text.caption(f"The recipe's length is {current:,}.")


def _cost_figures(cost: planner.LengthCost, whole: planner.Planner) -> dict[str, object]:
    preset = whole.preset
    if preset.length.packs:
        return {"Rows over one block": len(cost.rows_cut)}
    shown: dict[str, object] = {}
    if preset.length.windows:
        shown["Rows in several windows"] = len(cost.rows_cut)
    elif preset.length.overlong == "truncate":
        shown["Rows cut"] = len(cost.rows_cut)
    shown["Rows dropped"] = len(cost.rows_dropped)
    shown["Tokens lost"] = f"{cost.tokens_lost:,} of {whole.tokens:,}"
    if whole.labelled.any():
        shown["Trained tokens lost"] = cost.trained_lost
    return shown


def comparison(run: Run) -> None:
    preset = run.preset
    if preset.task.passes_through:
        return
    st.subheader("Compare tokenizers")
    options = [name for name in preset_section.tokenizer_choices() if name != preset.config.tokenizer]
    name = st.selectbox(
        "A second tokenizer",
        options,
        index=None,
        accept_new_options=True,
        placeholder="Choose one, or type a Hub id or folder",
        key="second",
        persist_state="session",
    )
    if not name:
        return
    with st.spinner("Loading the tokenizer"):
        both = {
            preset.config.tokenizer or "": preset.tokenizer,
            name: suggestion.load_tokenizer(name, run.profile, only_local=run.recipe.dataset.only_local),
        }
    texts = _sample_texts(run)
    if not texts:
        raise WallEError("None of the sampled rows can be used by this preset.", "Check its columns.")
    fits = {each: _fit(run, each) for each in both}
    text.caption(
        f"The same {len(texts):,} texts, from a seeded sample of {len(run.profile.sample):,} of {run.coverage}, "
        "without added special tokens."
    )
    for (title, fit), column in zip(fits.items(), st.columns(2), strict=False):
        with column:
            text.draw(text.tag("b", title))
            lost = f"{fit.lost_characters:,} ({fit.lost_characters / max(fit.characters, 1):.1%})"
            text.figures(
                {
                    "Tokens per character": f"{fit.tokens_per_character:.3f}",
                    "Median / longest": f"{np.median(fit.lengths):,.0f} / {fit.lengths.max():,}",
                    "Characters unknown": lost,
                }
            )
            ids = both[title].encode(pa.array(texts[:1]), "reference").row(0)[:80]
            text.draw(
                text.tag(
                    "div",
                    *(text.tag("span", text.visible(p), kind="tk") for p in both[title].readable(ids) if p),
                    kind="we-tokens",
                )
            )
    charts.length_histogram({title: fit.lengths for title, fit in fits.items()}, "compared")
