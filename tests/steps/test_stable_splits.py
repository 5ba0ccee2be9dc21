"""With split_by: content, a later delivery leaves the rows where they were."""

import datasets
import numpy as np
import pyarrow as pa
import pytest
from exporting import card_of, export, rerun, reviews, rows_of, streamed
from helpers import BERT, recipe_for, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.checks import run_checks
from wall_e_core.config.source import DatasetConfig
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.split import split_table
from wall_e_core.storage.rows import rows_to_table

THREE = (0.8, 0.1, 0.1)
ROWS = [{"text": f"question {n}", "label": f"class {n % 7}", "user": n // 4} for n in range(1000)]


def splits(rows, ratios=THREE, **settings):
    """Each row's split, in the rows' order."""
    config = DatasetConfig(path="x", split_ratios=ratios, split_by="content", **settings)
    where = {at: name for name, part in split_table(rows_to_table(rows), config).items() for at in part.tolist()}
    return [where[at] for at in range(len(rows))]


def by_text(rows, **settings):
    return dict(zip((row["text"] for row in rows), splits(rows, **settings), strict=True))


def test_the_hash_never_changes():
    held_out = [at for at, name in enumerate(splits(ROWS)[:40]) if name == "test"]
    assert held_out == [9, 23, 32]


@pytest.mark.parametrize("settings", [{}, {"group": "user"}, {"keep_together": ("text",)}, {"shuffle": False}])
@given(seed=st.integers(0, 2**32 - 1))
def test_adding_dropping_and_reordering_rows_moves_no_other(settings, seed):
    chance = np.random.default_rng(seed)
    later = [{"text": f"new {n}", "label": "new", "user": f"u{n}", "note": "late"} for n in range(30)]
    later += [ROWS[at] for at in chance.permutation(400)[:300]]
    before, after = by_text(ROWS[:400], seed=seed, **settings), by_text(later, seed=seed, **settings)
    assert all(before[text] == split for text, split in after.items() if text in before)


def test_the_sizes_are_near_the_ratios_and_the_seed_matters():
    names, counts = np.unique(splits(ROWS), return_counts=True)
    assert dict(zip(names, counts / 1000, strict=True)) == pytest.approx(
        {"train": 0.8, "valid": 0.1, "test": 0.1}, abs=0.03
    )
    assert splits(ROWS, seed=1) != splits(ROWS, seed=2)


def test_copies_and_groups_stay_together_and_rows_without_a_group_do_not():
    shouted = [{**row, "text": f" {row['text'].upper()}"} for row in ROWS]
    assert splits(ROWS + shouted) == splits(ROWS) * 2
    assert all(len(set(four)) == 1 for four in np.reshape(splits(ROWS, group="user"), (-1, 4)))
    assert len(set(splits([{**row, "user": None} for row in ROWS], group="user")[:100])) == 3
    linked = [{"text": f"question {n // 2}", "user": (n + 1) // 2 if n % 4 in (1, 2) else -n} for n in range(400)]
    assert all(
        len(set(four)) == 1 for four in np.reshape(splits(linked, group="user", keep_together=("text",)), (-1, 4))
    )


def test_with_the_input_named_even_the_relabelled_row_stays():
    relabelled = [{**row, "label": "other"} for row in ROWS]
    assert splits(relabelled, keep_together=("text",)) == splits(ROWS, keep_together=("text",))


@given(st.integers(1, 12), st.sampled_from([THREE, (0.1, 0.9)]), st.sampled_from([None, "label"]))
def test_tiny_data_fills_every_split_that_it_can(count, ratios, stratify):
    found = splits(ROWS[:count], ratios, stratify=stratify)
    assert "train" in found and len(set(found)) == min(count, len(ratios))


@given(st.integers(0, 399))
def test_stratifying_keeps_the_shares_and_a_row_less_moves_one_at_each_boundary_of_its_class(gone):
    rows = ROWS[:400]
    before, after = by_text(rows, stratify="label"), by_text(rows[:gone] + rows[gone + 1 :], stratify="label")
    moved = [row for row in rows if after.get(row["text"], before[row["text"]]) != before[row["text"]]]
    assert len(moved) <= 2 and all(row["label"] == rows[gone]["label"] for row in moved)
    own = [before[row["text"]] for row in rows if row["label"] == rows[gone]["label"]]
    assert abs(own.count("train") - 0.8 * len(own)) < 1 and abs(own.count("test") - 0.1 * len(own)) < 1


def test_no_rows_make_an_empty_training_split():
    config = DatasetConfig(path="x", split_ratios=THREE, split_by="content")
    assert list(split_table(pa.table({"text": pa.array([], pa.string())}), config)) == ["train"]


@pytest.mark.parametrize("preset", [None, "classification"])
def test_a_stream_splits_as_a_map_dataset_does(tmp_path, preset):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", reviews(200)), preset, BERT)
    recipe = recipe.edit("dataset", split_ratios=THREE, split_by="content", shuffle=False)
    assert "near the ratios" in export(recipe, tmp_path / "map")[0]
    export(streamed(recipe), tmp_path / "stream")
    assert rows_of(tmp_path / "stream") == rows_of(tmp_path / "map")


def with_copies():
    chance = np.random.default_rng(0)
    texts = [" ".join("".join(chance.choice(list("abcdefgh"), 6)) for _ in range(9)) for _ in range(150)]
    copies = texts[:30] + [text + " ok" for text in texts[20:90]] + [text + " no" for text in texts[60:90]]
    return [{"id": n, "text": text, "label": "ab"[len(text) % 2]} for n, text in enumerate(texts + copies)]


@pytest.mark.parametrize("split_by", ["position", "content"])
@pytest.mark.parametrize("settings", [{}, {"stratify": "label"}, {"group": "id"}])
def test_one_fix_leaves_no_leak_exact_or_near(tmp_path, split_by, settings):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", with_copies()))
    run = Run(recipe.edit("dataset", split_ratios=(0.6, 0.2, 0.2), split_by=split_by, **settings))
    leaks = [finding for finding in run_checks(run).findings if finding.code == "split-leakage"]
    assert [finding.severity for finding in leaks] == ["warning", "note"]
    assert leaks[0].fix == leaks[1].fix
    fixed = Run(leaks[0].fix.change(run.recipe))
    assert "split-leakage" in run_checks(fixed).passed
    if split_by == "content" and "stratify" not in settings:
        assert fixed.rows.splits["test"] == run.rows.splits["test"]


def labelled(names):
    return [{"text": f"a question about {name}, {n}", "label": name} for n in range(3) for name in names]


def test_an_exported_recipe_gives_a_new_class_a_new_id(tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", labelled(["cards", "loans", "rates"]))
    export(recipe_for(source, "classification", BERT, columns={"text": "text", "label": "label"}), tmp_path / "old")
    write_jsonl(source, labelled(["atm", "cards", "rates"]))
    rerun(tmp_path / "old", tmp_path / "new")
    assert card_of(tmp_path / "new")["provenance"]["label_names"] == ["cards", "loans", "rates", "atm"]
    ids = {row["source_label"]: row["label"] for row in rows_of(tmp_path / "new")["all"]}
    assert ids == {"cards": 0, "rates": 2, "atm": 3}


def test_pinned_names_renumber_a_class_label_column(tmp_path):
    data = datasets.Dataset.from_list(labelled(["atm", "cards"])).class_encode_column("label")
    data.save_to_disk(tmp_path / "saved")
    run = Run(recipe_for(tmp_path / "saved", "classification", BERT, label_names=["cards", "loans"]))
    assert run.preset.label_names == ["cards", "loans", "atm"]
    assert run.tokens.table["label"].to_pylist()[:2] == [2, 0]


@pytest.mark.parametrize(("preset", "sample"), [("multi-label", "topics"), ("token-classification", "entities")])
def test_every_preset_with_classes_follows_the_pinned_names(preset, sample):
    recipe = recipe_for(f"sample:{sample}", preset, BERT)
    names = Run(recipe).preset.label_names
    assert Run(recipe.edit("preset", label_names=names[:0:-1])).preset.label_names == names[::-1]
