"""A trace in the app, and a step's rows."""

import shutil

import pytest
from drawing import App, patient  # noqa: F401
from helpers import BERT, REPOSITORY, example, recipe_for

from wall_e_core import rows_at_step
from wall_e_core.ui.page import PAGES

TRAINER = REPOSITORY / "tests/fixtures/traces-v1/trainer"
LOOP = TRAINER.with_name("loop")


def buttons(app):
    return [button.label for button in app.test.get("button")]


def test_a_trainers_trace_shows_the_scripts_own_batches_and_offers_no_way_to_change_them():
    app = App(recipe_for(TRAINER))
    assert "python frozen.py" in app.text and "as the model gets it" in app.text and "bf16" in app.text
    assert "Task" not in app.go("tokenize").labels()
    assert "from SeedableRandomSampler and collate" in app.go("batches").text
    assert "overwritten" in app.text and "dropped" in app.text
    assert not {"Batch size", "Collator"} & set(app.labels())
    assert app.set("number_input", "Batch holding row", 9).widget("number_input", "Batch (of 6)").value == 1
    assert "Step 4 is in epoch 1, and takes 2 batches." in app.set("number_input", "Step", 4).text
    assert "10, 9" in app.text and "2, 4" in app.text
    assert "whose order the trace does not hold" in app.set("number_input", "Step", 40).text
    app.test.sidebar.selectbox[0].set_value("eval").run()
    assert app.widget("number_input", "Batch (of 1)") and "No step trains on eval" in app.text
    assert not [label for label in buttons(app.go("check")) if label.startswith(("Drop", "Apply", "Fix"))]


def test_a_trace_without_tokens_has_every_page_and_shows_its_pixels_by_shape():
    app = App(recipe_for(LOOP))
    assert not any(app.go(name).has_error for name in PAGES if name != "export")
    assert "hold no token ids" in app.go("tokenize").text
    assert "pixel_values (2, 3, 8, 8), float32, values from 0 to 0.1" in app.go("batches").text
    assert "stack expects each tensor" in app.set("number_input", "Batch (of 3)", 2).text


@pytest.mark.parametrize(("first", "second", "shown"), [(TRAINER, LOOP, "pixel_values"), (LOOP, TRAINER, "input_ids")])
def test_tracing_into_the_folder_again_is_seen(tmp_path, first, second, shown):
    folder = shutil.copytree(first, tmp_path / "trace")
    app = App(recipe_for(folder)).go("batches")
    assert shown not in app.text
    shutil.rmtree(folder)
    shutil.copytree(second, folder)
    assert shown in app.go("batches").text


def test_a_trace_without_a_tokenizer_asks_for_one(tmp_path):
    folder = shutil.copytree(TRAINER, tmp_path / "trace", ignore=shutil.ignore_patterns("tokenizer"))
    app = App(recipe_for(folder)).go("tokenize")
    assert "holds no tokenizer" in app.text
    app.set("selectbox", "Tokenizer", BERT)
    assert "holds no tokenizer" not in app.text and not app.has_error


def test_a_recipes_step():
    recipe = example("classification").edit("batching", batch_size=2)
    app = App(recipe).go("batches").set("number_input", "Step", 2).set("number_input", "Devices", 3)
    for batch in rows_at_step(recipe, 2, devices=3).batches:
        assert f"{batch.device}{batch.indices[0]}, {batch.indices[1]}" in app.text
    assert "Open 6 rows in Explore" in buttons(app)
