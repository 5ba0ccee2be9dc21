"""What goes into an export, and the writing of it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from wall_e_core.config.formats import CARD_FILE
from wall_e_core.config.load_config import exists, map_paths, to_yaml
from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.config.splits import training_split, which_is_trained
from wall_e_core.errors import WallEError
from wall_e_core.export import folder, formats, script
from wall_e_core.export.card import full_card
from wall_e_core.export.digest import ContentHash
from wall_e_core.export.portable import Stored, features_of, stored_form
from wall_e_core.export.readme import readme
from wall_e_core.pipeline.split import require_same_classes
from wall_e_core.presets import Preset
from wall_e_core.progress import Progress
from wall_e_core.sources.model import Reading
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import ROW, WHOLE, gather, shards
from wall_e_core.storage.text import show
from wall_e_core.storage.values import class_names, to_rows
from wall_e_core.tokens.loading import TRAINED, save_portably

PATTERNS = {"parquet": "dataset/{}-*.parquet", "jsonl": "dataset/{}.jsonl", "csv": "dataset/{}.csv"}
README, RECIPE, DROPPED_ROWS = "README.md", "recipe.yaml", "dropped_rows.jsonl"


@dataclass(frozen=True)
class Contents:
    sizes: dict[str, int] | None
    """None for a stream, of which only the card and a case are saved."""
    tables: Callable[[str], Iterator[pa.Table]]
    """A split's rows, in at least one table."""
    metadata: dict[str, Any]
    provenance: dict[str, Any]
    config: ExportConfig = field(default_factory=ExportConfig)
    recipe: Recipe | None = None
    reading: Reading | None = None
    preset: Preset | None = None
    inputs: list[str] = field(default_factory=list)
    """The columns that go to the collator."""
    case: dict[str, Any] | None = None
    """A stream's first row."""
    dropped: Callable[[], Iterable[dict[str, Any]]] | None = None
    streamed: bool = False
    """Whether the rows came from a stream, and are in their Parquet shards already."""

    @property
    def names(self) -> dict[str, str]:
        """Each split's name in the export. `load_dataset` wants a name for data without splits too."""
        return {WHOLE: "train"} if self.is_whole else folder.file_names(self.sizes or ())

    @property
    def is_whole(self) -> bool:
        return list(self.sizes or ()) == [WHOLE]

    @property
    def filled(self) -> list[str]:
        """The names of the splits that have rows. `load_dataset` refuses any other."""
        return [self.names[split] for split, size in (self.sizes or {}).items() if size]

    def card(self, **written: Any) -> dict[str, Any]:
        sizes = self.sizes if self.is_whole or not self.sizes else {self.names[s]: n for s, n in self.sizes.items()}
        card = full_card(sizes, self.metadata, {**self.provenance, "format": self.config.format, **written})
        return card | {"streaming": True} if self.streamed else card

    @property
    def training(self) -> str | None:
        """The training split's name in the export."""
        split = training_split(self.names, self.recipe.dataset.train_split if self.recipe else None)
        return None if split is None else self.names[split]

    @cached_property
    def schema(self) -> pa.Schema:
        """Under the columns' names in the files."""
        first = next(self.tables(next(iter(self.names))))
        return first.rename_columns(formats.header(first.column_names, self.config)).schema

    @cached_property
    def stored(self) -> Stored:
        if self.config.format in script.TEXT_FORMATS:
            return stored_form(self.schema)
        return stored_form(self.schema, self._every_table())

    def _every_table(self) -> Iterator[pa.Table]:
        for split in self.names:
            yield from self.tables(split)

    def revision(self, content_hash: str) -> str:
        """Differs whenever the files do. `datasets` would otherwise answer with another export's cached rows."""
        described = [content_hash, self.stored.features, self.config.format, self.config.spreadsheet_safe]
        return xxhash.xxh3_64_hexdigest(repr(described).encode())

    def readme(self, card: dict[str, Any], title: str) -> str:
        pattern = PATTERNS.get(self.config.format)
        if not (pattern and self.filled):
            return readme(card, title, config=None)
        config = {
            "config_name": "default",
            "description": f"Revision {self.revision(card['provenance'].get('content_hash', ''))}",
            "data_files": [{"split": name, "path": pattern.format(name)} for name in self.filled],
        }
        return readme(card, title, config)

    def script(self) -> str:
        files = script.Files(
            self.config.format,
            self.filled or list(self.names.values()),
            self.is_whole,
            self.training,
            formats.header(self.inputs, self.config),
            self.stored.json_as_text,
        )
        return script.script(files, self.recipe, self.preset)

    def caveats(self) -> list[str]:
        """What the files cannot hold exactly, and what the script cannot do."""
        if not self.sizes:
            return []
        found = formats.caveats(self._every_table(), self.config)
        if self.config.format not in script.TEXT_FORMATS and self.stored.json_as_text:
            found.append(
                f"The values of {', '.join(self.stored.json_as_text)} vary in shape, so the files hold JSON text "
                "there, which every release of datasets opens. Wall-E and load_export.py decode it."
            )
        if self.training is None:
            found.append(f"load_export.py defines no train. {which_is_trained(self.sizes)}")
        elif self.training not in self.filled:
            found.append(f"The training split, {self.training}, has no rows.")
        return found


def write(contents: Contents, out: str | Path, *, overwrite: bool, progress: Progress) -> Path:
    target = folder.target(out)
    if contents.sizes:
        # These raise, before anything is written, for a column that the export cannot hold.
        schemas = [next(contents.tables(split)).schema for split in contents.sizes]
        require_same_classes(schemas, schemas[0].names)
        formats.require_storable(schemas[0], contents.config)
    with folder.staged(target, contents.reading.paths if contents.reading else (), overwrite) as place:
        fill(contents, place, target, progress)
    return target


