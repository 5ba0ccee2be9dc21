"""A check reports as it goes, and is not done twice."""

import pytest
from helpers import BERT, recipe_for, write_jsonl
from planting import labelled

from wall_e_core.checks import recipes, run_checks
from wall_e_core.pipeline import Run


@pytest.fixture
def recipe(tmp_path):
    rows = labelled()
    path = write_jsonl(tmp_path / "rows.jsonl", [*rows, rows[0], rows[1] | {"text": ""}])
    return recipe_for(path, "classification", BERT).edit("dataset", split_ratios=(0.5, 0.5))


def test_a_repeat_comes_from_the_cache_with_fixes_that_work(recipe, monkeypatch):
    first = run_checks(Run(recipe))
    monkeypatch.delattr(recipes, "examine")
    again = run_checks(Run(recipe))
    assert again.to_dict() == first.to_dict()
    assert again.to_html() == first.to_html()
    fixes = [(ours.fix, theirs.fix) for ours, theirs in zip(again.findings, first.findings, strict=True) if ours.fix]
    assert fixes
    assert all(ours.change(recipe) == theirs.recipe for ours, theirs in fixes)


def test_another_file_or_setting_is_checked_afresh(recipe, tmp_path):
    def codes(recipe):
        return {finding.code for finding in run_checks(Run(recipe)).findings}

    assert "truncated" not in codes(recipe)
    assert "truncated" in codes(recipe.edit("preset", max_length=4))
    assert "empty-text" in codes(recipe)
    write_jsonl(tmp_path / "rows.jsonl", labelled())
    assert "empty-text" not in codes(recipe)


def test_on_many_rows_the_first_findings_come_before_the_tokens(recipe, monkeypatch):
    monkeypatch.setattr(recipes, "MANY_ROWS", 1)
    run, heard = Run(recipe), []
    report = run_checks(run, lambda code, findings: findings and heard.append((code, run.tokens_ready)))
    assert {code for code, tokenized in heard if not tokenized} == {"empty-text", "duplicate-rows"}
    assert {code for code, tokenized in heard if tokenized} == {finding.code for finding in report.findings}
