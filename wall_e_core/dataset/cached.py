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
# Lists `Operation.changed`, which only a run finds out.
CHANGED_FILE = "changed.json"


def apply(
    operation: Operation, key: str, splits: Splits, *, num_proc: int | None, desc: str | None, reuse: bool
) -> tuple[str, Splits]:
    """The key and splits of the result, from those of the input. Without `reuse`, it is always computed."""
    if num_proc is not None and num_proc < 0:
        raise WallEError(f"num_proc is {num_proc}.", "Give a number of processes, or None.")
    for table in splits.values():
        operation.check(table)
    options = asdict(replace(operation, fn=None, fn_kwargs={}, changed=set()))
    key = cache.fingerprint(key, list(splits), _function_key(operation, reuse=reuse), options, num_proc)
    if reuse and operation.fn and not cache.has(key):
        report = explain_hashing(operation.fn, fn_kwargs=operation.fn_kwargs)
        if not report.stable:
            notify(str(report))
    return key, _results(key, operation, splits, num_proc, desc)


def _function_key(operation: Operation, *, reuse: bool) -> str:
    """The function's fingerprint, or a random one if an earlier result must not be found."""
    if not reuse:
        return uuid.uuid4().hex
    if operation.fn is None:
        return "no function"
    return function_fingerprint(operation.fn, operation.fn_kwargs) or uuid.uuid4().hex


def _results(key: str, operation: Operation, splits: Splits, num_proc: int | None, desc: str | None) -> Splits:
    def build(folder: Path) -> None:
        from datasets.utils import tqdm

        label = desc or ("Filter" if operation.filters else "Map")
        with tqdm(total=sum(map(len, splits.values())), desc=label, unit=" rows") as bar:
            results = {name: running.run(operation, table, num_proc, bar.update) for name, table in splits.items()}
            parts.write(folder, results)
        (folder / CHANGED_FILE).write_text(json.dumps(sorted(operation.changed)), encoding="utf-8")

    folder = cache.entry(key, build)
    changed = set(json.loads((folder / CHANGED_FILE).read_bytes()))
    result = {}
    for name, table in parts.read(folder).items():
        if not table.num_columns:  # No row came out, so only the input says what the columns are.
            table = splits[name].slice(0, 0).drop_columns(list(operation.remove_columns))
        result[name] = running.without_stale_classes(table, changed)
    return result
