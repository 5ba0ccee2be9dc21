"""The card, the README and the recipe: true, private, literal and enough to run again."""

import ast
import json
import shutil

import datasets
import pytest
from exporting import FORMATS, card_of, export, files_of, hash_of, rerun, reviews, rows_of, script_of
from helpers import BERT, GPT2, example, hf_tokenizer, recipe_for, write_jsonl
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from wall_e_core import WallEWarning, check_dataset, export_dataset
from wall_e_core.export import save_tables
from wall_e_core.storage import cache
from wall_e_core.storage.rows import rows_to_table
from wall_e_core.tokens import loading

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "![a](http://localhost/a.png)",
    "`` ` **b**\n# c",
    "'; DROP TABLE t; --",
    '"""\nraise SystemExit\\',
    "../../up",
]


def test_the_hub_client_parses_the_readme(tmp_path):
    metadata = {"description": "About\n\n---\n\nit", "language": "en, no", "license": "Apache 2.0"}
    recipe = example("classification").edit("dataset", metadata=metadata, split_ratios=(0.5, 0.5))
    export(recipe, tmp_path / "out", format="parquet")
    card = DatasetCard.load(tmp_path / "out/README.md")
    assert (card.data.language, card.data.license) == (["en", "no"], "apache-2.0")
    assert card.data.task_categories == ["text-classification"]
    assert [each["split"] for each in card.data["configs"][0]["data_files"]] == ["train", "test"]
    assert metadata["description"] in card.text and hash_of(tmp_path / "out") in card.text


def test_token_statistics_are_those_of_the_tokenizer(tmp_path):
    rows = [row for row in reviews(60) if row["text"]]
    export(recipe_for(write_jsonl(tmp_path / "in.jsonl", rows), "classification", BERT, max_length=8), tmp_path / "o")
    lengths = [len(ids) for ids in hf_tokenizer(BERT)([row["text"] for row in rows])["input_ids"]]
    tokens = card_of(tmp_path / "o")["provenance"]["tokens"]
    assert (tokens["sequences"], tokens["longest"]) == (len(rows), 8)
    assert tokens["total"] == sum(min(length, 8) for length in lengths)
    assert tokens["sequences_over_length"] == sum(length > 8 for length in lengths) > 0


def test_trained_tokens_are_counted_where_tokens_have_labels(tmp_path):
    export(example("sft"), tmp_path / "sft")
    labels = [label for row in rows_of(tmp_path / "sft")["all"] for label in row["labels"]]
    assert card_of(tmp_path / "sft")["provenance"]["tokens"]["trained"] == len(labels) - labels.count(-100)
    export(example("classification"), tmp_path / "classes")
    assert "trained" not in card_of(tmp_path / "classes")["provenance"]["tokens"]


