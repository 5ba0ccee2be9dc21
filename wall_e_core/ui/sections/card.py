"""The dataset card: what the user writes on it, and how it will look."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st
import yaml
from markdown_it import MarkdownIt

from wall_e_core import checks
from wall_e_core.export.save import run_contents
from wall_e_core.export.stored_recipe import is_tokenized
from wall_e_core.export.trainers import Handover
from wall_e_core.pipeline import Run
from wall_e_core.ui import forms, needs, page, state, text, waiting, words
from wall_e_core.ui.sections import card_values, exporting, trainer

CODE_HEIGHT = 600
# The keys of the front matter that the Hub shows above a card.
TAGS = ("task_categories", "language", "language_bcp47", "license", "tags")
# A card may come from the data. With these off, it can't make the browser run or fetch anything.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


@dataclass(frozen=True)
class Preview:
    card: dict[str, Any]
    readme: str
    script: str
    caveats: list[str]
    """What the format cannot hold, and what a trainer will do in its own way."""
    handover: Handover | None


def fields(run: Run) -> None:
    metadata = {**run.source.reading.metadata, **run.recipe.dataset.metadata}

    def change(name: str, value: str | list[str]) -> None:
        state.edit("dataset", metadata={**run.recipe.dataset.metadata, name: value})

    description, task = (str(metadata.get(name) or "") for name in ("description", "task"))
    forms.bound(st.text_area, "Description", description, partial(change, "description"), height=80)
    with page.controls("card-fields"):
        first, second = st.columns(2, gap="xsmall")
        with first:
            forms.bound(st.text_input, "Task", task, partial(change, "task"), placeholder="auto")
        with second:
            card_values.licence(metadata, partial(change, "license"))
        card_values.languages(metadata, partial(change, "language"))
    card_values.notices(metadata)


def _preview(run: Run, findings: Any) -> Preview:
    contents = run_contents(run, findings)
    card = contents.card()
    return Preview(
        card=card,
        readme=contents.readme(card, run.source.reading.name),
        script=contents.script() if contents.sizes else "# Written with the rows.",
        caveats=contents.caveats(),
        handover=contents.handover,
    )


def draw(run: Run) -> None:
    tokens = needs.tokens().tokens if is_tokenized(run.recipe) else None
    findings = checks.saved_result(run)
    preview = waiting.result("Writing the card", (run, tokens, findings), partial(_preview, run, findings))
    for caveat in preview.caveats:
        text.note(caveat, tone="warning")
    titles = ["Card", "README.md", "dataset_card.json", "load_export.py"]
    if preview.handover:
        titles.append(preview.handover.config_file)
    card, readme, raw, script, *config = st.tabs(titles)
    if preview.handover:
        with config[0]:
            trainer.config(preview.handover, exporting.folder_name(run))
    with card:
        text.draw(text.pane(rendered(preview.readme), above=9 + 4 * len(preview.caveats), kind="we-card"))
    readme.code(preview.readme, language="markdown", wrap_lines=True, height=CODE_HEIGHT)
    raw.code(json.dumps(preview.card, ensure_ascii=False, indent=2, default=str), language="json", height=CODE_HEIGHT)
    script.code(preview.script, wrap_lines=True, height=CODE_HEIGHT)


def rendered(readme: str) -> text.Html:
    """
    >>> rendered("---\\nlicense: mit\\n---\\n<b>![a](b.png)")
    '<span class="we-chip">License: mit</span><p>&lt;b&gt;!<a href="b.png">a</a></p>\\n'
    """
    matter, _, body = readme.removeprefix("---\n").partition("\n---\n")
    front = yaml.safe_load(matter)
    tags = []
    for key in TAGS:
        if value := front.get(key):
            tags.append(f"{words.spelled_out(key)}: {', '.join(value) if isinstance(value, list) else value}")
    return text.join([text.chips(tags), text.Html(MARKDOWN.render(body))])
