"""An action changes only what it says, and a page never shows a result that its files have outdated."""

import json
import shutil

from helpers import BERT, REPOSITORY, write_jsonl
from planting import each, sentence
from playwright.sync_api import expect


def tick(tab, row):
    tab.main.get_by_role("checkbox", name=f"Select row {row}", exact=True).click()
    return tab.settle()


def test_a_drop_and_an_edit_follow_their_rows_after_a_reload(opened, tmp_path):
    notes = [{"text": f"Note {word}"} for word in "abcdef"]
    tab = opened("explore", write_jsonl(tmp_path / "notes.jsonl", notes))
    tick(tab, 3).click("Drop 1 selected row")
    tab.click("Edit").fill("New value", "Mended").click("Save as a step")
    write_jsonl(tmp_path / "notes.jsonl", [{"text": "Fresh"}, *notes])
    tab.reload().shows("Fresh", "Mended", "Note c")
    expect(tab.main).not_to_contain_text("Note d")
    expect(tab.main).not_to_contain_text("Note a")
    tab.go("Transform").shows("Drop row 4").click("1. Drop row 4").shows("what was row 3 is now row 4")


def test_ticks_and_keep_only_stay_within_their_split(opened, tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("train", "valid", "test"):
        write_jsonl(tmp_path / f"data/{name}.jsonl", [{"text": f"{name} {i}"} for i in range(4)])
    tab = opened("explore", tmp_path / "data")
    tick(tab.choose("Split", "test"), 9).choose("Split", "train")
    expect(tab.main).not_to_contain_text("selected row")
    tick(tab, 1).click("Keep only 1 selected row").go("Transform").shows("train: 1", "valid: 4", "test: 4")


def test_a_double_click_deletes_one_step_and_an_edit_leaves_a_step_off(opened):
    steps = [{"kind": "sample", "size": size, "enabled": False} for size in (30, 20, 10)]
    tab = opened("transform", "sample:intents", steps=steps)
    box = tab.main.get_by_role("button", name="Delete").first.bounding_box()
    tab.page.mouse.move(box["x"] + 5, box["y"] + 5)
    for count in (1, 2):
        # The page is redrawn between the two, as happens when the server is quick.
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        tab.settle()
    assert [step["size"] for step in tab.recipe()["steps"]] == [30, 20]
    tab.click("1. Sample").click("Edit").fill("Size", 25).click("Apply step")
    assert tab.recipe()["steps"][0] == {"kind": "sample", "size": 25, "enabled": False}
    tab.main.get_by_role("button", name="Delete").first.dblclick()
    assert [step["size"] for step in tab.settle().recipe()["steps"]] == [20]


def test_a_fix_keeps_a_later_format_and_description(opened):
    tab = opened("batches", "sample:intents", preset={"tokenizer": BERT}, batching={"collator": "default"})
    tab.go("Export").choose("Format", "Parquet").fill("Description", "Mine")
    recipe = tab.go("Batches").click("Use DataCollatorWithPadding").recipe()
    assert recipe["batching"]["collator"] == "with-padding"
    assert (recipe["export"]["format"], recipe["dataset"]["metadata"]) == ("parquet", {"description": "Mine"})


def test_a_changed_evaluation_set_is_checked_again_and_accepted_by_severity(opened, tmp_path):
    rows = each(lambda i: {"premise": sentence(i), "hypothesis": sentence(i + 100), "label": i % 2})
    held = write_jsonl(tmp_path / "held.jsonl", [{"text": "Nothing like the others at all"}])
    tab = opened("check", write_jsonl(tmp_path / "pairs.jsonl", rows), checks={"against": str(held)})
    tab.shows("Nothing was found")
    write_jsonl(held, [rows[3], rows[4] | {"hypothesis": "Other"}])
    tab.go("Explore").go("Check").shows("Row 0 of held.jsonl").click("Note Training rows leak")
    tab.main.get_by_role("button", name="Accept", exact=True).click()
    assert tab.settle().recipe()["checks"]["accepted"] == ["split-leakage:note"]
    expect(tab.main.locator(".we-entry.quiet")).to_have_count(1)
    tab.shows("0 errors, 2 warnings, 0 notes")


def test_a_conversation_is_edited_turn_by_turn(opened):
    tab = opened("explore", "sample:chat").click("Edit").fill("Turn 2", "Mended.").click("Add a turn")
    turns = tab.main.get_by_role("textbox", name="Turn ").count()
    tab.fill(f"Turn {turns}", "One more.").click("Save as a step").shows("Mended.", "One more.")
    edited = json.loads(tab.recipe()["steps"][0]["value"])
    assert (len(edited), edited[1]["content"], edited[-1]["content"]) == (turns, "Mended.", "One more.")


def test_typed_code_is_indented_and_its_fault_is_shown(opened):
    tab = opened("transform", "sample:intents").choose("Add a step", "python")
    tab.choose("Start from a built-in example", "batched: ").field("Code").click()
    tab.page.keyboard.type("def f(rows):\nsize = len(rows['text'])\nreturn {'mine': [sise] * size}")
    tab.field("Code").blur()
    tab.settle().reload().click("Apply step").error_in_sight("at line 3, on the batch of")
    expect(tab.main.locator(".we-code .fault")).to_contain_text("    return {'mine': [sise]")
    tab.fill("Code", "def f(rows):\n    return {'mine': [7] * len(rows['text'])}")
    tab.click("Apply step").shows("+ mine", "rows = {", "mine: int64\n  [7, 7,")


def test_what_was_chosen_survives_a_page_switch_and_a_reload(opened):
    tab = opened("explore", "sample:translation").click("Sort").toggle("Largest first")
    tab.choose("Sort by", "translation.en").page.keyboard.press("Escape")
    tab.click("SQL", "radio").fill("Query", "SELECT 6 * 7 AS answer").click("Run query").shows("42")
    tab.go("Tokenize").click("target", "radio").choose("Compare with a second tokenizer", BERT)
    tab.main.get_by_role("slider").press("ArrowLeft")
    tried = tab.settle().main.get_by_role("slider").get_attribute("aria-valuetext")
    tab.go("Batches").choose("Compare with another collator", "DataCollatorWithPadding")
    tab.fill("Your model's forward()", "def forward(self, input_ids").error_in_sight("forward")

    tab.go("Transform").reload().go("Batches").error_in_sight("forward").shows("does not pad it")
    expect(tab.field("Your model's forward()")).to_have_value("def forward(self, input_ids")
    tab.go("Tokenize")
    expect(tab.main.get_by_role("radio", name="target")).to_be_checked()
    expect(tab.main.get_by_role("slider")).to_have_attribute("aria-valuetext", tried)
    expect(tab.main.get_by_text("Characters unknown")).to_have_count(2)
    tab.go("Explore").shows("42").click("Table", "radio").click("Sort")
    # The chip of the order has these words too.
    tab.page.get_by_text("Largest first", exact=True).click()
    tab.shows("sorted by translation.en✕")


def test_a_link_of_version_1_opens_whole(tab, app_folder):
    shutil.copytree(REPOSITORY / "tests/fixtures/v1/links", app_folder / "home/links", dirs_exist_ok=True)
    tab.open("explore?r=7d72302f5e1b1ccd78ac&view=d09d6f1744e3e24fb996&split=test")
    tab.shows("Mended by a link", "1 of 7 rows")
    tab.go("Transform").shows("Drop rows 3, 4").click("Undo last change")
    expect(tab.main).not_to_contain_text("Drop rows")
