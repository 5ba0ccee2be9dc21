"""What an export holds for a trainer. tests/compat traces the commands, and asks Axolotl's schema."""

import json

import datasets
import pyarrow.parquet as pq
import pytest
import training_scripts
from exporting import export, files_of, lines_of, rerun, streamed
from handing_over import ROWS, WORSE, config_of
from helpers import CHAT, example, recipe_for, write_jsonl

from wall_e_core import Recipe, WallEError
from wall_e_core.cli import main
from wall_e_core.export.trainers import TRAINERS
from wall_e_core.pipeline import Run


def trained_ids(out, trainer):
    if trainer == "llama-factory":
        return list(datasets.load_from_disk(out / "trainer/tokenized")["train"]["input_ids"])
    return pq.read_table(out / "trainer/data/train.parquet")["input_ids"].to_pylist()


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_mixtures_repeats_arrive_without_padding_and_the_export_can_be_made_again(tmp_path, trainer):
    dataset = {"mix": [{"path": "sample:chat", "weight": 2}], "split_ratios": [0.5, 0.25, 0.25]}
    recipe = Recipe.parse({"dataset": dataset, "preset": {"name": "sft", "tokenizer": CHAT, "max_length": 200}})
    notices = export(recipe.edit("preset", padding="fixed"), tmp_path / "a/out", trainer=trainer)
    assert any("pads each batch itself" in notice for notice in notices)
    expected = Run(recipe).tokens.splits["train"]["input_ids"].to_pylist()
    assert (len(expected), trained_ids(tmp_path / "a/out", trainer)) == (12, expected)
    assert config_of(tmp_path / "a/out")["eval_strategy"] == "epoch"
    rerun(tmp_path / "a/out", tmp_path / "b/out")
    assert config_of(tmp_path / "b/out") == config_of(tmp_path / "a/out")
    assert trained_ids(tmp_path / "b/out", trainer) == expected


def test_llama_factory_also_gets_the_text_with_its_description(tmp_path):
    export(example("sft", loss="last"), tmp_path / "out", trainer="llama-factory")
    described = json.loads((tmp_path / "out/trainer/data/dataset_info.json").read_bytes())["train"]
    rows = lines_of(tmp_path / "out/trainer/data" / described["file_name"])
    assert {row[described["columns"]["messages"]][-1]["from"] for row in rows} == {"gpt"}
    assert (len(rows), config_of(tmp_path / "out")["mask_history"]) == (12, True)


def test_what_axolotl_does_otherwise_is_said(tmp_path):
    recipe = example("preference")
    tokens = Run(recipe).tokens.table
    sides = zip(*(tokens[f"{side}_input_ids"].to_pylist() for side in ("chosen", "rejected")), strict=True)
    lengths = [max(map(len, pair)) for pair in sides]
    limit = max(lengths) - 1
    notices = " ".join(export(recipe.edit("preset", max_length=limit), tmp_path / "out", trainer="axolotl"))
    assert f"drops pairs over {limit} tokens, where Wall-E cuts them: about {lengths.count(limit + 1)}." in notices
    assert "never run" in notices
    assert "never run" in (tmp_path / "out/trainer/README.md").read_text()


def test_pairs_that_trl_will_mask_otherwise_are_counted(tmp_path):
    turn = training_scripts.turn
    looked_up = [turn("assistant", "Let me look."), turn("tool", "By the pond."), turn("assistant", "By the pond.")]
    rows = [*ROWS["preference"], {"prompt": [turn("user", "Where?")], "chosen": looked_up, "rejected": WORSE}]
    recipe = recipe_for(write_jsonl(tmp_path / "pairs.jsonl", rows), "preference", CHAT)
    notices = export(recipe, tmp_path / "out", trainer="trl")
    assert "In 1 of the pairs, TRL renders the stored turns itself, and will also train on" in " ".join(notices)
    assert "builds the tokens" not in (tmp_path / "out/trainer/README.md").read_text()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (example("classification"), "takes the presets sft"),
        (recipe_for("sample:chat"), "has none"),
        (streamed(example("sft")), "A stream cannot"),
        (example("causal-lm", tokenizer="trained-on-data"), "No model has the tokenizer"),
    ],
)
def test_what_no_trainer_can_take_is_refused_and_nothing_is_written(tmp_path, recipe, message):
    with pytest.raises(WallEError, match=message):
        export(recipe, tmp_path / "out", trainer="trl")
    assert not files_of(tmp_path)


def test_the_command_line_gives_the_command(tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["export", "sample:chat", str(tmp_path / "my out"), "--for", "trl", "--json"])
    command = json.loads(capsys.readouterr().out)["command"]
    assert command == f"cd '{tmp_path / 'my out/trainer'}' && trl sft --config sft.yaml"
