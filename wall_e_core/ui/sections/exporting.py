"""Exporting in one click, and what came of it."""

import io
import itertools
import json
import re
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from wall_e_core import checks
from wall_e_core.config.formats import CARD_FILE
from wall_e_core.config.recipe import ExportConfig
from wall_e_core.export import export_run, folder, trainers
from wall_e_core.pipeline import Run
from wall_e_core.storage.paths import confined
from wall_e_core.storage.text import counted
from wall_e_core.ui import forms, memory, page, state, tab, text, waiting, words, work

# The browser gets the zip from the server's memory.
MAX_ZIP_BYTES = 2 << 30


@dataclass(frozen=True)
class Exported:
    made_from: str
    """Stands for the recipe and its rows."""
    path: Path
    stamp: int
    """When its card was written."""
    notices: list[str]
    command: str | None
    """Starts the trainer that it was made for."""
    findings: object
    """Those that its card lists."""

    def is_current(self, run: Run) -> bool:
        """Another tab may have replaced the folder since."""
        card = self.path / CARD_FILE
        return self.made_from == memory.key(run) and card.exists() and card.stat().st_mtime_ns == self.stamp


def _export(run: Run, path: str, *, overwrite: bool) -> Exported:
    notices: list[str] = []
    written = export_run(run, path, findings=checks.saved_result, overwrite=overwrite, notify=notices.append)
    stamp = (written / CARD_FILE).stat().st_mtime_ns
    return Exported(memory.key(run), written, stamp, notices, trainers.command(run, written), checks.saved_result(run))


def _begin(run: Run, *, overwrite: bool = False) -> None:
    path = folder_name(run)
    key = memory.key("export", run, path)
    # A running export of the same is joined. One that has ended is somebody's last result, and stays.
    while (earlier := work.find(key)) and not earlier.running:
        key = memory.key(key)
    same = _last_export(run)
    if same and (same.path, same.findings) != (folder.target(path), checks.saved_result(run)):
        same = None

    def export() -> Exported:
        # A second click downloads the same folder again.
        return same or _export(run, path, overwrite=overwrite)

    state.choose(folder=path, export_key=key)
    waiting.follow(waiting.begin("Exporting", key, export, replacing=False))


def _last_export(run: Run) -> Exported | None:
    """This tab's, while it is true to the recipe and the rows."""
    last = work.find(state.choices().export_key)
    exported: Exported | None = last.result if last else None
    return exported if exported and exported.is_current(run) else None


def folder_name(run: Run) -> str:
    """The one that the user chose or last used; else a new one, named after the source."""
    if chosen := state.choices().folder:
        return chosen
    file_name = "mixture" if run.mixture else Path(run.source.reading.name.removeprefix("sample:")).name
    stem = re.sub(r"[^\w-]+", "-", file_name.split(".")[0]).strip("-") or "dataset"
    names = itertools.chain([f"exports/{stem}"], (f"exports/{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not confined(name).exists())


def folder_field(run: Run) -> None:
    def change(typed: str) -> None:
        state.choose(folder=typed.strip() or None)
        last = work.find(state.choices().export_key)
        if last and last.error:
            # Its offer to replace a folder was about the other one.
            state.choose(export_key=None)

    forms.bound(st.text_input, "Folder", folder_name(run), change)


def button(run: Run) -> None:
    """With the last export's outcome beside it. page.js clicks the download button once the export is done."""
    last = work.find(state.choices().export_key)
    exported = _last_export(run)
    if tab.current().refusal:
        # "Done" must not stand beside the error of a later action.
        exported = None
    with page.toolbar("exporting"):
        export = partial(page.button, "Export", partial(_begin, run), key="export-now", icon=":material/download:")
        export(type="primary", disabled=bool(last and last.running))
        if exported:
            _download_button(exported, key=f"zip-{state.choices().export_key}")
    if last is None:
        return
    if last.running:
        text.working(last.title)
        return
    waiting.unfollow(last)
    if last.cancelled:
        text.note("Exporting was cancelled.", "No folder was made or changed.")
    elif isinstance(last.error, folder.AlreadyExported):
        text.note(last.error.problem, "Replace it, or choose another folder.", tone="warning", reveal=True)
        page.button("Replace the earlier export", partial(_begin, run, overwrite=True), key="export-now-replacing")
    elif last.error:
        page.explain(last.error, reveal=True)
    elif exported:
        again = f"To make it again: `wall-e export {shlex.quote(str(exported.path / 'recipe.yaml'))} NEW_FOLDER`"
        lines = [*exported.notices, exported.command and f"To train: `{exported.command}`", again]
        text.note(f"Wrote {_written(exported.path)}.", *lines, tone="done", reveal=True)


def _download_button(exported: Exported, key: str) -> None:
    path = exported.path
    if sum(file.stat().st_size for file in path.rglob("*")) > MAX_ZIP_BYTES:
        text.caption("It is too large to download here. Copy the folder.")
        return
    zipped = partial(_zipped, path)
    st.download_button("Download as zip", zipped, f"{path.name}.zip", "application/zip", on_click="ignore", key=key)


def _zipped(path: Path) -> bytes:
    archive = io.BytesIO()
    folder.write_zip(path, archive)
    return archive.getvalue()


def _written(path: Path) -> str:
    """From the card on disk, as a stream's preview covers only its first rows."""
    card = json.loads((path / CARD_FILE).read_bytes())
    if card["size"] is None:
        return "the stream's card and first case"
    rows, tokens = card["provenance"]["rows"], card["provenance"].get("tokens")
    written = f"{rows['kept']:,} of {counted(rows['read'], 'source row')}"
    if tokens:
        sequences, total = counted(tokens["sequences"], "sequence"), counted(tokens["total"], "input token")
        written += f", as {sequences} of {total} in all"
    return written


def open_errors(run: Run) -> None:
    findings = checks.saved_result(run)
    if findings is None:
        text.caption("No check was run on this recipe, and the card will say so.")
        page.link_to("check", "Open Check")
        return
    errors = [each["code"] for each in findings if each["severity"] == "error" and not each["accepted"]]
    if errors:
        titles = "; ".join(words.finding(code) for code in errors)
        text.note(f"The check has open errors. {titles}.", "You can still export; the card lists them.", tone="error")
        page.link_to("check", "Open Check")


def settings(run: Run) -> None:
    config = run.recipe.export
    switches = []
    if run.recipe.preset:
        switches.append("tokenized")
    if run.recipe.preset and config.tokenized:
        switches.append("source_columns")
    switches.append("dropped_rows")
    if config.format == "csv":
        switches.append("spreadsheet_safe")

    def change(name: str, value: object) -> None:
        state.edit("export", **{name: value})

    forms.fields(ExportConfig, dict(config), ["format", *switches], change, key="export", per_row=1)
    if run.recipe.dataset.streaming:
        text.caption("As Parquet, the whole stream is read and written. Otherwise only its card and first case are.")
