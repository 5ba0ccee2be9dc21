"""Turning a recorder's spool into a trace folder."""

import contextlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pydantic

from wall_e_core.batching.models import head_of
from wall_e_core.config.formats import TRACE_FILE, TRACE_VERSION, trace_rows_file
from wall_e_core.errors import WallEError
from wall_e_core.presets import Head
from wall_e_core.recorder.facts import RecordedBatch, SplitFacts
from wall_e_core.recorder.spool import Spool
from wall_e_core.sources import traces
from wall_e_core.storage import values
from wall_e_core.storage.paths import writing_to
from wall_e_core.storage.rows import rows_to_table
from wall_e_core.storage.text import strings_in
from wall_e_core.tokens import loading
from wall_e_core.tokens.tokenizer import Tokenizer
from wall_e_core.trace import folder as layout
from wall_e_core.trace.folder import DATASET_INDEX, TOKENIZER_FOLDER, Manifest
from wall_e_core.trace.problems import problems_of
from wall_e_core.trace.rows import CollatedRow, Unbatcher
from wall_e_core.trace.secrets import Secrets

OWN_FILES = re.compile(r"trace\.json|tokenizer|(rows|batches|order)-\d+\.arrow|\.DS_Store|Thumbs\.db")
DECODED = "decoded"
RECORDED_BATCH = pydantic.TypeAdapter(RecordedBatch)


def check_target(out: Path) -> None:
    """A trace takes the place of nothing but an empty folder or an earlier trace."""
    with writing_to(out.parent):
        if not out.exists() or (out.is_dir() and not any(out.iterdir())):
            return
        if not traces.is_trace(out):
            raise WallEError(f"{out} exists and is not a trace, so it is left alone.", "Give --out a new folder.")
        if others := [path.name for path in out.iterdir() if not OWN_FILES.fullmatch(path.name)]:
            raise WallEError(f"{out} also holds {others[0]}, which would be lost.", "Give --out a new folder.")


def write(spool: Spool, out: Path, *, program: str | None, secrets: Secrets) -> None:
    manifest = pydantic.TypeAdapter(Manifest).validate_json(secrets.hidden_in(spool.facts.read_text("utf-8")))
    manifest.format_version, manifest.program = TRACE_VERSION, program
    if not manifest.splits[0].recorded_batches:
        raise WallEError(
            "The training loader gives no batch.",
            "Check that the dataset has rows, and with drop_last that they fill a batch.",
        )
    if manifest.model:
        manifest.head = head_of(manifest.model.classes, is_encoder_decoder=manifest.model.is_encoder_decoder)
    with _staged(out) as folder:
        tokenizer = _copy_tokenizer(spool, folder / TOKENIZER_FOLDER, manifest, secrets)
        pad = tokenizer.traits.pad_token_id if tokenizer else None
        unbatcher = Unbatcher(pad=pad, has_target=manifest.head is Head.SEQ2SEQ_LM)
        recorded = [(number, split) for number, split in enumerate(manifest.splits) if split.recorded_batches]
        manifest.splits = [split for _, split in recorded]
        rows = []
        for number, (spooled, split) in enumerate(recorded):
            batches, own_rows = _read_split(spool.batches(spooled), split, manifest, unbatcher, secrets)
            _write_table(folder / layout.batches_file(number), batches)
            _write_table(folder / layout.order_file(number), _order(spool.order(spooled), batches))
            rows.append(own_rows)
        for number, table in enumerate(_row_tables(rows, manifest, tokenizer)):
            _write_table(folder / trace_rows_file(number), table)
        manifest.covers = _coverage(manifest.splits)
        (folder / TRACE_FILE).write_bytes(pydantic.TypeAdapter(Manifest).dump_json(manifest, indent=2) + b"\n")


@contextlib.contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """A folder that takes the place of `out` once it is whole."""
    with writing_to(out.parent):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            yield new
            check_target(out)
            if out.exists():
                out.rename(Path(scratch, "old"))
            new.rename(out)


def _copy_tokenizer(spool: Spool, folder: Path, manifest: Manifest, secrets: Secrets) -> Tokenizer | None:
    if spool.tokenizer.exists():
        shutil.copytree(spool.tokenizer, folder)
    config = folder / "config.json"
    if config.exists():
        config.write_text(secrets.hidden_in(config.read_text("utf-8")), encoding="utf-8")
    if manifest.tokenizer is None:
        return None
    try:
        tokenizer = loading.load(str(folder))
    except WallEError:
        manifest.notes.append(f"The tokenizer {manifest.tokenizer} needs its own code, so ids are shown as numbers.")
        manifest.tokenizer = None
        shutil.rmtree(folder)
        return None
    manifest.has_config = tokenizer.model_config is not None
    return tokenizer


