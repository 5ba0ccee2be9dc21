"""The README says what the files hold, and no more."""

import json
import re
import statistics
from collections import Counter

import datasets
import pytest
from exporting import export, reviews, rows_of, streamed
from helpers import BERT, EXAMPLES, REPOSITORY, example, recipe_for, write_jsonl
from hub_standin import hub  # noqa: F401
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from wall_e_core import Recipe, check_dataset, export_dataset
from wall_e_core.export.readme import is_unedited
from wall_e_core.export.save import run_contents
from wall_e_core.pipeline import Run


def text_of(out):
    return (out / "README.md").read_text(encoding="utf-8")


def tables_of(text):
    """Each table's rows as a reader sees them, under the table's headings."""
    found, tokens = {}, MarkdownIt().enable("table").parse(text)
    rows = None
    for token in tokens:
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and rows:
            rows[-1].append("".join(child.content for child in token.children))
        elif token.type == "table_close":
            found[" / ".join(rows[0])], rows = rows[1:], None
    return found


@pytest.fixture
def recipe(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "moods.jsonl", reviews(200)), "classification", BERT, max_length=9)
    recipe = recipe.with_step("where", expression="id % 7 > 0").with_step("lowercase", column="text")
    return recipe.edit("dataset", split_ratios=(0.8, 0.2))


@pytest.mark.parametrize("as_stream", [False, True])
def test_the_tables_are_those_of_the_files(tmp_path, recipe, as_stream):
    export(streamed(recipe) if as_stream else recipe, tmp_path / "out")
    rows, tables = rows_of(tmp_path / "out"), tables_of(text_of(tmp_path / "out"))
    assert [row[:2] for row in tables["Split / Rows / Share"]] == [[name, str(len(own))] for name, own in rows.items()]
    assert [row[0] for row in tables["Column / Type / Holds"]] == list(rows["train"][0])
    train, test = (Counter((row["label"], row["source_label"]) for row in own) for own in rows.values())
    assert tables["Id / Class / train / test"] == [
        [str(key[0]), key[1], str(train[key]), str(test[key])] for key in sorted(train + test)
    ]
    lengths = [len(row["input_ids"]) for row in rows["test"]]
    measured = [len(lengths), sum(lengths), min(lengths), statistics.median_low(lengths), 9, 9]
    assert tables["Split / Sequences / Tokens / Shortest / Median / 95th percentile / Longest"][1][1:] == [
        str(figure) for figure in measured
    ]
    assert [row[1] for row in tables["Why rows were left out / Rows"]] == ["29", "17"]
    if not as_stream:
        assert [row[1] for row in tables["Step / Rows removed"]] == ["29", "0"]
    assert f"text: {rows['train'][0]['text']}" in text_of(tmp_path / "out")


def test_the_preview_is_the_readme_but_for_the_hash(tmp_path, recipe):
    contents = run_contents(Run(recipe))
    export(recipe, tmp_path / "out")
    assert tables_of(contents.readme(contents.card(), "out")) == tables_of(text_of(tmp_path / "out"))


def test_what_is_not_known_is_marked_until_the_author_says(tmp_path, recipe):
    export(recipe, tmp_path / "bare")
    card = DatasetCard.load(tmp_path / "bare/README.md")
    assert card.text.count("*To fill in*") == 4 and "# moods\n" in card.text
    assert (card.data.size_categories, card.data.license, card.data.language) == (["n<1K"], None, None)
    metadata = {"name": "Moods", "description": "Made up.", "language": ["en", "zh"], "license": "mit"}
    export(recipe.edit("dataset", metadata=metadata), tmp_path / "full")
    card = DatasetCard.load(tmp_path / "full/README.md")
    assert card.data.pretty_name == "Moods" and "- Language: en, zh" in card.text
    # The licence that the author gives the export says nothing of the source's.
    assert card.text.count("*To fill in*") == 1


