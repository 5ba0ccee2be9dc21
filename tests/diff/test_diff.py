"""Comparing two versions: the right counts, and the right rows side by side."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from exporting import export, reviews, streamed
from helpers import BERT, CHAT, example, hf_tokenizer, recipe_for, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core import WallEError
from wall_e_core.cli import main
from wall_e_core.diff import compare, figures, resembling
from wall_e_core.diff.figures import Change
from wall_e_core.diff.matching import UNPAIRED, Pairing
from wall_e_core.diff.rows import as_words
from wall_e_core.pipeline import Run
from wall_e_core.storage import tables


def sentence(seed):
    chance = np.random.default_rng(seed)
    return " ".join("".join(chance.choice(list("abcdefghij"), 5)) for _ in range(12))


OLD = [{"id": n, "text": sentence(n), "label": ("no", "yes")[n % 2]} for n in range(40)]
NEW = [{"id": 100, "text": sentence(100), "label": "maybe"}, *OLD[2:10], {**OLD[10], "label": "yes"}]
NEW += [{**OLD[11], "text": OLD[11]["text"] + " and more"}, *OLD[12:]]


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 16)

    def run_of(name, given):
        return Run(recipe_for(write_jsonl(tmp_path / name, given)) if isinstance(given, list) else given)

    return lambda old, new, **options: compare(run_of("old.jsonl", old), run_of("new.jsonl", new), **options)


def counts(found):
    return [found.count(kind) for kind in ("added", "removed", "changed")]


@pytest.mark.parametrize("key", ["id", None])
def test_added_removed_relabelled_and_edited_rows(diff, key):
    found = diff(OLD, NEW, key=key)
    result = found.to_dict()
    assert result["rows"] == {"added": [0], "removed": [0, 1], "changed": [[10, 9], [11, 10]]}
    assert (result["unchanged"], result["changed_columns"]) == (36, {"text": 1, "label": 1})
    pair = found.open("changed", 0)
    assert (pair.old, pair.new, pair.differing) == (OLD[10], NEW[9], ["label"])
    assert found.open("added", 0).new == NEW[0] and found.open("removed", 1).old == OLD[1]
    assert Change("label: maybe", None, 1) in found.figures["classes"]
    assert Change("label: no", 20, 18) in found.figures["classes"]
    assert Change("text: most characters", 71, 80) in found.figures["lengths"]


def test_an_edit_is_found_in_each_copy_of_a_repeated_row(diff):
    edited = [{**row, "text": row["text"] + " and more"} for row in OLD[:5]]
    found = diff(OLD[:5] * 3, edited * 2)
    assert counts(found) == [0, 5, 10]
    assert all(old % 5 == new % 5 for old, new in found.changed)


def test_ids_that_were_given_out_afresh_pair_no_strangers(diff):
    found = diff(OLD, [{**row, "id": n} for n, row in enumerate([NEW[0], *OLD[2:]])])
    assert counts(found) == [1, 2, 38] and found.changed_columns == {"id": 38}


@given(st.lists(st.integers(1, 6)), st.lists(st.integers(1, 6)))
def test_equal_rows_are_paired_as_often_as_both_have_them(old, new):
    pairing = Pairing(len(old), len(new))
    pairing.by_equal(np.array(old, np.uint64), np.array(new, np.uint64))
    partners = [at for at in pairing.partner if at != UNPAIRED]
    assert len(set(partners)) == len(partners) == (Counter(old) & Counter(new)).total()
    assert all(at == UNPAIRED or new[at] == value for value, at in zip(old, pairing.partner, strict=True))


def test_order_format_and_types_do_not_count(diff, tmp_path):
    rows = [{"n": n, "share": n / 2, "ok": n > 1, "note": None if n else "x"} for n in range(4)]
    table = pa.Table.from_pylist(rows[::-1])
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    pyarrow.parquet.write_table(table.set_column(0, "n", table["n"].cast(pa.float32())), tmp_path / "a.parquet")
    assert counts(diff(rows, recipe_for(tmp_path / "a.csv"))) == [0, 0, 0]
    found = diff(rows, recipe_for(tmp_path / "a.parquet"))
    assert counts(found) == [0, 0, 0] and found.figures["columns"] == [Change("n", "int64", "float")]

    nested = [{"turns": [{"role": "user", "text": "Hi"}, {"text": "Yes", "name": "a"}], "ids": [n]} for n in range(2)]
    keys = pa.struct(dict.fromkeys(("name", "role", "text"), pa.string()))
    schema = pa.schema({"turns": pa.list_(keys), "ids": pa.list_(pa.int8())})
    pyarrow.parquet.write_table(pa.Table.from_pylist(nested, schema), tmp_path / "b.parquet")
    assert counts(diff(nested, recipe_for(tmp_path / "b.parquet"))) == [0, 0, 0]


def test_null_empty_and_swapped_values_differ(diff):
    old = [{"k": 1, "a": None, "b": [1]}, {"k": 2, "a": "x", "b": None}, {"k": 3, "a": "y", "b": [1, 2]}]
    new = [{"k": 1, "a": "", "b": [1]}, {"k": 2, "a": "x", "b": []}, {"k": 3, "a": "y", "b": [2, 1]}]
    assert diff(old, new, key="k").changed_columns == {"a": 1, "b": 2}


def test_a_key_that_repeats_or_is_null_is_said_and_one_that_is_missing_is_refused(diff):
    old = [{"k": 1, "v": 1}, {"k": 1, "v": 2}, {"k": None, "v": 3}]
    found = diff(old, [{"k": 1, "v": 2}, {"k": 1, "v": 5}, {"k": None, "v": 4}], key="k")
    assert counts(found) == [1, 1, 1] and "null or repeats" in found.notes[0]
    with pytest.raises(WallEError, match=r"new\.jsonl: There is no column 'k'"):
        diff(old, [{"v": 1}], key="k")
    with pytest.raises(WallEError, match="no column in common"):
        diff(old, [{"w": 1}])


def test_no_rows_at_all_on_one_side(diff, tmp_path):
    nothing = recipe_for(write_jsonl(tmp_path / "a.jsonl", OLD)).with_step("where", expression="id < 0")
    assert counts(diff(OLD, nothing)) == [0, 40, 0]
    assert diff(nothing, OLD).to_dict()["added"] == 40


def test_moves_between_splits_renumbered_classes_and_findings(diff, tmp_path):
    def recipe(name, rows, **dataset):
        recipe = recipe_for(write_jsonl(tmp_path / name, rows), "classification", BERT)
        return recipe.edit("dataset", split_ratios=(0.5, 0.5), **dataset)

    later = [{"id": 100, "text": " ", "label": "maybe"}, *OLD]
    found = diff(recipe("a.jsonl", OLD), recipe("b.jsonl", later))
    assert found.moved and found.changed_columns == {"label": 40}
    assert Change("label: the id of no", 0, 1) in found.figures["classes"]
    assert ("empty-text", None, 1) in [(each.what.split()[0], each.old, each.new) for each in found.figures["findings"]]
    assert not diff(recipe("a.jsonl", OLD, split_by="content"), recipe("b.jsonl", later, split_by="content")).moved


def test_a_recipe_equals_its_export_and_its_source(diff, tmp_path):
    recipe = example("classification").edit("dataset", split_ratios=(0.8, 0.2))
    export(recipe, tmp_path / "out", format="jsonl")
    for other in (recipe_for(tmp_path / "out"), recipe_for("sample:intents")):
        found = diff(recipe, other)
        assert (counts(found), found.unchanged, found.moved) == ([0, 0, 0], 32, 0)
    assert counts(diff(recipe_for("sample:intents"), recipe_for(tmp_path / "out"))) == [0, 0, 0]


def test_the_first_token_and_label_that_differ(diff, tmp_path):
    recipe = example("sft").edit("export", source_columns=False)
    export(recipe, tmp_path / "out")
    everything = diff(recipe_for(tmp_path / "out"), recipe.edit("preset", loss="all"))
    assert everything.changed_columns == {"labels": 12}
    first = everything.open("changed", 0).first_differences[0]
    assert (first.position, first.old.id, first.new.text) == (0, -100, "<|im_start|>")

    assert as_words(everything.old, "labels", [-100, -100, 2]) == "[not trained]<|im_end|>"

    ids = Run(recipe).tokens.table["input_ids"].to_pylist()
    doubled = diff(recipe_for(tmp_path / "out"), [{"input_ids": [1, *row[:-1]]} for row in ids[::-1]])
    assert doubled.to_dict()["rows"]["changed"] == [[n, 11 - n] for n in range(12)]
    first = doubled.to_dict()["first_differences"][0]
    assert (first["position"], first["after"], first["new"]["id"]) == (1, "<|im_start|>", 1)
    assert first["old"]["text"] == hf_tokenizer(CHAT).decode(ids[0][1])


def test_rows_of_several_sequences(diff):
    recipe = example("multiple-choice").edit("export", source_columns=False)
    longest = max(len(ids) for row in Run(recipe).tokens.table["input_ids"].to_pylist() for ids in row)
    found = diff(recipe, recipe.edit("preset", max_length=longest - 1))
    assert counts(found)[:2] == [0, 0] and found.open("changed", 0).first_differences[0].sequence is not None


def test_what_is_not_compared_is_said(diff, tmp_path, monkeypatch):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", reviews(50)))
    found = diff(recipe, streamed(recipe).edit("dataset", preview_rows=20))
    assert (counts(found), found.not_covered) == ([0, 0, 0], 30) and "first 20" in found.notes[0]
    monkeypatch.setattr(figures, "CHECKED_ROWS", 10)
    monkeypatch.setattr(resembling, "MAX_RUNS", 8)
    found = diff(OLD, [{**row, "text": row["text"] + "!"} for row in OLD])
    assert counts(found) == [40, 40, 0] and [note[:8] for note in found.notes] == ["Too many", "Findings"]


def test_the_command(tmp_path, capsys):
    files = [str(write_jsonl(tmp_path / name, rows)) for name, rows in (("a.jsonl", OLD), ("b.jsonl", NEW))]
    with pytest.raises(SystemExit, match="0"):
        main(["diff", *files, "--key", "id", "--json"])
    assert json.loads(capsys.readouterr().out)["changed"] == 2
    with pytest.raises(SystemExit, match="0"):
        main(["diff", *files])
    printed = capsys.readouterr().out
    assert "1 added, 2 removed, 2 changed" in printed and "Changed: row 10, now row 9" in printed
    with pytest.raises(SystemExit, match="2"):
        main(["diff", files[0], str(tmp_path / "absent.csv")])
