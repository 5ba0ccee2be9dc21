"""The documented uses of the two dataset classes."""

import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path

import datasets
import pytest
import torch
from hub_standin import WRITE_TOKEN, hub  # noqa: F401

from wall_e_core import Recipe, WallEError, WallEWarning
from wall_e_core.config.load_config import load_cfg
from wall_e_core.dataset import BaseIterableDataset, BaseMapDataset
from wall_e_core.dataset.utils import default_collate, pseudo_collate

ROWS = [{"n": n, "text": f"Note {n}" if n % 10 else " ", "label": n % 2, "ids": [n, 1, 2]} for n in range(100)]
BOTH = pytest.mark.parametrize("kind", [BaseMapDataset, BaseIterableDataset])


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def numbers(loader):
    return [n for batch in loader for n in batch["n"].tolist()]


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.jsonl").write_text(lines(ROWS))


def test_a_file_is_split_exactly_and_batched_by_workers():
    ds = BaseMapDataset(data_source="./notes.jsonl", metadata={"task": "mood"}, split_ratios=(0.96, 0.02, 0.02))
    sizes = {"train": 96, "valid": 2, "test": 2}
    assert ds.dataset_card == {"task": "mood", "splits": list(sizes), "size": sizes, "streaming": False}
    assert sorted(row["n"] for split in sizes for row in ds[split]) == list(range(len(ds)))
    loader = ds.get_batch_loader(split="train", batch_size=8, shuffle=True, num_workers=2)
    seen, train = numbers(loader), ds.get_split("train")["n"]
    assert len(loader) == 12 and seen != train and sorted(seen) == sorted(train)
    batch = next(iter(ds.get_batch_loader("train", 4, sampler=[3, 1])))
    assert batch["ids"].tolist() == [[train[3], 1, 2], [train[1], 1, 2]] and isinstance(batch["text"][0], str)


def test_subsets_samples_and_naming_a_split():
    ds = BaseMapDataset("notes.jsonl", split_ratios=(0.9, 0.1))
    assert ds.dataset_card["splits"] == ["train", "test"]
    assert list(ds.get_subset(split="train", n=5)) == list(ds["train"])[:5]
    assert len(ds.get_subset(split="train", n=100)) == 90
    sample = ds.sample(split="train", n=3)
    assert isinstance(sample, datasets.Dataset) and all(row in list(ds["train"]) for row in sample)
    assert list(sample) == list(ds.sample("train", 3)) != list(ds.sample("train", 3, seed=1))
    for use in (ds.sample, ds.get_subset, ds.get_batch_loader, lambda: ds[0], lambda: ds.get_split("dev")):
        with pytest.raises(WallEError, match="train, test"):
            use()


def test_indexing():
    ds = BaseMapDataset(Path("notes.jsonl"))
    assert (len(ds), ds[0], ds[-1], list(ds)) == (100, ROWS[0], ROWS[-1], ROWS)
    assert ds[1:3]["n"] == [1, 2] and ds[[5, 2]]["n"] == [5, 2]
    with pytest.raises(IndexError):
        ds[100]


def test_stratified_and_grouped_splits():
    assert sum(BaseMapDataset("notes.jsonl", split_ratios=(0.8, 0.2), stratify="label")["test"]["label"]) == 10
    ds = BaseMapDataset("notes.jsonl", split_ratios=(0.5, 0.5), group="text")
    assert not set(ds["train"]["text"]) & set(ds["test"]["text"])


def test_datasets_objects():
    labelled = datasets.Dataset.from_list(ROWS).cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    picked = labelled.select([7, 3])
    splits = datasets.DatasetDict(test=labelled, train=picked)
    assert list(BaseMapDataset(picked)) == list(BaseIterableDataset(splits)) == [ROWS[7], ROWS[3]]
    assert BaseMapDataset(picked.to_iterable_dataset()).dataset.features["label"].names == ["no", "yes"]
    with pytest.warns(WallEWarning, match="already has the splits"):
        assert BaseMapDataset(splits, split_ratios=(0.5, 0.5)).dataset_card["size"] == {"test": 100, "train": 2}
    assert len(BaseMapDataset(labelled, split_ratios=(0.9, 0.1))["test"]) == 10
    assert list(BaseIterableDataset(splits).get_split("test")) == ROWS


def test_splits_with_different_columns_can_be_saved():
    whole = datasets.Dataset.from_list(ROWS[:2])
    with pytest.warns(WallEWarning, match="label"):
        ds = BaseMapDataset(datasets.DatasetDict(train=whole, test=whole.remove_columns("label")))
    saved = BaseMapDataset(ds.map(lambda row: {"one": 1}).save_to_disk("out"))
    assert (saved["train"]["label"], saved["test"]["label"]) == ([0, 1], [None, None])


@BOTH
@pytest.mark.parametrize(("source", "message"), [("nots.jsonl", "nots.jsonl"), (ROWS, "from_list"), (None, "source")])
def test_a_bad_source(kind, source, message):
    with pytest.raises(WallEError, match=message):
        kind(source)


