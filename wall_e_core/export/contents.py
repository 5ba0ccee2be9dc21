"""What goes into an export, and the writing of it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from wall_e_core.config.formats import CARD_FILE, DROPPED_ROWS, README, RECIPE
from wall_e_core.config.load_config import to_yaml
from wall_e_core.config.recipe import ExportConfig, Recipe
from wall_e_core.config.splits import TRAIN, training_split, which_is_trained
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.errors import WallEError
from wall_e_core.export import folder, formats, privacy, script
from wall_e_core.export.card import full_card
from wall_e_core.export.caveats import format_caveats, require_storable
from wall_e_core.export.digest import ContentHash
from wall_e_core.export.portable import StoredForm, features_of, stored_form
from wall_e_core.export.provenance import Provenance
from wall_e_core.export.readme import ReadmeFacts, readme
from wall_e_core.export.readme.survey import Survey
from wall_e_core.export.stored_recipe import stored_recipe
from wall_e_core.export.trainers import Handover
from wall_e_core.pipeline.split import require_same_classes
from wall_e_core.presets import Preset
from wall_e_core.progress import Progress
from wall_e_core.sources.model import Reading
from wall_e_core.storage.excerpts import shown_rows
from wall_e_core.storage.tables import ROW, WHOLE, gather, shards
from wall_e_core.storage.text import show
from wall_e_core.storage.values import class_names
from wall_e_core.tokens.loading import save_portably

PATTERNS = {"parquet": "dataset/{}-*.parquet", "jsonl": "dataset/{}.jsonl", "csv": "dataset/{}.csv"}
# Dropped rows become Python values this many at a time.
DROPPED_AT_ONCE = 1000


@dataclass(frozen=True, kw_only=True)
class Contents:
    sizes: dict[str, int] | None
    """None for a stream, of which only the card and a case are saved."""
    tables: Callable[[str], Iterator[pa.Table]]
    """A split's rows, in at least one table."""
    bare_tables: Callable[[str], Iterator[pa.Table]] | None = None
    """The examples without the source's columns, which are quicker to get."""
    label: str | None = None
    """Of rows without tokens: the column of classes, if it is not declared as one."""
    metadata: dict[str, Any]
    provenance: Provenance
    config: ExportConfig = field(default_factory=ExportConfig)
    recipe: Recipe | None = None
    reading: Reading | None = None
    preset: Preset | None = None
    inputs: list[str] = field(default_factory=list)
    """The columns that go to the collator."""
    case: dict[str, Any] | None = None
    """A stream's first row."""
    dropped: Callable[[], Iterable[dict[str, Any]]] | None = None
    handover: Handover | None = None
    """For the trainer that the recipe names."""
    streamed: bool = False
    """Whether the rows came from a stream, and are in their Parquet shards already."""

    @property
    def names(self) -> dict[str, str]:
        """Each split's name in the export. `load_dataset` wants a name for data without splits too."""
        if self.is_whole:
            return {WHOLE: TRAIN}
        return folder.file_names(self.sizes or ())

    @property
    def is_whole(self) -> bool:
        return list(self.sizes or ()) == [WHOLE]

    @property
    def filled(self) -> list[str]:
        """The names of the splits that have rows. `load_dataset` refuses any other."""
        return [self.names[split] for split, size in (self.sizes or {}).items() if size]

    def folder_of(self, split: str) -> Path:
        """Where in the export the split's files are."""
        if self.config.format == "arrow" and not self.is_whole:
            return Path("dataset", self.names[split])
        return Path("dataset")

    def case_file(self, split: str) -> str:
        return "dataset_case.txt" if self.is_whole else f"{self.names[split]}_case.txt"

    def card(self, **written: Any) -> dict[str, Any]:
        """`written` is what only writing the files tells."""
        sizes = self.sizes
        if sizes and not self.is_whole:
            sizes = {self.names[split]: size for split, size in sizes.items()}
        made = privacy.scrubbed_provenance(self.provenance.to_dict(), self.recipe)
        card: dict[str, Any] = hide_secrets(
            full_card(sizes, self.metadata, {**made, "format": self.config.format, **written})
        )
        if self.streamed:
            card["streaming"] = True
        return card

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
    def stored(self) -> StoredForm:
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

    def new_survey(self) -> Survey:
        label = self.label
        if self.preset:
            label = self.preset.label_column if self.preset.label_names else None
        elif label is None and self.sizes:
            label = next((column.name for column in self.schema if class_names(column)), None)
        return Survey(self.preset, label)

    @cached_property
    def _surveyed(self) -> Survey:
        survey = self.new_survey()
        for split, name in self.names.items():
            for table in (self.bare_tables or self.tables)(split):
                survey.add(name, table)
        return survey

    @cached_property
    def _first_row(self) -> dict[str, Any] | None:
        filled = (table for table in self._every_table() if table.num_rows)
        return next((shown_rows(table.slice(0, 1))[0] for table in filled), self.case)

    def readme(self, card: dict[str, Any], title: str, survey: Survey | None = None) -> str:
        """Without a `survey` from writing the rows, they are read for one."""
        facts = ReadmeFacts(
            card=card,
            made=self.provenance,
            title=title,
            sizes={self.names[split]: size for split, size in (self.sizes or {}).items()},
            schema=self.schema if self.sizes else None,
            example=self._first_row,
            survey=survey or self._surveyed,
            preset=self.preset,
            hub_config=self._hub_config(card["provenance"].get("content_hash", "")),
        )
        return readme(facts)

    def _hub_config(self, content_hash: str) -> dict[str, Any] | None:
        pattern = PATTERNS.get(self.config.format)
        if not (pattern and self.filled):
            return None
        return {
            "config_name": "default",
            "description": f"Revision {self.revision(content_hash)}",
            "data_files": [{"split": name, "path": pattern.format(name)} for name in self.filled],
        }

    def script(self) -> str:
        files = script.Files(
            format=self.config.format,
            splits=self.filled or list(self.names.values()),
            whole=self.is_whole,
            training=self.training,
            inputs=formats.header(self.inputs, self.config),
            json_as_text=self.stored.json_as_text,
        )
        return script.script(files, self.recipe, self.preset)

    def caveats(self) -> list[str]:
        """What the files cannot hold exactly, what the script cannot do, and what a trainer will do otherwise."""
        found = privacy.recipe_caveats(self.recipe)
        if not self.sizes:
            return found
        found += format_caveats(self._every_table(), self.config)
        if self.config.format not in script.TEXT_FORMATS and self.stored.json_as_text:
            found.append(
                f"The values of {', '.join(self.stored.json_as_text)} vary in shape, so the files hold JSON text "
                "there, which every release of datasets opens. Wall-E and load_export.py decode it."
            )
        if self.training is None:
            found.append(f"load_export.py defines no train. {which_is_trained(self.sizes)}")
        elif self.training not in self.filled:
            found.append(f"The training split, {self.training}, has no rows.")
        if self.handover:
            found += self.handover.differences
        return found


