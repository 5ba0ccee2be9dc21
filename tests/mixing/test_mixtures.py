"""Several sources as one: the same tokens as each alone, in the amounts that the weights say."""

import json
from collections import Counter

import datasets
import pytest
from exporting import card_of, export, hash_of, lines_of, rerun, rows_of
from helpers import BERT, CHAT, GPT2, recipe_for, tokens_of, write_jsonl

from wall_e_core import Recipe, WallEError, inspect_dataset
from wall_e_core.batching import Loader
from wall_e_core.checks import run_checks
from wall_e_core.cli import main
from wall_e_core.config.load_config import to_yaml
from wall_e_core.dataset import BaseMapDataset
from wall_e_core.pipeline import Run
from wall_e_core.storage import tables
from wall_e_core.storage.values import to_rows

ALPACA = [
    {"instruction": f"Double {n}.", "input": "Be brief." * (n % 2), "output": f"It is {2 * n}."} for n in range(20)
]
SHAREGPT = [
    {
        "system": "Be kind.",
        "conversations": [{"from": "human", "value": f"Halve {n}"}, {"from": "gpt", "value": f"{n / 2}"}],
    }
    for n in range(12)
]
OPENAI = [
    {"id": n, "messages": [{"role": "user", "content": f"Square {n}"}, {"role": "assistant", "content": f"{n * n}"}]}
    for n in range(8)
]
REVIEWS = [{"review": f"The soup of day {n} was fine", "label": ("good", "bad")[n % 2]} for n in range(20)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "SHARD_ROWS", 7)
    for name, rows in {"alpaca": ALPACA, "sharegpt": SHAREGPT, "openai": OPENAI, "reviews": REVIEWS}.items():
        write_jsonl(tmp_path / f"{name}.jsonl", rows)


def source(name, **settings):
    return {"path": f"{name}.jsonl", **settings}


def mixed(*sources, preset=None, **dataset):
    return Recipe.parse({"dataset": {"mix": sources, **dataset}, "preset": preset})


def chats(*weights, **dataset):
    names = ("alpaca", "sharegpt", "openai")
    sources = [source(name, weight=weight) for name, weight in zip(names, weights, strict=True)]
    return mixed(*sources, preset={"name": "sft", "tokenizer": CHAT}, **dataset)


def test_three_layouts_give_the_tokens_that_each_gives_alone():
    alone = [tokens_of(Run(recipe_for(f"{name}.jsonl", "sft", CHAT))) for name in ("alpaca", "sharegpt", "openai")]
    run = Run(chats(1, 1, 1))
    assert tokens_of(run) == [row for rows in alone for row in rows]
    assert run.cleaned.table.column_names[:3] == ["messages", "origin", "id"]
    assert run.mixture.locate(21) == ("sharegpt.jsonl", 1)


def test_weights_apply_to_the_training_rows_after_the_split(tmp_path):
    split = {"split_ratios": (0.7, 0.3), "split_by": "content"}
    export(chats(1, 1, 1, **split), tmp_path / "once")
    export(chats(0.5, 2.5, 0, **split), tmp_path / "weighted", dropped_rows=True)
    once, weighted = rows_of(tmp_path / "once"), rows_of(tmp_path / "weighted")
    assert weighted["test"] == once["test"]
    sizes = Counter(row["origin"] for row in once["train"])
    uses = Counter((row["origin"], json.dumps(row["input_ids"])) for row in weighted["train"])
    assert Counter((origin, times) for (origin, _), times in uses.items()) == {
        ("alpaca.jsonl", 1): round(sizes["alpaca.jsonl"] / 2),
        ("sharegpt.jsonl", 3): round(sizes["sharegpt.jsonl"] / 2),
        ("sharegpt.jsonl", 2): sizes["sharegpt.jsonl"] - round(sizes["sharegpt.jsonl"] / 2),
    }
    made = card_of(tmp_path / "weighted")["provenance"]
    assert (made["rows"]["read"], made["rows"]["kept"]) == (40, len(uses) + len(once["test"]))
    for listed in made["sources"]:
        own = [row for row in weighted["train"] if row["origin"] == listed["name"]]
        assert (listed["rows"], listed["tokens"]) == (len(own), sum(len(row["input_ids"]) for row in own))
        assert listed["trained"] == sum(label != -100 for row in own for label in row["labels"])
    for entry in lines_of(tmp_path / "weighted/dropped_rows.jsonl"):
        if entry["origin"] == "openai.jsonl":
            assert entry["data"]["messages"] == OPENAI[entry["row"]]["messages"]


