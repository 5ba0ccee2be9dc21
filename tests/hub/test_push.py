"""A push changes only what Wall-E wrote, and says what it changes."""

import shutil

import pytest
from exporting import export, files_of
from helpers import REPOSITORY, example, recipe_for
from hub_standin import WRITE_TOKEN, hub  # noqa: F401

from wall_e_core.errors import WallEError
from wall_e_core.export.push import push_folder


@pytest.fixture
def push(hub, tmp_path):  # noqa: F811
    """Exports and pushes a recipe. Gives the changes that were announced."""

    def call(recipe=None, **options):
        export(recipe or recipe_for("sample:intents"), tmp_path / "out", format="parquet", overwrite=True)
        seen = []
        push_folder(tmp_path / "out", "ada/data", token=WRITE_TOKEN, review=seen.append, **options)
        return seen[0]

    return call


def test_dropped_rows_are_never_pushed(push, hub, tmp_path):  # noqa: F811
    recipe = recipe_for("sample:intents").with_step("rows", rows=[2]).edit("export", dropped_rows=True)
    changes = push(recipe)
    assert b"charged twice" in (tmp_path / "out/dropped_rows.jsonl").read_bytes()
    files = hub.repos["ada/data"].files
    assert {*changes.added, ".gitattributes"} == files.keys()
    assert [name for name, content in files.items() if b"charged twice" in content] == []


def test_the_next_push_leaves_nothing_of_the_last(push, hub):  # noqa: F811
    push(example("classification", tokenizer="trained-on-data").edit("dataset", split_ratios=(0.5, 0.5)))
    repo = hub.repos["ada/data"]
    before = set(repo.files)
    changes = push()
    assert set(changes.deleted) == before - repo.files.keys() >= {"tokenizer/tokenizer.json", "test_case.txt"}
    assert set(changes.replaced) == before & repo.files.keys() - {".gitattributes"}
    assert (changes.added, changes.not_ours) == (("dataset_case.txt",), ())


def test_a_push_of_version_1_is_replaced_with_its_dropped_rows(push, hub, tmp_path):  # noqa: F811
    old = shutil.copytree(REPOSITORY / "tests/fixtures/v1/parquet", tmp_path / "old")
    hub.add("ada/data", files_of(old), private=True)
    assert {"dropped_rows.jsonl", "tokenizer/tokenizer.json"} <= set(push().deleted)


def test_another_repositorys_files_are_left_alone_unless_told(push, hub):  # noqa: F811
    theirs = {"dataset/precious.csv": b"a\n1\n", "tokenizer/vocab.txt": b"a", "dropped_rows.jsonl": b"{}"}
    hub.add("ada/data", {"README.md": "Written by hand", "dataset/train-old.parquet": "PAR1", **theirs}, private=True)
    repo = hub.repos["ada/data"]
    with pytest.raises(WallEError, match=r"did not write.*README\.md, dataset/train-old\.parquet.*--replace-files"):
        push()
    assert len(repo.commits) == 1 and not hub.blobs
    assert push(replace_files=True).deleted == ("dataset/train-old.parquet",)
    assert theirs.items() <= repo.files.items()


@pytest.mark.parametrize(("old", "new"), [("## Checks", "Cite us.\n\n## Checks"), ("- wall-e", "- wall-e\n- bikes")])
def test_a_readme_that_was_edited_on_the_hub_stops_the_push(push, hub, old, new):  # noqa: F811
    push()
    repo = hub.repos["ada/data"]
    repo.commit(repo.files | {"README.md": repo.files["README.md"].decode().replace(old, new)})
    with pytest.raises(WallEError, match=r"since edited: README\.md"):
        push()
