"""The layouts of well-known datasets, filled with made-up rows."""

import dataclasses
import random
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import recipe_for, write_jsonl
from hub_standin import hub  # noqa: F401
from lookalikes import makers, rows_like

from wall_e_core import presets, profiling, suggestion
from wall_e_core.config.samples import SAMPLES
from wall_e_core.pipeline import Run
from wall_e_core.storage.rows import rows_to_table
from wall_e_core.storage.values import to_rows
from wall_e_core.tokens import loading

LINES = (Path(__file__).parent / "known_layouts.txt").read_text(encoding="utf-8").splitlines()
KNOWN = dict(line.split(" -> ") for line in LINES if line and not line.startswith("#"))
BOOKKEEPING = """
    id:id uuid:hash row_number:count created_at:date updatedAt:date timestamp:id source:class split:class url:url
    annotator:class annotator_id:digit worker:name batch:digit version:digit reviewed:bool is_deleted:bool
    verified:bit word_count:count n_tokens:count confidence:share lead_time:float lang:class license:class
    status:class shard:digit file:word label_source:class labeled_by:class notes:text comment:text dataset:same
    meta:scores checksum:hash quality_score:share xq:digit zz:float
"""


def verdict_on(rows):
    return suggestion.judge(profiling.Profile(rows_to_table(rows)))


@pytest.mark.parametrize("layout", KNOWN)
def test_the_preset_and_columns_suggested(layout):
    verdict = verdict_on(rows_like(layout))
    preset, _, expected = KNOWN[layout].partition(" ")
    if preset == "none":
        assert verdict.suggested is None
        assert expected in verdict.why
        return
    assert verdict.suggested, verdict.why
    columns = verdict.suggested.guess.columns
    found = [columns[role] for role in presets.PRESETS[verdict.suggested.preset].task.roles if role in columns]
    found = " ".join(name if isinstance(name, str) else " ".join(name) for name in found)
    assert (verdict.suggested.preset, found) == (preset, expected)


@pytest.mark.parametrize("sample", SAMPLES)
def test_bookkeeping_columns_and_their_order_never_give_another_suggestion(sample):
    rows = to_rows(Run(recipe_for(f"sample:{sample}")).cleaned.table)
    expected, draw = verdict_on(rows).suggested, random.Random(sample)
    pool = [field.split(":") for field in BOOKKEEPING.split() if field.split(":")[0] not in rows[0]]
    kept = 0
    for _ in range(30):
        added = draw.sample(pool, draw.randint(2, 6))
        order = draw.sample([*rows[0], *dict(added)], len(rows[0]) + len(added))
        noisy = [row | {name: makers(draw)[kind]() for name, kind in added} for row in rows]
        choice = verdict_on([{name: row.get(name) for name in order} for row in noisy]).suggested
        if choice:
            assert (choice.preset, choice.guess.columns) == (expected.preset, expected.guess.columns), added
            kept += 1
    assert kept >= 15


def test_a_flag_beside_an_answer_is_offered_as_its_verdict():
    nearest = verdict_on(rows_like("prompt:text, response:long, is_valid:bool")).nearest
    flags = "--preset unpaired-preference --column prompt=prompt --column completion=response --column label=is_valid"
    assert flags in [choice.flags for choice in nearest]


def test_nothing_is_suggested_without_text():
    assert suggestion.suggest(profiling.Profile(pa.table({"a": [1, 2, 3], "b": [0.5, 1.5, 2.5]}))) is None


def test_the_next_suggestion_is_used_if_the_hub_lacks_the_first(hub, monkeypatch):  # noqa: F811
    preset = presets.PRESETS["classification"]
    task = dataclasses.replace(preset.task, tokenizers=("nobody/nothing", loading.TRAINED))
    monkeypatch.setattr(preset, "task", task)
    assert Run(recipe_for("sample:intents", "classification")).preset.tokenizer.name == loading.TRAINED


def test_numbers_under_the_names_of_choices_are_not_called_text(tmp_path):
    rows = [{"a": row * 1.37, "b": row * 7.1, "c": 1 / (row + 1)} for row in range(40)]
    assert "names or numbers in a, b, c" in Run(recipe_for(write_jsonl(tmp_path / "n.jsonl", rows))).verdict.why