def fill(contents: Contents, place: Path, target: Path, progress: Progress) -> None:
    """Write the export's files in `place`, which is to become `target`."""
    if contents.sizes is None:
        _write_text(place / "dataset_case.txt", case_text(contents.case or {}))
        card = contents.card()
    else:
        card = contents.card(**_write_data(contents, place, progress))
        _write_text(place / script.FILE, contents.script())
    if contents.preset and script.carries_tokenizer(contents.preset):
        save_portably(contents.preset.tokenizer, place / "tokenizer")
    if contents.dropped and contents.config.dropped_rows:
        with (place / DROPPED_ROWS).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(map(formats.json_line, contents.dropped()))
    if contents.recipe:
        _write_text(place / RECIPE, to_yaml(_portable(contents, contents.recipe, target)))
    _write_text(place / README, contents.readme(card, target.name))
    formats.write_json(place / CARD_FILE, card)


def _write_data(contents: Contents, place: Path, progress: Progress) -> dict[str, Any]:
    sizes, content, done = contents.sizes or {}, ContentHash(), 0
    in_folders = contents.config.format == "arrow" and not contents.is_whole
    folders = {split: place / "dataset" / (name if in_folders else "") for split, name in contents.names.items()}

    def tables(split: str) -> Iterator[pa.Table]:
        nonlocal done
        case = place / f"{'dataset' if contents.is_whole else contents.names[split]}_case.txt"
        before = done
        for table in contents.tables(split):
            if table.num_rows and done == before:
                _write_text(case, case_text(to_rows(table.slice(0, 1))[0], table.schema))
            content.update(split, table)
            progress("Hashing" if contents.streamed else "Writing", done / max(sum(sizes.values()), 1))
            done += table.num_rows
            yield table

    for split, name in contents.names.items():
        if contents.streamed:
            deque(tables(split), maxlen=0)
        else:
            formats.write_split(folders[split], name, tables(split), contents.stored, contents.config)
    for each in folders.values() if contents.config.format == "arrow" else ():
        formats.finish_arrow(each, contents.revision(content.hexdigest()))
    if in_folders:
        formats.write_json(place / "dataset" / "dataset_dict.json", {"splits": list(contents.names.values())})
    return {
        "content_hash": content.hexdigest(),
        "features": features_of(contents.schema).to_dict(),
        "stored_features": contents.stored.features,
    }


def nothing_left(reasons: list[tuple[str, str, int]]) -> WallEError:
    why = f" Most were dropped because: {reasons[0][1]}." if reasons else ""
    return WallEError(f"No row is left to export.{why}", "Change the steps or the preset's settings.")


def rejected_entries(reading: Reading) -> Iterator[dict[str, Any]]:
    for line in reading.rejected:
        yield {"file": line.file, "line": line.line, "code": "unreadable", "reason": line.reason, "data": line.text}
    if unlisted := reading.rejected_count - len(reading.rejected):
        yield {"code": "unreadable", "reason": f"{unlisted:,} more lines were set aside, and are not listed"}


def dropped_entries(ledger: pa.Table, source: pa.Table) -> Iterator[dict[str, Any]]:
    """Each dropped row as it was read. `source` holds consecutive source rows."""
    for entries in shards(ledger, 1000) if ledger.num_rows else ():
        rows = to_rows(gather(source, np.asarray(entries[ROW]) - source[ROW][0].as_py()))
        for entry, row in zip(entries.to_pylist(), rows, strict=True):
            yield {"row": entry[ROW], "code": entry["code"], "reason": entry["reason"], "data": row}


def case_text(row: dict[str, Any], schema: pa.Schema | None = None) -> str:
    lines = []
    for name, value in row.items():
        names = class_names(schema.field(name)) if schema else None
        known = names and isinstance(value, int) and 0 <= value < len(names)
        lines.append(f"{name}: {show(value)}" + (f" ({names[value]})" if names and known else ""))
    return "\n".join(lines) + "\n"


def _portable(contents: Contents, recipe: Recipe, out: Path) -> Recipe:
    """The recipe with every suggestion settled and its paths relative to the export."""
    if preset := contents.preset:
        settled = preset.config.replace(max_length=None if preset.task.passes_through else preset.length.max_length)
        recipe = recipe.replace(
            preset=settled.replace(revision=preset.tokenizer_or_none and preset.tokenizer_or_none.revision)
        )
    if contents.reading:
        recipe = recipe.edit("dataset", digest=contents.reading.digest)
    recipe = map_paths(recipe.replace(export=contents.config), lambda name: _relative(name, out))
    if preset and script.carries_tokenizer(preset) and preset.tokenizer.name != TRAINED:
        return recipe.edit("preset", tokenizer="./tokenizer")
    return recipe


def _relative(name: str, out: Path) -> str:
    path = confined(name)
    if not exists(path):
        return name
    path, home = path.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (never raises)
    # From outside the home folder, a relative path would spell out its name. Under --root, ~ means nothing.
    if path.is_relative_to(home) and not out.is_relative_to(home) and not os.environ.get("WALL_E_ROOT"):
        return f"~/{path.relative_to(home).as_posix()}"
    try:
        return Path(os.path.relpath(path, out)).as_posix()
    except ValueError:
        return f"./{path.name}"  # On another Windows drive.


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")
