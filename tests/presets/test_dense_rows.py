"""With the limits made small: a row of very many values is stored whole, and only shown with a note or refused."""

import csv
import json
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BERT, recipe_for, run_rows, write_jsonl

from wall_e_core import api
from wall_e_core.checks import page
from wall_e_core.checks.recipes import run_checks
from wall_e_core.errors import NoRoom, WallEError
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.records import row_hashes
from wall_e_core.profiling import profile
from wall_e_core.storage import excerpts, weight
from wall_e_core.storage.excerpts import NOT_SHOWN
from wall_e_core.storage.tables import numbered
from wall_e_core.storage.text import as_text
from wall_e_core.storage.values import to_rows, to_values
from wall_e_core.ui import cases

DENSE = {
    "words": lambda count: ["word"] * count,
    "numbers": lambda count: [0.5] * count,
    "lists": lambda count: [[0.5]] * count,
    "objects": lambda count: [{"score": 0.5}] * count,
    "mixed": lambda count: [0.5, "word"] * count,
    "field": lambda count: {"scores": [0.5] * count},
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(excerpts, "SHOWN_BYTES", 10_000)
    monkeypatch.setattr(weight, "PIECE_BYTES", 3000)
    monkeypatch.setattr(weight, "MAX_ROW_BYTES", 30_000)


def rows_with(extra):
    return [
        {"text": f"Review {row}", "label": row % 2, "extra": extra(count)} for row, count in enumerate((2000, 1, 2, 3))
    ]


def python_bytes(value):
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sys.getsizeof(value) + sum(map(python_bytes, parts))


@pytest.mark.parametrize("extra", DENSE.values(), ids=DENSE)
def test_a_weight_is_near_what_python_takes(tmp_path, extra):
    column = run_rows(tmp_path, rows_with(extra)).rows.table["extra"]
    assert 0.9 < weight.weight(column[:1]) / python_bytes(extra(2000)) < 2.5


@pytest.mark.parametrize("seed", range(20))
def test_halving_finds_the_rows_that_weighing_each_would(seed):
    draw = random.Random(seed)
    lists = [None if draw.random() < 0.1 else [1] * draw.choice([0, 3, 30, 60]) for _ in range(draw.randrange(40))]
    cut = draw.randrange(len(lists) + 1)
    columns = [
        pa.chunked_array([lists[:cut], lists[cut:]], pa.list_(pa.int64())),
        pa.array([json.dumps(["a, b"] * draw.choice([0, 20])) for _ in lists], pa.json_()),
    ]
    each = [sum(weight.weight(column[row : row + 1]) for column in columns) for row in range(len(lists))]
    assert weight.heavy_rows(columns, 2500) == [row for row, total in enumerate(each) if total > 2500]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        (pa.large_list(pa.int8()), [1] * 900),
        (pa.list_(pa.float32(), 900), [1.0] * 900),
        (pa.list_view(pa.int8()), [1] * 900),
        (pa.map_(pa.string(), pa.int8()), [(str(key), 1) for key in range(900)]),
        (pa.list_(pa.dictionary(pa.int8(), pa.string())), ["a"] * 900),
    ],
    ids=str,
)
def test_every_kind_of_list_is_weighed(kind, cell):
    column = pa.array([None, cell], kind)
    assert to_values(column[:1]) == [None]
    with pytest.raises(NoRoom):
        to_values(column)


def test_a_long_text_inside_json_is_one_value():
    cell = {"text": 'He said "go", [twice]. ' * 5000}
    assert to_values(pa.array([json.dumps(cell)], pa.json_())) == [cell]


def test_many_light_rows_are_no_heavy_one():
    table = numbered(pa.table({"ids": [[1] * 100] * 500}))
    assert excerpts.shown_rows(table) == to_rows(table) == [{"ids": [1] * 100}] * 500


def test_columns_share_the_allowance_of_their_row():
    table = numbered(pa.table({"few": [[1], [1]], **{f"ids{column}": [[1] * 200, [1]] for column in range(4)}}))
    heavy, light = excerpts.shown_rows(table)
    assert list(heavy.values()) == [[1], *[NOT_SHOWN] * 4]
    assert list(light.values()) == [[1]] * 5
    with pytest.raises(NoRoom, match=r"Row 0 is too large.* too many values.* in ids0"):
        to_rows(table)


@pytest.mark.parametrize("extra", DENSE.values(), ids=DENSE)
@pytest.mark.filterwarnings("ignore:The values of extra vary")
def test_a_dense_cell_that_no_preset_reads_stops_nothing(tmp_path, extra):
    rows = rows_with(extra)
    source = write_jsonl(tmp_path / "rows.jsonl", rows)
    recipe = recipe_for(source, "classification", BERT).edit("batching", sampler="sequential")
    assert api.inspect_dataset(recipe)["case"] == {**rows[0], "extra": NOT_SHOWN}
    assert not [why for why in api.check_dataset(recipe).skipped.values() if "too many values" in why]

    batch = api.preview_batch(recipe)
    assert [row["extra"] for row in batch.rows] == [NOT_SHOWN, extra(1), extra(2), extra(3)]
    assert batch.tensors["labels"].tolist() == [0, 1, 0, 1]

    out = api.export_dataset(recipe.edit("export", format="parquet"), tmp_path / "out")
    assert f"extra: {NOT_SHOWN}" in (out / "dataset_case.txt").read_text()
    [cell] = pq.read_table(out / "dataset")["extra"][:1].to_pylist()
    assert json.dumps(cell).count(",") == json.dumps(extra(2000)).count(",")


