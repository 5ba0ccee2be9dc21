"""The map's colours and what it covers, and the review of labels. These need no browser."""

import json

import pytest
from drawing import App, patient  # noqa: F401
from helpers import EXAMPLES, example, recipe_for, write_jsonl
from planting import on_topics, planted

from wall_e_core.config.recipe import Recipe
from wall_e_core.explore import corpus
from wall_e_core.pipeline import Run
from wall_e_core.ui import snapshots


def map_of(recipe):
    return App(recipe).go("explore").set("button_group", "View", "Map")


def coloured_by(app, colour):
    """The rows of each colour."""
    (chart,) = app.set("button_group", "Colour by", colour).test.get("plotly_chart")
    return {trace["name"]: sorted(trace["customdata"]) for trace in json.loads(chart.proto.spec)["data"]}


def test_each_colour_holds_its_own_rows(tmp_path):
    rows = on_topics(40)
    rows[7]["text"] += " quay.office81@harbour-post.net"
    mix = [
        {"path": str(write_jsonl(tmp_path / name, part))}
        for name, part in [("a.jsonl", rows[:30]), ("b.jsonl", rows[30:])]
    ]
    app = map_of(Recipe.parse({"dataset": {"mix": mix, "split_ratios": [0.75, 0.25]}}))
    assert coloured_by(app, "label") == {name: list(range(at, 40, 4)) for at, name in enumerate("abcd")}
    assert list(coloured_by(app, "origin").values()) == [list(range(30)), list(range(30, 40))]
    assert {name: len(members) for name, members in coloured_by(app, "split").items()} == {"train": 30, "test": 10}
    assert coloured_by(app, "finding")["Note: Personal data"] == [7]


def test_a_sample_is_named_and_every_row_can_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(corpus, "QUICK_CHARACTERS", 0)
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", on_topics()))
    app = map_of(recipe)
    assert "a seeded sample of 50 of the 200 rows" in app.text
    assert "Sizes are over every row" in app.click("Count all 200").text
    app = App(recipe).go("explore").click("Rows like this one")
    assert "among a seeded sample of 50" in app.text
    assert "among every row" in app.click("Search all 200").text
    write_jsonl(tmp_path / "a.jsonl", on_topics(100))
    assert "The data has changed since" in app.go("explore").text


@pytest.mark.parametrize("renamed", [False, True])
def test_rows_like_a_dropped_one_are_of_its_topic(tmp_path, renamed):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", on_topics())).with_step("rows", rows=[6])
    run = Run(recipe.with_step("rename", column="text", to="body") if renamed else recipe)
    found = corpus.Corpus.of(run).similar(6, every_row=True, dropped=run.after(0).table.slice(6, 1))
    assert 6 not in found
    assert {row % 4 for row in found[:10]} == {6 % 4}


def test_any_class_can_be_chosen_and_a_later_decision_replaces_an_earlier(tmp_path):
    rows = planted(on_topics(), {8: {"label": "b"}})
    app = App(recipe_for(write_jsonl(tmp_path / "a.jsonl", rows))).go("check").click("Look for wrong labels")
    app.widget("button", "Drop").click().run()
    app.set("selectbox", "Another label", "c").click("Save 1 decision")
    (step,) = snapshots.read(app.test.query_params["r"])["recipe"]["steps"]
    assert (step["labels"], step.get("drop", [])) == ({"8": "c"}, [])
    assert "No label looks wrong" in app.text
    assert not app.go("transform").click("Edit").click("Apply step").has_error


@pytest.mark.parametrize("preset", EXAMPLES)
def test_the_map_draws_every_task_in_every_colour_or_says_why_not(preset):
    app = map_of(example(preset))
    if "A map takes" in app.text or "no text to compare" in app.text:
        assert preset == "pretokenized" or "A map takes" in app.text
        return
    for colour in app.widget("button_group", "Colour by").options:
        app.set("button_group", "Colour by", colour.lower()).go("explore")
        assert "A map of all" in app.text
        assert not app.has_error, app.text


def test_labels_that_cannot_be_learnt_are_not_listed(tmp_path):
    rows = [row | {"label": "xy"[index // 4 % 2]} for index, row in enumerate(on_topics())]
    app = App(recipe_for(write_jsonl(tmp_path / "a.jsonl", rows))).go("check").click("Look for wrong labels")
    assert "could not be judged.A model of character n-grams does no better than chance" in app.text
    assert "could not be judged" not in app.click("Stop looking").text
