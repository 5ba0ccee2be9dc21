"""Folders that describe themselves: those of `save_to_disk`, and Wall-E's exports."""

import datetime
import json
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from wall_e_core.config.formats import CARD_FILE, CARD_KEYS, FORMAT_VERSION
from wall_e_core.errors import WallEError, first_line
from wall_e_core.sources.layout import Layout
from wall_e_core.sources.readers.inputs import Input
from wall_e_core.storage import features as feature_metadata
from wall_e_core.storage.paths import confined
from wall_e_core.storage.rows import conform
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.values import is_json, is_list, is_text, to_values


def of_folder(folder: Path) -> Layout | None:
    """The layout of a saved dataset or an export, or None for any other folder."""
    if confined(folder / CARD_FILE).is_file():
        return _export(folder)
    splits = _saved_splits(folder, folder)
    return Layout(folder.name, [folder], splits, format="arrow") if splits else None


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
    names = (
        [isinstance(entry, dict) and entry.get("filename") for entry in listed] if isinstance(listed, list) else None
    )
    return _inputs([folder / name for name in _names(names, folder / "state.json")], base)


def _names(names: Any, origin: Path) -> list[str]:
    """Plain names only: a folder from elsewhere must not point at other files on this machine."""
    if not isinstance(names, list) or not all(
        isinstance(n, str) and re.fullmatch(r"(?!\.\.$)[^/\\\0]+", n) for n in names
    ):
        raise _damaged(origin, "it does not list plain names")
    return names


def _inputs(paths: list[Path], base: Path) -> list[Input]:
    for path in paths:
        if not confined(path).is_file():
            raise _damaged(path, "it is missing")
    return [Input(confined(path), path.relative_to(base).as_posix()) for path in paths]


def _export(folder: Path) -> Layout:
    card, data = _object(folder / CARD_FILE), folder / "dataset"
    version = card.get("format_version", FORMAT_VERSION)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise WallEError(
            f"{folder.name} was exported by a newer Wall-E (format {version}; this one reads {FORMAT_VERSION}).",
            "Upgrade Wall-E to open it.",
        )
    if not confined(data).is_dir():
        what = "is the export of a stream, which saves its card and a case but no rows"
        raise WallEError(
            f"{folder.name} {what if card.get('streaming') else 'has a card but no dataset folder'}.",
            "Open its recipe.yaml, or the original source, instead.",
        )
    provenance = card["provenance"] if isinstance(card.get("provenance"), dict) else {}
    layout = Layout(folder.name, [folder], _saved_splits(data, folder), format="arrow")
    layout.metadata = {key: value for key, value in card.items() if key not in CARD_KEYS}
    whole = not isinstance(card.get("splits"), list)
    if not layout.splits:
        layout.format = provenance.get("format")
        if layout.format not in ("parquet", "jsonl", "csv"):
            raise _damaged(folder / CARD_FILE, "it does not name the format of the data")
        layout.features = provenance.get("features") if layout.format != "parquet" else None
        for split in ["train"] if whole else _names(card["splits"], folder / CARD_FILE):
            shard = re.compile(rf"{re.escape(split)}(-\d{{5}}(-of-\d+)?)?\.{layout.format}")
            paths = sorted(data / path.name for path in confined(data).iterdir() if shard.fullmatch(path.name))
            layout.splits[split] = _inputs(paths or [data / f"{split}.{layout.format}"], folder)
    if whole and len(layout.splits) == 1:
        layout.splits = {WHOLE: next(iter(layout.splits.values()))}
    return layout


def declared_schema(features: dict[str, Any]) -> pa.Schema:
    import datasets

    try:
        declared = datasets.Features.from_dict(features)
        empty = pa.Table.from_batches([], declared.arrow_schema)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise WallEError(
            f"The column types in {CARD_FILE} can't be used: {first_line(error)}.", "Export the dataset again."
        ) from error
    return feature_metadata.from_datasets(empty, declared).schema


def restore(table: pa.Table, schema: pa.Schema, from_csv: bool) -> pa.Table:
    """Rows of a CSV or JSON Lines export, in the types that they had before."""
    if added := [name for name in table.column_names if name not in schema.names]:
        raise _edited(added[0], "the card does not list it")
    columns = []
    for field in schema:
        values = to_values(table[field.name]) if field.name in table.column_names and _is_coded(field.type) else None
        try:
            if values is None:
                part = table.select([field.name] if field.name in table.column_names else [])
                columns.append(conform(part, pa.schema([field]))[0])
                continue
            if from_csv and (pa.types.is_nested(field.type) or isinstance(field.type, pa.BaseExtensionType)):
                values = [None if text is None else json.loads(text) for text in values]
            columns.append(_typed(values, field.type))
        except (ValueError, TypeError, AttributeError, OverflowError, pa.ArrowException) as error:
            raise _edited(field.name, first_line(error)) from error
    return pa.Table.from_arrays(columns, schema=schema)


def _edited(column: str, why: str) -> WallEError:
    return WallEError(
        f"The column {column!r} does not match the export's card: {why}.",
        "If the data was edited, open the files in its dataset folder instead.",
    )


def _is_coded(kind: pa.DataType) -> bool:
    """Whether text files hold it in a form that a plain cast can't undo."""
    return not (is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _typed(values: list[Any], kind: pa.DataType) -> pa.Array:
    missing = pa.array([value is None for value in values], pa.bool_())
    if is_json(kind):
        texts = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
        return pa.array(texts, pa.string()).cast(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _typed(values, kind.storage_type))
    if pa.types.is_struct(kind):
        children = [_typed([value and value.get(field.name) for value in values], field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=missing)
    if is_list(kind):
        offsets = pa.array([0, *accumulate(len(value or ()) for value in values)], pa.int32())
        items = _typed([item for value in values for item in value or ()], kind.value_type)
        lists = pa.ListArray.from_arrays(offsets, items, mask=missing)
        return lists if lists.type == kind else lists.cast(kind)
    if pa.types.is_time(kind):
        return pa.array([value and datetime.time.fromisoformat(value) for value in values], kind)
    if pa.types.is_duration(kind):
        return pa.array([_duration(value) for value in values], kind)
    if any(isinstance(value, str) for value in values):
        return pa.array([None if value is None else str(value) for value in values], pa.string()).cast(kind)
    return pa.array(values, kind)


def _duration(value: Any) -> Any:
    """CSV holds a count of the unit; JSON Lines holds what Python prints, such as `2 days, 0:00:05`."""
    if value is None or ":" not in str(value):
        return value and int(value)
    days, _, clock = value.rpartition(" ")
    hours, minutes, seconds = map(float, clock.split(":"))
    return datetime.timedelta(int(days.partition(" ")[0] or 0), seconds, minutes=minutes, hours=hours)
