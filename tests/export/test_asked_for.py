"""What comes out of an export is the data that was asked for."""

import json

import datasets
import pytest
from exporting import FORMATS, export, hash_of, rows_of, script_of, streamed
from helpers import example, recipe_for, write_jsonl

from wall_e_core import check_dataset, preview_batch
from wall_e_core.config.splits import training_split
from wall_e_core.errors import WallEError
from wall_e_core.export import save_tables
from wall_e_core.storage.rows import rows_to_table

MMLU = ["test", "validation", "dev", "auxiliary_train"]
ULTRACHAT = ["train_sft", "test_sft", "train_gen", "test_gen"]


@pytest.mark.parametrize("format", ["parquet", "jsonl", "csv"])
def test_a_folder_of_the_same_name_or_a_replaced_one_gives_its_own_rows(tmp_path, format):
    for place, word in (("a", "first"), ("b", "other"), ("a", "again")):
        source = write_jsonl(tmp_path / "in.jsonl", [{"text": word}])
        out = tmp_path / place / "data"
        export(recipe_for(source), out, format=format, overwrite=True)
        assert list(datasets.load_dataset(str(out))["train"]) == list(script_of(out)["train"]) == [{"text": word}]


def test_other_class_names_over_the_same_numbers_are_not_served_from_the_cache(tmp_path):
    for names in (["bad", "good"], ["no", "yes"]):
        datasets.Dataset.from_dict({"label": names}).class_encode_column("label").save_to_disk(tmp_path / names[0])
        export(recipe_for(tmp_path / names[0]), tmp_path / "data", format="parquet", overwrite=True)
        assert datasets.load_dataset(str(tmp_path / "data"))["train"].features["label"].names == names


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_json_is_stored_as_text_with_a_notice_and_read_back_exactly(tmp_path, format):
    rows = [{"calls": [{"x": 1 / 3}, "5"], "big": 2**70}, {"calls": [{"y": None}], "big": 1}]
    notices = export(recipe_for(write_jsonl(tmp_path / "in.jsonl", rows)), tmp_path / "out", format=format)
    assert any("calls, big vary in shape" in notice for notice in notices)
    assert rows_of(tmp_path / "out") == {"all": rows}
    declared = json.dumps(
        json.loads((tmp_path / "out/dataset_card.json").read_bytes())["provenance"]["stored_features"]
    )
    assert '"Json"' not in declared and '"List"' not in declared


def test_preference_pairs_stay_turns_and_keep_their_hash(tmp_path):
    export(example("preference"), tmp_path / "map", format="parquet")
    export(streamed(example("preference")), tmp_path / "stream")
    export(recipe_for(tmp_path / "map"), tmp_path / "again")
    for name in ("map", "stream"):
        assert datasets.load_dataset(str(tmp_path / name))["train"][0]["chosen"][0]["role"] == "assistant"
    assert hash_of(tmp_path / "map") == hash_of(tmp_path / "stream") == hash_of(tmp_path / "again")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (MMLU, "auxiliary_train"),
        (["test_sft", "train_sft"], "train_sft"),
        (["auxiliary_train", "train"], "train"),
        (["test.clean", "Training.100"], "Training.100"),
        (["test"], "test"),
        (["constrained", "test"], None),
        (["validation", "test"], None),
        (ULTRACHAT, None),
    ],
)
def test_the_training_split(names, expected):
    assert training_split(names) == expected


def source_with(folder, names):
    """Two rows for each split. The first row is in every split."""
    rows = {name: [{"text": "Shared by all", "label": 0}, {"text": f"Only in {name}", "label": 1}] for name in names}
    tables = {name: rows_to_table(own) for name, own in rows.items()}
    saved = save_tables(folder / "source", tables, metadata={}, recipe=None, reading=None)
    return recipe_for(saved, "classification", "trained-on-data")


@pytest.mark.parametrize(
    ("names", "chosen", "training"), [(MMLU, None, "auxiliary_train"), (ULTRACHAT, "train_gen", "train_gen")]
)
def test_script_batch_check_and_stream_agree_on_it(tmp_path, names, chosen, training):
    recipe = source_with(tmp_path, names).edit("dataset", train_split=chosen)
    first = 2 * names.index(training)
    for format in FORMATS:
        export(recipe, tmp_path / format, format=format)
        assert script_of(tmp_path / format)["train"][1]["text"] == f"Only in {training}"
    assert sorted(preview_batch(recipe).source_rows) == [first, first + 1]
    (leak,) = [finding for finding in check_dataset(recipe).findings if finding.code == "split-leakage"]
    assert first in leak.rows and set(leak.rows) <= {first, first + 1}
    export(streamed(recipe), tmp_path / "stream")
    assert rows_of(tmp_path / "stream")["all"][1]["text"] == f"Only in {training}"


def test_where_no_split_fits_everything_asks(tmp_path):
    recipe = source_with(tmp_path, ULTRACHAT)
    with pytest.raises(WallEError, match=r"Which split is for training.*dataset\.train_split"):
        preview_batch(recipe)
    assert sorted(preview_batch(recipe, split="test_sft").source_rows) == [2, 3]
    assert "Which split is for training" in check_dataset(recipe).skipped["split-leakage"]
    assert any("Which split is for training" in notice for notice in export(recipe, tmp_path / "out"))
    assert "train" not in script_of(tmp_path / "out")


def test_no_other_split_stands_in_for_an_empty_training_split(tmp_path):
    recipe = source_with(tmp_path, ["train", "test"]).with_step("rows", rows=[0, 1])
    assert "The training split, train, has no rows." in export(recipe, tmp_path / "out")
    assert "train" not in script_of(tmp_path / "out")