def _read_split(
    file: Path, split: SplitFacts, manifest: Manifest, unbatcher: Unbatcher, secrets: Secrets
) -> tuple[pa.Table, list[CollatedRow]]:
    """The batches, and their rows in the order of the script's dataset. A row that is drawn twice is kept once."""
    records, keys_by_batch = [], []
    by_key: dict[tuple[bool, int], CollatedRow] = {}
    with file.open(encoding="utf-8") as lines:
        for line in lines:
            content = json.loads(line)
            batch = RECORDED_BATCH.validate_python(content)
            ids = batch.tensors.get("input_ids")
            manifest.flattens |= ids is not None and ids.shape[:1] == [1] and len(batch.indices) > 1
            keys = []
            for row in unbatcher.rows(batch):
                if row.index is None or row.index < 0:
                    # It has no place in the dataset, so it sorts after those that have, in the order of arrival.
                    keys.append((True, len(by_key)))
                else:
                    keys.append((False, row.index))
                by_key.setdefault(keys[-1], row)
            keys_by_batch.append(keys)
            problems = json.dumps(problems_of(batch, split, manifest), default=vars)
            records.append(
                {
                    "indices": batch.indices,
                    "rows": json.dumps(content["rows"]),
                    "tensors": json.dumps(content["tensors"]),
                    "problems": secrets.hidden_in(problems),
                }
            )
    positions = {key: position for position, key in enumerate(sorted(by_key))}
    for record, keys in zip(records, keys_by_batch, strict=True):
        record["positions"] = [positions[key] for key in keys]
    return pa.Table.from_pylist(records, layout.BATCHES), [by_key[key] for key in positions]


def _order(file: Path, batches: pa.Table) -> pa.Table:
    """Where no sampler's order was recorded, that of the batches themselves."""
    epochs = [batches["indices"].to_pylist()]
    if file.exists():
        epochs = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    numbers = [number for number, epoch in enumerate(epochs) for _ in epoch]
    return pa.table([numbers, [indices for epoch in epochs for indices in epoch]], schema=layout.ORDER)


def _row_tables(splits: list[list[CollatedRow]], manifest: Manifest, tokenizer: Tokenizer | None) -> list[pa.Table]:
    """A table for each split, all in one schema. What they hold is noted in `manifest`."""
    rows = [row for split in splits for row in split]
    is_nested = any(len(row.sequences) > 1 for row in rows)
    manifest.has_pairs = all(row.is_pair for row in rows)
    if any(row.sequences for row in rows):
        manifest.token_column = "input_ids"
    elif manifest.head is Head.SEQ2SEQ_LM and all(isinstance(row.cells.get("labels"), list) for row in rows):
        # A speech model reads sound, and only writes tokens.
        manifest.token_column = "labels"
    cells = [_cells(row, is_nested=is_nested) for row in rows]
    has_text = any(_holds_text(row.cells) for row in rows)
    if tokenizer and manifest.token_column and not has_text:
        cells = [{DECODED: _decoded(row, tokenizer)} | own for row, own in zip(rows, cells, strict=True)]
    table = _with_class_names(rows_to_table(cells), manifest)
    tables, start = [], 0
    for split in splits:
        tables.append(table.slice(start, len(split)))
        start += len(split)
    return tables


def _cells(row: CollatedRow, *, is_nested: bool) -> dict[str, Any]:
    cells = {name: value for name, value in row.cells.items() if name not in values.INTERNAL}
    for name in row.sequences[0] if row.sequences else ():
        lists = [sequence.get(name) for sequence in row.sequences]
        cells[name] = lists if is_nested else lists[0]
    return cells | {DATASET_INDEX: row.index}


def _holds_text(cells: dict[str, Any]) -> bool:
    """More than a name or a class, and no stand-in for an image."""
    return any(" " in text and not text.startswith("<") for text in strings_in(list(cells.values())))


def _decoded(row: CollatedRow, tokenizer: Tokenizer) -> str:
    size = tokenizer.traits.size
    sequences = [sequence["input_ids"] for sequence in row.sequences] or [row.cells.get("labels") or []]
    known = [[id_ for id_ in ids if isinstance(id_, int) and 0 <= id_ < size] for ids in sequences]
    return "\n".join(tokenizer.decode(ids) for ids in known)


def _with_class_names(table: pa.Table, manifest: Manifest) -> pa.Table:
    """Declare the model's classes on the labels, so that one beyond them is found."""
    names = manifest.model.class_names if manifest.model else []
    if "labels" not in table.column_names or len(names) < 2 or not (manifest.head and manifest.head.predicts_classes):
        return table
    # A model that was given no names calls its classes LABEL_0 and so on.
    feature: dict[str, Any] = {"names": [name.removeprefix("LABEL_") for name in names], "_type": "ClassLabel"}
    kind = table.field("labels").type
    if manifest.head is Head.TOKEN_CLASSIFICATION and values.is_list(kind):
        feature, kind = {"feature": feature, "_type": "List"}, kind.value_type
    if not pa.types.is_integer(kind):
        return table
    # As `datasets` stores a feature, which is where the Arrow reader looks.
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": {"labels": feature}}})})


def _coverage(splits: list[SplitFacts]) -> str:
    parts = []
    for split in splits:
        batches = _which_batches(split)
        rows = f"{split.recorded_rows:,}"
        if split.dataset_rows is not None and split.recorded_rows > split.dataset_rows:
            rows += f" draws from {split.dataset_rows:,}"
        elif split.dataset_rows not in (None, split.recorded_rows):
            rows += f" of {split.dataset_rows:,}"
        parts.append(f"{batches} of {split.name} ({rows} rows)")
    return " and ".join(parts)


def _which_batches(split: SplitFacts) -> str:
    if split.recorded_batches == 1:
        return "the only batch" if split.is_whole else "the first batch"
    which = "all" if split.is_whole else "the first"
    return f"{which} {split.recorded_batches:,} batches"


def _write_table(file: Path, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(str(file), table.schema, options=options) as writer:
        writer.write_table(table)
