import io
import itertools
import json
import os
import subprocess
import sys
import time

import datasets
import multiprocess
import pytest

from wall_e_core import WallEError, WallEWarning
from wall_e_core.dataset import BaseIterableDataset, BaseMapDataset

ROWS = [{"word": word, "label": label} for word, label in [("Oak", 1), ("Birch", 0), ("", 2), ("Elm", 1), ("Fir", 0)]]
BOTH = pytest.mark.parametrize("kind", [BaseMapDataset, BaseIterableDataset])


def trees():
    return datasets.Dataset.from_list(ROWS)


def echo(data, *extra):
    told = json.dumps([dict(data), *extra])
    return {"told": [told] * len(data["word"]) if isinstance(data["word"], list) else told}


@pytest.mark.parametrize(("batched", "with_indices", "with_rank"), list(itertools.product([False, True], repeat=3)))
def test_the_eight_signatures_get_what_datasets_gives(batched, with_indices, with_rank):
    options = {"batched": batched, "batch_size": 2, "with_indices": with_indices, "with_rank": with_rank}
    expected = trees().map(echo, **options).to_list()
    assert list(BaseMapDataset(trees()).map(echo, **options)) == expected
    assert list(BaseIterableDataset(trees()).map(echo, **options)) == expected
    if with_rank:
        options["num_proc"] = 2
        assert list(BaseMapDataset(trees()).map(echo, **options)) == trees().map(echo, **options).to_list()


def in_place(row):
    row["size"] = len(row["word"])
    return row


@BOTH
@pytest.mark.parametrize(
    ("method", "fn", "options"),
    [
        ("map", None, {}),
        ("map", lambda row: None, {}),
        ("map", lambda row: row.update(word="x") or {"was": row.pop("label")}, {}),
        ("map", lambda batch: batch["word"].reverse() or {"was": batch.pop("label")}, {"batched": True}),
        ("map", in_place, {"remove_columns": ["word"], "desc": "Sizing"}),
        ("map", lambda row: {"word": row["word"].lower()}, {"remove_columns": "word"}),
        ("map", lambda n, word, by: {"x": word * n * by}, {"input_columns": ["label", "word"], "fn_kwargs": {"by": 2}}),
        ("map", lambda b: {"letter": list("".join(b["word"]))}, {"batched": True, "remove_columns": list(ROWS[0])}),
        ("map", lambda b: {"n": [len(b["word"])] * len(b["word"])}, {"batched": True, "batch_size": None}),
        ("filter", lambda row: len(row["word"]) > 0, {}),
        ("filter", lambda row: False, {}),
        ("filter", lambda b, indices: [i % 2 == 1 for i in indices], {"batched": True, "with_indices": True}),
    ],
)
def test_options_mean_what_they_do_in_datasets(kind, method, fn, options):
    ds = kind(trees())
    assert list(getattr(ds, method)(fn, **options)) == getattr(trees(), method)(fn, **options).to_list()
    assert list(ds) == ROWS


@BOTH
def test_tensors_are_stored_as_numbers_and_lists(kind):
    import torch

    ds = kind(trees()).map(lambda row: {"label": torch.tensor(row["label"]), "ids": torch.ones(1, 2, dtype=torch.long)})
    assert repr(next(iter(ds))) == repr({"word": "Oak", "label": 1, "ids": [[1, 1]]})


@BOTH
def test_a_list_that_is_edited_in_place_is_kept(kind):
    ds = kind(datasets.Dataset.from_dict({"turns": [["hi"], []]}))
    edited = ds.map(lambda row: row["turns"].insert(0, "rules") or {"n": len(row["turns"])})
    assert list(edited) == [{"turns": ["rules", "hi"], "n": 2}, {"turns": ["rules"], "n": 1}]


def test_a_stream_is_lazy_and_ignores_num_proc():
    endless = datasets.IterableDataset.from_generator(lambda: ({"n": n, "x": 0} for n in itertools.count()))
    with pytest.warns(WallEWarning, match="num_proc"):
        odd = BaseIterableDataset(endless).filter(lambda row: row["n"] % 2, num_proc=2, remove_columns=["x"])
    assert list(odd.to_map(2)) == [{"n": 1}, {"n": 3}]


