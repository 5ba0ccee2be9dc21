"""Every release must open what version 1 wrote. Never write these fixtures again."""

import shutil

import pytest
from exporting import FORMATS, card_of, export, hash_of, lines_of, rerun, rows_of, script_of
from helpers import REPOSITORY

from wall_e_core.config.load_config import load_cfg


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(REPOSITORY / "tests/fixtures/v1", tmp_path / "v1")


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_opens_and_runs_again(v1, format):
    expected = {split: lines_of(v1 / f"jsonl/dataset/{split}.jsonl") for split in ("train", "test")}
    assert card_of(v1 / format)["format_version"] == 1
    assert rows_of(v1 / format) == expected
    assert {split: list(rows) for split, rows in script_of(v1 / format)["data"].items()} == expected
    assert not any("changed" in notice for notice in rerun(v1 / format, v1 / "again"))
    assert hash_of(v1 / "again") == hash_of(v1 / format)


def test_a_recipe_runs_to_the_same_content_and_replaces_its_export(v1):
    expected = hash_of(v1 / "arrow")
    export(load_cfg(v1 / "recipe.yaml"), v1 / "arrow", overwrite=True)
    assert hash_of(v1 / "arrow") == expected
