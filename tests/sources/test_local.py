import datetime
import decimal
import hashlib
import json
import os
import subprocess
import sys
import zipfile

import datasets
import pyarrow as pa
import pyarrow.csv
import pytest

from wall_e_core.config.source import DatasetConfig
from wall_e_core.errors import WallEError
from wall_e_core.sources import local, reading
from wall_e_core.storage.features import to_datasets
from wall_e_core.storage.values import class_names, to_rows


def config(path, **settings):
    return DatasetConfig(path=tuple(map(str, path)) if isinstance(path, list) else str(path), **settings)


def names(source):
    return {split: table["name"].to_pylist() for split, table in source.splits.items()}


@pytest.mark.parametrize(
    "expected",
    [
        {"train": ["train.jsonl"], "valid": ["valid.jsonl"], "test": ["test.jsonl"]},
        {"train": ["sst_train-2.jsonl", "sst_train-10.jsonl"], "dev": ["sst_dev.jsonl"]},
        {"train": ["data/train/a.jsonl", "data/train/b.jsonl"], "validation": ["data/validation/a.jsonl"]},
        {"all": ["contest.jsonl", "license_plates.jsonl", "my_test.jsonl"]},
    ],
)
def test_a_folder_or_its_zip_gives_splits_by_name(write, tmp_path, expected):
    files = {name: json.dumps({"name": name}) for split in expected.values() for name in split}
    files |= {"README.md": "# Data", "labels.txt": "pos\nneg", ".hidden.jsonl": "{"}
    with zipfile.ZipFile(tmp_path / "test.zip", "w") as archive:
        for name, content in files.items():
            archive.write(write(f"d/{name}", content), name)
    for path in ("d", "test.zip"):
        source = local.load(config(tmp_path / path))
        assert names(source) == expected
        assert "labels.txt" in source.reading.notes[0]


def test_lists_and_globs_join_files(write, tmp_path):
    first, second = write("d[1]/a.csv", "name,n\na,1\n"), write("d[1]/sub/b.jsonl", '{"name": "b"}')
    assert names(local.load(config([second, first]))) == {"all": ["b", "a"]}
    assert names(local.load(config(tmp_path / "d[1]/**/*.*"))) == {"all": ["a", "b"]}
    assert local.find(str(tmp_path / "d[1]/*.csv"))
    assert not local.find(str(tmp_path / "d[1]/*.tsv"))


def test_splits_share_one_schema_and_one_can_be_chosen(write, tmp_path):
    write("d/train.csv", "name,zip\na,12345\n")
    write("d/test.csv", "name,zip,extra\nb,08123,1\n")
    splits = local.load(config(tmp_path / "d")).splits
    assert splits["train"].schema == splits["test"].schema
    assert to_rows(splits["train"]) == [{"name": "a", "zip": "12345", "extra": None}]
    assert names(local.load(config(tmp_path / "d", split="test"))) == {"test": ["b"]}
    assert next(local.stream(config(tmp_path / "d")).tables())["name"].to_pylist() == ["a"]
    with pytest.raises(WallEError, match="train, test"):
        local.load(config(tmp_path / "d", split="dev"))


@pytest.mark.parametrize(("typed", "meant"), [("data/reveiws.csv", "reviews.csv"), ("dta/reviews.csv", "data")])
def test_a_mistyped_path_is_reported_with_near_names(write, tmp_path, typed, meant):
    write("data/reviews.csv", "a\n1\n")
    with pytest.raises(WallEError, match=f"no file or folder.*Did you mean '{meant}'"):
        local.load(config(tmp_path / typed))


@pytest.mark.parametrize("path", ["../outside/secret.csv", "../outside/*", "d", "d/*", "d/*/*.csv", "d/**"])
def test_nothing_outside_the_root_is_read_or_named(write, tmp_path, monkeypatch, path):
    secret = write("outside/secret.csv", "a\n1\n")
    write("root/d/a.csv", "a\n2\n").with_name("link").symlink_to(secret.parent)
    monkeypatch.setenv("WALL_E_ROOT", str(tmp_path / "root"))
    with pytest.raises(WallEError, match="outside the folder") as caught:
        local.load(config(path))
    assert "secret" in path or "secret" not in str(caught.value)


