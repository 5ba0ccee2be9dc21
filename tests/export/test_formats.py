"""Each format reads back to the same values, or says beforehand what it cannot hold."""

import csv
import datetime
import decimal
import io
import math

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exporting import FORMATS, card_of, export, hash_of, lines_of, rows_of, script_of
from helpers import BERT, EXAMPLES, example, recipe_for, write_jsonl
from PIL import Image

from wall_e_core.batching import Loader
from wall_e_core.errors import WallEError
from wall_e_core.export import formats, portable
from wall_e_core.pipeline import Run
from wall_e_core.storage import tables

TEXTS = ["", None, " a ", "007", "1e5", "NA", "null", "true", '"q", r', "a\r\nb\nc\rd", "\u2028\x85", "数据 🙂", "[1]"]
AWKWARD = [
    {
        "text": text,
        "code": f"{i:03}",
        "whole": [2**63 - 1, None, -1][i % 3],
        "real": [0.1, 1e-300, None, 2.0, 1 / 3][i % 5],
        "flag": [True, None, False][i % 3],
        "list": [[], None, ["a", None], [text]][i % 4],
        "nested": None if i == 2 else {"a": text, "b": [{"c": i}]},
        "mixed": [1, "1", {"k": [1]}, None, "plain", [2], "true"][i % 7],
        "turns": [{"role": "user"}, {"role": "tool", "id": i}],
        "nothing": None,
    }
    for i, text in enumerate(TEXTS)
]


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_values_read_back(tmp_path, format, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 4)
    export(recipe_for(write_jsonl(tmp_path / "in.jsonl", AWKWARD)), tmp_path / "out", format=format)
    assert rows_of(tmp_path / "out") == {"all": AWKWARD}
    assert list(script_of(tmp_path / "out")["train"]) == AWKWARD


