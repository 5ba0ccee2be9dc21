"""Planted wrong labels are ranked and explained, and a review of them is one step."""

import json
import random

import pyarrow as pa
import pytest
from helpers import write_jsonl
from planting import about, chats, check, finding, found, labelled, on_topics, planted

from wall_e_core.cli import main
from wall_e_core.contents import doubts
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.steps.relabel import Relabel
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.values import to_rows, with_feature

CODE = "likely-wrong-label"
# Rows 8 to 80 are of class a, 13 of b and 30 of c.
WRONG = {8: "b", 13: "a", 30: "d", 44: "b", 80: "c"}


def noisy(rows):
    return planted(rows, {row: {"label": label} for row, label in WRONG.items()})


@pytest.fixture
def deep(checked):
    return lambda rows: checked.recipe(rows).edit("checks", deep=True)


@pytest.mark.parametrize("chinese", [False, True])
def test_planted_labels_are_found_with_the_true_one_and_similar_rows(deep, chinese):
    clean = on_topics(chinese=chinese)
    assert CODE in check(deep(clean)).passed
    report = check(deep(noisy(clean)))
    result = finding(report, CODE)
    assert (result.severity, result.rows.tolist(), result.fix) == ("note", sorted(WRONG), None)
    suggestions = result.review.suggestions
    assert [each.doubt for each in suggestions] == sorted((each.doubt for each in suggestions), reverse=True)
    for each in suggestions:
        assert (each.label, each.likelier) == (WRONG[each.row], clean[each.row]["label"])
        assert [clean[row]["label"] for row in each.similar if row != each.row] == [each.likelier] * 3
    most = result.review.confusions[0]
    assert (most.classes, most.count) == (("a", "b"), 3)
    assert f"More likely: {suggestions[0].likelier}" in report.to_html()


def test_many_slips_between_two_overlapping_classes_are_listed_with_a_warning(deep):
    chance = random.Random(0)
    # A seventh of the texts are about the other class's topic, and a fifth of the labels are then changed.
    rows = [{"text": about((row + (chance.random() < 0.15)) % 2, row), "label": "ab"[row % 2]} for row in range(400)]
    changed = set(chance.sample(range(400), 80))
    result = finding(check(deep(planted(rows, {row: {"label": "ba"[row % 2]} for row in changed}))), CODE)
    assert len(changed & set(result.rows)) > 50
    assert "the model's own mistakes" in result.summary


def test_rows_outside_the_sample_are_judged_too(deep, monkeypatch):
    monkeypatch.setattr(doubts, "MOST_ROWS", 120)
    result = finding(check(deep(noisy(on_topics()))), CODE)
    assert result.rows.tolist() == sorted(WRONG)
    assert "learnt from 120 rows" in result.summary


def test_copies_of_a_wrong_row_do_not_vouch_for_each_other(deep):
    rows = on_topics() + [{"text": about(0, 999) + " zebra quartz", "label": "b"}] * 4
    assert found(check(deep(rows)), CODE) == {"note": [200, 201, 202, 203]}


def test_unlabelled_empty_and_rare_rows_are_not_judged(deep):
    rows = planted(noisy(on_topics()), {0: {"label": None}, 1: {"text": ""}, 2: {"label": "rare"}})
    assert found(check(deep(rows)), CODE) == {"note": sorted(WRONG)}


def test_it_says_why_it_lists_nothing(checked, deep):
    chance = random.Random(0)
    shuffled = [row | {"label": chance.choice("abcd")} for row in on_topics()]
    assert "no better than chance" in check(deep(shuffled)).skipped[CODE]
    assert "takes 50 rows" in check(deep(labelled())).skipped[CODE]
    assert "one class each" in check(deep(chats())).skipped[CODE]
    assert "--deep" in checked(noisy(on_topics())).skipped[CODE]


def test_the_command_line_ranks_them(tmp_path, capsys):
    path = write_jsonl(tmp_path / "rows.jsonl", noisy(on_topics()))
    with pytest.raises(SystemExit):
        main(["check", str(path), "--deep", "--json"])
    (result,) = [each for each in json.loads(capsys.readouterr().out)["findings"] if each["code"] == CODE]
    assert {each["row"]: each["label"] for each in result["suggestions"]} == WRONG
    with pytest.raises(SystemExit):
        main(["check", str(path), "--deep"])
    assert "Row 30 has d; likelier: c." in capsys.readouterr().out


def test_a_review_follows_its_rows_and_is_not_asked_for_again(tmp_path, deep):
    rows = noisy(on_topics())
    recipe = deep(rows)
    step = Run(recipe).keyed_step("relabel", column="label", labels={8: "a", 13: "b"}, drop=[30], keep=[44])
    recipe = recipe.replace(steps=[step]).edit("dataset", path=str(write_jsonl(tmp_path / "new.jsonl", rows[4:])))
    expected = planted(rows, {8: {"label": "a"}, 13: {"label": "b"}})
    assert to_rows(Run(recipe).rows.table) == expected[4:30] + expected[31:]
    assert found(check(recipe), CODE) == {"note": [76]}


@pytest.mark.parametrize(
    ("column", "label", "expected"),
    [
        (pa.array([0, 0]), "1", [0, 1]),
        (pa.array([0, 0]), "good", [0, 1]),
        (pa.array([True, True]), "false", [True, False]),
        (pa.array(["a", "a"]).dictionary_encode(), "b", ["a", "b"]),
    ],
)
def test_a_new_label_keeps_the_columns_type(column, label, expected):
    field = with_feature(pa.field("label", column.type), {"_type": "ClassLabel", "names": ["bad", "good"]})
    table = pa.table([column, pa.array([0, 1])], pa.schema([field, (ROW, pa.int64())]))
    after = Relabel(column="label", labels={1: label}).apply(table)
    assert (after["label"].to_pylist(), after.schema) == (expected, table.schema)


def test_rows_whose_label_is_inside_another_column_can_be_dropped():
    step = Relabel(column="text.@fasttext-labels", drop=(1,), keep=(0,))
    assert step.apply(pa.table({"text": ["a", "b"], ROW: [0, 1]}))["text"].to_pylist() == ["a"]


def test_a_label_that_does_not_fit_is_refused():
    with pytest.raises(WallEError, match="does not fit label"):
        Relabel(column="label", labels={0: "good"}).apply(pa.table({"label": [1], ROW: [0]}))
