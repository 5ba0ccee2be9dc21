"""The parts of the Export page."""

import io
import itertools
import json
import re
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from wall_e_core import checks
from wall_e_core.config.formats import CARD_FILE, CARD_KEYS
from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.export import export_run, folder
from wall_e_core.export.contents import Contents
from wall_e_core.export.save import run_contents
from wall_e_core.pipeline import Run
from wall_e_core.storage.paths import confined
from wall_e_core.storage.text import show
from wall_e_core.ui import forms, page, state, text, waiting, work

# The browser gets the zip from the server's memory.
MAX_ZIP_BYTES = 2 << 30


def open_errors(run: Run) -> None:
    findings = checks.saved_result(run)
    errors = [
        finding["code"] for finding in findings or () if finding["severity"] == "error" and not finding["accepted"]
    ]
    if errors or findings is None:
        with st.container(horizontal=True, vertical_alignment="center"):
            if errors:
                text.note(
                    f"The check has open errors: {', '.join(errors)}.",
                    "You can export anyway; the card records them.",
                    tone="error",
                )
            else:
                text.caption("No check was run on this recipe, and the card will say so.")
            page.link_to("check", "Open Check")


def settings(run: Run) -> None:
    config = run.recipe.export
    names = ["tokenized"] * bool(run.recipe.preset) + ["source_columns"] * bool(run.recipe.preset and config.tokenized)
    names += ["dropped_rows"] + ["spreadsheet_safe"] * (config.format == "csv")
    for group in (["format"], names):
        forms.fields(
            ExportConfig,
            dict(config),
            group,
            lambda k, v: state.edit("export", **{k: v}),
            key="export",
            per_row=min(len(group), 2),
        )
    if run.recipe.dataset.streaming:
        text.caption(
            "As Parquet, the whole stream is read and written in shards. Otherwise only its card and first case "
            "are saved."
        )


def card_fields(run: Run) -> None:
    metadata = {**run.source.reading.metadata, **run.recipe.dataset.metadata}

    def change(name: str, typed: str) -> None:
        value = [part.strip() for part in typed.split(",")] if name == "language" and "," in typed else typed
        state.edit("dataset", metadata={**run.recipe.dataset.metadata, name: value})

    def shown(name: str) -> str:
        value = metadata.get(name) or ""
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    forms.bound(st.text_area, "Description", shown("description"), partial(change, "description"), height=80)
    for (name, example), column in zip(
        {"task": "translation", "language": "en, fr", "license": "cc-by-4.0"}.items(), st.columns(3), strict=True
    ):
        with column:
            forms.bound(st.text_input, name.title(), shown(name), partial(change, name), placeholder=f"e.g. {example}")


def contents_for(run: Run) -> tuple[Contents, list[str]]:
    """What would be written, and what the format cannot hold."""
    return _contents(run, checks.saved_result(run))


@waiting.long_work("Writing the card")
def _contents(run: Run, findings: Any) -> tuple[Contents, list[str]]:
    contents = run_contents(run, findings)
    return contents, contents.caveats()


def preview(contents: Contents, title: str) -> None:
    card = contents.card()
    made = card["provenance"]
    summary, readme, raw, script = st.tabs(["Card", "README.md", "dataset_card.json", "load_export.py"])
    with summary:
        facts = {key: value for key, value in card.items() if key not in CARD_KEYS and value}
        facts |= {
            "rows": card["size"] or "a stream",
            "source": made["source"]["name"],
            "digest": made["source"]["digest"][:23],
            "steps": len(made["steps"]),
        }
        facts |= {
            key: made[key]
            for key in ("seed", "preset", "preset_settings", "max_length", "label_names", "collator", "engine")
            if made.get(key) not in (None, {})
        }
        facts |= {"tokenizer": made["tokenizer"]["name"]} if made.get("tokenizer") else {}
        facts |= (
            {"input tokens": f"{made['tokens']['total']:,}, {made['tokens']['mean']} per sequence"}
            if "tokens" in made
            else {}
        )
        facts["dropped"] = sum(entry["count"] for entry in made["rows"]["dropped"])
        facts["findings"] = (
            made["findings"]
            if isinstance(made["findings"], str)
            else [finding["code"] for finding in made["findings"]] or "none"
        )
        facts |= {"these figures cover": made["covers"]} if "covers" in made else {}
        text.draw(text.facts({key: text.clip(_plain(value), 300) for key, value in facts.items()}))
    readme.code(contents.readme(card, title), language="markdown", wrap_lines=True, height=420)
    raw.code(json.dumps(card, ensure_ascii=False, indent=2, default=str), language="json", height=420)
    script.code(contents.script() if contents.sizes else "# Written with the rows.", wrap_lines=True, height=420)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {show(item)}" for key, item in value.items())
    return ", ".join(map(show, value)) if isinstance(value, list) else show(value)


