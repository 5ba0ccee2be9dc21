"""The ways to choose data: samples, an upload, a path or the Hub."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.config.samples import PREFIX, SAMPLES
from wall_e_core.errors import WallEError
from wall_e_core.ui import attempts, page, snapshots, tab, text
from wall_e_core.ui.memory import remembered

SAMPLES_IN_A_ROW = 3


def picker() -> None:
    streaming = (
        st.radio(
            "Read it as",
            ("Map", "Stream"),
            horizontal=True,
            help="A stream is previewed on its first rows, and never read whole.",
        )
        == "Stream"
    )
    ways: dict[str, Callable[[bool], None]] = {
        "Samples": partial(samples, None),
        "Upload": _upload,
        "Path or recipe": _path,
        "Hugging Face Hub": _hub,
    }
    # Only the open tab is drawn, so the first page does not wait for the others' widgets to load.
    for draw, pane in zip(ways.values(), st.tabs(list(ways), key="way", on_change="rerun"), strict=True):
        if pane.open:
            with pane:
                draw(streaming)


def _open(source: str | tuple[str, ...], streaming: bool, **settings: Any) -> None:
    from wall_e_core.api import as_recipe

    recipe = as_recipe(source) if isinstance(source, str) else Recipe.parse({"dataset": {"path": source}})
    recipe = recipe.edit("dataset", **settings, **({"type": "BaseIterableDataset"} if streaming else {}))
    attempts.open_data(recipe)


def samples(count: int | None = None, streaming: bool = False) -> None:
    shown = list(SAMPLES.items())[:count]
    for start in range(0, len(shown), SAMPLES_IN_A_ROW):
        for (name, sample), column in zip(shown[start:], st.columns(SAMPLES_IN_A_ROW), strict=False):
            with column.container(border=True, gap=None, height="stretch"):
                page.button(
                    f"**{sample.title}**",
                    partial(_open, PREFIX + name, streaming),
                    type="tertiary",
                    icon=":material/play_circle:",
                )
                text.caption(sample.about)
    text.caption("The samples were written and labelled by a language model for this project.")


def _upload(streaming: bool) -> None:
    files = st.file_uploader(
        "Data files, or a recipe. Several files are joined, or become splits if named train, valid and test.",
        accept_multiple_files=True,
        key=f"upload-{tab.current().uploads}",
    )
    if files:
        # A new key empties the uploader, which frees its memory and keeps it from loading the files again.
        tab.current().uploads += 1

        def load() -> None:
            paths = [str(path) for path in snapshots.save_uploads([(file.name, file.getvalue()) for file in files])]
            recipes = [path for path in paths if path.lower().endswith((".yaml", ".yml"))]
            _open((recipes or paths)[0] if recipes or len(paths) == 1 else tuple(paths), streaming)

        page.act(load)


def _path(streaming: bool) -> None:
    with st.form("path", border=False):
        typed = st.text_input(
            "A file, folder, glob, saved dataset or recipe YAML on this machine", placeholder="data/train.jsonl"
        )
        if st.form_submit_button("Load", type="primary") and typed.strip():
            # Windows' "Copy as path" adds quotes.
            page.act(partial(_open, typed.strip().strip('"'), streaming))


@remembered
def _describe(name: str, config: str | None, revision: str | None, retries: int) -> Any:
    from wall_e_core.sources import hub

    try:
        return hub.describe(name, config=config, revision=revision)
    except WallEError as error:
        return error


def _ask_again() -> None:
    tab.current().hub_retries += 1


def _hub(streaming: bool) -> None:
    name = st.text_input("Dataset id", placeholder="stanfordnlp/imdb").strip()
    if not name:
        return text.caption("Type an id and press Enter. For a private or gated dataset, run `hf auth login` first.")
    from wall_e_core.sources import hub

    def look_up(config: str | None, revision: str | None) -> Any:
        with st.spinner("Asking the Hub"):
            return _describe(name, config, revision, tab.current().hub_retries)

    first, second, third = st.columns(3)
    found = look_up(None, None)
    if not isinstance(found, WallEError):
        revision = third.selectbox(
            "Revision", found.revisions, index=None, placeholder="default", accept_new_options=True
        )
        found = look_up(None, revision)
    if not isinstance(found, WallEError):
        config = first.selectbox(
            "Config", found.configs, index=found.configs.index(found.config) if found.config in found.configs else 0
        )
        found = look_up(config, revision)
    if isinstance(found, WallEError):
        text.error(found)
        with st.container(horizontal=True):
            st.button("Try again", on_click=_ask_again)
            page.button("Open a downloaded copy", partial(_open, name, streaming, only_local=True))
        return None
    split = second.selectbox("Split to load", list(found.splits), index=None, placeholder="all")
    size = found.splits[split] if split else found.download_bytes
    load = partial(_open, found.id, config=config, split=split, revision=revision)
    large = size > hub.LARGE_DOWNLOAD and not streaming
    text.note(
        f"The download is {size / 1e6:,.1f} MB.",
        "A stream previews it without downloading it." * large,
        tone="warning" if large else "note",
    )
    with st.container(horizontal=True):
        if large:
            page.button("Stream it", partial(load, True), type="primary")
        page.button(
            "Download it all" if large else "Load from the Hub",
            partial(load, streaming),
            type="secondary" if large else "primary",
        )
    return None