def write(contents: Contents, out: str | Path, *, overwrite: bool, progress: Progress) -> Path:
    target = folder.target(out)
    if contents.sizes:
        # These raise, before anything is written, for a column that the export cannot hold.
        schemas = [next(contents.tables(split)).schema for split in contents.sizes]
        require_same_classes(schemas, schemas[0].names)
        require_storable(schemas[0], contents.config)
    sources = contents.reading.paths if contents.reading else []
    with folder.staged(target, sources, overwrite) as place:
        fill(contents, place, target, progress)
    return target


def fill(contents: Contents, place: Path, target: Path, progress: Progress) -> None:
    """Write the export's files in `place`, which is to become `target`."""
    survey = contents.new_survey()
    if contents.sizes is None:
        _write_case(place / "dataset_case.txt", contents.case or {})
        card = contents.card()
    else:
        card = contents.card(**_write_data(contents, place, survey, progress))
        _write_text(place / script.FILE, contents.script())
    if contents.preset and script.carries_tokenizer(contents.preset):
        save_portably(contents.preset.tokenizer, place / "tokenizer")
    if contents.dropped and contents.config.dropped_rows:
        with (place / DROPPED_ROWS).open("w", encoding="utf-8", newline="\n") as file:
            for entry in contents.dropped():
                file.write(formats.json_line(privacy.scrubbed(entry, contents.recipe)))
    if contents.handover:
        progress(f"Writing for {contents.handover.title}", None)
        contents.handover.write(place, target)
    if contents.recipe:
        recipe = privacy.scrubbed_recipe(contents.recipe).replace(export=contents.config)
        _write_text(place / RECIPE, to_yaml(stored_recipe(recipe, contents.preset, contents.reading, target)))
    _write_text(place / README, contents.readme(card, target.name, survey))
    formats.write_json(place / CARD_FILE, card)


