"""The ways to choose data: one place for a file, a path or a Hub id, and the samples."""

from functools import partial
from typing import Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.samples import PREFIX, SAMPLES
from wall_e_core.errors import WallEError
from wall_e_core.ui import attempts, page, snapshots, state, tab, text
from wall_e_core.ui.sections import hub_picker

SAMPLES_IN_A_ROW = 4
# Reading more than this takes minutes, and about as much room again in the cache.
LARGE_BYTES = 2_000_000_000
RECIPE_ENDINGS = (".yaml", ".yml")


def picker(unreadable: Recipe | None = None) -> None:
    """`unreadable` is the open recipe, if its source can't be read any more."""
    with st.container(border=True, gap="xsmall"):
        with page.controls("source"):
            _upload()
            _typed()
        chosen = state.choices()
        if attempts.pending_work():
            page.show_pending()
        elif (failed := chosen.opening or unreadable) and not _is_missing(failed):
            from wall_e_core.ui.sections import reading

            reading.retry(failed)
        if chosen.considered:
            with page.part():
                _options(chosen.considered)
    samples()


def samples(count: int | None = None) -> None:
    shown = list(SAMPLES.items())[:count]
    text.caption("Or start with a sample. They were written and labelled by a language model for this project.")
    with page.controls("samples"):
        for start in range(0, len(shown), SAMPLES_IN_A_ROW):
            for (name, sample), column in zip(shown[start:], st.columns(SAMPLES_IN_A_ROW, gap="xsmall"), strict=False):
                with column.container(border=True, gap=None, height="stretch", key=f"sample-{name}"):
                    page.button(f"**{sample.title}**", partial(_open, PREFIX + name), type="tertiary")
                    text.caption(sample.about)


def _open(source: str | tuple[str, ...], streaming: bool = False, **settings: Any) -> None:
    from wall_e_core.api import as_recipe

    recipe = as_recipe(source) if isinstance(source, str) else Recipe.parse({"dataset": {"path": source}})
    if streaming:
        settings["type"] = "BaseIterableDataset"
    attempts.open_data(recipe.edit("dataset", **settings))


def _upload() -> None:
    files = st.file_uploader(
        "Drop data files or a recipe. Several files are joined, or become splits if named train, valid and test.",
        accept_multiple_files=True,
        key=f"upload-{tab.current().uploads}",
    )
    if not files:
        return
    # A new key empties the uploader, which frees its memory and keeps it from loading the files again.
    tab.current().uploads += 1

    def load() -> None:
        paths = tuple(map(str, snapshots.save_uploads([(file.name, file.getvalue()) for file in files])))
        recipes = [path for path in paths if path.lower().endswith(RECIPE_ENDINGS)]
        if recipes:
            _open(recipes[0])
        else:
            _open(paths[0] if len(paths) == 1 else paths)

    page.act(load)


def _typed() -> None:
    with st.form("path", border=False), st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        typed = st.text_input(
            "Or type a path, a pattern or a Hub id",
            state.choices().considered or "",
            placeholder="data/train.jsonl, or stanfordnlp/imdb",
            key="typed-source",
        )
        is_submitted = st.form_submit_button("Load", type="primary")
    # Windows' "Copy as path" adds quotes.
    name = typed.strip().strip('"')
    if is_submitted and name:
        page.act(partial(_open_or_ask, name))


def _open_or_ask(name: str) -> None:
    state.choose(considered=None, opening=None)
    if _is_on_hub(name) or _size(name) > LARGE_BYTES:
        state.choose(considered=name)
    else:
        _open(name)


def _is_on_hub(name: str) -> bool:
    from wall_e_core import sources
    from wall_e_core.config.source import DatasetConfig

    return sources.is_hub(DatasetConfig(path=name))


def _size(name: str) -> int:
    """0 for what is no data on disk. Loading says why."""
    from wall_e_core.config.source import DatasetConfig
    from wall_e_core.sources import local

    try:
        return local.size(DatasetConfig(path=name))
    except (WallEError, OSError):
        return 0


def _is_missing(recipe: Recipe) -> bool:
    """Then no other way of reading it would help."""
    path = recipe.dataset.path
    return isinstance(path, str) and not _is_on_hub(path) and not _size(path)


def _options(name: str) -> None:
    if _is_on_hub(name):
        hub_picker.draw(name, _open)
        return
    advice = "A stream previews its first rows at once, and the export reads the rest."
    text.note(f"This is {_size(name) / 1e9:,.1f} GB, which takes a while to read whole.", advice)
    with page.toolbar("large"):
        page.button("Stream it", partial(_open, name, streaming=True), type="primary")
        page.button("Read it all", partial(_open, name))
