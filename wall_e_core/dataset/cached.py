"""The results of `map` and `filter`, kept in the cache."""

import json
import uuid
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa

from wall_e_core.dataset.notices import notify
from wall_e_core.errors import WallEError
from wall_e_core.mapping import running
from wall_e_core.mapping.hashing import explain_hashing, function_fingerprint
from wall_e_core.mapping.operation import Operation
from wall_e_core.sources import parts
from wall_e_core.storage import cache

Splits = dict[str, pa.Table]


def apply(
    operation: Operation, key: str, splits: Splits, num_proc: int | None, desc: str | None, reuse: bool
) -> tuple[str, Splits]:
    """The result's key and splits."""
    if num_proc is not None and num_proc < 0:
        raise WallEError(f"num_proc is {num_proc}.", "Give a number of processes, or None.")
    for table in splits.values():
        operation.check(table)
    hashed = function_fingerprint(operation.fn, operation.fn_kwargs) if operation.fn else "no function"
    options = asdict(replace(operation, fn=None, fn_kwargs={}, changed=set()))
    key = cache.fingerprint(key, list(splits), (reuse and hashed) or uuid.uuid4().hex, options, num_proc)
    if reuse and operation.fn and not cache.has(key):
        report = explain_hashing(operation.fn, fn_kwargs=operation.fn_kwargs)
        if not report.stable:
            notify(str(report))
    return key, _results(key, operation, splits, num_proc, desc)


def _results(key: str, operation: Operation, splits: Splits, num_proc: int | None, desc: str | None) -> Splits:
    def build(folder: Path) -> None:
        from datasets.utils import tqdm

        label = desc or ("Filter" if operation.filters else "Map")
        with tqdm(total=sum(map(len, splits.values())), desc=label, unit=" rows") as bar:
            results = {name: running.run(operation, table, num_proc, bar.update) for name, table in splits.items()}
            parts.write(folder, results)
        (folder / "changed.json").write_text(json.dumps(sorted(operation.changed)), encoding="utf-8")

    folder = cache.entry(key, build)
    changed, result = json.loads((folder / "changed.json").read_bytes()), {}
    for name, table in parts.read(folder).items():
        if not table.num_columns:  # No row came out, so only the input says what the columns are.
            table = splits[name].slice(0, 0).drop_columns(list(operation.remove_columns))
        result[name] = running.without_stale_classes(table, set(changed))
    return result
