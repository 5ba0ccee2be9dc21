"""A check passes only what it has looked at, and an action changes only what it says."""

import pytest
from helpers import BERT, GPT2, example, recipe_for, write_jsonl
from planting import chats, check, each, finding, found, labelled, prose, sentence, turns

from wall_e_core import preview_batch
from wall_e_core.checks import saved_result
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run


@pytest.mark.parametrize("preset", [None, "causal-lm"])
def test_an_empty_training_file(tmp_path, preset):
    (tmp_path / "train.jsonl").touch()
    write_jsonl(tmp_path / "test.jsonl", prose())
    (error,) = check(recipe_for(tmp_path, preset, GPT2)).open_errors
    assert (error.code, error.count) == ("no-training-rows", 0) and "train has no rows" in error.summary


def test_steps_that_empty_the_training_split_are_named(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", [{"text": "short"}])
    write_jsonl(tmp_path / "test.jsonl", prose())
    recipe = recipe_for(tmp_path, "causal-lm", GPT2).with_step("where", expression="length(text) > 9")
    assert "length(text) > 9" in finding(check(recipe), "no-training-rows").summary
    with pytest.raises(WallEError, match=r"length\(text\) > 9"):
        preview_batch(recipe)


@pytest.mark.parametrize(("long_rows", "fails"), [(12, False), (13, True), (24, True)])
def test_a_preset_that_drops_over_half(checked, long_rows, fails):
    rows = each(lambda i: {"text": sentence(i, 20 if i < long_rows else 3)})
    report = checked(rows, "causal-lm", GPT2, max_length=10, overlong="drop")
    assert ("no-training-rows" in report.passed) != fails
    if fails:
        (error,) = report.open_errors
        assert error.rows.tolist() == list(range(long_rows)) and "Longer than 10 tokens" in error.summary


def test_a_batch_of_nothing_gives_the_reason_and_no_advice_on_its_size():
    with pytest.raises(WallEError, match="Longer than 4 tokens") as caught:
        preview_batch(example("causal-lm", max_length=4, overlong="drop"))
    assert "batch size" not in str(caught.value)


def against(checked, rows, held, **preset):
    return check(checked.recipe(rows, **preset).edit("checks", against=checked.recipe(held).dataset.path))


@pytest.mark.parametrize(
    ("layout", "column"),
    [
        (lambda text, other: {"text": other, "utterance": text}, "utterance"),
        (lambda text, other: {"text": other, "pair": {"en": text, "fr": other}}, "pair.en"),
        (lambda text, other: {"text": other, "alternatives": [other, text]}, "alternatives"),
        (lambda text, other: {"messages": turns(other, text)}, "messages"),
    ],
)
def test_every_text_column_of_the_evaluation_set_is_compared(checked, layout, column):
    held = [layout(sentence(i), f"Something else, number {i}") for i in (70, 5, 9)]
    report = against(checked, labelled(), held)
    leak = finding(report, "split-leakage")
    assert (leak.severity, leak.rows.tolist()) == ("warning", [5, 9])
    assert {row: (match.row, match.column) for row, match in leak.matches.items()} == {5: (1, column), 9: (2, column)}
    assert f"also in {column} of" in leak.summary and "Row 5 matches its row 1" in leak.summary
    assert "matches row 2 of" in report.to_html() and "number 9" in report.to_html()
    assert report.to_dict()["findings"][0]["matches"][0] == [5, 1, column]


def test_our_other_text_columns_are_compared_too_but_not_labels_or_stock_phrases(checked):
    stock = "You are a careful and helpful assistant."
    rows = each(lambda i: {"text": sentence(i), "original": sentence(i + 100), "system": stock, "label": "ab"[i % 2]})
    held = [{"query": sentence(103), "system": stock, "label": "a"}]
    expected = {("split-leakage", "warning"): [3], ("benchmark-overlap", "warning"): [3]}
    assert found(against(checked, rows, held)) == expected


def test_a_pair_leaks_whole_under_any_names_and_half_of_it_is_a_note(checked):
    rows = each(lambda i: {"premise": sentence(i), "hypothesis": sentence(i + 100), "label": i % 2})
    held = [{"id": "x", "b": sentence(103), "a": sentence(3)}, {"id": "y", "b": sentence(999), "a": sentence(4)}]
    assert found(against(checked, rows, held)) == {("split-leakage", "warning"): [3], ("split-leakage", "note"): [4]}


def test_a_set_that_cannot_be_compared_is_not_passed(checked):
    with pytest.raises(WallEError, match="can't be compared"):
        against(checked, chats(), [{"n": 1}])


def test_a_result_does_not_outlive_its_evaluation_set(checked, tmp_path):
    held = write_jsonl(tmp_path / "held.jsonl", [{"text": sentence(70)}])
    recipe = checked.recipe(labelled()).edit("checks", against=str(held))
    assert "split-leakage" in check(recipe).passed and saved_result(Run(recipe)) == []
    write_jsonl(held, [{"text": sentence(3)}])
    assert saved_result(Run(recipe)) is None
    assert found(check(recipe), "split-leakage") == {"warning": [3]}


def test_accepting_a_note_leaves_the_warning_open(checked):
    rows = each(lambda i: {"premise": sentence(i), "hypothesis": sentence(i + 100), "label": i % 2})
    held = checked.recipe([rows[3], rows[4] | {"hypothesis": "Other"}]).dataset.path
    recipe = checked.recipe(rows).edit("checks", against=held)
    for accepted, expected in (("split-leakage:note", [False, True]), ("split-leakage", [True, True])):
        chosen = recipe.edit("checks", accepted=[accepted])
        assert [each.accepted for each in check(chosen).findings if each.code == "split-leakage"] == expected
        assert [each["accepted"] for each in saved_result(Run(chosen)) if each["code"] == "split-leakage"] == expected


def test_a_fix_changes_only_its_own_part_of_a_later_recipe(checked):
    rows = [*labelled(), {"text": sentence(1, 30), "label": None}, {"text": sentence(2, 30), "label": 0}]
    recipe = checked.recipe(rows, "classification", BERT, max_length=20)
    later = recipe.edit("export", format="parquet").edit("dataset", metadata={"license": "mit"})
    fixes = [each.fix for each in check(recipe).findings if each.fix]
    assert len(fixes) == 2
    for fix in fixes:
        assert fix.change(later) == fix.recipe.replace(export=later.export, dataset=later.dataset)
        assert fix.change(fix.recipe) == fix.recipe