def _write_data(contents: Contents, place: Path, survey: Survey, progress: Progress) -> dict[str, Any]:
    """Write every split and its case. Returns what the card says of the files."""
    content = ContentHash()
    label = "Hashing" if contents.streamed else "Writing"
    done, total = 0, max(sum((contents.sizes or {}).values()), 1)

    def hashed(split: str) -> Iterator[pa.Table]:
        nonlocal done
        before = done
        for table in contents.tables(split):
            if table.num_rows and done == before:
                _write_case(place / contents.case_file(split), shown_rows(table.slice(0, 1))[0], table.schema)
            content.update(split, table)
            survey.add(contents.names[split], table)
            progress(label, done / total)
            done += table.num_rows
            yield table

    for split, name in contents.names.items():
        if contents.streamed:
            # The files are there already, and are only read through.
            deque(hashed(split), maxlen=0)
        else:
            formats.write_split(
                place / contents.folder_of(split), name, hashed(split), contents.stored, contents.config
            )
    if contents.config.format == "arrow":
        for split in contents.names:
            formats.finish_arrow(place / contents.folder_of(split), contents.revision(content.hexdigest()))
        if not contents.is_whole:
            formats.write_json(place / "dataset" / "dataset_dict.json", {"splits": list(contents.names.values())})
    return {
        "content_hash": content.hexdigest(),
        "features": features_of(contents.schema),
        "stored_features": contents.stored.features,
    }


def nothing_left(reasons: list[tuple[str, str, int]]) -> WallEError:
    problem = "No row is left to export."
    if reasons:
        _, commonest, _ = reasons[0]
        problem += f" Most were dropped because: {commonest}."
    return WallEError(problem, "Change the steps or the preset's settings.")


def rejected_entries(reading: Reading) -> Iterator[dict[str, Any]]:
    for line in reading.rejected:
        yield {"file": line.file, "line": line.line, "code": "unreadable", "reason": line.reason, "data": line.text}
    if unlisted := reading.rejected_count - len(reading.rejected):
        yield {"code": "unreadable", "reason": f"{unlisted:,} more lines were set aside, and are not listed"}


def dropped_entries(ledger: pa.Table, source: pa.Table) -> Iterator[dict[str, Any]]:
    """Each dropped row as it was read. `source` holds consecutive source rows."""
    if not ledger.num_rows:
        return
    first_row = source[ROW][0].as_py()
    for entries in shards(ledger, DROPPED_AT_ONCE):
        rows = shown_rows(gather(source, np.asarray(entries[ROW]) - first_row))
        for entry, row in zip(entries.to_pylist(), rows, strict=True):
            yield {"row": entry[ROW], "code": entry["code"], "reason": entry["reason"], "data": row}


def _write_case(path: Path, row: dict[str, Any], schema: pa.Schema | None = None) -> None:
    """One row, a column to a line. With `schema`, a class's name follows its id."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for name, value in row.items():
            classes = class_names(schema.field(name)) if schema else None
            named = f" ({classes[value]})" if classes and isinstance(value, int) and 0 <= value < len(classes) else ""
            # Joining them would copy a huge text.
            file.writelines([f"{name}: ", show(hide_secrets(value)), named, "\n"])


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")