@pytest.mark.parametrize("extra", DENSE.values(), ids=DENSE)
@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.filterwarnings("ignore:CSV has no types")
def test_a_dense_row_is_exported_whole(tmp_path, extra, kind):
    rows = rows_with(extra)
    recipe = recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows)).edit("export", format=kind)
    [path] = (api.export_dataset(recipe, tmp_path / "out") / "dataset").iterdir()
    with path.open(encoding="utf-8-sig", newline="") as file:
        if kind == "jsonl":
            assert list(map(json.loads, file)) == rows
        else:
            assert [json.loads(row["extra"]) for row in csv.DictReader(file)] == [row["extra"] for row in rows]


@pytest.mark.parametrize("seed", range(20))
def test_texts_and_row_keys_do_not_depend_on_the_pieces(monkeypatch, seed):
    draw = random.Random(seed)

    def some(make):
        return [None if draw.random() < 0.1 else make() for _ in range(draw.choice([0, 1, 8]))]

    def item():
        return {"z": some(lambda: draw.choice(['"猫"', "[", "\n"])), "a é": {"n": some(draw.random), "b": b"x"}}

    table = pa.table(
        {
            "typed": [[item(), *some(item)] for _ in range(5)],
            "free": pa.array([json.dumps({"z": some(draw.random), "a": 1}) for _ in range(5)], pa.json_()),
        }
    )[1:]
    results = []
    for limit in (10**9, 3000, 800):
        monkeypatch.setattr(weight, "PIECE_BYTES", limit)
        results.append((list(map(as_text, table.columns)), row_hashes(table, "train").tolist()))
    assert results[0] == results[1] == results[2]


def test_a_dense_row_that_the_preset_reads_is_refused_and_can_be_dropped(tmp_path):
    span = {"start": 0, "end": 3, "label": "PER"}
    rows = [{"text": f"Ada sails {count}", "spans": [span] * count} for count in (1, 2000, 1)]
    run = run_rows(tmp_path, rows, "token-classification", BERT)
    with pytest.raises(NoRoom, match=r"Row 1 is too large.* in spans.* rows: \[1\]"):
        _ = run.tokens
    without = Run(run.recipe.replace(steps=[run.keyed_step("rows", rows=[1])]))
    assert without.tokens.table["__row__"].to_pylist() == [0, 2]


def test_a_step_names_the_row_that_it_has_no_room_for(tmp_path):
    run = run_rows(tmp_path, [{"free": " a "}, {"free": [" a "] * 2000}])
    with pytest.raises(WallEError, match=r"Step 1.*Row 1 is too large.* in free"):
        _ = Run(run.recipe.replace(steps=[{"kind": "strip", "column": "free"}])).rows


def test_a_check_that_has_no_room_is_skipped(tmp_path):
    rows = [{"input_ids": [7] * size} for size in (5, 2000, 5)]
    report = run_checks(run_rows(tmp_path, rows, "pretokenized", BERT))
    assert "Row 1 is too large. It holds too many values" in report.skipped["ragged-batch"]
    assert "duplicate-rows" in [finding.code for finding in report.findings]


def test_a_report_has_a_note_for_a_cell_whose_start_is_heavy():
    table = numbered(pa.table({"rows": [[[1] * 2000], [[1]]]}))
    assert page.examples(table, [0, 1]) == {0: {"rows": NOT_SHOWN}, 1: {"rows": "[[1]]"}}


@pytest.mark.parametrize("extra", [DENSE["mixed"], lambda count: [{"a": " X "}, {"b": [" Y "]}] * count])
@pytest.mark.parametrize("kind", ["strip", "lowercase"])
def test_a_step_changes_every_item_of_a_dense_list(tmp_path, monkeypatch, extra, kind):
    run = run_rows(tmp_path, [{"extra": [" A ", *extra(count)]} for count in (500, 1)])
    step = Run(run.recipe.replace(steps=[{"kind": kind, "column": "extra"}])).step(0)[0]
    in_pieces = step.apply(run.rows.table)
    monkeypatch.setattr(weight, "PIECE_BYTES", 10**9)
    assert in_pieces == step.apply(run.rows.table) != run.rows.table


def test_a_profile_keeps_the_start_of_a_huge_text_and_all_of_one_that_spells_json(monkeypatch):
    monkeypatch.setattr(profile, "MAX_CHARACTERS", 100)
    text = "A long day. " * 50
    turns = [{"role": "user", "content": text}]
    columns = profile.Profile(pa.table({"text": [text], "turns": [turns], "spelt": [json.dumps(turns)]})).columns
    assert columns["text"].values == [text[:100]]
    assert columns["turns"].values == [[{"role": "user", "content": text[:100]}]]
    assert columns["spelt"].values == [json.dumps(turns)]


@pytest.mark.parametrize("columns", [{"words": "words", "tags": "tags"}, {}], ids=["drawn", "listed"])
def test_a_case_has_a_note_for_each_dense_cell(columns):
    row = numbered(pa.table({"title": ["Harbour"], "words": [["rain"] * 2000], "tags": [["O"] * 2000]}))
    drawn = str(cases.case(row, "token-classification", columns))
    assert drawn.count(NOT_SHOWN) == 2
    assert "Harbour" in drawn