def test_the_card_has_the_findings_of_an_earlier_check_of_the_same_data_only(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", list(reviews(30)) * 2), "classification", BERT)
    assert card_of(export_dataset(recipe, tmp_path / "before"))["provenance"]["findings"] == "no check was run"
    check_dataset(recipe)
    findings = card_of(export_dataset(recipe, tmp_path / "after"))["provenance"]["findings"]
    assert "empty-text" in [finding["code"] for finding in findings]
    assert "`empty-text`" in (tmp_path / "after/README.md").read_text(encoding="utf-8")
    other = export_dataset(recipe.with_step("deduplicate"), tmp_path / "other")
    assert card_of(other)["provenance"]["findings"] == "no check was run"


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_chinese_is_readable_in_every_file(tmp_path, format):
    rows = [{"评论": text, "标签": "好评", "词": ["好评"]} for text in ("好评如潮", "", "很好")]
    recipe = recipe_for(write_jsonl(tmp_path / "好评.jsonl", rows), "classification", BERT)
    recipe = recipe.edit("preset", columns={"text": "评论", "label": "标签"})
    export(recipe.edit("dataset", metadata={"description": "好评"}), tmp_path / "o", format=format, dropped_rows=True)
    for name, content in files_of(tmp_path / "o").items():
        assert "\\u" not in content.decode(), name
        assert "好评" in content.decode() or name == "load_export.py", name


@pytest.mark.parametrize("format", FORMATS)
def test_no_token_or_absolute_path_is_in_any_file(tmp_path, monkeypatch, format):
    hf_tokenizer(BERT).save_pretrained(tmp_path / "mine")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up_for_this_test")
    source = write_jsonl(tmp_path / "in.jsonl", reviews(20))
    source.write_text(source.read_text() + "{broken\n")
    recipe = recipe_for(source, "classification", str(tmp_path / "mine")).edit("checks", against=str(source))
    export(recipe, tmp_path / "out", format=format, dropped_rows=True)
    files = files_of(tmp_path / "out")
    assert "tokenizer/tokenizer.json" in files
    for name, content in files.items():
        for private in (tmp_path.name, str(tmp_path.parent), "hf_made_up", "/.cache/"):
            assert private.encode() not in content, name


def test_the_recipe_does_not_name_the_home_folder(tmp_path, monkeypatch):
    (tmp_path / "alice").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    export(recipe_for(write_jsonl(tmp_path / "alice/in.jsonl", reviews(5))), tmp_path / "out")
    assert not any(b"alice" in content for content in files_of(tmp_path / "out").values())
    rerun(tmp_path / "out", tmp_path / "again")
    assert hash_of(tmp_path / "again") == hash_of(tmp_path / "out")
    assert not any(b"alice" in content for content in files_of(tmp_path / "again").values())


@pytest.mark.parametrize("format", FORMATS)
def test_hostile_columns_and_labels_stay_text(tmp_path, format):
    rows = [{"text": "a b", **dict.fromkeys(HOSTILE, label)} for label in HOSTILE]
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", rows), "classification", BERT, label_name=HOSTILE[4] + "!")
    recipe = recipe.edit("preset", columns={"text": "text", "label": HOSTILE[0]})
    recipe = recipe.with_step("strip", column=HOSTILE[2]).edit("dataset", metadata={HOSTILE[1]: 1, "name": HOSTILE[0]})
    export(recipe, tmp_path / "out", format=format)
    assert card_of(tmp_path / "out")["provenance"]["label_names"] == sorted(HOSTILE)
    for read in (rows_of(tmp_path / "out")["all"], script_of(tmp_path / "out")["train"]):
        assert [{name: row[name] for name in rows[0]} for row in read] == rows
    html = MarkdownIt().render(DatasetCard.load(tmp_path / "out/README.md").text)
    assert "&lt;img" in html and not any(tag in html for tag in ("<img", "<a ", "<strong", "<h1>c"))
    assert not any(isinstance(n, ast.Raise) for n in ast.walk(ast.parse(files_of(tmp_path / "out")["load_export.py"])))
    rerun(tmp_path / "out", tmp_path / "again")
    assert hash_of(tmp_path / "again") == hash_of(tmp_path / "out")


@pytest.mark.parametrize("format", FORMATS)
def test_hostile_split_names_stay_inside_the_folder(tmp_path, format):
    names = [*HOSTILE, str(tmp_path / "absolute"), "..", "", "Train", "train", "dataset", "训练", "𠀀" * 200]
    splits = {name: rows_to_table([{"n": index, "t": "x"}]) for index, name in enumerate(names)}
    out = save_tables(tmp_path / "a/b/out", splits, metadata={}, recipe=None, reading=None, format=format)
    assert all(path.is_relative_to(out) for path in tmp_path.rglob("*") if path.is_file())
    assert [rows[0]["n"] for rows in rows_of(out).values()] == list(range(len(names)))
    assert {name: rows[0]["n"] for name, rows in script_of(out)["data"].items()} == {
        name: index for index, name in enumerate(card_of(out)["splits"])
    }


@pytest.mark.parametrize("tokenizer", [GPT2, "local", "trained-on-data"])
def test_the_recipe_gives_the_same_content_again_even_after_a_move(tmp_path, monkeypatch, tokenizer):
    (tmp_path / "here").mkdir()
    if tokenizer == "local":
        hf_tokenizer(BERT).save_pretrained(tokenizer := str(tmp_path / "mine"))
    recipe = recipe_for(write_jsonl(tmp_path / "here/in.jsonl", reviews(200)), "classification", tokenizer)
    recipe = recipe.with_step("shuffle").edit("dataset", split_ratios=(0.8, 0.2), stratify="label", seed=7)
    export(recipe, tmp_path / "here/deep/out")
    expected = hash_of(tmp_path / "here/deep/out")
    shutil.rmtree(tmp_path / "mine", ignore_errors=True)
    (tmp_path / "here/deep/out").rename(moved := tmp_path / "moved")
    # From beside the source, with nothing remembered.
    monkeypatch.chdir(tmp_path / "here")
    cache.clear()
    loading.train.cache_clear()
    assert rerun(moved, tmp_path / "again") == []
    assert hash_of(tmp_path / "again") == expected
    first = script_of(moved)["train"][0]
    assert script_of(moved)["tokenizer"](first["text"])["input_ids"] == first["input_ids"]


def test_a_changed_source_is_announced(tmp_path):
    export(recipe_for(write_jsonl(tmp_path / "in.jsonl", reviews(5))), tmp_path / "out")
    write_jsonl(tmp_path / "in.jsonl", reviews(6))
    with pytest.warns(WallEWarning, match="The source changed"):
        export_dataset(tmp_path / "out/recipe.yaml", tmp_path / "again")
    assert rerun(tmp_path / "again", tmp_path / "third") == []


def test_datasets_does_not_mistake_one_export_for_another(tmp_path):
    for count in (3, 4):
        export(recipe_for(write_jsonl(tmp_path / "in.jsonl", reviews(count))), tmp_path / str(count))
    states = [json.loads((tmp_path / f"{count}/dataset/state.json").read_bytes()) for count in (3, 4)]
    assert states[0]["_fingerprint"] != states[1]["_fingerprint"]
    assert len(datasets.load_from_disk(tmp_path / "4/dataset")) == 4
