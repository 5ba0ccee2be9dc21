"""What the pages rest on: shared work, filters, safe fixes, failing code and the picture of a batch."""

import re
import threading

import numpy as np
import pyarrow as pa
import pytest
from helpers import BERT, EXAMPLES, GPT2, example, recipe_for, write_jsonl
from hypothesis import given
from hypothesis import strategies as some
from planting import labelled, sentence

from wall_e_core.batching import Loader
from wall_e_core.checks import fixing, run_checks
from wall_e_core.errors import WallEError
from wall_e_core.explore.tokens import view_row
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run
from wall_e_core.steps.filtering import Condition, Filter
from wall_e_core.storage.tables import ROW
from wall_e_core.ui import charts, sheets, task_cases, token_view, work
from wall_e_core.ui.faulty_tokens import Sought


def test_the_same_work_runs_once_and_stops_when_cancelled():
    calls, released = [], threading.Event()

    def compute():
        calls.append(1)
        released.wait(30)
        work.report("Counting", 0.5)
        calls.append(2)

    first, second = (work.start("Counting", "the same key", compute) for _ in range(2))
    assert first is second
    first.cancel()
    released.set()
    assert first.ended.wait(30)
    assert (calls, first.cancelled, first.error) == ([1], True, None)
    work.forget(first)
    assert work.start("Counting", "the same key", compute).ended.wait(30)
    assert calls == [1, 1, 2]


def test_one_runs_slow_source_does_not_hold_up_another(tmp_path):
    arrived, released = threading.Event(), threading.Event()

    def stall(doing, share):
        arrived.set()
        released.wait(60)

    slow = Run(recipe_for(write_jsonl(tmp_path / "a.jsonl", labelled())), progress=stall)
    reading = work.start("Reading", "slow", lambda: slow.source)
    assert arrived.wait(30)
    assert Run(recipe_for("sample:intents")).rows.size == 32
    assert reading.running
    released.set()
    assert reading.ended.wait(30)


@given(some.lists(some.tuples(some.sampled_from("xy"), some.sampled_from("abc"))))
def test_bars_of_one_column_mean_either_in_a_view_and_in_its_step(clicks):
    rows = [{"x": x, "y": y} for x in "abc" for y in "abc"]
    view, chosen = View(), {"x": set(), "y": set()}
    for column, value in clicks:
        view = view.toggled(Condition(test="equals", column=column, value=value))
        chosen[column] ^= {value}
    wanted = [row for row in rows if all(row[name] in values for name, values in chosen.items() if values)]
    table = pa.Table.from_pylist(rows)
    assert table.take(View.parse(view.model_dump(mode="json")).positions(table)).to_pylist() == wanted
    if view.filters:
        first, *others = (each.model_dump(mode="json") for each in view.filters)
        assert Filter.parse(first | {"also": others}).apply(table).to_pylist() == wanted


def test_safe_fixes_leave_what_needs_judgement(tmp_path):
    rows = labelled()
    rows += [rows[0], {"text": " ", "label": 0}, {"text": sentence(50), "label": None}, rows[1] | {"label": 0}]
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", rows), "classification", BERT)
    recipe = recipe.edit("batching", collator="default")
    safe = fixing.safe_findings(run_checks(Run(recipe)), recipe, len(rows))
    assert {finding.code for finding in safe} == {"duplicate-rows", "empty-text", "missing-label", "ragged-batch"}
    mended = Run(fixing.fixed(recipe, safe))
    assert mended.rows.table[ROW].to_pylist() == [*range(24), 27]
    assert [finding.code for finding in run_checks(mended).findings if finding.severity != "note"] == [
        "conflicting-labels"
    ]


def test_dropping_much_of_the_data_is_not_safe(tmp_path):
    rows = [row | {"label": None} if index % 3 == 0 else row for index, row in enumerate(labelled())]
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", rows), "classification", BERT)
    report = run_checks(Run(recipe))
    assert any(finding.code == "missing-label" and finding.fix for finding in report.findings)
    assert not fixing.safe_findings(report, recipe, len(rows))


@pytest.mark.parametrize(
    ("code", "options", "where"),
    [
        ("def f(row):\n    size = row['n']\n    return {'part': 1 / (size - 5)}", {}, "at line 3, on row 5."),
        ("def f(row):\n    return {'part': 1 / (row['n'] - 7)}", {"num_proc": 2}, "at line 2, on row 7."),
        (
            "def f(batch):\n    return {'part': [1 / (n - 7) for n in batch['n']]}",
            {"batched": True, "batch_size": 4},
            "at line 2, on the batch of 4 rows that starts with row 6.",
        ),
        ("def f(row):\n    return row\n  oops", {}, "at line 3."),
    ],
)
def test_failing_code_is_named_with_its_line_and_source_row(tmp_path, code, options, where):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", [{"n": n} for n in range(10)]))
    recipe = recipe.with_step("where", expression="n > 1").with_step("python", code=code, **options)
    with pytest.raises(WallEError) as raised:
        _ = Run(recipe, allow_code=True).rows
    assert raised.value.problem.endswith(where)


