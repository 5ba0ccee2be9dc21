"""Two tokenizers on the same sample of texts."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import streamlit as st

from wall_e_core import suggestion
from wall_e_core.errors import WallEError
from wall_e_core.explore import length_planner
from wall_e_core.pipeline import Run
from wall_e_core.tokens.tokenizer import Tokenizer
from wall_e_core.ui import charts, forms, page, state, text, waiting
from wall_e_core.ui.sections import preset as preset_section

SHOWN_TOKENS = 80


@dataclass(frozen=True)
class Measured:
    fit: length_planner.TokenizerFit
    pieces: list[str]
    """The start of the first text."""


@waiting.long_work("Comparing the tokenizers")
def _measure(run: Run, second: str) -> dict[str, Measured]:
    texts = length_planner.sample_texts(run.preset, run.profile)
    if not texts:
        raise WallEError("None of the sampled rows can be used for this task.", "Check its columns.")

    def measured(tokenizer: Tokenizer) -> Measured:
        ids = tokenizer.encode(pa.array(texts[:1]), used=SHOWN_TOKENS).values[:SHOWN_TOKENS].tolist()
        return Measured(length_planner.measure_fit(tokenizer, texts), tokenizer.readable(ids))

    other = suggestion.load_tokenizer(second, run.profile, only_local=run.recipe.dataset.only_local)
    return {run.preset.config.tokenizer or "": measured(run.preset.tokenizer), second: measured(other)}


def draw(run: Run) -> None:
    if run.preset.task.passes_through:
        return
    second = state.choices().second_tokenizer
    options = [name for name in preset_section.tokenizer_choices(second) if name != run.preset.config.tokenizer]
    if second not in options:
        second = None
    forms.bound(
        partial(st.selectbox, options=options, index=None, accept_new_options=True, width=420),
        "Compare with a second tokenizer",
        second,
        lambda name: state.choose(second_tokenizer=name and name.strip()),
        placeholder="Choose one, or type a Hub id or folder",
    )
    if second:
        with page.part(reveal=True):
            _side_by_side(run, _measure(run, second))


def _side_by_side(run: Run, both: dict[str, Measured]) -> None:
    for (name, measured), column in zip(both.items(), st.columns(2), strict=True):
        fit = measured.fit
        lost_share = fit.lost_characters / max(fit.characters, 1)
        figures = {
            "Tokens per character": f"{fit.tokens_per_character:.3f}",
            "Median / longest": f"{np.median(fit.lengths):,.0f} / {fit.lengths.max():,}",
            "Characters unknown": f"{fit.lost_characters:,} ({lost_share:.1%})",
        }
        chips = [text.tag("span", text.visible(piece), kind="tk") for piece in measured.pieces if piece]
        with column:
            text.draw(text.tag("b", name))
            text.figures(figures)
            text.draw(text.tag("div", *chips, kind="we-tokens"))
    lengths = {name: measured.fit.lengths for name, measured in both.items()}
    text.draw(charts.length_histogram(lengths, height=140))
    sample = f"a seeded sample of {len(run.profile.sample):,} of {run.coverage}"
    text.caption(f"The same texts, from {sample}, without added special tokens.")