@BOTH
def test_bad_lines_and_overrides(kind):
    Path("torn.jsonl").write_text('{"n": 1}\n{"n": \n{"n": 2}\n')
    with pytest.warns(WallEWarning, match="(?i)line 2") as caught:
        assert list(kind("torn.jsonl")) == [{"n": 1}, {"n": 2}]
    assert caught[0].filename == __file__
    with pytest.raises(WallEError, match="Line 2"):
        list(kind("torn.jsonl", strict=True))
    assert len(list(kind("torn.jsonl", read={"format": "text"}))) == 3


@BOTH
def test_transform_and_collate_leave_the_dataset_alone(kind):
    def features(batch):
        return {"input_ids": batch["ids"], "labels": batch["label"]}

    ds = kind("notes.jsonl")
    stacked, grouped = (
        next(iter(ds.get_batch_loader(split="train", batch_size=2, transform_fn=features, collate_fn=collate)))
        for collate in (default_collate, pseudo_collate)
    )
    assert grouped == {"input_ids": [[0, 1, 2], [1, 1, 2]], "labels": [0, 1]}
    assert {name: tensor.tolist() for name, tensor in stacked.items()} == grouped
    assert list(ds) == ROWS


def test_default_collate():
    batch = default_collate([{"x": torch.ones(2), "pair": {"n": n, "words": ["a"] * n}} for n in (1, 2)])
    assert batch["x"].shape == (2, 2) and batch["pair"]["n"].tolist() == [1, 2]
    assert batch["pair"]["words"] == [["a"], ["a", "a"]]
    for values, message in [([[1], [1, 2]], "'x'.*different lengths"), ([1, None], "'x' has a null")]:
        with pytest.raises(WallEError, match=message):
            default_collate([{"x": value} for value in values])


@pytest.mark.parametrize("source", ["notes.jsonl", datasets.Dataset.from_list(ROWS).to_iterable_dataset(4)])
def test_a_stream_with_workers_yields_each_row_once(source):
    ds = BaseIterableDataset(source).filter(lambda row: row["n"] > 2)
    seen = numbers(ds.get_batch_loader(batch_size=16, shuffle=True, num_workers=2))
    assert seen != sorted(seen) == list(range(3, 100))


def test_lambdas_reach_workers_that_are_not_forked():
    least = 90
    stream = BaseIterableDataset("notes.jsonl").filter(lambda row: row["n"] >= least)
    options = {"transform_fn": lambda batch: {"n": [-n for n in batch["n"]]}}
    loader = stream.get_batch_loader(num_workers=1, multiprocessing_context="spawn", **options)
    assert numbers(loader) == list(range(-90, -100, -1))
    sent = pickle.dumps(stream.to_map().get_batch_loader(**options).dataset)
    assert pickle.loads(sent)[0] == {"n": -90}


def test_workers_agree_on_a_streams_indices():
    ds = BaseIterableDataset("notes.jsonl").map(lambda row, i: {"n": -i}, with_indices=True).get_subset(n=9)
    assert sorted(numbers(ds.get_batch_loader(batch_size=2, num_workers=2))) == list(range(-8, 1))
    assert list(pickle.loads(pickle.dumps(BaseIterableDataset("notes.jsonl")))) == ROWS


def test_saving_and_reloading():
    metadata = {"task": "demo", "language": "en"}
    ds = BaseMapDataset("notes.jsonl", metadata).map(
        fn=lambda b: {"text": [t.lower() for t in b["text"]]}, batched=True
    )
    for _ in range(2):
        ds.save_to_disk("./out/map")
    assert {"dataset", "dataset_card.json", "dataset_case.txt"} <= {path.name for path in Path("out/map").iterdir()}
    assert not Path("out/map/recipe.yaml").exists()
    reloaded = BaseMapDataset("./out/map")
    assert reloaded.dataset_card == {**metadata, "splits": "no split", "size": 100, "streaming": False}
    assert list(reloaded) == list(ds) == datasets.load_from_disk("out/map/dataset").to_list()
    with pytest.raises(WallEError, match="holds the source"):
        reloaded.filter(lambda row: row["label"]).save_to_disk("out/map")

    split = BaseMapDataset("notes.jsonl", split_ratios=(0.9, 0.1), seed=3)
    split.save_to_disk("out/split")
    assert Path("out/split/test_case.txt").exists()
    assert list(BaseMapDataset.from_cfg("out/split/recipe.yaml")["test"]) == list(split["test"])


def test_a_stream_saves_its_card_and_becomes_a_map():
    ds = BaseIterableDataset("notes.jsonl", {"task": "demo"})
    assert ds.dataset_card == {"task": "demo", "streaming": True}
    ds.save_to_disk("out")
    assert Path("out/dataset_case.txt").exists() and not Path("out/dataset").exists()
    assert json.loads(Path("out/dataset_card.json").read_text())["streaming"] is True
    assert list(ds.to_map(7)) == ROWS[:7] and ds.to_map().dataset_card["task"] == "demo"
    assert len(ds.to_map(0)) == 0 and all(row in ROWS for row in ds.sample(n=3))


