"""The report, the command and the remembered result."""

import json
import re

import numpy as np
import pyarrow as pa
import pytest
from helpers import BERT, ROBERTA, write_jsonl
from planting import bert_rows, check, found, labelled, planted, sentence
from typer.testing import CliRunner

from wall_e_core import WallEError, check_dataset
from wall_e_core.checks import recipes, run_checks, saved_result, similarity
from wall_e_core.checks.rules import RULES
from wall_e_core.cli import app
from wall_e_core.pipeline import Run
from wall_e_core.tokens import loading

FAULTY = planted(labelled(), {3: {"label": None}, 5: {"text": "<script>alert(1)</script> \x1b[2J"}})


def command(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


@pytest.fixture
def faulty(tmp_path):
    return write_jsonl(tmp_path / "faulty.jsonl", FAULTY)


def test_every_check_is_accounted_for_once(checked):
    report = checked(FAULTY, "classification", BERT)
    codes = [*dict.fromkeys(finding.code for finding in report.findings), *report.passed, *report.skipped]
    assert sorted(codes) == sorted(rule.code for rule in RULES)
    assert [finding.severity for finding in report.findings] == ["error", "warning"]
    assert report.covers == "all 24 source rows"


def test_without_a_preset_no_tokenizer_is_loaded(faulty, monkeypatch):
    monkeypatch.delattr(loading, "load")
    report = check_dataset(faulty)
    assert {rule.code for rule in RULES if rule.stage != "rows"} <= report.skipped.keys()
    assert [finding.code for finding in report.open_errors] == ["missing-label"]


def test_data_that_fits_no_preset_is_still_checked_for_repeats(checked):
    report = checked([{"a": 1, "b": [1.5]}, {"a": 2, "b": []}, {"a": 1, "b": [1.5]}])
    assert found(report) == {("duplicate-rows", "warning"): [2]}


def test_rows_are_source_positions_after_steps_and_a_split(checked):
    recipe = checked.recipe(FAULTY, "classification", BERT).with_step("rows", rows=[0, 1]).with_step("shuffle")
    report = check(recipe.edit("dataset", split_ratios=(0.75, 0.25)))
    assert found(report) == {("missing-label", "error"): [3], ("garbled-text", "warning"): [5]}


def test_a_stream_says_what_it_covers(checked):
    report = check(checked.recipe(FAULTY).edit("dataset", type="BaseIterableDataset", preview_rows=4))
    assert (report.covers, found(report)) == (
        "the first 4 source rows of the stream",
        {("missing-label", "error"): [3]},
    )


def test_dropping_every_row_is_not_offered_and_no_batch_is_claimed(checked):
    report = checked([{"text": "", "label": i % 2} for i in range(4)], "classification", BERT, columns={"text": "text"})
    assert [(finding.code, finding.fix) for finding in report.findings] == [
        ("no-training-rows", None),
        ("empty-text", None),
    ]
    assert "no batch" in report.skipped["ragged-batch"]


def test_what_needs_the_missing_tokenizer_is_skipped(checked):
    report = checked(bert_rows(padding="max_length", max_length=20), "pretokenized")
    assert report.findings == []
    assert "not named" in report.skipped["unknown-tokens"]


def test_progress_counts_every_rule_once_and_never_runs_backwards(checked, monkeypatch):
    monkeypatch.setattr(recipes, "MANY_ROWS", 1)
    heard = []
    recipe = checked.recipe(labelled(), "classification", BERT)
    run_checks(Run(recipe, progress=lambda *said: heard.append(said)), so_far=lambda code, findings: None)
    assert ("A first look for `duplicate-rows`", None) in heard
    counts = re.findall(r"check (\d+) of (\d+)", " ".join(label for label, _ in heard))
    assert list(dict.fromkeys(counts)) == [(str(n + 1), str(len(RULES))) for n in range(len(RULES))]
    for looking in {label for label, _ in heard if label.startswith("Looking for")}:
        shares = [share for label, share in heard if label == looking and share is not None]
        assert shares == sorted(shares), looking


def test_progress_can_cancel(checked):
    def cancel(label, share):
        if label.startswith("Looking for `missing-label`, check 3 of"):
            raise KeyboardInterrupt

    recipe = checked.recipe(FAULTY)
    with pytest.raises(KeyboardInterrupt):
        run_checks(Run(recipe, progress=cancel))
    assert saved_result(Run(recipe)) is None


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ((), 1),
        (("--fail-on", "never"), 0),
        (("--accept", "missing-label"), 0),
        (("--accept", "missing-label", "--fail-on", "warning"), 1),
        (("--accept", "missing-labels"), 2),
        (("--fail-on", "fatal"), 2),
        (("--against", "no/such/file.csv"), 2),
    ],
)
def test_exit_status(faulty, options, status):
    assert command(faulty, *options).exit_code == status