@pytest.mark.parametrize("format", FORMATS)
def test_typed_columns_read_back(tmp_path, format):
    table = pa.table(
        {
            "when": pa.array([datetime.datetime(2024, 2, 29, 1, 2, 3, 456), None]),
            "zoned": pa.array([datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC), None]),
            "day": [datetime.date(1999, 12, 31), None],
            "days": [[datetime.date(1999, 12, 31)], None],
            "clock": [datetime.time(23, 59, 1), None],
            "span": [datetime.timedelta(days=2, seconds=5), datetime.timedelta(seconds=-1.5)],
            "price": [decimal.Decimal("1.10"), None],
            "small": pa.array([0.1, None], pa.float32()),
            "huge": pa.array([2**64 - 1, None], pa.uint64()),
            "kind": pa.array(["a", None]).dictionary_encode(),
            "large": pa.array(["x", ""], pa.large_string()),
            "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    notices = export(recipe_for(tmp_path / "in.parquet"), tmp_path / "out", format=format)
    assert rows_of(tmp_path / "out")["all"] == table.to_pylist()
    assert list(script_of(tmp_path / "out")["train"]) == table.to_pylist()
    assert any("when holds timestamp" in notice for notice in notices) == (format in ("jsonl", "csv"))


@pytest.mark.parametrize("format", FORMATS)
def test_numbers_that_are_not_finite(tmp_path, format):
    pq.write_table(pa.table({"x": [math.inf, math.nan, None], "y": [1, 2, 3]}), tmp_path / "in.parquet")
    notices = export(recipe_for(tmp_path / "in.parquet"), tmp_path / "out", format=format)
    assert any("NaN or infinity" in notice for notice in notices) == (format in ("jsonl", "csv"))
    for rows in (rows_of(tmp_path / "out")["all"], script_of(tmp_path / "out")["train"]):
        assert [str(row["x"]) for row in rows] == ["inf", "nan", "None"]


def test_every_format_has_the_same_content_hash_and_other_content_has_another(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", AWKWARD))
    for format in FORMATS:
        export(recipe, tmp_path / format, format=format)
    assert len({hash_of(tmp_path / format) for format in FORMATS}) == 1
    export(recipe.with_step("edit", row=2, column="text", value=" b "), tmp_path / "edited")
    assert hash_of(tmp_path / "edited") != hash_of(tmp_path / "arrow")


@pytest.mark.parametrize(
    ("preset", "format"),
    [(preset, FORMATS[index % 4]) for index, preset in enumerate(EXAMPLES)]
    + [("sft", "csv"), ("sft", "jsonl"), ("classification", "csv")],
)
def test_the_script_gives_the_batch_that_the_preview_shows(tmp_path, preset, format):
    recipe = example(preset).edit("dataset", split_ratios=(0.75, 0.25)).edit("batching", sampler="sequential")
    export(recipe, tmp_path / "out", format=format)
    script, run = script_of(tmp_path / "out"), Run(recipe)
    assert {name: len(rows) for name, rows in script["data"].items()} == run.tokens.sizes
    assert {name: list(rows) for name, rows in script["data"].items()} == rows_of(tmp_path / "out")
    shown = Loader(run).batch()
    if run.preset.task.trainer:
        assert all(script["train"][0][side] == shown.rows[0][side] for side in run.preset.task.sides)
        return
    assert shown.tensors
    for name, tensor in shown.tensors.items():
        assert script["batch"][name].tolist() == tensor.tolist()


@pytest.mark.parametrize("format", FORMATS)
def test_a_split_left_empty(tmp_path, format):
    (tmp_path / "in").mkdir()
    write_jsonl(tmp_path / "in/train.jsonl", [{"n": 1, "t": "a"}])
    write_jsonl(tmp_path / "in/test.jsonl", [{"n": 2, "t": "b"}])
    export(recipe_for(tmp_path / "in").with_step("where", expression="n = 2"), tmp_path / "out", format=format)
    assert card_of(tmp_path / "out")["size"] == {"train": 0, "test": 1}
    assert rows_of(tmp_path / "out") == {"train": [], "test": [{"n": 2, "t": "b"}]}
    assert list(script_of(tmp_path / "out")["data"]["test"]) == [{"n": 2, "t": "b"}]


def test_load_dataset_opens_parquet_with_its_splits_and_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 5)
    monkeypatch.setattr(formats, "PARQUET_FILE_BYTES", 1)
    export(example("classification").edit("dataset", split_ratios=(0.5, 0.25, 0.25)), tmp_path / "o", format="parquet")
    data, card = datasets.load_dataset(str(tmp_path / "o")), card_of(tmp_path / "o")
    assert len(list(tmp_path.glob("o/dataset/train-*.parquet"))) == 4
    assert data.num_rows == card["size"] == {"train": 16, "valid": 8, "test": 8}
    assert data["test"].features["label"].names == card["provenance"]["label_names"]
    assert all(card["provenance"]["label_names"][row["label"]] == row["intent"] for row in data["train"])


FORMULAS = ["=1+1", "+1", "-a", "@x", "\t=1", " =1", "＝1"]


def test_csv_is_exact_and_warns_of_formulas(tmp_path):
    rows = [{"=h": text, "n": -1} for text in [*FORMULAS, "a=1"]]
    notices = export(recipe_for(write_jsonl(tmp_path / "in.jsonl", rows)), tmp_path / "out", format="csv")
    assert any("would run a formula in 8 cells" in notice for notice in notices)
    assert rows_of(tmp_path / "out")["all"] == rows


def test_spreadsheet_safe_csv_defuses_formulas_and_says_so(tmp_path):
    rows = [{"=h": text, "n": -1} for text in [*FORMULAS, "数据"]]
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", rows))
    notices = export(recipe, tmp_path / "out", format="csv", spreadsheet_safe=True)
    assert any("apostrophe is put in front of 8 cells" in notice for notice in notices)
    text = (tmp_path / "out/dataset/train.csv").read_bytes().decode()
    expected = [["'=h", "n"], *([f"'{formula}", "-1"] for formula in FORMULAS), ["数据", "-1"]]
    assert text[0] == "\ufeff" and list(csv.reader(io.StringIO(text[1:]))) == expected
    assert [row["'=h"] for row in script_of(tmp_path / "out")["train"]] == [row[0] for row in expected[1:]]
    assert [row["'=h"] for row in rows_of(tmp_path / "out")["all"]] == [row[0] for row in expected[1:]]


def test_a_lone_null_in_csv_is_announced(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", [{"a": "x"}, {"a": None}]))
    assert any("blank line" in notice for notice in export(recipe, tmp_path / "out", format="csv"))


@pytest.fixture
def pictures(tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (3, 2), "red").save(png, "PNG")
    columns = {"image": [{"bytes": png.getvalue(), "path": None}] * 4, "text": list("abcd"), "label": list("xyxy")}
    datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image()).save_to_disk(tmp_path / "in")
    return recipe_for(tmp_path / "in", "classification", BERT).edit("dataset", split_ratios=(0.5, 0.5)), png.getvalue()


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_images_come_through_unharmed(tmp_path, pictures, format):
    export(pictures[0].with_step("lowercase", column="text"), tmp_path / "out", format=format)
    assert script_of(tmp_path / "out")["train"][0]["image"].getpixel((2, 1)) == (255, 0, 0)
    assert rows_of(tmp_path / "out")["test"][1]["image"]["bytes"] == pictures[1]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_text_formats_refuse_images(tmp_path, pictures, format):
    with pytest.raises(WallEError, match="image holds bytes"):
        export(pictures[0], tmp_path / "out", format=format)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_type_that_datasets_lacks_is_refused_by_name(tmp_path):
    column = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    with pytest.raises(WallEError, match=r"lookup holds map.*Remove the column"):
        portable.features_of(pa.table({"lookup": column}).schema)


def test_splits_that_number_their_classes_differently_are_not_given_one_numbering(tmp_path):
    def split(*names):
        features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=list(names)))
        return datasets.Dataset.from_dict({"text": ["a b"], "label": [0]}, features)

    datasets.DatasetDict(train=split("no", "yes"), test=split("yes", "no")).save_to_disk(tmp_path / "in")
    plain, tokenized = recipe_for(tmp_path / "in"), recipe_for(tmp_path / "in", "classification", BERT)
    for recipe in (plain, tokenized):
        with pytest.raises(WallEError, match="number the classes of label differently"):
            export(recipe, tmp_path / "out", source_columns=False)
    export(plain.with_step("cast", column="label", to="text"), tmp_path / "out")
    assert [rows[0]["label"] for rows in rows_of(tmp_path / "out").values()] == ["no", "yes"]