def test_rows_without_tokens_have_their_task_and_classes(tmp_path):
    export(recipe_for("sample:intents"), tmp_path / "out")
    counts = Counter(row["intent"] for row in rows_of(tmp_path / "out")["all"])
    assert dict(tables_of(text_of(tmp_path / "out"))["Class / train"]) == {k: str(n) for k, n in counts.items()}
    assert DatasetCard.load(tmp_path / "out/README.md").data.task_categories == ["text-classification"]


def test_open_findings_are_apart_from_the_accepted(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", list(reviews(30)) * 2), "classification", BERT)
    recipe = recipe.edit("checks", accepted=["duplicate-rows"])
    check_dataset(recipe)
    tables = tables_of(text_of(export_dataset(recipe, tmp_path / "out")))
    assert [row[0] for row in tables["Accepted as known and fine / Severity / Source rows"]] == ["duplicate-rows"]
    still_open = [row[0] for row in tables["Open finding / Severity / Source rows"]]
    assert "empty-text" in still_open and "duplicate-rows" not in still_open


def test_a_mixtures_sources_have_their_licences_and_shares(tmp_path, hub):  # noqa: F811
    lines = "".join(json.dumps({"instruction": f"Count to {n}", "output": f"Done {n}"}) + "\n" for n in range(6))
    hub.add("acme/counts", {"README.md": "---\nlicense: cc-by-4.0\n---\n", "train.jsonl": lines})
    mix = [{"path": "acme/counts", "weight": 2}, {"path": "sample:chat"}]
    export(Recipe.parse({"dataset": {"mix": mix}}), tmp_path / "out")
    tables = tables_of(text_of(tmp_path / "out"))
    assert [row[:2] for row in tables["Source / Licence / Version"]] == [
        ["acme/counts", "cc-by-4.0"],
        ["sample:chat", "To fill in"],
    ]
    assert tables["Source / Weight / Training rows"][0] == ["acme/counts", "2", "12 (50.0%)"]
    assert "  user: Count to 0\n  assistant: Done 0" in text_of(tmp_path / "out")


@pytest.mark.parametrize("format", ["arrow", "parquet", "jsonl"])
def test_the_loading_snippet_runs(tmp_path, monkeypatch, format):
    export(recipe_for("sample:intents").edit("dataset", split_ratios=(0.5, 0.5)), tmp_path / "out", format=format)
    code = re.search(r"```python\n(.*?)```", text_of(tmp_path / "out"), re.DOTALL)[1]
    monkeypatch.syspath_prepend(tmp_path / "out")
    namespace = {}
    exec(code.replace('"PATH', f'"{(tmp_path / "out").as_posix()}'), namespace)
    assert isinstance(namespace["data"], datasets.DatasetDict) and len(namespace["data"]["test"]) == 16


@pytest.mark.parametrize("preset", EXAMPLES)
def test_every_preset_has_lengths_and_an_example(preset):
    contents = run_contents(Run(example(preset).edit("export", source_columns=False)))
    card = contents.card()
    text = contents.readme(card, "out")
    (lengths,) = tables_of(text)["Split / Sequences / Tokens / Shortest / Median / 95th percentile / Longest"]
    assert lengths[2] == f"{card['provenance']['tokens']['total']:,}"
    assert re.search(r"## An example\n\n```text\n\w", text)


def test_odd_class_names_read_as_they_are(tmp_path):
    names = ["a|b", "*x*", "_y_", "<b>", "c\\|d", "$1 & [2](3)", "`"]
    data = datasets.Dataset.from_dict({"label": names}).class_encode_column("label")
    data.save_to_disk(tmp_path / "in")
    export(recipe_for(tmp_path / "in"), tmp_path / "out")
    assert [row[1] for row in tables_of(text_of(tmp_path / "out"))["Id / Class / train"]] == sorted(names)


def test_an_edit_is_noticed_in_todays_readme_and_in_the_first_releases(tmp_path):
    export(recipe_for("sample:intents"), tmp_path / "out")
    for folder in (tmp_path / "out", REPOSITORY / "tests/fixtures/v1/parquet"):
        text, card = text_of(folder), json.loads((folder / "dataset_card.json").read_bytes())
        assert is_unedited(text, card)
        assert not is_unedited(text + "Cite us.", card) and not is_unedited(text.replace("No check", "A check"), card)