@pytest.mark.parametrize("preset", EXAMPLES)
def test_the_picture_of_a_batch_agrees_with_its_tensors(preset):
    run = Run(example(preset))
    batch = Loader(run).batch()
    for sheet in sheets.sheets(batch, run.preset):
        if "attention_mask" in sheet.tensors:
            assert np.array_equal(sheet.kinds == sheets.PAD, sheet.tensors["attention_mask"] == 0)
        if "labels" in sheet.tensors:
            assert np.array_equal((sheet.kinds == sheets.TRAINED)[:, 1:], (sheet.tensors["labels"] != -100)[:, 1:])
        assert sorted(set(sheet.owners)) == list(range(len(batch.source_rows)))


def test_packed_boundaries_follow_each_end_of_text():
    run = Run(example("causal-lm", tokenizer=GPT2, pack=True, max_length=64))
    [sheet] = sheets.sheets(Loader(run).batch(), run.preset)
    ends = sheet.tensors["input_ids"][:, :-1] == run.preset.tokenizer.hf.eos_token_id
    assert sheet.starts.any()
    assert np.array_equal(sheet.starts[:, 1:], ends & (sheet.tensors["attention_mask"][:, 1:] == 1))


def test_every_window_of_a_row_is_found_and_shows_its_answer():
    run = Run(example("question-answering", max_length=32, stride=4).edit("batching", batch_size=2))
    loader = Loader(run)
    holding = [index for index in range(loader.count) if 0 in loader.batch(index).source_rows]
    assert loader.batches_holding(0) == holding
    assert len(holding) > 1
    markup = token_view.row_markup(view_row(run.preset, run.rows.table.slice(0, 1)), run.preset, [])
    windows = [row for row in run.tokens.table.to_pylist() if row[ROW] == 0]
    assert all(f"start {row['start_positions']}, end {row['end_positions']}" in markup for row in windows)
    # Nothing is drawn that only another window holds.
    for window in view_row(run.preset, run.rows.table.slice(0, 1)).sequences:
        covered = "".join(window.text[slice(*token.span)] for token in window.tokens if token.span)
        assert covered == "".join(window.text.split())


@pytest.mark.parametrize(("preset", "length"), [("causal-lm", 64), ("sft", 256)])
def test_a_packed_row_is_framed_where_its_tokens_are(preset, length):
    alone = Run(example(preset, pack=False)).tokens.table
    own_ids = dict(zip(alone[ROW].to_pylist(), alone["input_ids"].to_pylist(), strict=True))
    run = Run(example(preset, pack=True, max_length=length).edit("batching", sampler="sequential", batch_size=64))
    [sheet] = sheets.sheets(Loader(run).batch(), run.preset)
    assert max(map(len, sheet.held)) > 1
    for row in list(own_ids)[:5]:
        framed = []
        for sequence, ids in enumerate(sheet.tensors["input_ids"]):
            for stretch in sheet.stretches_of(row, sequence):
                framed += ids[stretch].tolist()
        assert framed == own_ids[row]


def test_the_place_of_a_missing_end_token_is_marked():
    run = Run(example("sft", max_length=50))
    view = view_row(run.preset, run.rows.table.slice(0, 1))
    markup = token_view.row_markup(view, run.preset, [], fault=Sought("eos-not-trained"))
    assert re.findall(r'fault" data-g="0-(\d+)"', markup) == ["49"]


def test_ids_without_a_tokenizer_stand_apart_and_a_hole_in_their_mask_is_marked(tmp_path):
    row = {"input_ids": [11, 22, 33], "attention_mask": [1, 0, 1], "labels": [11, 22, 33]}
    run = Run(recipe_for(write_jsonl(tmp_path / "a.jsonl", [row]), "pretokenized"))
    markup = token_view.row_markup(view_row(run.preset, run.rows.table), run.preset, [])
    assert re.sub("<[^>]*>", "", markup).endswith("11 22 33")
    assert re.findall(r'hidden" data-g[^>]*>(\d+)', markup) == ["22"]


def test_a_repeated_choice_is_marked():
    cells = {"choices": ["cork", "iron", " cork", "", ""], "label": 0}
    markup = task_cases.choices(cells, {"choices": "choices", "label": "answer"}, View())
    assert re.findall("<mark>(.*?)</mark>", markup) == ["the same as A"]


@given(some.lists(some.integers(0, 5000), min_size=1), some.integers(1, 6000))
def test_the_histogram_of_lengths_counts_every_row_and_cuts_none_that_fits(lengths, limit):
    markup = charts.length_histogram({"rows": np.array(lengths)}, limit=limit, height=100)
    bins = re.findall(r'class="we-bar( cut)?" title="(\d+)[^:]*: (\d+)"', markup.replace(",", ""))
    assert sum(int(size) for _, _, size in bins) == len(lengths)
    assert sum(int(size) for cut, _, size in bins if cut) <= sum(length > limit for length in lengths)
    assert all(bool(cut) == (int(low) > limit) for cut, low, _ in bins)