TOKENS = ["input_ids", "token_type_ids", "attention_mask", "label"]


@pytest.mark.parametrize(
    ("settings", "columns"),
    [
        ({}, ["text", "source_label", *TOKENS]),
        ({"source_columns": False}, TOKENS),
        ({"tokenized": False}, ["text", "label"]),
    ],
)
def test_which_columns_are_exported(tmp_path, settings, columns):
    rows = [{"text": "One", "label": "a"}, {"text": "Two", "label": "b"}]
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", rows), "classification", BERT)
    export(recipe.with_step("lowercase", column="text"), tmp_path / "out", **settings)
    first = rows_of(tmp_path / "out")["all"][0]
    assert list(first) == columns and first.get("text", "one") == "one"
    assert ("tokenizer" in card_of(tmp_path / "out")["provenance"]) == ("input_ids" in columns)


def test_dropped_rows_are_listed_as_they_were_read(tmp_path):
    rows = [{"text": text, "label": "ab"[i % 2]} for i, text in enumerate(["Keep", "SPAM", "", "Too"])]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    source.write_text(source.read_text() + "{broken\n")
    recipe = recipe_for(source, "classification", BERT).with_step("lowercase", column="text")
    recipe = recipe.with_step("where", expression="text <> 'spam'")
    export(recipe, tmp_path / "out", dropped_rows=True)
    listed = lines_of(tmp_path / "out/dropped_rows.jsonl")
    assert [(entry["code"], entry.get("row"), entry["data"]) for entry in listed] == [
        ("unreadable", None, "{broken"),
        ("where", 1, rows[1]),
        ("empty-text", 2, rows[2]),
    ]
    account = card_of(tmp_path / "out")["provenance"]["rows"]
    assert (account["read"], account["kept"], len(account["dropped"])) == (4, 2, 2)
    export(recipe, tmp_path / "plain")
    assert not (tmp_path / "plain/dropped_rows.jsonl").exists()


def test_nothing_left_says_why(tmp_path):
    with pytest.raises(WallEError, match=r"No row is left.*Keep rows where false"):
        export(example("classification").with_step("where", expression="false"), tmp_path / "o", tokenized=False)