def test_batches_untokenized_exports_and_the_dataset_class_have_the_repeats_too(tmp_path):
    recipe = chats(1, 0.5, 3)
    export(recipe, tmp_path / "out", tokenized=False)
    assert len(rows_of(tmp_path / "out")["all"]) == len(BaseMapDataset.from_cfg(recipe)) == 20 + 6 + 24
    assert Loader(Run(recipe), None).table.num_rows == 50


def test_packing_takes_the_repeats(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"text": f"Some words about the number {n}."} for n in range(9)])
    write_jsonl(tmp_path / "b.jsonl", [{"content": f"Other words on {n}."} for n in range(5)])
    preset = {"name": "causal-lm", "tokenizer": GPT2, "pack": True, "max_length": 16}
    recipe = mixed(source("a"), source("b", weight=2), preset=preset)
    listed = inspect_dataset(recipe)["sources"]
    assert [(each["rows"], each["tokens"]) for each in listed] == [(9, 9 * 8), (10, 10 * 6)]
    assert sum(len(row["input_ids"]) for row in tokens_of(Run(recipe))) == 9 * 8 + 10 * 6
    assert "duplicate-rows" in run_checks(Run(recipe)).passed


def test_repeats_are_no_finding_but_rows_that_sources_share_are(tmp_path):
    assert "duplicate-rows" in run_checks(Run(chats(0.5, 3, 1))).passed
    write_jsonl(tmp_path / "alpaca.jsonl", [*ALPACA, {"instruction": "Square 3", "input": "", "output": "9"}])
    recipe = chats(0.5, 3, 1)
    (finding,) = [each for each in run_checks(Run(recipe)).findings if each.code == "duplicate-rows"]
    assert finding.count == 1 and "1 from openai.jsonl" in finding.summary
    assert inspect_dataset(recipe)["overlaps"] == [{"first": "alpaca.jsonl", "second": "openai.jsonl", "rows": 1}]
    assert finding.fix.recipe.dataset == recipe.dataset
    assert "duplicate-rows" in run_checks(Run(finding.fix.recipe)).passed


def test_each_source_has_its_own_options_columns_and_steps_and_every_row_is_accounted_for(tmp_path):
    (tmp_path / "own.csv").write_bytes("q;a\nCafé?;Oui\nThé?;Non\nEau?;Oui\n".encode("cp1252"))
    write_jsonl(tmp_path / "openai.jsonl", [*OPENAI, {"id": 8, "messages": [{"role": "robot", "content": "Hi"}]}])
    own = {"path": "own.csv", "read": {"encoding": "cp1252", "header": True}, "license": "mit"}
    own |= {"columns": {"prompt": "q", "completion": "a"}, "steps": [{"kind": "rows", "rows": [1]}]}
    recipe = mixed(own, source("openai"), preset={"tokenizer": CHAT}).with_step(
        "where", expression="id IS DISTINCT FROM 2"
    )
    notices = export(recipe, tmp_path / "out", dropped_rows=True)
    assert any(notice.startswith("openai.jsonl: 1 of its rows") for notice in notices)
    assert rows_of(tmp_path / "out")["all"][0]["messages"][0]["content"] == "Café?"
    dropped = {
        (entry["origin"], entry["row"], entry["code"]) for entry in lines_of(tmp_path / "out/dropped_rows.jsonl")
    }
    assert dropped == {("own.csv", 1, "rows"), ("openai.jsonl", 8, "bad-conversation"), ("openai.jsonl", 2, "where")}
    made = card_of(tmp_path / "out")["provenance"]
    assert (made["rows"]["read"], made["rows"]["kept"], made["sources"][0]["license"]) == (12, 9, "mit")
    assert str(tmp_path) not in (tmp_path / "out/recipe.yaml").read_text()
    rerun(tmp_path / "out", tmp_path / "again")
    assert hash_of(tmp_path / "again") == hash_of(tmp_path / "out")

    (tmp_path / "own.csv").write_bytes("q;a\nThé?;Non\nCafé?;Oui\n".encode("cp1252"))
    assert any(each.startswith("own.csv: The source changed") for each in rerun(tmp_path / "out", tmp_path / "later"))
    assert rows_of(tmp_path / "later")["all"][0]["messages"][0]["content"] == "Café?"


