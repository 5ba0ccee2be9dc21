"""An action changes only what it says, and a page never shows a result that its files have outdated."""

import json
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from driver import serving
from helpers import BERT, REPOSITORY, write_jsonl
from planting import each, sentence
from playwright.sync_api import expect


@pytest.fixture
def opened(tab, app_folder, tmp_path):
    """Opens a recipe, and gives the tab a way to read the recipe that it holds now."""

    def stored():
        name = parse_qs(urlsplit(tab.page.url).query)["r"][0]
        return json.loads((app_folder / "home/links" / f"{name}.json").read_bytes())["recipe"]

    def open_recipe(path, **sections):
        dataset = {"path": str(path), **sections.pop("dataset", {})}
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"dataset": dataset, **sections}))
        tab.recipe = stored
        return tab.path(tmp_path / "recipe.yaml")

    return open_recipe


def tick(tab, row):
    tab.main.get_by_role("checkbox", name=f"Select row {row}", exact=True).click()
    return tab.settle()


def test_a_drop_and_an_edit_follow_their_rows_after_a_reload(opened, tmp_path):
    notes = [{"text": f"Note {word}"} for word in "abcdef"]
    tab = opened(write_jsonl(tmp_path / "notes.jsonl", notes)).go("Explore")
    tick(tab, 3).click("Drop 1 selected row")
    tab.click("Edit a cell").fill("New value", "Mended").click("Save as a step")
    write_jsonl(tmp_path / "notes.jsonl", [{"text": "Fresh"}, *notes])
    tab.page.reload()
    tab.settle().shows("Fresh", "Mended", "Note c")
    expect(tab.main).not_to_contain_text("Note d")
    expect(tab.main).not_to_contain_text("Note a")
    tab.go("Transform").shows("Drop row 4", "what was row 3 is now row 4")


def test_ticks_and_keep_only_stay_within_their_split(opened, tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("train", "valid", "test"):
        write_jsonl(tmp_path / f"data/{name}.jsonl", [{"text": f"{name} {i}"} for i in range(4)])
    tab = opened(tmp_path / "data").go("Explore")
    tick(tab.choose("Split", "test"), 9).choose("Split", "train")
    expect(tab.main).not_to_contain_text("selected row")
    tick(tab, 1).click("Keep only 1 selected row").go("Transform").shows("train: 1", "valid: 4", "test: 4")


def test_a_double_click_deletes_one_step_and_an_edit_leaves_a_step_off(opened):
    steps = [{"kind": "sample", "size": size, "enabled": False} for size in (30, 20, 10)]
    tab = opened("sample:intents", steps=steps).go("Transform")
    box = tab.main.get_by_role("button", name="Delete").first.bounding_box()
    tab.page.mouse.move(box["x"] + 5, box["y"] + 5)
    for count in (1, 2):
        # The page is redrawn between the two, as happens when the server is quick.
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        tab.settle()
    assert [step["size"] for step in tab.recipe()["steps"]] == [20, 10]
    tab.click("Edit").fill("Size", 25).click("Apply step")
    assert tab.recipe()["steps"][0] == {"kind": "sample", "size": 25, "enabled": False}
    tab.main.get_by_role("button", name="Delete").first.dblclick()
    assert [step["size"] for step in tab.settle().recipe()["steps"]] == [10]


def test_a_fix_keeps_a_later_format_and_licence(opened):
    tab = opened("sample:intents", preset={"tokenizer": BERT}, batching={"collator": "default"})
    tab.go("Batches").go("Export").choose("Format", "parquet").fill("License", "mit")
    recipe = tab.go("Batches").click("Use DataCollatorWithPadding").recipe()
    assert recipe["batching"]["collator"] == "with-padding"
    assert (recipe["export"]["format"], recipe["dataset"]["metadata"]) == ("parquet", {"license": "mit"})


def test_a_changed_evaluation_set_is_checked_again_and_accepted_by_severity(opened, tmp_path):
    rows = each(lambda i: {"premise": sentence(i), "hypothesis": sentence(i + 100), "label": i % 2})
    held = write_jsonl(tmp_path / "held.jsonl", [{"text": "Nothing like the others at all"}])
    tab = opened(write_jsonl(tmp_path / "pairs.jsonl", rows), checks={"against": str(held)}).go("Check")
    tab.shows("Nothing was found")
    write_jsonl(held, [rows[3], rows[4] | {"hypothesis": "Other"}])
    tab.go("Load").go("Check").toggle("Show its rows").shows("Row 0 of held.jsonl")
    tab.main.get_by_role("button", name="Accept").last.click()
    assert tab.settle().recipe()["checks"]["accepted"] == ["split-leakage:note"]
    expect(tab.main.get_by_role("button", name="Accept")).to_have_count(1)


def test_a_streams_charts_say_what_they_cover(opened):
    tab = opened("sample:intents", dataset={"type": "BaseIterableDataset", "preview_rows": 10}).go("Explore")
    tab.shows("Over this split within the first 10 source rows of the stream")


def test_code_typed_after_choosing_an_example_runs(new_tab, tmp_path):
    with serving(tmp_path, "sample:intents", "--allow-code") as url:
        tab = new_tab(url).open("transform").choose("Add a step", "python")
        tab.choose("Start from a built-in example", "batched: ").fill("Batch size", 20)
        tab.fill("Code", "def f(batch):\n    return {'mine': [len(batch['text'])] * len(batch['text'])}")
        tab.click("Apply step").shows("+ mine", "mine: int64\n  [20, 20,", "on 20 rows")


def test_a_link_of_version_1_opens_whole(tab, app_folder):
    shutil.copytree(REPOSITORY / "tests/fixtures/v1/links", app_folder / "home/links", dirs_exist_ok=True)
    tab.open("explore?r=7d72302f5e1b1ccd78ac&view=d09d6f1744e3e24fb996&split=test")
    tab.shows("Mended by a link", "1 of 7 rows")
    tab.go("Transform").shows("Drop rows 3, 4").click("Undo last change")
    expect(tab.main).not_to_contain_text("Drop rows")