@BOTH
def test_from_a_configuration_file(kind):
    Path("cfg.yaml").write_text(
        f"dataset:\n  type: {kind.__name__}\n  path: ./notes.jsonl\n  metadata:\n    task: mood\n"
        "  split_ratios: [0.96, 0.02, 0.02]\n"
    )
    cfg = load_cfg("./cfg.yaml")
    ds = kind.from_cfg(cfg.dataset.path, metadata=getattr(cfg.dataset, "metadata", None))
    assert cfg.dataset.type == kind.__name__ and ds.dataset_card["task"] == "mood" and list(ds) == ROWS
    assert len(BaseMapDataset.from_cfg(cfg)["valid"]) == 2


def test_a_stream_runs_a_recipes_steps_as_a_map_dataset_does():
    recipe = Recipe.parse({"dataset": {"path": "notes.jsonl"}}).with_step("lowercase", column="text")
    recipe = recipe.with_step("where", expression="n % 3 > 0").with_step("rows", rows=[1, 98])
    stream, expected = BaseIterableDataset.from_cfg(recipe), list(BaseMapDataset.from_cfg(recipe))
    assert list(stream) == list(pickle.loads(pickle.dumps(stream))) == expected
    assert len(expected) == 64 and expected[0]["text"] == "note 2"
    assert sorted(numbers(stream.get_batch_loader(num_workers=2))) == [row["n"] for row in expected]

    saved = load_cfg(stream.save_to_disk("out") / "recipe.yaml")
    Path("notes.jsonl").write_text(lines(reversed(ROWS)))
    with pytest.warns(WallEWarning, match="what was row 1 is now row 98"):
        assert list(BaseIterableDataset.from_cfg(saved)) == expected[::-1]
    with pytest.raises(WallEError, match=r"Step 4 \(deduplicate\).*cannot run on a stream"):
        BaseIterableDataset.from_cfg(recipe.with_step("deduplicate"))


def test_the_hub(hub):  # noqa: F811
    hub.add("stanfordnlp/imdb", {"train.jsonl": lines(ROWS), "test.jsonl": lines(ROWS[:5])})
    card = "---\nconfigs:\n- config_name: en\n  data_files: en/*.json.gz\n- config_name: de\n  data_files: de/*\n---"
    hub.add("allenai/c4", {"README.md": card, "en/0.json.gz": gzip.compress(lines(ROWS).encode())})
    ds = BaseMapDataset(data_source="imdb", metadata={"task": "mood"}, split_ratios=None)
    assert ds.get_split("test").dataset_card == {"task": "mood", "splits": "no split", "size": 5, "streaming": False}
    stream = BaseIterableDataset(data_source=["c4", "en"], metadata={"task": "lm"})
    assert numbers(stream.get_batch_loader(batch_size=16, shuffle=False)) == list(range(100))
    assert sorted(numbers(stream.get_batch_loader(num_workers=2))) == list(range(100))

    hub.requests.clear()
    assert len(BaseMapDataset("imdb", only_local=True)) == 105 and not hub.requests
    ds.push_to_hub("ada/moods", token=WRITE_TOKEN)
    pushed = hub.repos["ada/moods"]
    assert pushed.private and {"README.md", "test_case.txt"} <= set(pushed.files)
    assert not any(WRITE_TOKEN.encode() in data for data in pushed.files.values())
    pushed.private = False
    assert BaseMapDataset("ada/moods").dataset_card == ds.dataset_card
    assert datasets.load_dataset("ada/moods")["test"].to_list() == ROWS[:5]


def test_a_push_does_not_name_local_folders(hub, tmp_path):  # noqa: F811
    BaseMapDataset(tmp_path / "notes.jsonl", split_ratios=(0.9, 0.1)).push_to_hub("ada/notes", token=WRITE_TOKEN)
    files = hub.repos["ada/notes"].files
    assert not [name for name, data in files.items() if tmp_path.name.encode() in data]
    Path("recipe.yaml").write_bytes(files["recipe.yaml"])
    assert len(BaseMapDataset.from_cfg("recipe.yaml")["test"]) == 10


def test_workers_share_a_stream_that_datasets_reads(hub):  # noqa: F811
    card = "---\nconfigs:\n- config_name: default\n  data_files: '*.csv'\n  column_names: [n]\n---"
    hub.add("acme/bare", {"README.md": card, "a.csv": "0\n1\n2\n", "b.csv": "3\n4\n"})
    with pytest.warns(WallEWarning, match="read by the `datasets` library"):
        ds = BaseIterableDataset("acme/bare")
    assert sorted(numbers(ds.get_batch_loader(num_workers=2))) == [0, 1, 2, 3, 4]


def test_torch_is_imported_only_for_a_loader():
    code = "import sys, wall_e_core.dataset.utils, wall_e_core.dataset as d; d.BaseMapDataset('notes.jsonl')[0]"
    done = subprocess.run([sys.executable, "-c", code + "; print('torch' in sys.modules)"], capture_output=True)
    assert done.stdout.strip() == b"False", done.stderr
