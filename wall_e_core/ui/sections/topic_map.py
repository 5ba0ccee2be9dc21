"""Explore's second view: the map, with its topics or the chosen rows beside it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import streamlit as st

from wall_e_core.contents.sentence_model import EXAMPLE, SentenceModel
from wall_e_core.explore import atlas as atlases
from wall_e_core.explore.atlas import Atlas, Topic
from wall_e_core.explore.corpus import SAMPLE_ROWS, Corpus
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run, Stage
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import counted
from wall_e_core.ui import forms, map_chart, page, state, text, waiting
from wall_e_core.ui.sections import explore, map_colours, row_actions, rows, similar


def draw(run: Run, view: View) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        colour = _controls(run)
        corpus = similar.corpus_of(run)
        every_row = similar.reads_every_row(corpus)
        make = partial(atlases.make, corpus, every_row=every_row)
        atlas = waiting.result("Making the map", (corpus.key, every_row), make)
        listing = _listing(run, view)
        with page.part():
            _picture(run, atlas, colour, listing)
        text.caption(_about(corpus, atlas))
    with right:
        if listing is None:
            _topics(corpus, atlas)
        else:
            _chosen(run, view, atlas, listing)


def _controls(run: Run) -> str:
    """Gives what the colours stand for."""
    offered, choices = map_colours.offered(run), state.choices()
    if choices.map_colour not in offered:
        state.choose(map_colour="topic")
    colour = state.choices().map_colour

    def use_model(typed: str) -> None:
        if name := typed.strip():
            SentenceModel.find(name, only_local=run.recipe.dataset.only_local)
        state.choose(sentence_model=name or None, read_every_row=False)

    with page.toolbar("map"):
        text.draw(text.muted("Colour"), width="content")
        switch = partial(st.segmented_control, options=offered, required=True, label_visibility="collapsed")
        forms.bound(switch, "Colour by", colour, lambda name: state.choose(map_colour=name), format_func=str.title)
        with page.menu("Model", ":material/model_training:"):
            box = partial(st.text_input, placeholder="None: character n-grams", width=380)
            forms.bound(box, "Sentence-embedding model", choices.sentence_model or "", use_model)
            text.caption(f"A folder or a Hub id, such as {EXAMPLE}. It is downloaded, and run on this machine.")
    return colour


@waiting.long_work("Searching")
def _positions(stage: Stage, view: View) -> Array:
    return view.positions(stage.table)


def _listing(run: Run, view: View) -> explore.Listing | None:
    """The rows in view, in every split as the map is. None if nothing narrows them."""
    if view.sample:
        # A sample is drawn from one split, and must be the table's.
        return explore.listing_of(run, view)
    if view.rows is None and not view.conditions:
        return None
    return explore.listing_at(run.rows.table, _positions(run.rows, view))


def _picture(run: Run, atlas: Atlas, colour: str, listing: explore.Listing | None) -> None:
    def choose(chosen: list[int]) -> None:
        rows.set_view(rows.current_view().replace(rows=tuple(chosen) or None, like=None))

    lit = None if listing is None else np.isin(atlas.rows, listing.numbers())
    figure = map_chart.figure(atlas, map_colours.groups(run, atlas, colour), lit, with_legend=colour != "topic")
    # A new key makes Plotly forget its own selection, which the view has taken over.
    map_chart.draw(figure, f"map-{state.link().view_id}-{colour}", choose)


def _about(corpus: Corpus, atlas: Atlas) -> str:
    covered = f"all {counted(corpus.stage.size, 'row')}"
    if corpus.is_sampled:
        covered = f"a seeded sample of {len(corpus.sample):,} of the {corpus.stage.size:,} rows"
    if state.run().recipe.dataset.streaming:
        covered += f" within {state.run().coverage}"
    about = f"A map of {covered}, by {corpus.method}. It reads the start of: {', '.join(corpus.columns)}."
    if left_out := len(corpus.sample) - len(atlas.rows):
        about += f" Left off, with no text that others share: {left_out:,}."
    return f"{about} Close points are alike; long distances mean little."


def _swatch(topic: Topic) -> text.Html:
    if state.choices().map_colour != "topic":
        return text.Html()
    colour, shape = map_chart.swatch(topic.number - 1)
    return text.tag("span", f"{shape} ", style=f"color:{colour}", aria_hidden="true")


def _size(topic: Topic, atlas: Atlas) -> str:
    return f"{counted(len(topic.rows), 'row')}, {len(topic.rows) / atlas.counted:.1%}"


def _shares(topic: Topic) -> str:
    if len(topic.shares) < 2:
        return ""
    return " · ".join(f"{share:.1%} of {split}" for split, share in topic.shares.items())


def _topics(corpus: Corpus, atlas: Atlas) -> None:
    def choose(pick: str) -> None:
        rows.set_view(View(rows=tuple(atlas.topics[int(pick)].rows.tolist())))

    text.title(counted(len(atlas.topics), "topic"))
    text.caption("Click one, or draw around some points, to list the rows.")
    if atlas.counted < corpus.stage.size:
        with page.toolbar("all-topics"):
            text.caption("Sizes are those in the sample.")
            count_all = partial(state.choose, read_every_row=True)
            st.button(f"Count all {corpus.stage.size:,} rows", on_click=count_all, size="small")
    elif not corpus.is_quick:
        text.caption("Sizes are over every row.")
    entries = []
    for index, topic in enumerate(atlas.topics):
        title = text.join([_swatch(topic), topic.name, text.tag("small", f" · {_size(topic, atlas)}")])
        entries.append(text.entry(title, _shares(topic), pick=str(index)))
    text.draw_live(text.pane(*entries, above=18, stay="topics"), "topics", choose)


def _chosen(run: Run, view: View, atlas: Atlas, listing: explore.Listing) -> None:
    def picked(pick: str) -> None:
        row = int(pick.partition(":")[2])
        state.move(row=row, page=None)
        state.choose(explore_view="Table", charted_column=None)
        # Without a list of rows, the table shows one split.
        if view.rows is None and (place := run.rows.find(row)) and len(run.rows.splits) > 1:
            state.move(split=place[0])

    topic = next((each for each in atlas.topics if np.array_equal(each.rows, view.rows or ())), None)
    if topic:
        _topic(topic, atlas, picked)
    else:
        text.title(counted(len(listing.positions), "row"))
    reach = atlas.counted if topic else SAMPLE_ROWS
    if view.rows is not None and view.like is None and reach < run.rows.size:
        text.note("A lasso, or a topic that is counted in the sample, takes no row from outside the sample.")
    row_actions.drop_or_keep(run, view, set(), listing.numbers)
    table = rows.rows_table(listing.rows_on_page(), view, kind="")
    text.draw_live(text.pane(table, above=36 if topic else 22, stay=listing.page), "map-rows", picked)
    forms.pager("page", listing.page, listing.pages, lambda number: state.move(page=number, row=None))


def _topic(topic: Topic, atlas: Atlas, on_pick: Callable[[str], None]) -> None:
    text.title(_swatch(topic), f"Topic {topic.number}", text.muted(f" · {_size(topic, atlas)}"))
    lines = [text.chips(topic.words), text.tag("div", text.muted(_shares(topic))), text.tag("b", "Typical rows")]
    for row, excerpt in topic.typical.items():
        lines.append(text.tag("div", text.link(row, f"open:{row}"), excerpt, kind="we-clamp"))
    text.draw_live(text.join(lines), "typical", on_pick)