def test_readable_output(faulty):
    text = command(faulty).stdout
    assert "ERROR missing-label: 1 row" in text
    assert text.endswith("1 error, 1 warning, 0 notes.\n")


def test_json_lists_the_first_thousand_rows(tmp_path):
    rows = [{"text": sentence(i), "label": i % 2 if i < 1200 else None} for i in range(2400)]
    first = json.loads(command(write_jsonl(tmp_path / "rows.jsonl", rows), "--json").stdout)["findings"][0]
    assert (first["code"], first["severity"], first["count"]) == ("missing-label", "error", 1200)
    assert first["rows"] == list(range(1200, 2200))


def test_html_escapes_the_data_and_needs_no_other_file(faulty, tmp_path):
    command(faulty, "--html", tmp_path / "out" / "report.html")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)&lt;/script&gt; \\x1b[2J" in page
    assert sentence(3) in page
    assert not re.search(r"<script|<link|src=|https?:", page)


def test_html_does_not_replace_the_data(faulty):
    before = faulty.read_bytes()
    assert command(faulty, "--html", faulty).exit_code == 2
    assert faulty.read_bytes() == before


def test_a_result_is_remembered_for_the_same_data_and_settings_only(checked):
    held = checked.recipe(labelled()[:1]).dataset.path
    recipe = checked.recipe(FAULTY, "classification", BERT).edit("checks", against=held)
    assert saved_result(Run(recipe)) is None
    expected = check(recipe).for_card()
    alike = recipe.edit("export", format="csv").edit("dataset", metadata={"license": "mit"})
    assert saved_result(Run(alike)) == expected
    accepted = saved_result(Run(recipe.edit("checks", accepted=["missing-label"])))
    assert [finding["code"] for finding in accepted if finding["accepted"]] == ["missing-label"]
    for other in (
        recipe.edit("preset", tokenizer=ROBERTA),
        recipe.edit("preset", max_length=8),
        recipe.edit("batching", collator="default"),
        recipe.with_step("rows", rows=[3]),
        recipe.replace(preset=None),
    ):
        assert saved_result(Run(other)) is None
    with open(held, "a", encoding="utf-8") as file:  # noqa: PTH123
        file.write(json.dumps(labelled()[1]) + "\n")
    assert saved_result(Run(recipe)) is None


def test_no_rows_left_is_an_error_with_a_next_step(checked):
    with pytest.raises(WallEError, match="No row is left"):
        check(checked.recipe(labelled()[:2]).with_step("rows", rows=[0, 1]))


def test_minhash_finds_what_comparing_every_pair_finds():
    chance = np.random.default_rng(0)
    texts = [sentence(i, 20) for i in range(100)]
    texts += [" ".join(word for word in text.split() if chance.random() > 0.07) for text in texts]
    sets = [set(similarity.shingles(pa.chunked_array([[text]])).values.tolist()) for text in texts]
    expected = {i for i, a in enumerate(sets) if any(len(a & b) >= similarity.THRESHOLD * len(a | b) for b in sets[:i])}
    everything = np.ones(len(texts), bool)
    index = similarity.MinHashIndex.of(pa.table({"text": texts}), lambda share: None)
    matched = set(np.flatnonzero(index.match(everything, everything, lambda share: None, earlier=True) >= 0).tolist())
    assert 50 < len(expected) < 100
    assert matched == expected


def test_a_huge_text_is_like_its_exact_copy_alone(monkeypatch):
    monkeypatch.setattr(similarity, "LONG_BYTES", 100)
    huge = "The harbour freezes over in January. " * 5
    texts = pa.table({"text": [huge, huge, huge + "Or not."]})
    assert similarity.overlap(texts, np.array([0, 0]), np.array([1, 2])).round().tolist() == [1, 0]
