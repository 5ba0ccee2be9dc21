"""Every rule's finding shows where in a row its fault is, and is told in the user's words."""

import re

import pytest
from drawing import JARGON
from faulty import PLANTED, shown
from helpers import write_jsonl
from planting import Checker, planted, prose, sentence

from wall_e_core.checks import run_checks
from wall_e_core.checks.rules import RULES
from wall_e_core.pipeline import Run
from wall_e_core.ui import text

# The first lists no rows. The queue of the second is in test_map_and_review.py, and the others need a trace.
ELSEWHERE = {"no-line-breaks", "likely-wrong-label", "packing-leak", "image-tokens"}


def test_no_rule_is_left_out():
    assert {case.code for case in PLANTED} | {"benchmark-overlap"} == {rule.code for rule in RULES} - ELSEWHERE


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: case.code)
def test_the_fault_is_marked_or_the_whole_row_is_named(tmp_path, case):
    run = Run(Checker(tmp_path).recipe(case.rows(), *case.task, **case.settings))
    assert shown(run, case.code) == (case.marks, case.cells, case.says)
    report = run_checks(run)
    said = list(report.skipped.values())
    for finding in report.findings:
        said += [finding.summary, finding.effect, finding.advice, finding.fix.title if finding.fix else ""]
    assert not JARGON.findall(re.sub("<code>.*?</code>", "", text.message(" ".join(said))))


def test_a_benchmarks_item_is_marked_in_both_texts(tmp_path):
    item = sentence(500, 20)
    benchmark = write_jsonl(tmp_path / "benchmark.jsonl", [{"question": item}])
    recipe = Checker(tmp_path).recipe(planted(prose(), {3: {"text": f"Take this one: {item}. That was all."}}))
    assert shown(Run(recipe.edit("checks", against=str(benchmark))), "benchmark-overlap") == ((item, item), (), "")