def test_a_renamed_file_moves_no_row_and_a_changed_one_makes_the_run_stale(tmp_path):
    def held_out(name):
        run = Run(mixed(source(name), source("openai"), split_ratios=(0.5, 0.5), split_by="content"))
        return run, [row["messages"] for row in to_rows(run.rows.splits["test"])]

    write_jsonl(tmp_path / "june.jsonl", ALPACA)
    run, before = held_out("alpaca")
    assert held_out("june")[1] == before and not run.is_stale
    write_jsonl(tmp_path / "openai.jsonl", OPENAI[:3])
    assert run.is_stale


def test_a_further_source_moves_no_row():
    def places(*names):
        splits = Run(mixed(*map(source, names), split_ratios=(0.5, 0.5), split_by="content")).rows.splits
        return {row: name for name, table in splits.items() for row in table[tables.ROW].to_pylist()}

    assert places("alpaca", "sharegpt").items() < places("alpaca", "sharegpt", "openai").items()


def test_classes_are_joined_by_name_and_held_out_splits_stay_held_out(tmp_path):
    rows = [{"text": f"Nothing to say about day {n}", "label": ("awful", "good")[n % 2]} for n in range(10)]
    data = datasets.Dataset.from_list(rows).class_encode_column("label")
    datasets.DatasetDict(train=data.select(range(8)), test=data.select([8, 9])).save_to_disk(tmp_path / "saved")
    run = Run(
        mixed({"path": "./saved", "weight": 2}, source("reviews"), preset={"name": "classification", "tokenizer": BERT})
    )
    assert run.preset.label_names == ["awful", "bad", "good"]
    assert run.tokens.sizes == {"train": 36, "test": 2}
    assert run.tokens.splits["test"]["label"].to_pylist() == [0, 2]


def test_answers_by_letter_and_by_number_name_the_same_choice(tmp_path):
    asked = [f"Which is number {n}?" for n in range(6)]
    write_jsonl(
        tmp_path / "a.jsonl",
        [{"question": q, "choices": ["x", "y", "z"], "answer": "ABC"[n % 3]} for n, q in enumerate(asked)],
    )
    write_jsonl(
        tmp_path / "b.jsonl", [{"q": q, "c1": "x", "c2": "y", "c3": "z", "n": n % 3 + 1} for n, q in enumerate(asked)]
    )
    columns = {"question": "q", "choices": ["c1", "c2", "c3"], "label": "n"}
    run = Run(mixed(source("a"), source("b", columns=columns), preset={"name": "multiple-choice", "tokenizer": BERT}))
    assert tokens_of(run)[:6] == tokens_of(run)[6:]
    assert [row["label"] for row in tokens_of(run)] == [0, 1, 2] * 4