def _free_folder(run: Run) -> str:
    stem = (
        re.sub(r"[^\w-]+", "-", Path(run.source.reading.name.removeprefix("sample:")).name.split(".")[0]).strip("-")
        or "dataset"
    )
    names = (f"exports/{stem}" + f"-{n}" * (n > 1) for n in itertools.count(1))
    return next(name for name in names if not confined(name).exists())


@dataclass(frozen=True)
class Exported:
    recipe: Recipe
    path: Path
    stamp: int
    notices: list[str]


def _export(run: Run, path: str, overwrite: bool) -> Exported:
    notices: list[str] = []
    written = export_run(run, path, findings=checks.saved_result, overwrite=overwrite, notify=notices.append)
    return Exported(run.recipe, written, (written / CARD_FILE).stat().st_mtime_ns, notices)


def writer(run: Run, said: list[str]) -> None:
    """`said` are the notices that the page shows already."""
    path = state.choices().folder or _free_folder(run)
    forms.bound(st.text_input, "Folder", path, lambda typed: state.choose(folder=typed.strip(), export_key=None))

    def write(overwrite: bool) -> None:
        started = waiting.begin("Exporting", secrets.token_hex(10), partial(_export, run, path, overwrite))
        state.choose(folder=path, export_key=started.key)

    last = work.find(state.choices().export_key)
    page.button("Export", partial(write, False), type="primary", icon=":material/save:")
    if last is None or last.cancelled:
        return
    if last.running:
        raise waiting.StillWorking(last)
    if isinstance(last.error, folder.AlreadyExported):
        text.note("This folder holds an earlier export. Replace it, or type another name.", tone="warning")
        page.button("Replace the earlier export", partial(write, True))
    elif last.error:
        text.error(last.error)
    else:
        _done(run, last.result, said)


def _done(run: Run, exported: Exported, said: list[str]) -> None:
    written = exported.path
    card = written / CARD_FILE
    # Another tab may have replaced the folder since.
    if exported.recipe != run.recipe or not card.exists() or card.stat().st_mtime_ns != exported.stamp:
        return
    if sum(file.stat().st_size for file in written.rglob("*")) < MAX_ZIP_BYTES:
        zipped = partial(_zipped, written)
        st.download_button("Download as zip", zipped, f"{written.name}.zip", "application/zip", on_click="ignore")
    for notice in exported.notices:
        if notice not in said:
            text.note(notice, tone="warning")
    again = f"To make it again: `wall-e export {written}/recipe.yaml NEW_FOLDER`"
    text.note(f"Wrote {written}: {_written(card)}.", again, tone="done")


def _written(card_file: Path) -> str:
    """From the card on disk, as a stream's preview covers only its first rows."""
    card = json.loads(card_file.read_bytes())
    if card["size"] is None:
        return "the stream's card and first case"
    rows, tokens = card["provenance"]["rows"], card["provenance"].get("tokens")
    made = f"{rows['kept']:,} of {rows['read']:,} source rows"
    return made + (
        f", as {tokens['sequences']:,} sequences of {tokens['total']:,} input tokens in all" if tokens else ""
    )


def _zipped(path: Path) -> bytes:
    archive = io.BytesIO()
    folder.write_zip(path, archive)
    return archive.getvalue()
