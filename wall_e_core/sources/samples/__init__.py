"""Small datasets that ship with Wall-E. A language model wrote and labelled them for this project."""

import hashlib
import json
from pathlib import Path

import pyarrow as pa

from wall_e_core.config.samples import PREFIX, SAMPLES
from wall_e_core.config.source import DatasetConfig
from wall_e_core.errors import unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    from wall_e_core.storage.rows import rows_to_table

    name = str(config.path).removeprefix(PREFIX)
    if name not in SAMPLES:
        raise unknown("sample", name, SAMPLES)
    if SAMPLES[name].is_trace:
        return _trace(PREFIX + name)
    content = (Path(__file__).parent / f"{name}.jsonl").read_bytes().replace(b"\r\n", b"\n")
    digest = "sha256:" + hashlib.sha256(content).hexdigest()
    sample = SAMPLES[name]
    metadata = {"description": f"{sample.about} Model-written and model-labelled.", "language": list(sample.language)}
    table = rows_to_table([json.loads(line) for line in content.splitlines()])
    reading = Reading(PREFIX + name, digest, metadata=metadata)
    return Source(cache.fingerprint(digest), {WHOLE: table}, reading)


def _trace(name: str) -> Source:
    from wall_e_core.sources import traces

    layout = traces.layout_of(traces.SAMPLE)
    contents = {split: file.path.read_bytes() for split, (file,) in layout.splits.items()}
    digest = "sha256:" + hashlib.sha256(b"".join(contents.values())).hexdigest()
    tables = {split: pa.ipc.open_file(content).read_all() for split, content in contents.items()}
    return Source(cache.fingerprint(digest), tables, Reading(name, digest, notes=layout.notes, covers=layout.covers))


def stream(config: DatasetConfig) -> Stream:
    source = load(config)
    return Stream(source.key, lambda: iter(source.splits.values()), source.reading)