def test_columns_of_flags_join_lists_of_classes(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"text": "One", "tags": ["food", "cost"]}])
    write_jsonl(
        tmp_path / "b.jsonl", [{"text": "Two", "food": 1, "noise": 0}, {"text": "Three", "food": 0, "noise": 1}]
    )
    sources = [
        source("a", columns={"text": "text", "label": "tags"}),
        source("b", columns={"text": "text", "label": ["food", "noise"]}),
    ]
    run = Run(mixed(*sources, preset={"name": "multi-label", "tokenizer": BERT}))
    assert run.preset.label_names == ["cost", "food", "noise"]
    assert run.tokens.table[run.preset.label_column].to_pylist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


def test_the_same_source_twice_has_two_names_and_sources_without_a_task_are_joined(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"x": 1, "origin": "north"}])
    assert to_rows(Run(mixed(source("a"), source("a"))).rows.table) == [
        {"origin": "a.jsonl", "x": 1, "source_origin": "north"},
        {"origin": "a.jsonl (2)", "x": 1, "source_origin": "north"},
    ]


@pytest.mark.parametrize(
    ("second", "preset", "message"),
    [
        (source("alpaca"), {"name": "sft"}, "reviews.jsonl does not fit the sft preset. It looks like classification"),
        (source("alpaca"), None, "reviews.jsonl looks like classification; alpaca.jsonl looks like sft"),
        (source("absent"), None, "Source 2 of the mixture: "),
        (source("reviews", columns={"text": "body"}), None, r"reviews.jsonl \(2\) does not fit.*no column 'body'"),
        (source("reviews", steps=[{"kind": "strip", "column": "body"}]), None, r"\(2\): Step 1 \(strip\)"),
        (source("numbers"), None, "numbers in numbers.jsonl, but names in reviews.jsonl"),
        (
            source("numbers", columns={"text": "review", "text_pair": "review", "label": "label"}),
            None,
            "has text, text_pair",
        ),
    ],
)
def test_a_source_that_does_not_fit_is_named(tmp_path, second, preset, message):
    write_jsonl(tmp_path / "numbers.jsonl", [{**row, "label": n % 2} for n, row in enumerate(REVIEWS)])
    with pytest.raises(WallEError, match=message):
        _ = Run(mixed(source("reviews"), second, preset=preset)).rows


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({}, "dataset.path"),
        ({"mix": [source("a")], "path": "b.csv"}, "path belongs to each source"),
        ({"mix": [source("a")], "type": "BaseIterableDataset"}, "cannot be streamed"),
        ({"mix": [source("a", weight=-1)]}, "dataset.mix.0.weight"),
        ({"mix": [source("a", weight=float("nan"))]}, "dataset.mix.0.weight"),
    ],
)
def test_wrong_settings_are_refused(dataset, message):
    with pytest.raises(WallEError, match=message):
        Recipe.parse({"dataset": dataset})


def test_inspect_prints_the_shares(tmp_path, capsys):
    (tmp_path / "mix.yaml").write_text(to_yaml(chats(1, 1, 1).replace(preset=None)))
    with pytest.raises(SystemExit, match="0"):
        main(["inspect", "mix.yaml"])
    printed = capsys.readouterr().out
    assert "20 (50.0%)" in printed and "Suggested preset: sft" in printed


def test_turns_that_are_switched_off_and_tool_calls_survive_the_mixing(tmp_path):
    call = {"from": "function_call", "value": '{"name": "add", "arguments": {"a": 1}}'}
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes?", "weight": 0}]
    turns += [
        {"from": "human", "value": "Add"},
        call,
        {"from": "observation", "value": "1"},
        {"from": "gpt", "value": "1"},
    ]
    write_jsonl(tmp_path / "sharegpt.jsonl", [{"conversations": turns, "tools": '[{"name": "add"}]'}])
    assert tokens_of(Run(chats(0, 1, 0))) == tokens_of(Run(recipe_for("sharegpt.jsonl", "sft", CHAT)))
