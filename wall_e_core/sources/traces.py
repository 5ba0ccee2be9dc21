"""A trace folder as a source: its rows, as the script's collator gave them."""

import json
from pathlib import Path
from typing import Any

from wall_e_core.config.formats import TRACE_FILE, TRACE_VERSION, trace_rows_file
from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.layout import FileLayout
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage.paths import confined

SAMPLE = Path(__file__).parent / "samples" / "trace"


def is_trace(folder: Path) -> bool:
    """Profilers also write a trace.json, so that name alone is not enough."""
    return (folder / TRACE_FILE).is_file() and any(folder.glob("*-0.arrow"))


def own_file(folder: Path, name: str) -> Path:
    # The sample is part of Wall-E, wherever a server's root is.
    file = folder / name if folder == SAMPLE else confined(folder / name)
    if not file.is_file():
        raise damaged(file, "it is missing")
    return file


def manifest(folder: Path) -> dict[str, Any]:
    file = own_file(folder, TRACE_FILE)
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(file, first_line(error)) from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise damaged(file, "it has no format version")
    if version > TRACE_VERSION:
        raise WallEError(
            f"{folder.name} was traced by a newer Wall-E (format {version}; this one reads {TRACE_VERSION}).",
            "Upgrade Wall-E to open it.",
        )
    return dict(content)


def layout_of(folder: Path) -> FileLayout:
    content = manifest(folder)
    try:
        names = [str(split["name"]) for split in content["splits"]]
        notes, covers = [str(note) for note in content["notes"]], str(content["covers"])
    except (KeyError, TypeError) as error:
        raise damaged(folder / TRACE_FILE, "it does not describe its splits") from error
    if not names:
        raise damaged(folder / TRACE_FILE, "it has no split")
    files = [own_file(folder, trace_rows_file(number)) for number in range(len(names))]
    splits = {name: [Input(file, file.name)] for name, file in zip(names, files, strict=True)}
    return FileLayout(folder.name, [folder], splits, notes=notes, format="arrow", covers=covers)


def damaged(file: Path, why: str) -> WallEError:
    return WallEError(
        f"{file.name} in {file.parent.name} can't be used: {why}.", "Copy the whole folder again, or trace again."
    )