def test_the_cache_is_reused_until_the_file_changes(write):
    path = write("a.csv", "name\nold\n")
    first, reports = local.load(config(path)), []
    again = local.load(config(path), lambda label, share: reports.append(label))
    assert (again.key, again.reading, reports) == (first.key, first.reading, [])
    assert first.reading.digest == "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    before = path.stat()
    path.write_text("name\nnew\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names(local.load(config(path))) == {"all": ["new"]}


def test_another_process_finds_the_same_key_without_heavy_imports(write):
    path = write("a.csv", "name\na\n")
    script = (
        "import sys; from wall_e_core.sources import local;"
        "print(local.load(local.DatasetConfig(path=sys.argv[1])).key, *{'datasets', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [local.load(config(path)).key]


def test_a_stream_is_lazy_widens_and_lists_each_bad_line_once(write, small_blocks, monkeypatch):
    monkeypatch.setattr(reading, "LOOK_AHEAD_BYTES", 1)
    path = write("a.jsonl", '{"a": 1}\n' * 1000 + 'bad\n{"b": "x"}\n' + '{"a": 2}\n' * 500)
    stream = local.stream(config(path))
    assert next(stream.tables()).num_rows < 1000
    assert not stream.reading.rejected
    for _ in range(2):
        rows = [row for table in stream.tables() for row in to_rows(table)]
        assert (len(rows), rows[-1]) == (1501, {"a": 2, "b": None})
        assert [bad.line for bad in stream.reading.rejected] == [1001]


@pytest.mark.parametrize("how", ["dataset", "dict", "parquet"])
@pytest.mark.parametrize(
    ("feature", "value"),
    [
        (datasets.ClassLabel(names=["neg", "pos"]), 1),
        (datasets.List(datasets.ClassLabel(names=["O", "B"])), [0, 1]),
        (datasets.Translation(["de", "en"]), {"de": "ja", "en": "yes"}),
        (datasets.Image(decode=False), {"bytes": b"\x89", "path": None}),
        (datasets.Audio(decode=False), {"bytes": b"RIFF", "path": None}),
        (datasets.Array2D((1, 2), "int32"), [[1, 2]]),
    ],
)
def test_saved_datasets_keep_their_features(tmp_path, how, feature, value):
    row, features = {"x": value}, datasets.Features(x=feature)
    dataset = datasets.Dataset(pa.Table.from_pylist([row], features.arrow_schema))
    saved = datasets.DatasetDict(first=dataset) if how == "dict" else dataset
    (saved.to_parquet if how == "parquet" else saved.save_to_disk)(str(tmp_path / "saved"))
    table = local.load(config(tmp_path / "saved")).splits["first" if how == "dict" else "all"]
    assert to_rows(table) == [row]
    assert to_datasets(table.schema) == features


def test_each_split_keeps_its_own_class_names(tmp_path):
    labels = {"train": ["bad", "ok", "pos"], "test": ["bad", "pos"]}
    splits = {name: datasets.Dataset.from_dict({"y": found}).class_encode_column("y") for name, found in labels.items()}
    datasets.DatasetDict(splits).save_to_disk(str(tmp_path / "saved"))
    source = local.load(config(tmp_path / "saved"))
    assert {name: class_names(table.field("y")) for name, table in source.splits.items()} == labels
    assert "number the classes" in source.reading.notes[0]


def card(**keys):
    return json.dumps({"task": "demo", "splits": "no split", "size": 2, "format_version": 1} | keys)


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_an_export_comes_back_with_its_types_and_metadata(write, tmp_path, kind):
    values = {
        "code": ["5", "", None],
        "ratio": pa.array([1.0, 0.5, None], pa.float32()),
        "big": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "flag": [True, False, None],
        "when": [datetime.datetime(2024, 5, 3, 1, 2, 3, 4), datetime.datetime(1969, 7, 20), None],
        "day": [datetime.date(2024, 5, 3), None, None],
        "took": [datetime.timedelta(2, 5, 7), datetime.timedelta(0), None],
        "price": [decimal.Decimal("1.10"), None, None],
        "nested": [[{"k": "1"}], [], None],
        "any": pa.array(['"5"', '{"x": 5}', None], pa.json_()),
    }
    table = pa.table(values)
    features = datasets.Features.from_arrow_schema(table.schema).to_dict()
    write("out/dataset_card.json", card(provenance={"format": kind, "features": features}))
    rows = to_rows(table)
    path = write(f"out/dataset/train.{kind}", "".join(json.dumps(row, default=str) + "\n" for row in rows))
    if kind == "csv":
        texts = {name: [row[name] is not None and json.dumps(row[name]) for row in rows] for name in ("nested", "any")}
        pyarrow.csv.write_csv(pa.table(values | {n: [t or None for t in ts] for n, ts in texts.items()}), path)
    source = local.load(config(tmp_path / "out"))
    assert (source.splits["all"].schema, to_rows(source.splits["all"])) == (table.schema, rows)
    assert source.reading.metadata == {"task": "demo"}


@pytest.mark.parametrize(
    ("keys", "message"), [({"format_version": 2}, "newer Wall-E"), ({"streaming": True}, "stream")]
)
def test_an_export_that_cannot_be_opened_says_why(write, keys, message):
    with pytest.raises(WallEError, match=message):
        local.load(config(write("out/dataset_card.json", card(**keys)).parent))
