"""Folders that describe themselves: those of `save_to_disk`, and Wall-E's exports."""

import json
import re
from pathlib import Path
from typing import Any

from wall_e_core.config.formats import CARD_FILE, CARD_KEYS, FORMAT_VERSION
from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.layout import FileLayout
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import WHOLE


def of_folder(folder: Path) -> FileLayout | None:
    """The layout of a saved dataset or an export, or None for any other folder."""
    if confined(folder / CARD_FILE).is_file():
        return _export(folder)
    splits = _saved_splits(folder, folder)
    return FileLayout(folder.name, [folder], splits, format="arrow") if splits else None


def _object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(confined(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise _damaged(path, first_line(error)) from error
    if not isinstance(value, dict):
        raise _damaged(path, "it is not a JSON object")
    return value


def _damaged(path: Path, why: str) -> WallEError:
    return WallEError(f"{path.name} in {path.parent.name} can't be used: {why}.", "Save or export the dataset again.")


def _saved_splits(folder: Path, base: Path) -> dict[str, list[Input]]:
    if confined(folder / "dataset_dict.json").is_file():
        names = _names(_object(folder / "dataset_dict.json").get("splits"), folder / "dataset_dict.json")
        return {name: _saved_files(folder / name, base) for name in names}
    if confined(folder / "state.json").is_file() and confined(folder / "dataset_info.json").is_file():
        return {WHOLE: _saved_files(folder, base)}
    return {}


def _saved_files(folder: Path, base: Path) -> list[Input]:
    listed = _object(folder / "state.json").get("_data_files")
    if isinstance(listed, list):
        listed = [entry.get("filename") if isinstance(entry, dict) else None for entry in listed]
    return _inputs([folder / name for name in _names(listed, folder / "state.json")], base)


def _names(names: Any, origin: Path) -> list[str]:
    """Plain names only: a folder from elsewhere must not point at other files on this machine."""
    if not isinstance(names, list) or not all(map(_is_plain_name, names)):
        raise _damaged(origin, "it does not list plain names")
    return names


def _is_plain_name(name: Any) -> bool:
    return isinstance(name, str) and name != ".." and bool(re.fullmatch(r"[^/\\\0]+", name))


def _inputs(paths: list[Path], base: Path) -> list[Input]:
    for path in paths:
        if not confined(path).is_file():
            raise _damaged(path, "it is missing")
    return [Input(confined(path), path.relative_to(base).as_posix()) for path in paths]


def _export(folder: Path) -> FileLayout:
    card = _object(folder / CARD_FILE)
    _check_can_be_opened(folder, card)
    layout = FileLayout(folder.name, [folder], _saved_splits(folder / "dataset", folder), format="arrow")
    layout.metadata = {key: value for key, value in card.items() if key not in CARD_KEYS}
    has_splits = isinstance(card.get("splits"), list)
    if not layout.splits:
        provenance = card["provenance"] if isinstance(card.get("provenance"), dict) else {}
        layout.format = provenance.get("format")
        if layout.format not in ("parquet", "jsonl", "csv"):
            raise _damaged(folder / CARD_FILE, "it does not name the format of the data")
        if layout.format != "parquet":
            layout.features = provenance.get("features")
        splits = _names(card["splits"], folder / CARD_FILE) if has_splits else ["train"]
        layout.splits = {split: _shards(folder, split, layout.format) for split in splits}
    if not has_splits and len(layout.splits) == 1:
        layout.splits = {WHOLE: layout.files}
    return layout


def _check_can_be_opened(folder: Path, card: dict[str, Any]) -> None:
    version = card.get("format_version", FORMAT_VERSION)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise WallEError(
            f"{folder.name} was exported by a newer Wall-E (format {version}; this one reads {FORMAT_VERSION}).",
            "Upgrade Wall-E to open it.",
        )
    if confined(folder / "dataset").is_dir():
        return
    problem = f"{folder.name} has a card but no dataset folder."
    if card.get("streaming"):
        problem = f"{folder.name} is the export of a stream, which saves its card and a case but no rows."
    raise WallEError(problem, "Open its recipe.yaml, or the original source, instead.")


def _shards(folder: Path, split: str, ending: str) -> list[Input]:
    data = folder / "dataset"
    shard = re.compile(rf"{re.escape(split)}(-\d{{5}}(-of-\d+)?)?\.{ending}")
    paths = sorted(data / path.name for path in confined(data).iterdir() if shard.fullmatch(path.name))
    # With none, the error names the file that is missing.
    return _inputs(paths or [data / f"{split}.{ending}"], folder)
