"""Every page for every kind of data, and the ways out of a broken recipe. These need no browser."""

import pytest
from drawing import App, patient  # noqa: F401
from helpers import BERT, EXAMPLES, GPT2, example, recipe_for, write_jsonl
from lookalikes import rows_like
from planting import labelled

from wall_e_core.ui.page import PAGES
from wall_e_core.ui.sections import sources


@pytest.mark.parametrize("preset", EXAMPLES)
def test_every_page_draws_every_task_in_the_users_words(preset):
    app = App(example(preset))
    for name in PAGES:
        app.go(name)
        assert not app.has_error, app.text
        assert not app.jargon
        assert not [label for label in app.labels() if "_" in label]
        if name == "batches":
            assert ("Share of tokens hidden" in app.labels()) == (preset == "masked-lm")


def test_one_row_is_counted_in_the_singular(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", [{"text": "Oak"}]), "causal-lm", GPT2)
    app = App(recipe.with_step("lowercase", column="text").with_step("sample", size=1))
    assert not [said for name in PAGES for said in app.go(name).jargon]
    assert "Wrote 1 of 1 source row, as 1 sequence" in app.click("Export").text


def test_the_suggested_task_applies_on_a_cold_link():
    app = App(recipe_for("sample:intents")).go("batches")
    assert "renamed" in app.text
    assert app.widget("button", "Undo").disabled


def test_settings_follow_a_rename_and_a_broken_one_can_be_reached(tmp_path):
    rows = [row | {"shop": index % 3} for index, row in enumerate(labelled())]
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", rows), "classification", BERT, columns={"label": "label"})
    app = App(recipe.edit("dataset", split_ratios=(0.5, 0.5), stratify="label")).go("transform")
    app.set("selectbox", "Add a step", "rename").set("selectbox", "Column", "label")
    app.set("text_input", "New name", "kind").click("Apply step")
    assert not any(app.go(name).has_error for name in PAGES)
    assert app.go("load").widget("selectbox", "Balance the classes of").value == "kind"

    app.go("transform").set("selectbox", "Add a step", "remove").set("multiselect", "Columns", ["kind"])
    app.click("Apply step")
    assert all(app.go(name).has_error for name in PAGES)
    app.go("load").set("selectbox", "Balance the classes of", None)
    assert not app.go("explore").has_error
    assert app.go("tokenize").has_error
    assert not app.set("selectbox", "Column for label", "shop").go("batches").has_error


def test_explores_filter_and_order_follow_a_rename_and_its_undoing(tmp_path):
    app = App(recipe_for(write_jsonl(tmp_path / "a.jsonl", labelled()))).go("explore")
    app.set("selectbox", "Sort by", "label").set("selectbox", "Column", "label")
    app.set("text_input", "Value", str(labelled()[0]["label"])).click("Add filter")
    assert "12 of 24 rows" in app.text
    app.go("transform").set("selectbox", "Add a step", "rename").set("selectbox", "Column", "label")
    assert "rows changed" not in app.set("text_input", "New name", "kind").click("Apply step").text
    assert "12 of 24 rows" in app.go("explore").text
    assert app.widget("selectbox", "Sort by").value == "kind"
    assert "12 of 24 rows" in app.set("checkbox", "Largest first", True).click("Undo").text

    write_jsonl(tmp_path / "a.jsonl", [{"text": row["text"]} for row in labelled()])
    assert "Remove the filter or the order" in app.go("explore").text


def test_a_failing_step_leaves_load_whole_and_can_be_deleted():
    app = App(recipe_for("sample:intents").with_step("lowercase", column="txet"))
    assert "There is no column 'txet'" in app.text
    assert "Rows32" in app.text
    assert "The first rows" in app.text
    assert not app.go("transform").click("Delete").go("explore").has_error


def test_a_source_that_is_gone_can_be_replaced(tmp_path):
    app = App(recipe_for(write_jsonl(tmp_path / "a.jsonl", labelled())))
    (tmp_path / "a.jsonl").unlink()
    assert all(app.go(name).has_error for name in PAGES)
    assert not app.go("load").click("**Chat**").has_error


def test_a_large_file_is_offered_as_a_stream(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "LARGE_BYTES", 100)
    app = App()
    app.widget("text_input", "Or type a path").set_value(str(write_jsonl(tmp_path / "a.jsonl", labelled())))
    assert "Rows previewed24" in app.click("Load").click("Stream it").text
    for name in ("explore", "tokenize", "batches", "check"):
        assert "the first 24 source rows of the stream" in app.go(name).text


def test_no_old_result_stays_beside_a_new_error(tmp_path):
    app = App(example("classification")).go("export").click("Export")
    assert "Wrote 32 of 32" in app.text
    assert "Wrote 32 of 32" in app.click("Export").text
    (tmp_path / "taken").write_text("Not a folder")
    app.set("text_input", "Folder", "taken").click("Export")
    assert app.has_error
    assert "Done" not in app.text


def test_without_a_safe_task_the_user_picks_one_and_sees_the_row_as_it_reads_it(tmp_path):
    rows = rows_like("prompt:text, response:long, is_valid:bool")
    rows[0]["is_valid"] = True
    app = App(recipe_for(write_jsonl(tmp_path / "a.jsonl", rows))).go("load")
    assert "does not explain is_valid" in app.text and "a good answer" not in app.text
    assert not app.jargon
    assert "a good answer" in app.set("selectbox", "Task", "unpaired-preference").text
