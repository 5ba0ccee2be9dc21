"""Mixing, comparing and choosing a trainer in the app."""

import pytest
from drawing import App, patient  # noqa: F401
from exporting import export
from helpers import BERT, example, recipe_for, write_jsonl
from hub_standin import hub  # noqa: F401
from planting import chats, labelled, sentence

from wall_e_core import Recipe
from wall_e_core.ui.page import PAGES


@pytest.fixture
def reviews(tmp_path):
    rows = [{"review": row["text"], "mood": "ab"[row["label"]]} for row in labelled()]
    return write_jsonl(tmp_path / "reviews.jsonl", rows)


def named(app, verb, name):
    app.test.text_input(key=f"other-typed-{verb}").set_value(str(name))
    next(button for button in app.test.button if button.label == verb).click().run()
    return app


def recipe_of(app):
    return app.test.session_state["tab"].run.recipe


def test_the_first_source_keeps_its_steps_columns_and_stratifying(tmp_path, reviews):
    recipe = recipe_for(reviews, "classification", BERT, columns={"label": "mood"}).with_step("rows", rows=[0, 1])
    app = App(recipe.edit("dataset", split_ratios=(0.5, 0.5), stratify="mood"))
    more = [{"text": sentence(-n), "label": "bc"[n % 2]} for n in range(100, 110)]
    named(app, "Add", write_jsonl(tmp_path / "more.jsonl", more))
    mixed = recipe_of(app)
    assert (mixed.steps, mixed.dataset.stratify, mixed.dataset.mix[0].steps[0].kind) == ((), "label", "rows")
    assert "Rows32" in app.text
    assert not any(app.go(name).has_error for name in PAGES)
    assert recipe_of(app.go("load").click("Undo")).dataset.path == str(reviews)


def test_a_source_that_does_not_fit_changes_nothing_until_its_columns_are_named(tmp_path):
    rows = [{"x": sentence(n + 30), "y": sentence(n + 60), "z": sentence(n + 90)} for n in range(9)]
    odd = write_jsonl(tmp_path / "odd.jsonl", rows)
    app = named(App(recipe_for(write_jsonl(tmp_path / "chats.jsonl", chats()))), "Add", odd)
    assert "odd.jsonl does not fit" in app.text
    assert not recipe_of(app).dataset.mix
    app.set("selectbox", "Column for prompt", "x").set("selectbox", "Column for completion", "y")
    assert "9 (27.3%)" in app.click("Try again with these").text
    assert not app.has_error
    app.go("tokenize").set("selectbox", "Task", "classification")
    assert "does not fit the “Classification” task. It looks like “Chat fine-tuning”." in app.text
    assert recipe_of(app).preset.name == "sft"


def test_files_of_different_layouts_are_mixed_and_one_gets_a_step_and_a_weight(tmp_path):
    (folder := tmp_path / "all").mkdir()
    write_jsonl(folder / "a.jsonl", [{"instruction": sentence(n), "output": sentence(-n)} for n in range(50, 62)])
    write_jsonl(folder / "b.jsonl", chats())
    app = App(recipe_for(folder)).click("Mix the files")
    app.set("selectbox", "A step for this source", "sample").set("number_input", "Size", 4).click("Apply step")
    assert "8 (25.0%)" in app.set("number_input", "Weight", 2).text
    assert "less than or equal to 1000" in app.set("number_input", "Weight", 5000).text
    assert "24 (50.0%)" in app.click("Delete").text


def test_a_source_that_is_gone_can_be_taken_out(reviews):
    app = App(Recipe.parse({"dataset": {"mix": [{"path": "gone.jsonl"}, {"path": str(reviews)}]}}))
    assert "Source 1 of the mixture" in app.text
    assert not app.click("Take it out").has_error
    assert "Rows24" in app.text


def test_a_hub_source_states_its_size_before_it_is_added(tmp_path, reviews, hub):  # noqa: F811
    hub.add("ada/reviews", {"train.jsonl": reviews.read_text()})
    app = named(App(recipe_for(reviews)), "Add", "ada/reviews")
    assert "The download is" in app.text
    assert "reviews.jsonl also has 24 of the rows of ada/reviews" in app.click("Load from the Hub").text


def test_a_stream_is_not_mixed(reviews):
    app = App(recipe_for(reviews).edit("dataset", type="BaseIterableDataset"))
    assert "A stream cannot be part of a mixture" in named(app, "Add", reviews).text


def compared(recipe, other):
    app = App(recipe).go("explore")
    return named(app.set("button_group", "View", "Compare"), "Compare", other)


def test_comparing_with_an_export_shows_the_first_token_that_differs(tmp_path):
    export(example("classification"), tmp_path / "long")
    app = compared(example("classification", max_length=8), tmp_path / "long")
    assert "2515 'does' became 102 '[SEP]'" in app.text
    assert "102 '[SEP]' became 2515 'does'" in app.set("selectbox", "The old version", False).text


def test_what_cannot_be_compared_can_be_replaced(reviews):
    app = compared(recipe_for(reviews), "absent.csv")
    assert app.has_error
    assert "24 unchanged" in named(app.click("Compare with other data"), "Compare", reviews).text


def test_a_trainer_is_offered_for_its_tasks_and_says_beforehand_what_it_does_otherwise():
    assert "Export for" not in App(example("classification")).go("export").labels()
    app = App(example("preference")).go("export").set("selectbox", "Export for", "Axolotl")
    assert "Axolotl renders pairs itself" in app.text
    assert "axolotl train axolotl.yaml" in app.click("Export").text.partition("To train")[2]
    assert app.set("checkbox", "Include the tokens", False).has_error
    assert not app.set("selectbox", "Export for", "No trainer").has_error
