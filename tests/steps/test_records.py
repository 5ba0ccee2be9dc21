"""A step that names rows follows them when the source changes."""

import shutil
import tempfile
from pathlib import Path

import pytest
from exporting import export, rerun, rows_of, streamed
from helpers import REPOSITORY, recipe_for, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core import check_dataset
from wall_e_core.config.load_config import load_cfg
from wall_e_core.dataset import BaseMapDataset
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage import tables
from wall_e_core.storage.values import to_rows

NOTES = [{"id": i, "text": f"Note {i}"} for i in range(8)]
NEW = {"id": 99, "text": "A new first row"}
EXPECTED = [NOTES[0], {"id": 1, "text": "Mended"}, NOTES[2], *NOTES[4:]]


def edited(source):
    return recipe_for(source).with_step("rows", rows=[3]).with_step("edit", row=1, column="text", value="Mended")


def result(recipe):
    return to_rows(Run(recipe).rows.table)


@pytest.mark.parametrize("first", [lambda recipe: recipe, streamed], ids=["map", "stream"])
@pytest.mark.parametrize("second", [lambda recipe: recipe.edit("dataset", type="BaseMapDataset"), streamed])
def test_an_exported_recipe_follows_its_rows(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(tables, "SHARD_ROWS", 4)
    source = write_jsonl(tmp_path / "a.jsonl", NOTES)
    export(first(edited(source)).edit("dataset", preview_rows=2), tmp_path / "first")
    write_jsonl(source, [NEW, *NOTES])
    notices = export(second(load_cfg(tmp_path / "first/recipe.yaml")), tmp_path / "second")
    assert rows_of(tmp_path / "second")["all"] == [NEW, *EXPECTED]
    assert "Step 1 (rows): The source changed, and what was row 3 is now row 4." in notices
    assert load_cfg(tmp_path / "second/recipe.yaml").steps[0].options["rows"] == [4]


def test_a_saved_dataset_and_a_fix_follow_their_rows_too(tmp_path):
    rows = [{"text": f"Review number {i}", "label": None if i == 2 else i % 2} for i in range(6)]
    source = write_jsonl(tmp_path / "a.jsonl", rows)
    fix = check_dataset(source).open_errors[0].fix
    BaseMapDataset.from_cfg(recipe_for(source).with_step("rows", rows=[2])).save_to_disk(tmp_path / "saved")
    write_jsonl(source, rows[::-1])
    for recipe in (fix.recipe, load_cfg(tmp_path / "saved/recipe.yaml")):
        assert result(recipe) == [row for row in rows[::-1] if row["label"] is not None]


@given(
    texts=st.lists(st.sampled_from("abcd"), min_size=2, max_size=8),
    added=st.lists(st.tuples(st.integers(0, 8), st.sampled_from("xyz")), max_size=4),
    data=st.data(),
)
def test_among_equal_rows_the_same_copies_are_meant(texts, added, data):
    dropped = data.draw(st.sets(st.integers(0, len(texts) - 1), min_size=1))
    with tempfile.TemporaryDirectory() as folder:
        source = write_jsonl(Path(folder, "a.jsonl"), [{"text": text} for text in texts])
        recipe = recipe_for(source)
        for row in dropped:
            recipe = recipe.with_step("rows", rows=[row])
        recipe = Run(recipe).keyed_recipe()
        marked = [(text, row in dropped) for row, text in enumerate(texts)]
        for place, text in added:
            marked.insert(place, (text, False))
        write_jsonl(source, [{"text": text} for text, _ in marked])
        assert result(recipe) == [{"text": text} for text, gone in marked if not gone]


@pytest.mark.parametrize("new", [{"id": 0.5, "text": "x"}, {"id": "a", "text": "x"}, {"note": "new", "text": "x"}])
def test_a_new_row_may_bring_another_type_or_column(tmp_path, new):
    source = write_jsonl(tmp_path / "a.jsonl", NOTES)
    recipe = Run(edited(source)).keyed_recipe()
    write_jsonl(source, [new, *NOTES])
    assert [row["text"] for row in result(recipe)] == ["x", *(row["text"] for row in EXPECTED)]


def test_rows_that_are_gone_are_named(tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", NOTES)
    recipe = Run(edited(source)).keyed_recipe()
    write_jsonl(source, NOTES[:3] + NOTES[4:])
    assert result(recipe) == EXPECTED
    assert Run(recipe).notices() == ["Step 1 (rows): What was row 3 is gone from the source, or has changed."]
    write_jsonl(source, NOTES[2:])
    with pytest.raises(WallEError, match=r"Step 2 \(edit\): What was row 1 is gone"):
        result(recipe)


def test_a_copy_in_another_split_is_not_taken_for_the_row(tmp_path):
    for name in ("train", "test"):
        write_jsonl(tmp_path / f"{name}.jsonl", NOTES[:2])
    recipe = Run(recipe_for(tmp_path).with_step("rows", rows=[0])).keyed_recipe()
    write_jsonl(tmp_path / "train.jsonl", NOTES[1:2])
    assert Run(recipe).rows.sizes == {"train": 1, "test": 2}


def test_keeping_rows_of_one_split_leaves_the_others(tmp_path):
    for name in ("train", "valid", "test"):
        write_jsonl(tmp_path / f"{name}.jsonl", NOTES)
    recipe = recipe_for(tmp_path).with_step("rows", action="keep", rows=[9, 10], split="valid")
    assert Run(recipe).rows.sizes == Run(Run(recipe).keyed_recipe()).rows.sizes == {"train": 8, "valid": 2, "test": 8}


@pytest.mark.parametrize("read", [lambda recipe: recipe, streamed], ids=["map", "stream"])
def test_an_edit_of_a_row_that_does_not_exist_is_an_error(tmp_path, read):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", NOTES)).with_step("edit", row=8, column="text", value="x")
    with pytest.raises(WallEError, match="no row 8: its rows are 0 to 7"):
        export(read(recipe).edit("dataset", preview_rows=2), tmp_path / "out")


def test_an_edit_of_a_dropped_row_says_that_it_does_nothing(tmp_path):
    recipe = edited(write_jsonl(tmp_path / "a.jsonl", NOTES)).with_step("edit", row=3, column="text", value="x")
    assert Run(recipe).notices() == ["Step 3 (edit): An earlier step drops row 3, so the edit changes nothing."]


def test_a_step_of_version_1_runs_until_its_source_changes(tmp_path):
    v1 = shutil.copytree(REPOSITORY / "tests/fixtures/v1", tmp_path / "v1")
    rerun(v1 / "edited", tmp_path / "again")
    assert rows_of(tmp_path / "again") == rows_of(v1 / "edited")
    source = v1 / "reviews.jsonl"
    source.write_bytes(b'{"text": "New", "label": "pos"}\n' + source.read_bytes())
    with pytest.raises(WallEError, match="names row 3 by position alone, and the source has changed"):
        rerun(v1 / "edited", tmp_path / "changed")


def test_stored_keys_keep_their_meaning(tmp_path):
    row = {"text": "猫", "n": 2.0, "ok": True, "turns": [{"b": 0.5, "a": None}], "none": None}
    run = Run(recipe_for(write_jsonl(tmp_path / "a.jsonl", [row, row])))
    assert run.records.keys([0, 1]) == {0: "57fbeb8ddfb8eef4", 1: "57fbeb8ddfb8eef4+1"}