def test_awkward_values_come_back_exactly(tmp_path):
    values = ["5", 5, 0.1234567890123456789, {"a": [1e-17, "null"]}, None, True, 2**70]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"v": v, "in": {"l": [v]}}) + "\n" for v in values))
    ds = BaseMapDataset(tmp_path / "a.jsonl")
    same = ds.map(lambda row: {"v": row["v"]}, num_proc=2)
    for rows in (ds, same, ds.dataset, ds.filter(lambda row: True), BaseMapDataset(same.save_to_disk(tmp_path / "o"))):
        assert repr([(row["v"], *row["in"]["l"]) for row in rows]) == repr([(v, v) for v in values])
    assert sorted(repr(row["v"]) for row in ds.sample(n=9)) == sorted(map(repr, values))
    assert BaseMapDataset(trees()).map(lambda row: {"label": row["label"] / 2})["label"][0] == 0.5


def test_class_names_and_images_last_until_they_are_changed():
    from PIL import Image

    file = io.BytesIO()
    Image.new("RGB", (4, 2), "red").save(file, "JPEG")
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["a", "b"]))
    columns = {"image": [{"bytes": file.getvalue(), "path": None}] * 2, "label": [0, 1]}
    ds = BaseMapDataset(datasets.Dataset.from_dict(columns, features))
    same = ds.map(lambda row: row).dataset
    assert same.features == features and same.data["image"][0]["bytes"].as_py() == file.getvalue()
    other = ds.map(lambda row: {"image": row["image"].resize((1, 1)), "label": 0})
    assert other[0]["image"].size == (1, 1) and other.dataset.features["label"] == datasets.Value("int64")
    assert next(iter(ds.get_batch_loader()))["image"].shape == (2, 3, 2, 4)


def test_a_split_that_is_emptied_keeps_the_columns_of_the_rest(tmp_path):
    ds = BaseMapDataset(datasets.DatasetDict(train=trees(), test=trees().select([2])))
    ds = ds.filter(lambda row: row["word"]).map(in_place, num_proc=2)
    assert ds.dataset_card["size"] == {"train": 4, "test": 0} and ds["test"].column_names == ["word", "label", "size"]
    assert BaseMapDataset(ds.save_to_disk(tmp_path / "out")).dataset_card == ds.dataset_card


@BOTH
@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (lambda row: row, {"with_indices": True}, r"fn\(row, index\)"),
        (lambda row: row, {"remove_columns": ["wort"]}, "Did you mean 'word'"),
        (lambda row: 1, {}, "Return a dict"),
        (lambda row: {"x": object()}, {}, "'x' can't be stored"),
        (lambda batch: {"x": [1]}, {"batched": True}, "remove_columns"),
        (lambda batch: {"x": "words"}, {"batched": True}, "must be a list"),
    ],
)
def test_a_misfit_function_is_explained(kind, fn, options, message):
    with pytest.raises(WallEError, match=message):
        list(kind(trees()).map(fn, **options))


def test_a_failure_in_another_process_arrives():
    with pytest.raises(ZeroDivisionError):
        BaseMapDataset(trees()).map(lambda row: {"x": 1 / row["label"]}, num_proc=2)
    with pytest.raises(WallEError, match="rank 0 failed"):
        BaseMapDataset(trees()).map(lambda row: os._exit(1), num_proc=2)


def test_a_failing_rank_stops_the_others(tmp_path):
    def work(batch, rank):
        if rank == 0:
            raise KeyError("word")
        time.sleep(30)
        (tmp_path / "finished").touch()

    with pytest.raises(KeyError):
        BaseMapDataset(trees()).map(work, batched=True, with_rank=True, num_proc=2)
    assert not multiprocess.active_children()
    assert not (tmp_path / "finished").exists()


def test_an_unhashable_function_warns_and_is_run_each_time():
    ids = (n for n in range(10))
    for expected in ([0, 1, 2, 3, 4], [5, 6, 7, 8, 9]):
        with pytest.warns(WallEWarning, match="`ids` is a generator"):
            assert BaseMapDataset(trees()).map(lambda row: {"id": next(ids)})["id"] == expected


def test_a_new_process_hits_the_cache_until_the_function_is_edited(tmp_path):
    trees().select([0]).save_to_disk(tmp_path / "saved")
    before = sorted((tmp_path / "saved").rglob("*"))
    main = (
        "from wall_e_core.dataset import *; from steps import fix; print(BaseMapDataset('saved').map(fix)[0]['word'])"
    )
    said = []
    for method in ("lower", "lower", "upper"):
        body = f"def fix(row):\n print('ran')\n return {{'word': row['word'].{method}()}}"
        (tmp_path / "steps.py").write_text(body)
        said.append(subprocess.check_output([sys.executable, "-B", "-c", main], cwd=tmp_path, text=True).split())
    assert said == [["ran", "oak"], ["oak"], ["ran", "OAK"]]
    assert sorted((tmp_path / "saved").rglob("*")) == before
